/** Whether Holdfast's protection is what keeps a node from being removed, and for whom. */
import { controllerOf, isFinished, type Metadata, type Node, type Pod } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { avoidMark, restartMarks } from '../../api/node-marks.ts';
import { autoscalerMark } from '../../verdict/rules/node-state.ts';
import { bearsProtection } from '../protection/desired.ts';

export type HoldCause =
  'EvictionRefused' | 'Drifted' | 'Underused' | 'KeptForRestart' | 'KeptForFinishedPods';

export interface Hold {
  cause: HoldCause;
  /** The autoscaler that wants the node gone, where that is known. */
  by?: string;
  /** The pods or the Runs that it stays for. They share its time evenly. */
  holders: { metadata: Metadata }[];
}

export interface HoldInput {
  node: Node;
  /** The batch pods and the protected pods on it. */
  pods: readonly Pod[];
  /** The autoscaler whose eviction of one of them has lately been refused. */
  refused?: string;
  isSurplus: boolean;
  runOf: (uid: string) => { metadata: Metadata } | undefined;
}

function keptEmpty({ node, pods, runOf }: HoldInput): Hold | undefined {
  const runs = restartMarks(node).flatMap(({ uid }) => runOf(uid) ?? []);
  if (runs.length > 0) return { cause: 'KeptForRestart', holders: runs };
  const jobs = node.metadata.annotations?.[ANNOTATIONS.keptFor]?.split(',') ?? [];
  const holders = pods.filter((pod) =>
    jobs.includes(`${pod.metadata.namespace}/${controllerOf(pod)?.kind}/${controllerOf(pod)?.name}`),
  );
  return holders.length > 0 ? { cause: 'KeptForFinishedPods', holders } : undefined;
}

export function holdOn(input: HoldInput): Hold | undefined {
  const { node, pods, isSurplus } = input;
  const working = pods.filter((pod) => !isFinished(pod));
  if (working.length === 0) return keptEmpty(input);
  const holders = working.filter((pod) => bearsProtection(pod) && !pod.metadata.deletionTimestamp);
  if (holders.length === 0) return undefined;
  if (avoidMark(node)?.reason === 'Drifted') return { cause: 'Drifted', by: 'Karpenter', holders };
  const by = input.refused ?? autoscalerMark(node, undefined)?.by;
  if (by) return { cause: 'EvictionRefused', by, holders };
  return isSurplus ? { cause: 'Underused', holders } : undefined;
}
