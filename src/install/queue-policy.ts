/** Where the administrator asks for it, the API server refuses work that would run outside Kueue's quota. */
import { KUEUE_QUEUE, REQUIRE_QUEUE } from '../api/kueue.ts';
import { ANNOTATIONS, GROUP } from '../api/names.ts';
import { AUTHOR_POLICY_SPEC } from './author-policy.ts';

export const QUEUE_POLICY = 'holdfast-queues';

export const WHERE_LABELLED = {
  matchResources: { namespaceSelector: { matchLabels: { [REQUIRE_QUEUE]: 'true' } } },
};

const isQueued = (object: string): string =>
  `${object}.metadata.?labels[?'${KUEUE_QUEUE}'].orValue('') != ''`;

/** Kueue queues the job itself. Anyone can name an owner, so what counts is that the operator asks. */
const IS_FOR_A_JOB = `object.metadata.?annotations[?'${ANNOTATIONS.adopted}'].hasValue() && authorizer.group('${GROUP}').resource('runs').subresource('status').namespace(request.namespace).check('patch').allowed()`;

const SAME_WORK = `request.resource.resource == 'runs' ? object.spec.roles == oldObject.spec.roles : object.spec.run == oldObject.spec.run`;

/** What has no queue already can still be suspended, cancelled and deleted, but not made larger. */
const STAYS_AS_IT_WAS = `oldObject != null && !(${isQueued('oldObject')}) && (${SAME_WORK})`;

export const QUEUE_POLICY_SPEC = {
  failurePolicy: 'Fail',
  matchConstraints: AUTHOR_POLICY_SPEC.matchConstraints,
  validations: [
    {
      expression: `${isQueued('object')} || ${STAYS_AS_IT_WAS} || ${IS_FOR_A_JOB}`,
      message: `work here must wait in one of Kueue's queues. Name a LocalQueue in the label ${KUEUE_QUEUE}, or with --queue`,
      reason: 'Forbidden',
    },
  ],
};
