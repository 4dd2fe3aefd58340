/**
 * Holds every write to the promises. It compares what the API server stores with what really happened to the
 * pods. Neither it nor the files that it imports share any code with the engine or the classifier.
 */
import type { Write } from '../../src/sandbox/simulated/storage.ts';
import { watchDelays } from './delays.ts';
import { GangChecks } from './gang-checks.ts';
import { JobAccount, NodeHistory } from './job-account.ts';
import { PackAccount } from './pack-account.ts';
import { hasEnded, isFinal, type Report } from './reading.ts';
import { RunAccount } from './run-account.ts';
import { checkStalls } from './stall-checks.ts';
import type { World } from './world.ts';

export function startChecker(world: World, report: Report): void {
  const Account = world.settings.kind === 'Packed' ? PackAccount : RunAccount;
  const runs = new Map();
  const jobs = new Map<string, JobAccount>();
  const nodes = new NodeHistory(world);
  const gangs = new GangChecks(world, runs, report);
  const checks: Record<string, (before, after) => void> = {
    Run(before, after) {
      if (!after || after.metadata.deletionTimestamp) runs.get(before.metadata.uid).isDeleted = true;
      if (!after) return;
      checkStalls(world, before, after, report);
      if (before) runs.get(after.metadata.uid).changed(after);
      else runs.set(after.metadata.uid, new Account(world, after, report));
      jobs.get(after.metadata.ownerReferences?.[0].uid)?.runChanged(after);
      if (after.status?.reason === 'GangIncomplete') world.note('gang gave its nodes back');
      if (hasEnded(after.status) && !hasEnded(before?.status)) {
        world.note(`Run ${after.status.phase}`);
        world.note(`ended as ${after.status.reason}`);
      }
    },
    Job(before, after) {
      if (!before) jobs.set(after.metadata.uid, new JobAccount(world, after, nodes, report));
      else if (after) jobs.get(after.metadata.uid).changed(after);
    },
    Pod(before, after) {
      const life = world.lifeOf(after ?? before);
      if (before) return jobs.get(life.jobUid)?.checkStopped([life]);
      runs.get(life.runUid).podCreated(life, after);
      jobs.get(life.jobUid)?.podCreated(life);
      gangs.podCreated(after);
    },
    Incident(_before, after) {
      for (const account of after ? runs.values() : []) account.incidentSaved?.(after.spec);
    },
    Node: (before, after) => nodes.changed(before, after),
    PodGroup: (_before, after) => after && gangs.groupChanged(after),
  };
  world.server.storage.subscribe(({ resource, before, after }: Write) => {
    try {
      checks[resource.kind]?.(before, after);
    } catch (error) {
      // The operator would take it for the server's, and carry on.
      report(`the checker failed: ${error.stack}`);
    }
  });
  if (world.isSteady) watchDelays(world, runs, report);
}

const IS_OVER = { Run: hasEnded, Pod: hasEnded, Job: isFinal, PodGroup: () => false };

/** What keeps the cluster from being at rest. Once the faults stop, this must become empty. */
export function leftovers({ server: { storage } }: World): string[] {
  return storage.resources.flatMap((resource) =>
    storage.all(resource).flatMap(({ metadata: { name, finalizers }, status }) => {
      if (finalizers) return `${resource.kind} ${name} has a finalizer`;
      const isOver = IS_OVER[resource.kind]?.(status) ?? true;
      return isOver ? [] : `${resource.kind} ${name} has not ended (${status?.reason})`;
    }),
  );
}
