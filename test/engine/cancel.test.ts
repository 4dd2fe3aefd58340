import { describe, expect, it } from 'vitest';
import { parseRunSpec } from '../../src/api/run.ts';
import { readLedger } from '../../src/engine/run/ledger-codec.ts';
import { remainingSpec } from '../../src/engine/run/retry.ts';
import { reviewFormer } from '../../src/engine/run/review.ts';
import { role } from '../support/builders.ts';
import { Rig } from './rig.ts';

const sweep = (spec = {}) =>
  new Rig({ roles: [role({ name: 'w', replicas: 4, parallelism: 2 })], ...spec }).startAll();
const cancel = (rig: Rig, indexes: string) =>
  rig.edit(
    (spec) => (spec.cancelIndexes = [...(spec.cancelIndexes ?? []), { role: 'w', indexes, by: 'ana' }]),
  );
const finish = (rig: Rig) => {
  while (rig.live.length > 0) rig.exit(rig.live[0]!, 0).step();
  return rig.status;
};
const review = (rig: Rig, pod) => reviewFormer(pod, rig.run, readLedger(rig.run), rig.world);
const BY_ANA = { cause: 'OwnerStopped', actor: { kind: 'User', username: 'ana' } };

describe('a cancelled index', () => {
  it.each([143, 1, 0])('costs nothing and is no success when its pod then exits %i', (code) => {
    const rig = cancel(sweep(), '1');
    expect(rig.live).toEqual(['w-0-0', 'w-1-0']);
    rig.wait(2).exit('w-1-0', code).pass(false);
    expect(rig.decision.endings).toMatchObject([{ ending: BY_ANA, chargedTo: undefined }]);
    // As the next operator finds it, if this one crashes before the Incident is saved.
    expect(review(rig, rig.pods.get('w-1-0'))).toMatchObject({ ending: BY_ANA, chargedTo: undefined });
    expect(finish(rig.step())).toMatchObject({
      phase: 'Failed',
      message: '3 of 4 indexes succeeded, which is too few. 1 index was cancelled (w 1).',
      succeeded: 3,
      failures: 0,
      disruptions: 0,
      ledger: { version: 1 },
    });
    expect(remainingSpec(rig.run)).toMatchObject({ roles: [{ indexes: '1' }], cancelIndexes: undefined });
  });

  it.each(['Pod', 'ByRule'])(
    'never starts under %s, and does not count as a failed index',
    (restartScope) => {
      const rig = cancel(sweep({ restartScope, completion: { maxFailedIndexes: 0 } }), '2-3');
      expect(finish(rig)).toMatchObject({ reason: 'IndexesFailed', succeeded: 2, failed: 2 });
      expect(rig.created).toEqual(['w-0-0', 'w-1-0']);
    },
  );

  it('keeps a success that came first, or that the program declares as it stops', () => {
    const rig = cancel(sweep().exit('w-0-0', 0).wait(0), '0-1');
    rig.wait(2).exit('w-1-0', 0, { message: 'holdfast:done' }).step();
    expect(finish(rig)).toMatchObject({ phase: 'Succeeded', succeeded: 4 });
  });

  it('is not retried after a backoff or an eviction', () => {
    const rig = cancel(sweep().exit('w-0-0', 1).step().evict('w-1-0'), '0-1');
    rig.exit('w-1-0', 143).step().wait(600);
    expect(finish(rig)).toMatchObject({ failed: 2, failures: 1, disruptions: 1 });
    expect(rig.created.filter((key) => !key.endsWith('-0'))).toEqual([]);
  });

  it('leaves a real failure to end the Run', () => {
    const rig = cancel(sweep({ retries: { failures: 0 } }), '3');
    expect(rig.exit('w-0-0', 1).step().status.phase).toBe('Failed');
  });

  it('is refused in a group, whose members need each other', () => {
    const cancelIndexes = [{ role: 'w', indexes: '0' }];
    expect(parseRunSpec({ roles: [role({ name: 'w' })], restartScope: 'Group', cancelIndexes }).ok).toBe(
      false,
    );
  });
});

it('a cancelled Run names who did it, in its status and in the verdicts', () => {
  const rig = sweep();
  const pod = rig.pods.get('w-0-0');
  rig.run.metadata.annotations = { 'holdfast.dev/cancelled-by-user': 'ana' };
  rig.edit((spec) => (spec.cancel = true));
  expect(rig.status).toMatchObject({ reason: 'Cancelled', message: 'It was cancelled by ana.', failures: 0 });
  expect(review(rig, pod)?.ending).toMatchObject({
    ...BY_ANA,
    summary: 'It was stopped because its Run was cancelled by ana.',
  });
});
