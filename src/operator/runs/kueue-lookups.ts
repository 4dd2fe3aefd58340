/** What is asked of the cluster before a Run's Workload is made. */
import type { KubeObject } from '../../api/kubernetes.ts';
import { KUEUE, KUEUE_MENDS, KUEUE_QUEUE, KUEUE_VERSION } from '../../api/kueue.ts';
import type { Run } from '../../api/run.ts';
import { groupOf } from '../../api/job-kinds.ts';
import { buildPod } from '../../engine/run/objects.ts';
import type { Wait } from '../../engine/run/world.ts';
import { type Api, listAll, type Resource } from '../../kube/api.ts';
import { PODS, PRIORITY_CLASSES } from '../../kube/resources.ts';
import { messageOf } from '../../util/text.ts';
import type { Kinds } from '../caches/kinds.ts';

interface PriorityClass extends KubeObject {
  value: number;
  globalDefault?: boolean;
}

export const cannotQueue = (reason: keyof typeof KUEUE_MENDS, why: string): Wait => ({
  reason,
  message: `${why} ${KUEUE_MENDS[reason]}`,
});

/**
 * Kueue's configuration may be anywhere, so a dry run shows what it does: it gates a pod that names a queue,
 * unless it knows the pod's owner as a queued job. If it leaves all pods alone, it need not know Runs.
 */
export async function probeKueue(api: Api, run: Run, queue: string): Promise<Wait | undefined> {
  const [role] = run.spec.roles;
  if (!role) return undefined;
  const pod = buildPod(run, { role, index: 0, attempt: 0 }, [{ labels: { [KUEUE_QUEUE]: queue } }]);
  const metadata = { ...pod.metadata, name: undefined, generateName: 'holdfast-trial-' };
  try {
    const { spec } = await api.create(PODS, { ...pod, metadata }, { dryRun: true });
    if (!spec.schedulingGates?.some(({ name }) => name === KUEUE.admissionGate)) return undefined;
    return cannotQueue('KueueDoesNotKnowRuns', 'Kueue does not know Runs, and would queue their pods again.');
  } catch (error) {
    // Any other refusal is told when the real pod meets it.
    if (!messageOf(error).includes('mpod.kb.io')) return undefined;
    return cannotQueue(
      'KueueCannotReadRuns',
      `Kueue's webhook fails on this Run's pods: ${messageOf(error)}.`,
    );
  }
}

/** The priority fields of a Workload of this version, chosen as Kueue chooses them for its own. */
export async function priorityOf(api: Api, kinds: Kinds, run: Run, apiVersion: string): Promise<object> {
  const ofKueue = run.metadata.labels?.[KUEUE.priorityClass];
  const ofPods = run.spec.roles.map(({ template }) => template.spec.priorityClassName).find(Boolean);
  const kind = ofKueue ? 'WorkloadPriorityClass' : 'PriorityClass';
  const resource = ofKueue ? kinds.served({ apiVersion: KUEUE_VERSION, kind }) : PRIORITY_CLASSES;
  const wanted = ofKueue || ofPods;
  const classes = resource ? await listAll(api, resource as Resource<PriorityClass>) : [];
  const found = classes.find((one) => (wanted ? one.metadata.name === wanted : one.globalDefault));
  if (wanted && !found) throw new Error(`there is no ${kind} named ${wanted}`);
  if (!found || !resource) return { priority: 0 };
  const [group, { name }] = [groupOf(resource), found.metadata];
  return apiVersion.endsWith('/v1beta1')
    ? {
        priority: found.value,
        priorityClassName: name,
        priorityClassSource: `${group}/${kind.toLowerCase()}`,
      }
    : { priority: found.value, priorityClassRef: { group, kind, name } };
}
