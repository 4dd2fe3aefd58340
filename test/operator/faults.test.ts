/** Operators that crash, lag and lose answers, on a real control plane. One runs at a time. */
import { once as nextEvent } from 'node:events';
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished } from 'vitest';
import { ConnectionError } from '../../src/kube/errors.ts';
import { NODES, PODS, RUNS } from '../../src/kube/resources.ts';
import { role } from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import { openStage, overriding, startStageCluster, startTestOperator } from '../support/stage.ts';
import { HAS } from '../support/versions.ts';

const FIRST = 'r-worker-0-0';
const retries = { backoff: { initialSeconds: 0 } };

/** Watches of `resource` hear nothing. */
const deafTo = (resource) => (api) =>
  overriding(api, {
    async *watch(watched, options) {
      for await (const event of api.watch(watched, options)) if (watched !== resource) yield event;
    },
  });

describeCluster('the operator under faults', () => {
  let cluster, stage;
  beforeAll(async () => {
    cluster = await startStageCluster();
  });
  afterAll(() => cluster?.stop());
  beforeEach(async () => {
    stage = await openStage(cluster, onTestFinished);
  });
  async function start(wrap?) {
    const operator = await startTestOperator(cluster, { wrap });
    onTestFinished(() => operator.kill());
    return operator;
  }

  it('counts ten failures as ten, across a restart', async () => {
    const first = await start();
    await stage.submit({ roles: [role({ replicas: 10 })], retries });
    const names = (attempt) => Array.from({ length: 10 }, (_, index) => `r-worker-${index}-${attempt}`);
    await Promise.all(names(0).map((name) => stage.start(name)));
    const exits = names(0).map((name) => stage.exit(name, 1));
    await Promise.race(exits).then(() => first.kill());
    await Promise.all(exits);
    await start();
    await Promise.all(names(1).map((name) => stage.exit(name, 0)));
    await stage.status({ phase: 'Succeeded', failures: 10, disruptions: 0 });
  });

  it('tells work that finished from work that was stopped, when both were deleted while it was down', async () => {
    const first = await start();
    await stage.submit({ roles: [role({ replicas: 2 })] });
    await Promise.all([stage.start(FIRST), stage.start('r-worker-1-0')]);
    await first.kill();
    await stage.exit(FIRST, 0);
    await Promise.all([stage.evict(FIRST), stage.evict('r-worker-1-0')]);
    await stage.exit('r-worker-1-0', 0);
    await stage.api.delete(NODES, { name: stage.node });
    await start();
    await stage.pod('r-worker-1-1');
    // With no generation to go by, an exit in the second of its eviction is in doubt, and runs again.
    const again = HAS.observedGeneration ? 1 : 2;
    await stage.status({ succeeded: 2 - again, disruptions: again, failures: 0, active: again });
    if (HAS.observedGeneration) expect(stage.created).not.toContain('r-worker-0-1');
  });

  it('keeps the name of a finished pod taken while a repeated create is on its way', async () => {
    const [repeated, arrival, hearing] = [0, 1, 2].map(() => new AbortController());
    const when = ({ signal }) => signal.aborted || nextEvent(signal, 'abort');
    let tries = 0;
    await start((api) =>
      overriding(api, {
        async *watch(resource, options) {
          for await (const event of api.watch(resource, options)) {
            if (resource === PODS) await when(hearing);
            yield event;
          }
        },
        async create(resource, body, options) {
          if (body.metadata.name !== FIRST || body.metadata.namespace !== stage.namespace)
            return api.create(resource, body, options);
          if (++tries > 1) {
            repeated.abort();
            await when(arrival);
          }
          await api.create(resource, body, options);
          throw new ConnectionError('timed out');
        },
      }),
    );
    onTestFinished(() => [arrival, hearing].forEach((gate) => gate.abort()));
    await stage.submit({ roles: [role({ replicas: 2 })] });
    await when(repeated);
    hearing.abort();
    await stage.exit(FIRST, 0);
    await stage.status({ succeeded: 1 });
    await stage.api.delete(PODS, stage.ref(FIRST));
    await stage.exit('r-worker-1-0', 0);
    await stage.released('r-worker-1-0');
    expect((await stage.api.get(PODS, stage.ref(FIRST)))?.metadata.finalizers).toHaveLength(1);
    arrival.abort();
    await stage.gone(FIRST);
    expect(stage.created.toSorted()).toEqual([FIRST, 'r-worker-1-0']);
  });

  it('loses and repeats nothing when it is killed after each one of its writes', async () => {
    await stage.submit({ roles: [role({ replicas: 3, parallelism: 2 })], retries });
    let over = false;
    const play = async () => {
      await stage.start(FIRST);
      await stage.evict(FIRST);
      await stage.exit(FIRST, 0);
      await stage.exit('r-worker-1-0', 1);
      for (const name of ['r-worker-0-1', 'r-worker-1-1', 'r-worker-2-0']) {
        await stage.exit(name, 0);
        await stage.released(name);
        await stage.api.delete(PODS, stage.ref(name));
      }
      await stage.status({ phase: 'Succeeded', succeeded: 3, failures: 1, disruptions: 1 });
    };
    const played = play().finally(() => (over = true));
    let lives = 0;
    for (; !over; lives++) {
      let wrote = false;
      let died;
      const death = new Promise((resolve) => (died = resolve));
      const once =
        (api, method) =>
        async (resource, target, ...rest) => {
          const here = (target.metadata ?? target).namespace === stage.namespace;
          if (wrote || !here) throw new ConnectionError('killed');
          wrote = true;
          await api[method](resource, target, ...rest).finally(died);
          throw new ConnectionError('killed');
        };
      const wrap = (api) =>
        overriding(api, {
          create: once(api, 'create'),
          patch: once(api, 'patch'),
          delete: once(api, 'delete'),
        });
      const operator = await startTestOperator(cluster, { wrap });
      await Promise.race([death, played.catch(() => {})]);
      await operator.kill();
    }
    await played;
    expect(lives).toBeGreaterThan(12);
    expect(stage.created.toSorted()).toEqual([
      FIRST,
      'r-worker-0-1',
      'r-worker-1-0',
      'r-worker-1-1',
      'r-worker-2-0',
    ]);
  });

  it("creates nothing from a stale view when the Run's watch lags", async () => {
    await stage.submit({ roles: [role({ replicas: 2, parallelism: 1 })] });
    await start(deafTo(RUNS));
    for (const name of [FIRST, 'r-worker-1-0']) {
      await stage.exit(name, 0);
      await stage.released(name);
      await stage.api.delete(PODS, stage.ref(name));
    }
    await stage.status({ phase: 'Succeeded', succeeded: 2 });
    expect(stage.created).toEqual([FIRST, 'r-worker-1-0']);
  });

  it('keeps a finished Run finished when old copies of it are replayed', async () => {
    const seen = [];
    await start((api) =>
      overriding(api, {
        async *watch(resource, options) {
          for await (const event of api.watch(resource, options)) {
            yield event;
            if (resource === RUNS) yield* structuredClone(seen.splice(0, seen.length, ...seen, event));
          }
        },
      }),
    );
    await stage.submit();
    await stage.exit(FIRST, 0);
    await stage.released(FIRST);
    await stage.api.delete(PODS, stage.ref(FIRST));
    await stage.edit({ retries: { failures: 9 } });
    await stage.status({ phase: 'Succeeded', observedGeneration: 2 });
    expect(stage.created).toEqual([FIRST]);
  });

  it('does not count a write conflict as a retry', async () => {
    let conflicts = 0;
    await start((api) =>
      overriding(api, {
        async patch(resource, ref, ...rest) {
          if (resource === RUNS && ref.namespace === stage.namespace && ++conflicts % 3 !== 0) {
            await api.patch(
              RUNS,
              ref,
              { metadata: { labels: { touched: `n${conflicts}` } } },
              { type: 'merge' },
            );
          }
          return api.patch(resource, ref, ...rest);
        },
      }),
    );
    await stage.submit({ retries: { ...retries, failures: 1 } });
    await stage.exit(FIRST, 1);
    await stage.exit('r-worker-0-1', 0);
    await stage.status({ phase: 'Succeeded', failures: 1 });
    expect(conflicts).toBeGreaterThan(8);
  });

  it('does not call a pod lost because its node is missing from a cache', async () => {
    await start(deafTo(NODES));
    await stage.submit();
    await stage.addNode(`${stage.node}-new`);
    await stage.start(FIRST, `${stage.node}-new`);
    await stage.status({ running: 1, disruptions: 0 });
    expect(stage.created).toEqual([FIRST]);
  });

  it("does not call a finished pod lost because the pods' watch lags", async () => {
    const first = await start();
    await stage.submit();
    await stage.start(FIRST);
    await first.kill();
    await start(deafTo(PODS));
    await stage.exit(FIRST, 0);
    await stage.api.delete(NODES, { name: stage.node });
    await stage.status({ phase: 'Succeeded', disruptions: 0 });
  });

  it('releases the pods of a Run that was deleted and made again while it was down', async () => {
    const first = await start();
    await stage.submit();
    const old = await stage.start(FIRST);
    await first.kill();
    await stage.api.delete(RUNS, stage.ref('r'));
    await stage.submit();
    await start();
    await stage.released(FIRST);
    await stage.api.delete(PODS, stage.ref(FIRST), { gracePeriodSeconds: 0 });
    await stage.pod(FIRST, (pod) => pod.metadata.uid !== old.metadata.uid);
    await stage.status({ active: 1, disruptions: 0 });
  });

  it('asks the API server only for the pods that it still tracks, and writes each twice', async () => {
    const calls = { listed: [], podWrites: 0 };
    await stage.api.create(PODS, { metadata: stage.ref('unrelated'), spec: role().template.spec });
    const counted =
      (api, method) =>
      (resource, target, ...rest) => {
        if (resource === PODS && (target.metadata ?? target).namespace === stage.namespace) calls.podWrites++;
        return api[method](resource, target, ...rest);
      };
    const first = await start((api) =>
      overriding(api, {
        create: counted(api, 'create'),
        patch: counted(api, 'patch'),
        delete: counted(api, 'delete'),
      }),
    );
    await stage.submit({ roles: [role({ replicas: 21, parallelism: 5 })] });
    const names = Array.from({ length: 20 }, (_, index) => `r-worker-${index}-0`);
    await Promise.all(names.map((name) => stage.exit(name, 0).then(() => stage.released(name))));
    await stage.pod('r-worker-20-0');
    await first.stop();
    expect(calls.podWrites).toBe(41);

    await start((api) =>
      overriding(api, {
        async list(resource, options) {
          const page = await api.list(resource, options);
          if (resource === PODS && options.labelSelector?.startsWith('holdfast.dev/run'))
            calls.listed.push(...page.items);
          return page;
        },
      }),
    );
    const here = calls.listed.filter(({ metadata }) => metadata.namespace === stage.namespace);
    expect(here.map(({ metadata }) => metadata.name)).toEqual(['r-worker-20-0']);
  });
});
