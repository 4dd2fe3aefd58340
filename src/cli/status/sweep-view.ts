/** What is read from the cluster to tell of a sweep by its inputs. */
import { isSweep } from '../../api/inputs.ts';
import type { Pod } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import { type Api, listAll, type Selection } from '../../kube/api.ts';
import { ignoring } from '../../kube/errors.ts';
import { PODS } from '../../kube/resources.ts';
import { type InputNames, inputNames } from '../common/inputs.ts';

export interface SweepView {
  names: InputNames;
  /** Those that are running. */
  pods: Iterable<Pod>;
}

export function runningPodsOf({ metadata: { namespace, uid } }: Run): Selection {
  return { namespace, labelSelector: `${LABELS.runUid}=${uid}`, fieldSelector: 'status.phase=Running' };
}

/** Undefined for a Run without inputs. */
export async function viewOfSweep(api: Api, run: Run): Promise<SweepView | undefined> {
  if (!isSweep(run.spec)) return undefined;
  const pods = hasEnded(run) ? [] : await listAll(api, PODS, runningPodsOf(run)).catch(ignoring(403));
  return { names: await inputNames(api, run), pods: pods ?? [] };
}
