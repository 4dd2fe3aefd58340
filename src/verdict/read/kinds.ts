/** Which kind an object from a file is of. */
import { JOB_KINDS } from '../../api/job-kinds.ts';
import { nonEmptyAt, valueAt } from '../../util/json.ts';

const OWNER_KINDS = ['Dispatcher', 'Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet'].concat(
  JOB_KINDS.map(({ kind }) => kind),
);

export const WORKLOAD_KINDS = new RegExp(`Job$|^(${OWNER_KINDS.join('|')})$`);

/** Whether verdicts read objects of this kind. */
export const isReadKind = (kind: string): boolean =>
  /^(Pod|Node|Event|PodDisruptionBudget|Incident)$/.test(kind) || WORKLOAD_KINDS.test(kind);

const SPELLINGS = new Map(
  ['Pod', 'Node', 'Event', 'PodDisruptionBudget', 'Incident', 'NodeClaim', 'Workload']
    .concat(OWNER_KINDS)
    .map((kind) => [kind.toLowerCase(), kind]),
);

/** Tables print kinds in lower case, and people retype them in any. */
export const kindSpelt = (kind: string): string => SPELLINGS.get(kind.toLowerCase()) ?? kind;

/** The API server leaves the kind out of a list's items. */
export function kindOf(value: Record<string, unknown>): string | undefined {
  if (value['involvedObject'] ?? value['regarding']) return 'Event';
  if (!nonEmptyAt(value, 'metadata', 'name')) return undefined;
  if (nonEmptyAt(value, 'kind')) return nonEmptyAt(value, 'kind');
  if (valueAt(value, 'spec', 'containers')) return 'Pod';
  if (valueAt(value, 'status', 'nodeInfo')) return 'Node';
  return valueAt(value, 'spec', 'backoffLimit') === undefined ? undefined : 'Job';
}
