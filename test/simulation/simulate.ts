/** One seed: a storm of faults, then calm, in which everything must come to an end. */
import { createHash } from 'node:crypto';
import { CRDS, RUNS } from '../../src/kube/resources.ts';
import { crds } from '../../src/install/crds.ts';
import { textOf, type Write } from '../../src/sandbox/simulated/storage.ts';
import { leftovers, startChecker } from './checker.ts';
import { Cluster } from './cluster.ts';
import { disrupt } from './disruptions.ts';
import { startOperators } from './operators.ts';
import { hasEnded } from './reading.ts';
import { meddle, submit, tidyUp } from './user.ts';
import { type Settings, World } from './world.ts';

export interface Result {
  seed: number;
  /** The first broken promise. */
  problem?: string;
  /** Of every write and its time. */
  digest: string;
  seen: Record<string, number>;
}

const CALM_LIMIT = 3_600_000;
const REPAIR_AFTER = 2_700_000;
/** Long enough for a frozen operator to wake and do its worst. */
const AFTERMATH = 150_000;
/** Without the prose and the CEL rules, which nothing here reads and every operator would have to parse. */
export const DEFINITIONS = JSON.parse(JSON.stringify(crds()), (key, value) =>
  key === 'description' || key === 'x-kubernetes-validations' ? undefined : value,
);

function describeWrite({ resource: { kind }, before, after }: Write): string {
  const { metadata, spec, status } = after ?? before;
  const { name, deletionTimestamp, deletionGracePeriodSeconds, finalizers, generation } = metadata;
  const { ledger, phase, reason, failures, disruptions, containerStatuses, conditions, observedGeneration } =
    status ?? {};
  const details = {
    Run: { phase, reason, failures, disruptions, suspend: spec?.suspend, ledger },
    Job: { suspend: spec?.suspend, parallelism: spec?.parallelism, deletionTimestamp, status },
    PodGroup: { minMember: spec?.minMember, phase },
    Pod: {
      owner: metadata.ownerReferences?.[0].kind,
      phase,
      reason,
      node: spec?.nodeName,
      generation,
      observedGeneration,
      deletionTimestamp,
      deletionGracePeriodSeconds,
      finalizers,
      state: containerStatuses?.[0].state,
      target: conditions?.find(({ type }) => type === 'DisruptionTarget'),
    },
    Node: { ready: conditions?.[0]?.status, taints: spec?.taints },
    Incident: { pod: spec?.pod, cause: spec?.cause, chargedTo: spec?.chargedTo },
    Lease: { holder: spec?.holderIdentity },
  };
  return `  ${kind} ${name} ${after ? JSON.stringify(details[kind] ?? {}) : 'is gone'}`;
}

/** A rule can retry for ever, if it is free or if the user resumes each time. Only a repair then ends a Run on a bad node. */
function repairForEndlessRules({ server }: World, { machines }: Cluster): void {
  const rules = server.storage
    .all(RUNS)
    .flatMap(({ spec, status }) => (hasEnded(status) ? [] : (spec.retries.rules ?? [])));
  if (rules.some(({ action }) => action === 'RetryFree' || action === 'Suspend'))
    for (const machine of machines) machine.isBad = false;
}

function startStorm(world: World, onCalm: () => void): void {
  const { clock, random, server } = world;
  const cluster = new Cluster(world);
  const operators = startOperators(world, cluster.gangScheduler.installed);
  const calmAt = clock.now() + random.between(30_000, 180_000);
  for (const name of ['alpha', 'beta', 'gamma'].slice(0, random.pick([1, 1, 1, 2, 2, 3])))
    world.soon(1, 25_000, () => submit(world, name));
  const tick = (): void => {
    if (clock.now() >= calmAt) {
      world.stormy = false;
      world.note('calm');
      clock.after(REPAIR_AFTER, () => repairForEndlessRules(world, cluster));
      return onCalm();
    }
    disrupt(world, cluster);
    meddle(world);
    const operator = random.pick(operators);
    if (world.hinders('operator killed', 0.004, operator.name)) operator.crash();
    if (world.hinders('operator stopped', 0.004, operator.name)) operator.stop();
    if (world.hinders('operator frozen', 0.004, operator.name)) operator.freeze();
    if (world.strikes('history compacted', 0.02)) server.storage.compact();
    clock.after(random.between(1, 2000), tick);
  };
  tick();
}

export async function simulate(seed: number, settings: Settings = {}): Promise<Result> {
  const world = new World(seed, settings);
  const { clock, server } = world;
  const hash = createHash('sha256');
  let problem: string | undefined;
  let isAtRest = false;
  const report = (found: string): void => void (problem ??= found);
  const reportError = (error): void => report(`uncaught error: ${error?.stack ?? error}`);

  for (const definition of DEFINITIONS) server.create(CRDS, definition);
  server.storage.subscribe((write) => {
    hash.update(`${clock.now()} ${textOf(write.after ?? write.before)}`);
    world.say(() => describeWrite(write));
  });
  startChecker(world, report);
  const awaitRest = (calmSince: number): void => {
    const calmFor = clock.now() - calmSince;
    tidyUp(world);
    const left = leftovers(world);
    isAtRest = left.length === 0 && calmFor >= (world.isSteady ? 0 : AFTERMATH);
    if (calmFor >= CALM_LIMIT) report(`no end after an hour of calm: ${left.join('; ')}`);
    clock.after(10_000, () => awaitRest(calmSince));
  };

  process.on('unhandledRejection', reportError);
  startStorm(world, () => awaitRest(clock.now()));
  await clock.runUntil(() => isAtRest || problem !== undefined).catch(reportError);
  process.off('unhandledRejection', reportError);
  return { seed, problem, digest: hash.digest('hex').slice(0, 16), seen: world.seen };
}
