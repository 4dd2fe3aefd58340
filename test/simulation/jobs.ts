/** Jobs that name Holdfast as their controller, and the edits that the API server lets a user make to them. */
import { JOBS } from '../../src/kube/resources.ts';
import { template } from '../support/builders.ts';
import { stallAnnotations } from './output.ts';
import { IMAGE_RETURNS } from './pod-task.ts';
import type { Random } from './random.ts';
import { askForResizing } from './resizing.ts';
import { NAMESPACE, type World } from './world.ts';

const SHAPES: Record<string, (random: Random, size: number) => object> = {
  'counting Job': (random, size) => ({ completions: size, parallelism: random.between(1, size) }),
  'work queue': (_, size) => ({ parallelism: size }),
  'indexed Job': (random, size) => ({
    completionMode: 'Indexed',
    completions: size,
    parallelism: random.pick([size, size, random.between(1, size)]),
    successPolicy: random.chance(0.2) ? { rules: [{ succeededCount: Math.min(2, size) }] } : undefined,
  }),
};

function retriesOf(random: Random, isIndexed: boolean) {
  const isPerIndex = isIndexed && random.chance(0.5);
  const actions = ['FailJob', 'Ignore', 'Count', ...(isPerIndex ? ['FailIndex'] : [])];
  const rules = [
    { action: random.pick(actions), onExitCodes: { operator: random.pick(['In', 'NotIn']), values: [42] } },
    { action: random.pick(actions), onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] },
  ].filter(() => random.chance(0.3));
  return {
    podFailurePolicy: rules.length > 0 ? { rules } : undefined,
    ...(isPerIndex && {
      backoffLimit: 2 ** 31 - 1,
      backoffLimitPerIndex: random.between(0, 2),
      maxFailedIndexes: random.pick([undefined, 1]),
    }),
  };
}

function annotationsOf(random: Random) {
  return {
    'holdfast.dev/max-backoff-seconds': '20',
    'holdfast.dev/unreachable-node-seconds': random.pick(['10', '120', '-1']),
    'holdfast.dev/cleanup': random.pick([undefined, undefined, 'DeleteAllPods']),
    ...(random.chance(0.15) && {
      'holdfast.dev/gang-size': random.pick(['2', '4']),
      'holdfast.dev/start-seconds': '10',
    }),
  };
}

/** A real API server derives the selector from the UID before it stores the Job. */
export function storeJob(server: World['server'], metadata, spec): void {
  const job = server.create(JOBS, { metadata, spec }, { dryRun: true });
  const matchLabels = { 'batch.kubernetes.io/controller-uid': job.metadata.uid };
  Object.assign(job.spec, { managedBy: 'holdfast.dev/controller', selector: { matchLabels } });
  job.spec.template.metadata.labels = { ...matchLabels, 'batch.kubernetes.io/job-name': metadata.name };
  server.storage.put(JOBS, { ...job, status: {} });
}

export function createJob(world: World, name: string): void {
  const { random, server } = world;
  const metadata = {
    name,
    namespace: NAMESPACE,
    annotations: { ...annotationsOf(random), ...stallAnnotations(world) },
  };
  if (server.get(JOBS, metadata)) return;
  const isPacked = world.settings.kind === 'Packed';
  const shape = isPacked ? 'indexed Job' : random.pick(Object.keys(SHAPES));
  const restartPolicy = random.chance(0.2) ? 'OnFailure' : 'Never';
  const spec = {
    completionMode: 'NonIndexed',
    backoffLimit: random.pick([0, 2, 6, 6]),
    suspend: random.chance(0.1),
    activeDeadlineSeconds: random.chance(0.1) ? random.between(5, 90) : undefined,
    ...SHAPES[shape](random, random.between(1, 6)),
    ...(restartPolicy === 'Never' && retriesOf(random, shape === 'indexed Job')),
    template: template(
      { restartPolicy, terminationGracePeriodSeconds: random.pick([2, 10, 30]) },
      { annotations: { [IMAGE_RETURNS]: 'true' } },
    ),
  };
  if (isPacked) {
    Object.assign(spec, { completions: random.between(6, 12) }).template.spec.containers[0].command = [
      'work',
    ];
    metadata.annotations['holdfast.dev/indexes-per-pod'] = String(random.between(2, 6));
    metadata.annotations['holdfast.dev/gang-size'] &&= '1';
  }
  const mayRetryForEver = isPacked || Boolean(spec.podFailurePolicy);
  Object.assign(metadata.annotations, askForResizing(world, [spec.template], mayRetryForEver));
  storeJob(server, metadata, spec);
  world.note(shape, name);
  world.say(() => JSON.stringify([metadata.annotations, spec]));
}

export function editJob(world: World, { metadata, spec }): void {
  const edit = (fields: object) => world.server.patch(JOBS, metadata, { spec: fields }, { type: 'merge' });
  if (world.strikes('Job suspended or resumed', spec.suspend ? 0.2 : 0.015, metadata.name))
    edit({ suspend: !spec.suspend });
  if (!world.strikes('Job resized', 0.02, metadata.name)) return;
  const size = world.random.between(2, 6);
  const isElastic = spec.completionMode === 'Indexed' && spec.completions === spec.parallelism;
  edit({ parallelism: size, ...(isElastic && { completions: size }) });
}
