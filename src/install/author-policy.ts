/**
 * The operator creates things with its own rights. Where a Run or a Dispatcher asks for more than a Job's pods,
 * the API server checks that its author could have done that alone. A request that changes no such field passes.
 */
import { DISPATCH } from '../api/dispatcher.ts';
import { ANNOTATIONS, GROUP } from '../api/names.ts';

export const AUTHOR_POLICY = 'holdfast-authors';

const may = (verb: string, group: string, resource: string): string =>
  `authorizer.group('${group}').resource('${resource}').namespace(request.namespace).check('${verb}').allowed()`;

const runIn = (object: string): string =>
  `request.resource.resource == 'runs' ? ${object}.spec : ${object}.spec.run`;

const annotationOn = (object: string, key: string): string =>
  `${object}.metadata.?annotations[?'${key}'].orValue('')`;

const keepsAnnotation = (key: string): string =>
  `${annotationOn('object', key)} == (oldObject == null ? '' : ${annotationOn('oldObject', key)})`;

/** True unless the request brings in a Run for which `test` holds, or changes one so that it does. */
const unlessNew = (test: (run: string) => string): string =>
  `!(${test('variables.run')}) || oldObject != null && (${test('variables.old')})`;

const unchanged = (field: string): string =>
  `oldObject != null && variables.run.?${field} == variables.old.?${field}`;

const RULES: [expression: string, message: string][] = [
  [
    `variables.run.service == 'None' || ${['service', 'serviceName'].map(unchanged).join(' && ')} || ${may('create', '', 'services')}`,
    'this Run would get a Service, and you may not create Services here. Set service: None if its pods need no DNS names',
  ],
  [
    `${unlessNew((run) => `${run}.roles.exists(r, r.?members.?podPrefix.hasValue() || r.?members.?bareFirstAttempt.orValue(false))`)} || ${may('create', '', 'pods')}`,
    'members.podPrefix and members.bareFirstAttempt choose the names of pods, and you may not create pods here',
  ],
  [
    `${unlessNew((run) => `${run}.?gang.?priorityClassName.hasValue() && ${run}.roles.exists(r, r.template.spec.?priorityClassName != ${run}.gang.?priorityClassName)`)} || ${may('create', 'scheduling.volcano.sh', 'podgroups')} || ${may('create', 'batch.volcano.sh', 'jobs')}`,
    'gang.priorityClassName must be that of the pods, since you may not create PodGroups or Volcano Jobs here',
  ],
  [
    `oldObject == null || request.resource.resource != 'runs' || variables.run.roles.map(r, r.template) == variables.old.roles.map(r, r.template) || ${may('create', GROUP, 'runs')}`,
    "changing a Run's template runs other code, and you may not create Runs here",
  ],
  [
    `${keepsAnnotation(DISPATCH.annotation)} || ${may('patch', GROUP, 'dispatchers')}`,
    `the annotation ${DISPATCH.annotation} settles a queue's messages, and you may not edit Dispatchers here`,
  ],
  [
    `${keepsAnnotation(ANNOTATIONS.adopted)} || ${may('create', '', 'pods')}`,
    `the annotation ${ANNOTATIONS.adopted} chooses the controller of the Run's pods, and you may not create pods here`,
  ],
  // A restore from backup creates Runs with other people's names, so only edits are checked.
  [
    `oldObject == null || (${keepsAnnotation(ANNOTATIONS.cancelledByUser)} || ${annotationOn('object', ANNOTATIONS.cancelledByUser)} in ['', request.userInfo.username]) && variables.run.?cancelIndexes.orValue([]).all(c, !has(c.by) || c.by == request.userInfo.username || c in variables.old.?cancelIndexes.orValue([]))`,
    'verdicts name who cancelled, so a cancellation may carry only your own user name',
  ],
];

export const AUTHOR_POLICY_SPEC = {
  failurePolicy: 'Fail',
  matchConstraints: {
    resourceRules: [
      {
        apiGroups: [GROUP],
        apiVersions: ['*'],
        resources: ['runs', 'dispatchers'],
        operations: ['CREATE', 'UPDATE'],
      },
    ],
  },
  variables: [
    { name: 'run', expression: runIn('object') },
    { name: 'old', expression: runIn('oldObject') },
  ],
  validations: RULES.map(([expression, message]) => ({ expression, message, reason: 'Forbidden' })),
};
