/** Someone who submits Runs and Jobs of mixed shapes, and meddles with them. */
import { JOBS, PODS, RUNS } from '../../src/kube/resources.ts';
import { template, withSidecar } from '../support/builders.ts';
import { createJob, editJob } from './jobs.ts';
import { progressOf } from './output.ts';
import type { Random } from './random.ts';
import { askForResizing } from './resizing.ts';
import { NAMESPACE, type World } from './world.ts';

function roleOf(random: Random, name: string, most: number, fields = {}) {
  const hasSidecar = random.chance(0.15);
  const pod = hasSidecar ? withSidecar() : template();
  Object.assign(pod.spec, {
    terminationGracePeriodSeconds: random.pick([2, 10, 30]),
    restartPolicy: random.chance(0.15) ? 'OnFailure' : undefined,
    activeDeadlineSeconds: name !== 'server' && random.chance(0.1) ? 25 : undefined,
  });
  const mainContainer = hasSidecar ? 'main' : undefined;
  return { name, replicas: random.between(1, most), mainContainer, template: pod, ...fields };
}

function rolesOf(random: Random, isGroup: boolean) {
  const parallelism = isGroup || random.chance(0.3) ? undefined : random.between(1, 4);
  const elastic = random.chance(0.35);
  const worker = (fields = {}) =>
    roleOf(random, 'worker', isGroup ? 4 : 8, { parallelism, elastic, ...fields });
  return random.pick([
    () => [worker()],
    () => [worker()],
    () => [roleOf(random, 'server', 2, { purpose: 'Serve' }), worker({ after: [{ role: 'server' }] })],
    () => [roleOf(random, 'chief', 1, { purpose: 'Decide' }), worker()],
    () => [roleOf(random, 'prepare', 2), worker({ after: [{ role: 'prepare', state: 'Succeeded' }] })],
  ])();
}

function ruleOf(random: Random, scope: string) {
  const actions = ['FailRun', 'FailIndex', 'Retry', 'RetryFree', 'Suspend'];
  const restart = scope === 'ByRule' && random.chance(0.7) ? random.pick(['Role', 'Run']) : undefined;
  const action = restart ? 'Retry' : random.pick(actions);
  const isTimed = scope !== 'Group' && random.chance(0.25);
  if (isTimed && !restart && random.chance(0.5))
    return { action: random.pick(['Retry', 'Retry', 'FailIndex', 'FailRun']), pendingSeconds: 20 };
  const mayWait = restart || action === 'FailRun' || action === 'Suspend';
  return {
    action,
    restart,
    ...random.pick<object>([
      { exitCodes: { in: [42] } },
      { exitCodes: { in: [1, 42, 143] } },
      { exitCodes: { container: 'main', notIn: [1] } },
      { causes: ['OutOfMemory', 'Error'] },
      { causes: ['Evicted', 'Preempted', 'Deleted', 'NodeLost'] },
    ]),
    afterSeconds: isTimed && mayWait ? random.between(1, 20) : undefined,
    fromFailure: random.chance(0.15) ? 2 : undefined,
    roles: random.chance(0.2) ? ['worker'] : undefined,
  };
}

function specOf(world: World, kind = world.settings.kind) {
  const { random } = world;
  const scope = kind ?? random.pick(['Pod', 'Pod', 'Group', 'Group', 'ByRule']);
  const isGroup = scope === 'Group';
  const hasRules = scope === 'ByRule' || random.chance(0.4);
  const gang = random.chance(0.25) ? { minMembers: random.pick([undefined, undefined, 2]) } : undefined;
  return {
    roles: rolesOf(random, isGroup),
    restartScope: scope,
    gang,
    progress: progressOf(world),
    suspend: random.chance(0.05),
    retries: {
      failures: random.pick([0, 1, 3, 6]),
      disruptions: random.pick([2, 100, 100, 100]),
      backoff: { maxSeconds: 20 },
      rules: hasRules ? Array.from({ length: random.between(1, 3) }, () => ruleOf(random, scope)) : undefined,
    },
    completion: { continueOnIndexFailure: !isGroup && random.chance(0.3) },
    deadlines: {
      startSeconds: gang || isGroup ? random.pick([10, 45]) : 45,
      unreachableNodeSeconds: random.pick([10, 120, -1]),
      runSeconds: random.chance(0.05) ? random.between(10, 120) : undefined,
    },
    service: random.pick(['Headless', 'Headless', 'PerMember', 'None']),
    cleanup: random.pick(['KeepPods', 'DeleteSucceededPods', 'DeleteAllPods']),
    ttlSecondsAfterFinished: random.chance(0.15) ? random.between(0, 20) : undefined,
  };
}

function packedSpecOf(world: World) {
  const { random } = world;
  const spec = specOf(world, 'Pod');
  const worker = roleOf(random, 'worker', 1, {
    replicas: random.between(5, 14),
    indexesPerPod: random.between(2, 8),
    parallelism: random.pick([undefined, 1, 2, 3, 4]),
    elastic: random.chance(0.35),
  });
  worker.template.spec.containers[0].command = ['work'];
  const rule = { action: random.pick(['FailRun', 'FailIndex', 'RetryFree']), exitCodes: { in: [42] } };
  return {
    ...spec,
    roles: [worker],
    gang: spec.gang && { minMembers: 1 },
    retries: { ...spec.retries, disruptions: 100, rules: spec.retries.rules && [rule] },
    completion: { continueOnIndexFailure: random.chance(0.7) },
    service: random.pick(['Headless', 'None']),
  };
}

function createRun(world: World, name: string): void {
  const metadata = { name, namespace: NAMESPACE };
  if (world.server.get(RUNS, metadata)) return;
  const isPacked = world.settings.kind === 'Packed';
  const written = isPacked ? packedSpecOf(world) : specOf(world);
  const annotations = askForResizing(
    world,
    written.roles.map((role) => role.template),
    isPacked || Boolean(written.retries.rules),
  );
  const { spec } = world.server.create(
    RUNS,
    { metadata: { ...metadata, annotations }, spec: written },
    { strict: true },
  );
  world.note(`${spec.restartScope} Run`, name);
  world.say(() => JSON.stringify([annotations, spec]));
}

export function submit(world: World, name: string): void {
  const { kind } = world.settings;
  const isJob = kind && kind !== 'Packed' ? kind === 'Job' : world.random.chance(0.35);
  (isJob ? createJob : createRun)(world, name);
}

function edit({ server }: World, resource, { metadata }, path: string, value: unknown): void {
  server.patch(resource, metadata, [{ op: 'add', path: `/spec/${path}`, value }], { type: 'json' });
}

function remove(world: World, resource, { metadata }, policies: string[]): void {
  const { uid } = metadata;
  const propagationPolicy = world.random.pick(policies) as 'Orphan';
  world.note(`deleted with ${propagationPolicy}`, metadata.name);
  world.deleted.add(uid);
  for (const life of world.lives) life.disturbed ||= life.runUid === uid || life.jobUid === uid;
  world.server.delete(resource, metadata, { propagationPolicy });
}

const isAdopted = ({ metadata }): boolean => metadata.annotations?.['holdfast.dev/adopted'] !== undefined;

function meddleWithRun(world: World, run): void {
  const { random } = world;
  const { name } = run.metadata;
  const { suspend, restartScope, roles } = run.spec;
  const worker = `roles/${roles.length - 1}`;
  if (world.strikes('suspend or resume', suspend ? 0.2 : 0.015, name))
    edit(world, RUNS, run, 'suspend', !suspend);
  if (restartScope !== 'Group' && world.strikes('parallelism changed', 0.015, name))
    edit(world, RUNS, run, `${worker}/parallelism`, random.between(1, 5));
  if (roles.at(-1).elastic && world.strikes('role resized', 0.04, name))
    edit(world, RUNS, run, `${worker}/replicas`, random.between(1, 6));
  if (world.strikes('Run cancelled', 0.001, name)) edit(world, RUNS, run, 'cancel', true);
  if (restartScope !== 'Group' && world.strikes('index cancelled', 0.01, name)) {
    const request = { role: 'worker', indexes: String(random.between(0, roles.at(-1).replicas - 1)) };
    edit(world, RUNS, run, 'cancelIndexes', [...(run.spec.cancelIndexes ?? []), request]);
  }
  if (world.strikes('Run deleted and made anew', 0.002, name)) {
    remove(world, RUNS, run, ['Background', 'Foreground']);
    world.soon(10, 20_000, () => world.stormy && createRun(world, name));
  }
}

function meddleWithJob(world: World, job): void {
  const { name } = job.metadata;
  if (job.metadata.deletionTimestamp) return;
  editJob(world, job);
  if (world.strikes('Job deleted and made anew', 0.004, name)) {
    remove(world, JOBS, job, ['Background', 'Foreground', 'Orphan']);
    world.soon(10, 20_000, () => world.stormy && createJob(world, name));
  }
}

/** As someone does who wants to keep a pod for a closer look. */
function meddleWithPod(world: World, pod): void {
  const { metadata } = pod;
  const life = world.lifeOf(pod);
  const change = (fields: object) =>
    world.server.patch(PODS, metadata, { metadata: fields }, { type: 'merge' });
  if (world.strikes('owner reference removed', 0.02, metadata.name)) {
    life.disowned = true;
    change({ ownerReferences: null });
  }
  if (world.strikes('labels removed', 0.015, metadata.name)) {
    const own = ['run', 'run-uid', 'index'].map((key) => `holdfast.dev/${key}`);
    const label = world.random.pick([...own, life.jobUid && 'batch.kubernetes.io/controller-uid']);
    life.left = true;
    change({ labels: label ? { [label]: null } : null });
  }
}

export function meddle(world: World): void {
  const { storage } = world.server;
  for (const run of storage.all(RUNS)) {
    if (!isAdopted(run)) meddleWithRun(world, run);
    else if (world.strikes("a Job's Run deleted", 0.002, run.metadata.name))
      remove(world, RUNS, run, ['Background', 'Foreground']);
  }
  for (const job of storage.all(JOBS)) meddleWithJob(world, job);
  const pod = world.random.pick(storage.all(PODS).filter(({ metadata }) => metadata.finalizers));
  if (pod) meddleWithPod(world, pod);
}

/** Once it is calm: resumes all that is suspended, and deletes the pods that were taken away from their owners. */
export function tidyUp(world: World): void {
  const { server } = world;
  const runs = server.storage.all(RUNS);
  for (const job of server.storage.all(JOBS)) if (job.spec.suspend) edit(world, JOBS, job, 'suspend', false);
  for (const run of runs.filter((each) => !isAdopted(each))) {
    // A rule's suspension lasts until spec.suspend has been set and cleared again.
    const isHalted = run.status?.phase === 'Suspended' && run.status.reason === 'Halted';
    if (isHalted !== run.spec.suspend) edit(world, RUNS, run, 'suspend', isHalted);
  }
  for (const pod of server.storage.all(PODS)) {
    const life = world.lifeOf(pod);
    const isOwnerless =
      !pod.metadata.ownerReferences && !runs.some(({ metadata }) => metadata.uid === life.runUid);
    if (pod.metadata.deletionTimestamp || !(life.left || (isOwnerless && (life.disowned || !life.node))))
      continue;
    life.disturbed = true;
    server.delete(PODS, pod.metadata);
  }
}
