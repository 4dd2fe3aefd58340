import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { RULES } from '../../src/checks/check.ts';
import { ruleReference } from '../../src/checks/reference.ts';
import { withOneFieldDamaged } from '../formats/damage.ts';
import { caseText, job, run, task, template, volcano } from '../formats/support.ts';
import { describeUpstream, root, upstream } from '../support/needs.ts';
import { HELD_NODES } from './held-nodes.ts';
import { POD_TRAPS } from './pod-traps.ts';
import { STALL_CASES } from './stall-cases.ts';
import {
  annotated,
  autoscaler,
  budget,
  check,
  deployment,
  fix,
  KEEP,
  node,
  object,
  PROTECTED,
  SAFE,
} from './support.ts';

const karpenter = (version: string) =>
  deployment('karpenter', `public.ecr.aws/karpenter/controller:${version}@sha256:abc`);
const keda = (version: string) => deployment('keda', `mirror.example.com:5000/kedacore/keda:${version}`);
const scaledJob = (spec: object = {}, metadata: object = {}) =>
  object(
    'keda.sh/v1alpha1',
    'ScaledJob',
    'q',
    { spec: { jobTargetRef: { template: template() }, ...spec } },
    metadata,
  );
const kubeflow = (kind: string, restartPolicy?: string, runPolicy?: object, metadata?: object) => {
  const field = kind === 'TFJob' ? 'tfReplicaSpecs' : 'pytorchReplicaSpecs';
  return object(
    'kubeflow.org/v1',
    kind,
    'k',
    { spec: { runPolicy, [field]: { Worker: { restartPolicy, template: template() } } } },
    metadata,
  );
};
const mpi = (runPolicy?: object, metadata?: object) => {
  const mpiReplicaSpecs = { Launcher: { template: template() }, Worker: { template: template() } };
  return object('kubeflow.org/v2beta1', 'MPIJob', 'm', { spec: { runPolicy, mpiReplicaSpecs } }, metadata);
};
const pool = (spec: object) => object('karpenter.sh/v1', 'NodePool', 'gpu', { spec: { template: { spec } } });
const withPod = (pod: object, spec: object = {}) => job({ template: template(pod), ...spec });
const podOf = (annotations: object, phase = 'Running') =>
  object(
    'v1',
    'Pod',
    'p',
    { spec: { nodeName: 'n' }, status: { phase } },
    { annotations, ownerReferences: [{ controller: true, uid: 'u' }] },
  );
const priority = (value: number) => object('scheduling.k8s.io/v1', 'PriorityClass', 'low', { value });
const inGroup = (name: string, zone: string) =>
  node(name, { 'eks.amazonaws.com/nodegroup': 'g', 'topology.kubernetes.io/zone': zone });
const kubelet = (kubeletVersion: string) => node('n', {}, { status: { nodeInfo: { kubeletVersion } } });

const volcanoManager = (tag: string, ...args: string[]) =>
  deployment('vc', `volcanosh/vc-controller-manager:${tag}`, args);
const WILDCARD = '--controllers=*,-sharding-controller,-job-controller';
const jobSetOf = (spec: object, metadata = {}) =>
  object('jobset.x-k8s.io/v1alpha2', 'JobSet', 's', {
    spec: { replicatedJobs: [{ name: 'w', template: { metadata, spec: job(spec).spec } }] },
  });

const gatedRun = (gate: string, annotations = {}) => [
  run({}, { uid: 'r', annotations }),
  object('v1', 'Pod', 'p', template({ schedulingGates: [{ name: gate }] }), {
    annotations: { [SAFE]: 'false', [KEEP]: 'true' },
    ownerReferences: [{ kind: 'Run', name: 'reco', uid: 'r', controller: true }],
  }),
];

const kueueConfig = (integrations: string) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'kueue-manager-config' },
  data: {
    'controller_manager_config.yaml': `apiVersion: config.kueue.x-k8s.io/v1beta2\nintegrations:\n  ${integrations}`,
  },
});

const adopter = (...args: string[]) => deployment('holdfast', 'holdfast:1', ['--adopt=volcano', ...args]);
const storedTiles = (annotations = {}, status?: object) => ({
  ...volcano({ tasks: [task('work', 1)] }),
  metadata: { name: 'tiles', uid: 'u', annotations },
  status,
});
const runOfTiles = (annotations: object) => ({
  ...run({ roles: [{ name: 'work', template: template({}, { annotations }) }] }),
  metadata: { name: 'tiles', ownerReferences: [{ controller: true, uid: 'u' }] },
});
const FIXED = { 'volcano.sh/preemptable': 'false' };

const onOwner = { annotations: { [SAFE]: 'false' } };
const promising = job({ template: template({}, onOwner) }, { uid: 'u' });
const labelled = job({ template: template({}, { labels: { app: 'pi' } }) });
const noRetries = { backoffLimit: 0 };
const ignoring = {
  podFailurePolicy: { rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget' }] }] },
};
const kept = { labels: { 'holdfast.dev/keep-nodes': 'true' } };
const capacity = (...values: string[]) => ({
  requirements: [{ key: 'karpenter.sh/capacity-type', operator: 'In', values }],
});
const gpuNode = { 'node.kubernetes.io/instance-type': 'g4dn.xlarge' };
const managed = { labels: { 'holdfast.dev/manage': 'true' } };
const operator = (...flags: string[]) =>
  deployment('holdfast', 'example.com/holdfast:1', ['operator', ...flags]);
const fragile = 'warning job-fails-on-eviction';

const TABLE: [string, object[], ...string[]][] = [
  ['a plain Job', [job()]],
  ['a plain Run', [run()]],
  ['an MPIJob', [mpi()], 'note mpijob-fails-on-disruption'],
  ['one with no retries', [mpi({ backoffLimit: 0 })], 'warning mpijob-fails-on-disruption'],
  ['one that names Holdfast', [mpi({ backoffLimit: 0, managedBy: 'holdfast.dev/controller' })]],
  ['one with the label', [mpi({ backoffLimit: 0 }, { labels: { 'holdfast.dev/manage': 'true' } })]],
  ['a good healing setting', [job({}, { annotations: { 'holdfast.dev/max-memory': '8Gi' } })]],
  [
    'a bad one',
    [job({}, { annotations: { 'holdfast.dev/max-memory': '8GB' } })],
    'error bad-healing-setting',
  ],
  [
    'a bad one on a namespace',
    [job(), object('v1', 'Namespace', 'ml', {}, { annotations: { 'holdfast.dev/leave-spot-after': 'x' } })],
    'error bad-healing-setting',
  ],
  ['both annotations on the template', [annotated({ [SAFE]: 'false', [KEEP]: 'true' })]],
  ['an explicit opt-out', [annotated({ [SAFE]: 'true', [KEEP]: 'false' })]],
  [
    "other tools' keys",
    [annotated({ [`${SAFE}-local-volumes`]: 'a', 'example.com/safe-to-evict': 'maybe' })],
  ],

  ['on the Job', [job({}, onOwner)], 'error misplaced-annotation'],
  ['on the Job and its template', [job({ template: template({}, onOwner) }, onOwner)]],
  ['a fragile Job that Holdfast will run', [job(noRetries, { ...onOwner, ...managed })]],
  [
    'a fragile Job in a managed namespace',
    [job(noRetries, { namespace: 'ml' }), object('v1', 'Namespace', 'ml', {}, managed)],
  ],
  ['a fragile Job that was made before the label', [job(noRetries, { ...managed, uid: 'u' })], fragile],
  ['a TFJob that the operator adopts', [kubeflow('TFJob'), operator('--adopt=volcano,kubeflow')]],
  [
    'a TFJob that has been adopted',
    [kubeflow('TFJob', undefined, undefined, { uid: 'u', annotations: { 'holdfast.dev/adopted': 'u' } })],
  ],
  [
    'a TFJob of a kind that is not adopted',
    [kubeflow('TFJob'), operator('--adopt', 'pytorchjob')],
    'warning kubeflow-fails-on-deletion',
  ],
  [
    'a TFJob outside the adopted namespaces',
    [kubeflow('TFJob'), operator('--adopt=tfjob', '--adopt-namespaces=ml')],
    'warning kubeflow-fails-on-deletion',
  ],
  [
    'a TFJob under flags that are repeated, as the chart writes them',
    [
      kubeflow('TFJob'),
      operator('--adopt=tfjob', '--adopt=volcano', '--namespaces=default', '--namespaces', 'ml'),
    ],
  ],
  [
    'on a Job that Holdfast runs, with its protection turned off by name',
    [job({}, { ...onOwner, labels: { ...managed.labels, 'holdfast.dev/protect': 'None' } })],
    'error misplaced-annotation',
  ],
  ['a Volcano Job that the operator adopts', [volcano(), operator('--adopt=volcano')]],
  ['on a Job labelled for protection', [job({}, { ...onOwner, ...PROTECTED })]],
  [
    'on a Job labelled with a level',
    [job({}, { ...onOwner, labels: { 'holdfast.dev/protect': 'AllEvictions' } })],
  ],
  [
    'on a Job in a protected namespace',
    [job({}, { ...onOwner, namespace: 'ml' }), object('v1', 'Namespace', 'ml', {}, PROTECTED)],
  ],
  [
    'on a Job beside a protected namespace',
    [job({}, onOwner), object('v1', 'Namespace', 'ml', {}, PROTECTED)],
    'error misplaced-annotation',
  ],
  [
    "on a Deployment, which its namespace's label does not cover",
    [
      deployment('web', 'nginx', [], { ...onOwner, namespace: 'ml' }),
      object('v1', 'Namespace', 'ml', {}, PROTECTED),
    ],
    'error misplaced-annotation',
  ],
  ['on a Deployment with a label of its own', [deployment('web', 'nginx', [], { ...onOwner, ...PROTECTED })]],
  ['on a Run', [run({}, onOwner)]],
  ['on a Run without protection', [run({ protection: 'None' }, onOwner)], 'error misplaced-annotation'],
  ['on a Namespace', [object('v1', 'Namespace', 'ml', {}, onOwner)], 'error misplaced-annotation'],
  [
    "on a CronJob's Job",
    [object('batch/v1', 'CronJob', 'c', { spec: { jobTemplate: { metadata: onOwner, spec: job().spec } } })],
    'error misplaced-annotation',
  ],
  ["in the pod's spec", [withPod(onOwner)], 'error misplaced-annotation'],
  ['permissive, on the Job', [job({}, { annotations: { [SAFE]: 'true' } })], 'note misplaced-annotation'],
  [
    'on a finished Job',
    [{ ...job({}, onOwner), status: { conditions: [{ type: 'Complete', status: 'True' }] } }],
  ],
  [
    'as a label',
    [job({ template: template({}, { labels: { [KEEP]: 'true' } }) })],
    'error annotation-as-label',
  ],
  [
    "a node's on a pod",
    [annotated({ 'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true' })],
    'error annotation-for-other-kind',
  ],
  ["a pod's on a node", [object('v1', 'Node', 'n', {}, onOwner)], 'error annotation-for-other-kind'],
  ['a typo', [annotated({ 'karpenter.sh/do-not-distrupt': 'true' })], 'error misspelt-annotation'],
  [
    'a wrong prefix',
    [annotated({ 'cluster-autoscaler.k8s.io/safe-to-evict': 'false' })],
    'error misspelt-annotation',
  ],
  ['no prefix', [annotated({ safeToEvict: 'false' })], 'error misspelt-annotation'],
  ['unquoted', [annotated({ [SAFE]: false })], 'error unquoted-annotation'],
  [
    'unquoted in a Run',
    [run({ roles: [{ name: 'a', template: template({}, { annotations: { [KEEP]: true } }) }] })],
    'error unquoted-annotation',
  ],
  ['capitalised', [annotated({ [SAFE]: 'False' })], 'error wrong-annotation-value'],
  ['a duration in days', [annotated({ [KEEP]: '1d' })], 'error wrong-annotation-value'],
  ['retired', [annotated({ 'karpenter.sh/do-not-evict': 'true' })], 'error retired-annotation'],
  ['retired, beside its successor', [annotated({ 'karpenter.sh/do-not-evict': 'true', [KEEP]: 'true' })]],
  [
    'not retired yet',
    [annotated({ 'karpenter.sh/do-not-evict': 'true' }), karpenter('v0.31.0')],
    'warning old-karpenter',
  ],
  ['a duration before 1.12', [annotated({ [KEEP]: '2h' }), karpenter('1.11.3')], 'error annotation-too-new'],
  ['a duration from 1.12', [annotated({ [KEEP]: '2h' }), karpenter('1.12.0')]],
  [
    'on-completion before 1.36',
    [annotated({ [SAFE]: 'on-completion' }), autoscaler('1.35.0')],
    'error annotation-too-new',
  ],
  [
    'on-completion with no autoscaler in sight',
    [annotated({ [SAFE]: 'on-completion' })],
    'note annotation-too-new',
  ],
  [
    "the other autoscaler's",
    [annotated({ [SAFE]: 'false' }), karpenter('1.14.1')],
    'warning annotation-for-other-autoscaler',
  ],
  ['a pod that lacks it', [promising, podOf({})], 'error pod-lacks-annotation'],
  ['a pod that has it', [promising, podOf({ [SAFE]: 'false' })]],
  ['a finished pod that lacks it', [promising, podOf({}, 'Succeeded')]],
  [
    'a pod that the label did not reach',
    [job({}, { uid: 'u', ...PROTECTED }), podOf({})],
    'error pod-lacks-annotation',
  ],
  [
    'a pod that was released',
    [job({}, { uid: 'u', ...PROTECTED }), podOf({ 'holdfast.dev/released': 'MaximumTime' })],
  ],
  [
    'a pod whose protection gave way',
    [job({}, { uid: 'u', ...PROTECTED }), podOf({ 'holdfast.dev/gave-way': 'Spot' })],
  ],

  ['a kind in capitals', [object('kubeflow.org/v1', 'TFJOB', 'k')], 'error misspelt-kind'],
  ['a misspelt Run', [run({ suspnd: true })], 'error invalid-run'],
  ['backoffLimit 0', [job(noRetries)], fragile],
  ['backoffLimit 0 that ignores disruptions', [job({ ...noRetries, ...ignoring })]],
  ['backoffLimitPerIndex 0', [job({ backoffLimitPerIndex: 0 })], fragile],
  ['a Run that forgives no disruption', [run({ retries: { disruptions: 0 } })], fragile],
  ['a Run that forgives no failure', [run({ retries: { failures: 0 } })]],
  ['a TFJob', [kubeflow('TFJob', 'OnFailure')], 'warning kubeflow-fails-on-deletion'],
  ['a protected TFJob', [kubeflow('TFJob', 'OnFailure', {}, PROTECTED)], 'note kubeflow-fails-on-deletion'],
  ['a PyTorchJob that restarts', [kubeflow('PyTorchJob')]],
  [
    'a PyTorchJob that does not',
    [kubeflow('PyTorchJob', 'Never', { backoffLimit: 1 })],
    'warning kubeflow-fails-on-deletion',
  ],
  [
    'a TTL under ExitCode',
    [kubeflow('PyTorchJob', 'ExitCode', { ttlSecondsAfterFinished: 9 })],
    'warning pytorchjob-no-end-time',
  ],
  ['independent Volcano tasks', [volcano()], 'warning volcano-reruns-finished'],
  ['Volcano tasks whose nodes are kept', [volcano({}, kept)]],
  ['a Volcano gang', [volcano({ plugins: { pytorch: [] } })]],
  ['one Volcano pod', [volcano({ tasks: [task('a', 1)] })]],
  ['minAvailable 1 of 4', [volcano({ minAvailable: 1 }, kept)], 'warning volcano-completes-failed'],
  ['minAvailable 2 of 4', [volcano({ minAvailable: 2 }, kept)]],
  ['minAvailable 1 with minSuccess', [volcano({ minAvailable: 1, minSuccess: 4 }, kept)]],
  ['a ScaledJob', [scaledJob()], 'warning scaledjob-rollout'],
  [
    'a wildcard among other entries in Volcano 1.13',
    [volcanoManager('v1.13.3', WILDCARD)],
    'error volcano-controllers-flag',
  ],
  ['a wildcard among other entries in Volcano 1.14', [volcanoManager('v1.14.0', WILDCARD), adopter()]],
  ['a wildcard alone in Volcano 1.10', [volcanoManager('v1.10.0', '--controllers=*')]],
  ['a list of controllers in Volcano 1.10', [volcanoManager('v1.10.0', '--controllers=queue-controller')]],
  [
    'a list of controllers in Volcano 1.9',
    [volcanoManager('v1.9.1', '--controllers=queue-controller')],
    'error volcano-controllers-flag',
  ],
  [
    'a list that turns nothing on',
    [volcanoManager('latest', '--controllers=-job-controller')],
    'error volcano-controllers-flag',
  ],
  [
    "managedBy in a JobSet's template",
    [jobSetOf({ managedBy: 'holdfast.dev/controller' })],
    'warning owner-misses-failures',
  ],
  [
    "the manage label, which leaves a JobSet's Jobs as weak as they were",
    [jobSetOf({ backoffLimit: 0 }, { labels: { 'holdfast.dev/manage': 'true' } })],
    'warning job-fails-on-eviction',
  ],
  ["a Run's pod behind Kueue's gate", gatedRun('kueue.x-k8s.io/admission'), 'warning kueue-gates-run-pods'],
  [
    "an adopted job's pod that its Run controls, behind Kueue's gate",
    gatedRun('kueue.x-k8s.io/admission', { 'holdfast.dev/adopted': 'job' }),
    'error kueue-gates-run-pods',
  ],
  [
    'a Run that Kueue does not know',
    [{ ...run(), status: { reason: 'KueueDoesNotKnowRuns' } }],
    'error run-cannot-queue',
  ],
  ['a Run that waits its turn', [{ ...run(), status: { reason: 'Queued' } }]],
  [
    'a Kueue that lacks Runs',
    [run(), kueueConfig('frameworks: ["pod"] # Run.v1.holdfast.dev')],
    'warning kueue-lacks-runs',
  ],
  [
    'a Kueue that lists Runs',
    [run(), kueueConfig('frameworks: [pod]\n  externalFrameworks: [Run.v1.holdfast.dev]')],
  ],
  ['a Kueue that leaves pods alone', [run(), kueueConfig('frameworks:\n  - batch/job')]],
  ["a Run's pod behind another gate", gatedRun('example.com/gate')],
  ['a Run whose name is taken', [{ ...run(), status: { reason: 'NameTaken' } }], 'warning name-taken'],
  ['--adopt beside Volcano', [volcanoManager('v1.15.1'), adopter()], 'warning hand-over-unfinished'],
  ['a job in a namespace that is adopted', [volcanoManager('v1.15.1', WILDCARD), adopter(), storedTiles()]],
  [
    'a job in a namespace that is not adopted',
    [volcanoManager('v1.15.1', WILDCARD), adopter('--adopt-namespaces=ml'), storedTiles()],
    'error job-without-controller',
  ],
  [
    'a job that Volcano started before it was turned off',
    [
      volcanoManager('v1.15.1', WILDCARD),
      adopter(),
      storedTiles({}, { conditions: [{ status: 'Running' }] }),
    ],
    'error job-without-controller',
  ],
  [
    'an annotation that its Run carries',
    [storedTiles({ ...FIXED, 'holdfast.dev/adopted': 'u' }), runOfTiles(FIXED)],
  ],
  [
    'an annotation that its Run lacks',
    [storedTiles({ ...FIXED, 'holdfast.dev/adopted': 'u' }), runOfTiles({})],
    'warning volcano-annotation-not-carried',
  ],
  [
    'an unknown kind with a template',
    [object('example.com/v1', 'Farm', 'r', { spec: { head: { template: template() } } })],
    'note kind-not-inspected',
  ],
  [
    'a SparkApplication that is never retried',
    [object('sparkoperator.k8s.io/v1beta2', 'SparkApplication', 's', { spec: { driver: {} } })],
    'warning fails-on-lost-pod',
  ],
  [
    'two PipelineRuns',
    ['a', 'b'].map((name) => object('tekton.dev/v1', 'PipelineRun', name)),
    'note kind-not-inspected',
  ],
  [
    'a stored ScaledJob that its label did not make gradual',
    [scaledJob({}, { ...PROTECTED, uid: 'u' })],
    'warning scaledjob-rollout',
  ],
  [
    'a ScaledJob that Holdfast made gradual',
    [
      scaledJob(
        { rollout: { strategy: 'gradual' } },
        { annotations: { 'holdfast.dev/gradual-since': 'then' } },
      ),
    ],
    'note scaledjob-leans-on-webhook',
  ],
  ['a gradual ScaledJob', [scaledJob({ rollout: { strategy: 'gradual' } })]],
  [
    'the deprecated field, which wins',
    [scaledJob({ rollout: { strategy: 'gradual' }, rolloutStrategy: 'default' })],
    'warning scaledjob-rollout',
  ],
  ['a protected ScaledJob', [scaledJob({}, PROTECTED)]],
  [
    'a protected ScaledJob that chose immediate',
    [scaledJob({ rollout: { strategy: 'immediate' } }, PROTECTED)],
    'warning scaledjob-rollout',
  ],
  [
    'tolerating everything',
    [withPod({ tolerations: [{ operator: 'Exists' }] })],
    'warning tolerates-everything',
  ],
  [
    'tolerating less',
    [
      withPod({
        tolerations: [
          { operator: 'Exists', effect: 'NoExecute' },
          { key: 'gpu', operator: 'Exists' },
        ],
      }),
    ],
  ],
  ['priority -11', [withPod({ priorityClassName: 'low' }), priority(-11)], 'warning expendable-priority'],
  ['priority -10', [withPod({ priorityClassName: 'low' }), priority(-10)]],
  [
    'a raised cutoff',
    [job(), autoscaler('1.34.0', '--expendable-pods-priority-cutoff', '1')],
    'warning expendable-priority',
  ],
  [
    'asking for spot',
    [withPod({ nodeSelector: { 'cloud.google.com/gke-spot': 'true' } }, noRetries)],
    fragile,
    'warning spot-without-retries',
  ],
  ['asking for spot, with retries', [withPod({ nodeSelector: { 'cloud.google.com/gke-spot': 'true' } })]],
  [
    'running on spot',
    [job(noRetries, { uid: 'u' }), podOf({}), node('n', { 'eks.amazonaws.com/capacityType': 'SPOT' })],
    fragile,
    'warning spot-without-retries',
  ],
  [
    'a spot pool',
    [job(noRetries), pool(capacity('spot', 'on-demand'))],
    fragile,
    'warning spot-without-retries',
  ],
  ['an on-demand pool', [job(noRetries), pool(capacity('on-demand'))], fragile],
  [
    'a tainted spot pool',
    [job(noRetries), pool({ ...capacity('spot'), taints: [{ key: 'k', effect: 'NoSchedule' }] })],
    fragile,
  ],
  [
    'a spot pool that it avoids',
    [
      withPod({ nodeSelector: { 'karpenter.sh/capacity-type': 'on-demand' } }, noRetries),
      pool(capacity('spot', 'on-demand')),
    ],
    fragile,
  ],

  ['one budget', [labelled, budget('a', { app: 'pi' })]],
  ['a budget by the generated label', [job(), budget('a', { 'job-name': 'pi' })]],
  ['a budget alone', [budget('a', { app: 'web' })]],
  ['two budgets', [labelled, budget('a', { app: 'pi' }), budget('b', {})], 'error pdb-overlap'],
  [
    'a budget per role',
    [run(), budget('a', { 'holdfast.dev/role': 'worker' }), budget('b', { 'holdfast.dev/role': 'ps' })],
  ],
  [
    "a budget by the owner's label",
    [job({}, { labels: { app: 'pi' } }), budget('a', { app: 'pi' })],
    'warning pdb-selects-nothing',
  ],
  [
    'maxUnavailable on a Job',
    [labelled, budget('a', { app: 'pi' }, { maxUnavailable: 0 })],
    'warning pdb-uncomputable',
  ],
  [
    'a percentage on a Job',
    [labelled, budget('a', { app: 'pi' }, { minAvailable: '100%' })],
    'warning pdb-uncomputable',
  ],
  [
    'maxUnavailable on a Deployment',
    [deployment('web', 'nginx'), budget('a', { app: 'web' }, { maxUnavailable: 1 })],
  ],

  ['a default pool', [pool({ expireAfter: '720h' })]],
  ['a grace period', [pool({ terminationGracePeriod: '1h' })], 'warning nodepool-grace-period'],
  ['a short expiry', [pool({ expireAfter: '719h59m' })], 'warning nodepool-expiry'],
  ['a group in one zone', [inGroup('a', 'z1'), inGroup('b', 'z1')]],
  [
    'a group in two',
    [inGroup('a', 'z1'), inGroup('b', 'z2'), autoscaler('1.34.0')],
    'warning node-group-across-zones',
  ],
  [
    'an eksctl group in two',
    [object('eksctl.io/v1alpha5', 'ClusterConfig', 'c', { nodeGroups: [{ availabilityZones: ['a', 'b'] }] })],
    'warning node-group-across-zones',
  ],
  ['two unlabelled GPU nodes', [node('a', gpuNode), node('b', gpuNode)], 'warning gpu-node-unlabelled'],

  ['KEDA 2.14.0', [keda('2.14.0')], 'warning old-keda'],
  ['KEDA 2.14.1', [keda('2.14.1')]],
  ['an unknown release', [keda('latest')]],
  ['an autoscaler of the same release', [autoscaler('1.34.0'), kubelet('v1.34.3-eks-1')]],
  [
    'an autoscaler one behind',
    [autoscaler('1.33.9'), kubelet('v1.34.3')],
    'warning autoscaler-behind-cluster',
  ],
  [
    'an autoscaler blind to budgets',
    [autoscaler('1.23.0'), kubelet('v1.25.0')],
    'warning old-cluster-autoscaler',
    'error autoscaler-behind-cluster',
  ],
  [
    'one threshold',
    [
      autoscaler('1.34.0', '--scale-down-utilization-threshold=0.1'),
      node('a', { ...gpuNode, 'karpenter.sh/nodepool': 'p' }),
    ],
    'warning gpu-threshold-unset',
  ],
  [
    'an Auto Mode NodePool',
    [pool({ nodeClassRef: { group: 'eks.amazonaws.com' } })],
    'warning nodepool-grace-period',
  ],
  [
    'a labelled MIG node',
    [
      node(
        'a',
        { 'k8s.amazonaws.com/accelerator': 'x' },
        { status: { capacity: { 'nvidia.com/mig-1g.5gb': '7' } } },
      ),
    ],
    'warning gpu-label-without-gpus',
  ],
  [
    'a labelled AMD node',
    [node('a', { 'k8s.amazonaws.com/accelerator': 'x' }, { status: { capacity: { 'amd.com/gpu': '1' } } })],
  ],
  [
    'the annotation on Autopilot',
    [node('gk3-a', {}), job({ template: template({}, onOwner) })],
    'note autopilot-extended-duration',
  ],
  ['the annotation on a Standard cluster', [node('gke-a', {}), job({ template: template({}, onOwner) })]],
  [
    'the annotation with a custom compute class',
    [
      node('gk3-a', {}),
      job({ template: template({ nodeSelector: { 'cloud.google.com/compute-class': 'mine' } }, onOwner) }),
    ],
    'warning autopilot-extended-duration',
  ],
  [
    "the annotation with Autopilot's Spot class",
    [
      job({
        template: template({ nodeSelector: { 'cloud.google.com/compute-class': 'autopilot-spot' } }, onOwner),
      }),
    ],
    'warning autopilot-extended-duration',
  ],
  [
    '--no-autopilot',
    [node('gk3-a', {}), operator('--no-autopilot'), job({}, PROTECTED)],
    'note autopilot-extended-duration',
  ],
  [
    'no hook on evictions',
    [
      object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'holdfast', {
        webhooks: ['pod-deletions', 'owners', 'nodes'].map((hook) => ({ name: `${hook}.a.holdfast.dev` })),
      }),
    ],
    'warning webhook-missing',
  ],
  ["AKS's account as an autoscaler", [operator('--autoscaler', 'a,aksService')], 'warning upgrades-refused'],
  ["AKS's account as none", [operator('--autoscaler=none=aksService')]],
  [
    'a container that restarts by itself',
    [withPod({ containers: [{ name: 'c', restartPolicy: 'OnFailure' }] })],
    'note restarts-uncounted',
  ],
  [
    'the same with a deadline',
    [withPod({ containers: [{ name: 'c', restartPolicy: 'OnFailure' }] }, { activeDeadlineSeconds: 60 })],
  ],
  [
    'both thresholds',
    [
      autoscaler(
        '1.34.0',
        '--scale-down-utilization-threshold=0.1',
        '--scale-down-gpu-utilization-threshold=0.1',
      ),
    ],
  ],
  [
    'a number in quotes',
    [job({ backoffLimit: '0' })],
    'error quoted-number',
    'warning job-fails-on-eviction',
  ],
  ['a placeholder', [job({ backoffLimit: '${RETRIES}' })], 'note unrendered-placeholder'],
  ...HELD_NODES,
  ...POD_TRAPS,
  ...STALL_CASES,
];

describe('rules', () => {
  it.each(TABLE)('%s', (_, objects, ...expected) => {
    expect(
      check(objects)
        .map(({ severity, rule }) => `${severity} ${rule}`)
        .sort(),
    ).toEqual(expected.toSorted());
  });

  it('are all in the table above', () => {
    const covered = new Set(TABLE.flatMap(([, , ...expected]) => expected.map((one) => one.split(' ')[1])));
    expect(RULES.map(({ name }) => name).sort()).toEqual([...covered].sort());
  });

  it.each([
    ['1-lost-worker.tfjob.yaml', ['11 kubeflow-fails-on-deletion']],
    ['2-rerun.volcano.yaml', ['14 volcano-reruns-finished']],
    ['3-no-end-time.pytorchjob.yaml', ['9 kubeflow-fails-on-deletion', '9 pytorchjob-no-end-time']],
    ['4-scale-down.job.yaml', ['6 misplaced-annotation', '8 job-fails-on-eviction']],
    ['5-queue.scaledjob.yaml', ['14 scaledjob-rollout']],
    ['5-queue.tabs.yaml', ['21 unreadable-file']],
  ])('find the trap of %s', (name, expected) => {
    expect(check(caseText(name)).map(({ line, rule }) => `${line} ${rule}`)).toEqual(expected);
  });

  it.each([
    ['kubeflow.org/v1', 'PyTorchJob', true],
    ['kubeflow.org/v1', 'XGBoostJob', true],
    ['kubeflow.org/v1', 'MPIJob', true],
    ['kubeflow.org/v1beta2', 'PyTorchJob', false],
  ])('advise holdfast run only for what it takes: %s %s', (apiVersion, kind, taken) => {
    const fixes = check([{ ...kubeflow(kind, 'Never'), apiVersion }]).map((finding) => finding.fix);
    expect(new Set(fixes.map((text) => /holdfast run|--adopt/.test(text)))).toEqual(new Set([taken]));
  });

  it('survive any field being of any type, and so does fixing', () => {
    const scenes = fc.constantFrom(...TABLE).chain(([, objects]) => withOneFieldDamaged([objects]));
    fc.assert(
      fc.property(scenes, (objects) => {
        const text = JSON.stringify(objects);
        for (const { message, fix } of check(text))
          expect(`${message} ${fix}`).not.toMatch(/undefined|NaN|\[object/);
        expect(() => JSON.parse(fix(text))).not.toThrow();
      }),
      { seed: 4, numRuns: 2000 },
    );
  });

  it('are listed in docs/checks.md; UPDATE_DOCS=1 rewrites the list', () => {
    const path = join(root, 'docs/checks.md');
    const marker = '<!-- Generated from src/checks/rules. -->\n\n';
    const current = readFileSync(path, 'utf8').split(marker)[0] + marker + ruleReference();
    if (process.env.UPDATE_DOCS) writeFileSync(path, current);
    expect(readFileSync(path, 'utf8')).toBe(current);
  });
});

describeUpstream('upstream examples', () => {
  it('raise no error', () => {
    const names = readdirSync(upstream('examples'), { recursive: true, encoding: 'utf8' }).filter((name) =>
      name.endsWith('.yaml'),
    );
    expect(names.length).toBeGreaterThan(80);
    const findings = names.flatMap((name) => check(readFileSync(upstream('examples', name), 'utf8')));
    expect(findings.filter(({ severity }) => severity === 'error')).toEqual([]);
  });
});
