/** Rows for the table of rules: a title, some objects, and the findings that they must give. */
import { job, template } from '../formats/support.ts';
import { deployment, object } from './support.ts';

const holdfast = deployment('holdfast', 'example.com/holdfast:0.1.0', [], { namespace: 'ops' });
const velero = (version: string) => deployment('velero', `velero/velero:v${version}`);
const pods = (fields = {}) => template({ containers: [{ name: 'main', image: 'work', ...fields }] });
const run = (status?: object, role = {}) =>
  object('holdfast.dev/v1', 'Run', 'r', {
    spec: { roles: [{ name: 'worker', template: pods(), ...role }] },
    status,
  });
const webhook = (fields = {}, resources = ['*']) =>
  object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'policy', {
    webhooks: [
      { name: 'a.example.com', rules: [{ apiGroups: ['*'], operations: ['*'], resources }], ...fields },
    ],
  });
const notIn = (namespace: string) => ({
  matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: [namespace] }],
});
const range = (limit: object, metadata = {}) =>
  object('v1', 'LimitRange', 'small', { spec: { limits: [{ type: 'Container', ...limit }] } }, metadata);
const asking = (resources: object) => run(undefined, { template: pods({ resources }) });
const restoredJob = (uid: string) => ({
  ...job(),
  metadata: {
    name: 'j',
    uid: 'now',
    labels: { 'velero.io/restore-name': 'nightly-1' },
    annotations: { 'holdfast.dev/adopted': uid },
  },
});
const HALF = { template: pods({ args: ['x'.repeat(700_000)] }) };

// prettier-ignore
export const STALL_CASES: [string, object[], ...string[]][] = [
  ['a webhook on everything', [holdfast, webhook()], 'warning webhook-on-lease'],
  ['one that fails open, but slowly', [holdfast, webhook({ failurePolicy: 'Ignore' })], 'warning webhook-on-lease'],
  ['one that fails open at once', [holdfast, webhook({ failurePolicy: 'Ignore', timeoutSeconds: 2 })]],
  ["one that spares the operator's namespace", [holdfast, webhook({ namespaceSelector: notIn('ops') })]],
  ['one on pods alone', [holdfast, webhook({}, ['pods'])]],
  ['one where there is no Holdfast', [webhook()]],
  ['Runs that a webhook holds up', [1, 2].map(() => run({ message: 'failed calling webhook "a"' })), 'warning pod-webhook-down'],
  ['a default limit below a request', [range({ default: { memory: '1Gi' } }), asking({ requests: { memory: '1100Mi' } })], 'error limit-range-below-request'],
  ['a maximum below a request', [range({ max: { cpu: 1 } }), asking({ requests: { cpu: '1500m' } })], 'error limit-range-below-request'],
  ['a default limit, and a limit of its own', [range({ default: { cpu: 1 } }), asking({ requests: { cpu: 2 }, limits: { cpu: 2 } })]],
  ['a default limit in another namespace', [range({ default: { cpu: 1 } }, { namespace: 'other' }), asking({ requests: { cpu: 2 } })]],
  ['a large Run with few indexes', [run(undefined, HALF)]],
  ['a large Run with many', [run(undefined, { ...HALF, replicas: 1_000_000, parallelism: 10_000 })], 'warning run-too-large'],
  ['a Run, and no ready operator', [run(), { ...holdfast, status: { replicas: 2 } }], 'error operator-down'],
  ['a finished Run, and no ready operator', [run({ phase: 'Succeeded' }), { ...holdfast, status: { replicas: 2 } }]],
  ['a Run, and a ready operator', [run(), { ...holdfast, status: { readyReplicas: 1 } }]],
  ['a restored Run that waits', [run({ reason: 'Restored' })], 'warning restored-and-waiting'],
  ['a restored job that waits', [restoredJob('earlier')], 'warning restored-and-waiting'],
  ['a restored job that goes on', [restoredJob('now')]],
  ['a Velero that drops statuses', [holdfast, velero('1.15.2')], 'note velero-drops-status'],
  ['a Velero that keeps them', [holdfast, velero('1.16.0')]],
];
