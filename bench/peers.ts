// Holdfast beside the built-in Job controller, on one API server. The operator runs only in its own turns.
// Usage: npm run bench -- peers. HOLDFAST_BENCH_ROUNDS sets how many times each race is run.
import { readFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import pLimit from 'p-limit';
import { afterAll, beforeAll, it } from 'vitest';
import { NODES } from '../src/kube/resources.ts';
import { describeCluster } from '../test/support/cluster.ts';
import { eventually } from '../test/support/stage.ts';
import { type Contender, openArena } from './support/arena.ts';
import { against, median, say, spread } from './support/report.ts';

const ROUNDS = Number(process.env.HOLDFAST_BENCH_ROUNDS ?? 3);

describeCluster('beside the built-in Job controller', () => {
  let arena;
  let nodes = 0;
  beforeAll(async () => {
    say(`${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}, medians of ${ROUNDS}`);
    arena = await openArena();
    for (const name of ['a', 'b', 'c', 'd']) await arena.addNode(name);
  });
  afterAll(() => arena.close());

  async function turn(contender: Contender, podSeconds: number, race) {
    const operator = contender === 'Job' ? undefined : await arena.startOperator();
    const heat = await arena.heat(contender, podSeconds);
    const result = await race(heat);
    heat.close();
    operator?.child.kill('SIGTERM');
    await operator?.result;
    return result;
  }
  /** They take turns, and the order swaps, since the cluster fills up as the rounds go. */
  async function rounds(contenders: Contender[], podSeconds: number, race) {
    const results = contenders.map(() => []);
    for (let round = 0; round < ROUNDS; round++) {
      for (const i of round % 2 ? [0, 1] : [1, 0])
        results[i].push(await turn(contenders[i], podSeconds, race));
    }
    return results;
  }
  function sayCpu(title: string, before, count: number) {
    const shares = Object.entries(arena.cpu()).map(
      ([name, used]) => `${name} ${((used - (before[name] ?? 0)) / count).toFixed(1)}`,
    );
    say(`  ${title}; CPU ms each: ${shares.join(', ')}`);
  }
  const instant = (count: number) => async (heat) => {
    const [before, cpu] = [await arena.writes(), arena.cpu()];
    const seconds = await (await heat.submit('j', count, 200)).ended;
    await delay(1000);
    sayCpu(`${heat.contender}: ${(count / seconds).toFixed(0)} pods a second`, cpu, count);
    return { rate: count / seconds, writes: ((await arena.writes()) - before) / count };
  };

  it('hand-over', async () => {
    let leader = await arena.startOperator();
    await delay(2000);
    const resident = Number(
      /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${leader.child.pid}/status`, 'utf8'))[1],
    );
    against('idle memory, MB', resident / 1000, 'at most', 120);
    const heat = await arena.heat('Run', 0);
    for (const [signal, target] of [
      ['SIGTERM', 2],
      ['SIGKILL', 20],
    ]) {
      const next = await arena.startOperator();
      const began = performance.now();
      leader.child.kill(signal);
      await leader.result;
      await (
        await heat.submit(signal.toLowerCase(), 1, 1)
      ).ended;
      against(
        `${signal} to a new Run finished by the next leader, s`,
        (performance.now() - began) / 1000,
        'at most',
        target,
      );
      leader = next;
    }
    heat.close();
    leader.child.kill('SIGTERM');
    await leader.result;
  });

  it('replacements', async () => {
    const timeReplacement = async (heat, name: string, strike) => {
      const node = `own-${nodes++}`;
      await arena.addNode(node);
      await heat.submit(name, 1, 1, { nodeSelector: { name: node } });
      const pod = await eventually(() => heat.running().find(({ spec }) => spec.nodeName === node));
      await delay(200);
      const replaced = new Promise((resolve) => heat.waiting.set(name, resolve));
      const began = performance.now();
      const [, took] = await Promise.all([strike(heat, pod), replaced.then(() => performance.now() - began)]);
      return took;
    };
    const strikes = {
      eviction: (heat, pod) => heat.evict(pod),
      'node deletion': (_, { spec }) => arena.cluster.api.delete(NODES, { name: spec.nodeName }),
    };
    const race = (count: number, atOnce: number) => async (heat) => {
      heat.waiting = new Map();
      heat.listeners.created = ({ metadata }) => heat.waiting.get(metadata.ownerReferences[0].name)?.();
      const limit = pLimit(atOnce);
      const samples = (strike, kind) =>
        Promise.all(
          Array.from({ length: count }, (_, i) =>
            limit(() => timeReplacement(heat, `j${kind}-${i}`, strike)),
          ),
        );
      return Promise.all(Object.values(strikes).map(samples));
    };
    const [ours, theirs] = [await turn('Run', 3600, race(20, 1)), await turn('Job', 3600, race(5, 10))];
    for (const [i, kind] of Object.keys(strikes).entries()) {
      say(`${kind} to replacement created: Holdfast ${spread(ours[i])}; tuned Job ${spread(theirs[i])}`);
      against(`times sooner after ${kind}`, median(theirs[i]) / median(ours[i]), 'at least', 100);
    }
    for (const name of Array.from({ length: nodes }, (_, i) => `own-${i}`))
      await arena.cluster.api
        .patch(NODES, { name }, { spec: { unschedulable: true } }, { type: 'merge' })
        .catch(() => {});
  });

  it('400 tasks of 2 s, 40 at once, 24 evictions', async () => {
    const [ours, theirs] = await rounds(['Run', 'Job'], 2, async (heat) => {
      const { ended } = await heat.submit('j', 400, 40);
      for (let i = 0; i < 24; i++) {
        await delay(600);
        await heat.evict(await eventually(() => heat.running().at((i % 7) - 7)));
      }
      return ended;
    });
    say(`under evictions: Holdfast ${median(ours).toFixed(1)} s, tuned Job ${median(theirs).toFixed(1)} s`);
    against('times sooner under evictions', median(theirs) / median(ours), 'at least', 1.2);
  });

  it('3,000 instant pods, 200 at once', async () => {
    // At 10 a second, 3,000 would take five minutes to show the same rate.
    await arena.limitJobController('default');
    const untuned = await turn('Job', 0, instant(200));
    await arena.limitJobController('tuned');
    const results = await rounds(['Run', 'Job'], 0, instant(3000));
    const [ours, tuned] = results.map((all) => median(all.map(({ rate }) => rate)));
    const [ourWrites, theirWrites] = results.map((all) => median(all.map(({ writes }) => writes)));
    say(
      `pods a second: Holdfast ${ours.toFixed(0)}, tuned Job ${tuned.toFixed(0)} (${theirWrites.toFixed(2)} writes per pod), default Job ${untuned.rate.toFixed(0)}`,
    );
    against("times the default Job's rate", ours / untuned.rate, 'at least', 8);
    against('writes per pod', ourWrites, 'at most', 2.1);
  });

  it('1,000 one-pod Jobs', async () => {
    const [ours, theirs] = await rounds(['adopted Job', 'Job'], 0, async (heat) => {
      const [began, limit, cpu] = [performance.now(), pLimit(8), arena.cpu()];
      await Promise.all(
        Array.from({ length: 1000 }, async (_, i) => (await limit(() => heat.submit(`j${i}`, 1, 1))).ended),
      );
      const rate = 1_000_000 / (performance.now() - began);
      sayCpu(`${heat.contender}: ${rate.toFixed(0)} a second`, cpu, 1000);
      return rate;
    });
    say(`one-pod Jobs a second: adopted ${median(ours).toFixed(0)}, tuned Job ${median(theirs).toFixed(0)}`);
    against("times the tuned Job's rate, adopted", median(ours) / median(theirs), 'at least', 0.8);
  });

  it('a one-pod Run of 1 s beside a 5,000-pod Run', async () => {
    const [alone, beside] = await turn('Run', 1, async (heat) => {
      const small = async (prefix: string) => {
        const times = [];
        for (let i = 0; i < 5; i++) times.push(await (await heat.submit(`${prefix}-${i}`, 1, 1)).ended);
        return median(times);
      };
      const undisturbed = await small('alone');
      await heat.submit('big', 5000, 5000);
      await delay(3000);
      return [undisturbed, await small('beside')];
    });
    say(`a one-pod Run: ${alone.toFixed(2)} s alone, ${beside.toFixed(2)} s beside the large one`);
    against('times its time alone', beside / alone, 'at most', 2);
  });
});
