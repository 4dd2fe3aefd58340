/** What a validating webhook is sent. */
import { pluralOf } from '../../api/job-kinds.ts';
import { parseTime } from '../../util/time.ts';
import { isKubelet } from '../actors.ts';
import type { ApiRequest } from '../evidence.ts';
import { noExecuteTaints, suspends } from './changes.ts';
import { listAt, nonEmptyAt, valueAt } from '../../util/json.ts';

export function isAdmissionRequest(value: unknown): boolean {
  return (
    nonEmptyAt(value, 'operation') !== undefined && nonEmptyAt(value, 'resource', 'resource') !== undefined
  );
}

function isDryRun(request: unknown): boolean {
  // `kubectl drain --dry-run=server` says so only inside the Eviction.
  return (
    valueAt(request, 'dryRun') === true || listAt(request, 'object', 'deleteOptions', 'dryRun').length > 0
  );
}

const isInactive = (workload: unknown): boolean => valueAt(workload, 'spec', 'active') === false;

/** A Workload is not among a pod's owners, so a request about one is filed under its job. */
function jobOfWorkload(workload: unknown): Pick<ApiRequest, 'resource' | 'name' | 'uid'> | undefined {
  const job = listAt(workload, 'metadata', 'ownerReferences').find((one) => valueAt(one, 'controller'));
  const [kind, name, uid] = ['kind', 'name', 'uid'].map((key) => nonEmptyAt(job, key));
  return kind && name ? { resource: pluralOf(kind), name, uid } : undefined;
}

function changeIn(request: unknown, resource: string): Pick<ApiRequest, 'action' | 'taints'> | undefined {
  const [before, after] = [valueAt(request, 'oldObject'), valueAt(request, 'object')];
  const operation = nonEmptyAt(request, 'operation');
  const subresource = nonEmptyAt(request, 'subResource');
  if (subresource)
    return subresource === 'eviction' && operation === 'CREATE' ? { action: 'evict' } : undefined;
  // A second delete of a terminating object did not cause its end.
  if (operation === 'DELETE')
    return nonEmptyAt(before, 'metadata', 'deletionTimestamp') ? undefined : { action: 'delete' };
  if (operation !== 'UPDATE') return undefined;
  if (resource === 'workloads')
    return isInactive(after) && !isInactive(before) ? { action: 'deactivate' } : undefined;
  if (resource !== 'nodes') return suspends(after) && !suspends(before) ? { action: 'suspend' } : undefined;
  const earlier = noExecuteTaints(before);
  const taints = noExecuteTaints(after).filter((key) => !earlier.includes(key));
  return taints.length > 0 ? { action: 'taint', taints } : undefined;
}

/** An Eviction has just been created, so its only field manager is the calling program. */
function evictionManager(request: unknown): unknown {
  const isEviction = nonEmptyAt(request, 'subResource') === 'eviction';
  return isEviction ? listAt(request, 'object', 'metadata', 'managedFields')[0] : undefined;
}

/** The program that sent an admission request, where that shows. */
export function agentIn(request: unknown): string | undefined {
  return nonEmptyAt(evictionManager(request), 'manager') ?? nonEmptyAt(request, 'options', 'fieldManager');
}

/**
 * The `request` of an AdmissionReview as evidence, received at `at`. Nothing for kubelets, dry runs and
 * whatever cannot end a pod. Any value is safe to pass.
 */
export function requestFromAdmission(request: unknown, at: number | undefined): ApiRequest | undefined {
  const username = nonEmptyAt(request, 'userInfo', 'username');
  const resource = nonEmptyAt(request, 'resource', 'resource');
  if (!username || !resource || isKubelet(username) || isDryRun(request)) return undefined;
  const change = changeIn(request, resource);
  // Each delete of a collection's member comes without a name.
  const name =
    nonEmptyAt(request, 'name') ??
    nonEmptyAt(request, 'oldObject', 'metadata', 'name') ??
    nonEmptyAt(request, 'object', 'metadata', 'name');
  if (!change || !name) return undefined;
  return {
    action: change.action,
    taints: change.taints,
    at: at ?? parseTime(nonEmptyAt(evictionManager(request), 'time')),
    resource,
    namespace: resource === 'namespaces' ? undefined : nonEmptyAt(request, 'namespace'),
    name,
    uid:
      nonEmptyAt(request, 'oldObject', 'metadata', 'uid') ??
      nonEmptyAt(request, 'object', 'deleteOptions', 'preconditions', 'uid'),
    username,
    agent: agentIn(request),
    outcome: 'attempted',
    ...(change.action === 'deactivate' && jobOfWorkload(valueAt(request, 'oldObject'))),
  };
}
