import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { root } from '../support/needs.ts';
import { withBundle } from './bundle.js';
import { KUBELET_STOPS, NODE_DISRUPTIONS, POD_DISRUPTIONS } from './disruptions.ts';
import { MUTATIONS } from './mutations.js';
import type { Result } from './simulate.ts';

const SEEDS = 200;
/** An upper bound for a hung run on a busy machine. */
const TIMEOUT = 900_000;

const MUST_OCCUR = [
  [KUBELET_STOPS, NODE_DISRUPTIONS, POD_DISRUPTIONS].flatMap(Object.keys),
  ['stale watch', 'watch closed', 'watch expired', 'events replayed', 'history compacted'],
  [
    'conflict',
    'request lost',
    'slow request',
    'server error',
    'write succeeded unanswered',
    'repeated create held up',
  ],
  ['crash after a write', 'operator stopped', 'leader woke deposed', 'deposed leader refused'],
  ['program failed', 'out of memory', 'bad command', 'image unavailable', 'pod deadline'],
  ['rejected by the kubelet', 'restarted in place', 'died because a peer did', 'network partition'],
  ['stopped with 0, unfinished', 'stopped with 0, done', 'ignored SIGTERM'],
  ['Pod Run', 'Group Run', 'suspend or resume', 'parallelism changed', 'Run Succeeded', 'Run Failed'],
  ['counting Job', 'indexed Job', 'work queue', 'Job suspended or resumed', 'Job resized'],
  ['Job Complete', 'Job Failed', 'Job waited for its pods', "a Job's Run deleted"],
  ['Job deleted and made anew', 'deleted with Orphan', 'taken name skipped'],
  ['owner reference removed', 'labels removed', 'role resized', 'index cancelled'],
  ['ByRule Run', 'rule: restart Role', 'rule: restart Run', 'ended as RuleMatched'],
  ['rule: FailRun', 'rule: FailIndex', 'rule: RetryFree', 'rule: Suspend'],
  ['node went bad', 'node excluded', 'tried on another node past its limit'],
  ['Volcano gang', 'Coscheduling gang', 'gang queued', 'gang gave its nodes back'],
  ['pod stalled', 'group stalled', 'slow start-up', 'quiet member', 'flood of output'],
  ['logs unreadable', 'log rotated', "node's clock jumped"],
  ['too little memory', 'healed: MemoryRaised', 'healed: MemoryNotRaised'],
  ['packed pod', 'ended in mid-pack', 'report overwritten', 'waited for reports'],
  ['healed: LeftSpot', 'healed: BackToSpot'],
].flat();

/** What the usual seeds may well miss, each with the kind of work and the faults that bring it about. */
const RARE = {
  'gang gave its nodes back': ['Group', 'no room for a pod'],
  'group stalled': ['Group', 'program hung'],
  'flood of output': ['Packed', 'program hung;flood of output'],
  'report overwritten': ['Packed', 'out of memory;report overwritten'],
};

function simulate(...args: (string | number)[]): Promise<{ code: number; results: Result[] }> {
  const command = [join(root, 'test/simulation/main.js'), '--json', ...args.map(String)];
  return new Promise((resolve, reject) =>
    execFile(process.execPath, command, { maxBuffer: 2 ** 28 }, (error, stdout, stderr) => {
      const lines = stdout.split('\n').filter((line) => line.startsWith('{'));
      if (lines.length === 0) reject(new Error(stderr));
      else resolve({ code: Number(error?.code ?? 0), results: lines.map((line) => JSON.parse(line)) });
    }),
  );
}

describe(`the operator under the faults of ${SEEDS} seeds`, () => {
  let results: Result[];
  beforeAll(async () => void ({ results } = await simulate('--seeds', SEEDS)), TIMEOUT);

  it('keeps its promises, and ends every Run once the faults stop', () => {
    expect(results).toHaveLength(SEEDS);
    expect(results.flatMap(({ seed, problem }) => (problem ? `seed ${seed}: ${problem}` : []))).toEqual([]);
  });

  it('meets every kind of fault and ending', () => {
    const common = MUST_OCCUR.filter((kind) => !(kind in RARE));
    expect(common.filter((kind) => !results.some(({ seen }) => seen[kind]))).toEqual([]);
  });

  it.each(Object.entries(RARE))(
    'keeps them in seeds where "%s" occurs',
    async (kind, [work, faults]) => {
      const narrowed = ['--kind', work, '--only', faults, '--steady', '--seeds', work === 'Packed' ? 5 : 10];
      const tried: Result[] = [];
      while (tried.length < SEEDS && !tried.some(({ seen }) => seen[kind]))
        tried.push(...(await simulate(...narrowed, '--from', tried.length + 1)).results);
      expect(tried.filter(({ problem }) => problem)).toEqual([]);
      expect(tried.some(({ seen }) => seen[kind])).toBe(true);
    },
    TIMEOUT,
  );

  it('does the same for a seed, alone or after others, traced or not', async () => {
    const busiest = results.toSorted((a, b) => Object.keys(b.seen).length - Object.keys(a.seen).length)[0];
    expect((await simulate('--replay', busiest.seed)).results).toEqual([busiest]);
    expect((await simulate('--from', SEEDS - 4, '--seeds', 5)).results).toEqual(results.slice(-5));
    expect(new Set(results.map(({ digest }) => digest)).size).toBe(SEEDS);
  });
});

describe('the checker', () => {
  it.each(Object.entries(MUTATIONS))(
    'catches a broken operator: %s',
    async (name, { says }) => {
      const { code, results } = await simulate('--mutate', name, '--bail');
      expect(results.at(-1).problem).toContain(says);
      expect(code).toBe(1);
    },
    TIMEOUT,
  );

  it('is not tried on a mutation that no longer applies', async () => {
    const stale = { ...MUTATIONS['attempt-check'], from: 'no such passage' };
    await expect(withBundle([stale], () => {})).rejects.toThrow('must hold this once');
  });
});
