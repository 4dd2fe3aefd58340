/** Records who sends each request that can end a pod. These are only attempts, so verdicts check them. */
import { groupOf, JOB_KINDS } from '../../api/job-kinds.ts';
import { KUEUE_GROUP } from '../../api/kueue.ts';
import { GROUP } from '../../api/names.ts';
import type { Clock } from '../../util/clock.ts';
import { requestFromAdmission } from '../../verdict/read/admission.ts';
import type { Requests } from '../caches/requests.ts';
import type { EvictionGuard } from '../protection/eviction-guard.ts';
import { type AdmissionRequest, type Hook, NOT_A_KUBELET, type Rule } from './hook.ts';

const OWNER_RULES: Omit<Rule, 'operations'>[] = [
  ...JOB_KINDS.map((kind) => ({ apiGroups: [groupOf(kind)], resources: [kind.plural] })),
  { apiGroups: [GROUP], resources: ['dispatchers'] },
];

const suspended = (object: string): string =>
  `(has(${object}.spec.suspend) && ${object}.spec.suspend == true || has(${object}.spec.runPolicy) && has(${object}.spec.runPolicy.suspend) && ${object}.spec.runPolicy.suspend == true)`;

/** Of a Kueue Workload. Kueue then suspends its job. */
const inactive = (object: string): string => `(has(${object}.spec.active) && ${object}.spec.active == false)`;

const ADDS_NO_EXECUTE_TAINT =
  "has(object.spec.taints) && object.spec.taints.exists(t, t.effect == 'NoExecute' && !(has(oldObject.spec.taints) && oldObject.spec.taints.exists(o, o.effect == 'NoExecute' && o.key == t.key)))";

export function witnessHooks(
  requests: Requests,
  guard: Pick<EvictionGuard, 'declared' | 'answer'>,
  clock: Clock,
): Hook[] {
  const note = (admission: AdmissionRequest): undefined => {
    const request = requestFromAdmission(admission, clock.now());
    if (request) requests.add({ ...request, declared: guard.declared(request.username) });
  };
  const witness = (name: string, rules: Rule[], matters: string): Hook => ({
    name,
    type: 'validating',
    rules,
    conditions: { ...NOT_A_KUBELET, 'not-a-dry-run': '!request.dryRun', 'can-end-a-pod': matters },
    answer: note,
  });
  return [
    witness(
      'pod-deletions',
      [{ apiGroups: [''], resources: ['pods'], operations: ['DELETE'] }],
      "!has(oldObject.metadata.deletionTimestamp) && !(oldObject.status.phase in ['Succeeded', 'Failed'])",
    ),
    witness(
      'owners',
      [
        { apiGroups: [''], resources: ['namespaces'], operations: ['DELETE'] },
        ...OWNER_RULES.map((rule): Rule => ({ ...rule, operations: ['DELETE', 'UPDATE'] })),
        { apiGroups: [KUEUE_GROUP], resources: ['workloads'], operations: ['UPDATE'] },
      ],
      `request.operation == 'DELETE' || ${suspended('object')} && !${suspended('oldObject')} || ${inactive('object')} && !${inactive('oldObject')}`,
    ),
    witness(
      'nodes',
      [{ apiGroups: [''], resources: ['nodes'], operations: ['DELETE', 'UPDATE'] }],
      `request.operation == 'DELETE' || ${ADDS_NO_EXECUTE_TAINT}`,
    ),
    {
      name: 'evictions',
      type: 'validating',
      rules: [{ apiGroups: [''], resources: ['pods/eviction'], operations: ['CREATE'] }],
      conditions: NOT_A_KUBELET,
      answer: async (request) => (await guard.answer(request)) ?? note(request),
    },
  ];
}
