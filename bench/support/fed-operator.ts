/**
 * The real operator in a process of its own, fed copies of a recorded pod in place of a cluster: 10,000 live pods of
 * one Run among 40,000 finished ones of Jobs, then 100,000 that finish and are replaced. It prints its memory.
 */
import { setTimeout as delay } from 'node:timers/promises';
import { pino } from 'pino';
import { LABELS } from '../../src/api/names.ts';
import { parseRunSpec } from '../../src/api/run.ts';
import { buildPod } from '../../src/engine/run/objects.ts';
import { startOperator } from '../../src/operator/operator.ts';
import { formatTime } from '../../src/util/time.ts';

const [LIVE, OTHERS, SOAK, NODE_COUNT] = [10_000, 40_000, 100_000, 1250];
// With the recording's own times, the pods would have held their nodes for days, and the operator would act on that.
const { running, succeeded } = JSON.parse(
  process.argv[2].replace(/\d{4}-[\d-]+T[\d:]+Z/g, formatTime(Date.now())),
);
const roles = [
  {
    name: 'w',
    replicas: 1_000_000,
    parallelism: LIVE,
    template: { spec: { containers: running.spec.containers } },
  },
];
const metadata = { name: 'r', namespace: 'ns', uid: 'run', generation: 1, resourceVersion: '1' };
let run = {
  apiVersion: 'holdfast.dev/v1',
  kind: 'Run',
  metadata,
  spec: parseRunSpec({ roles, service: 'None' }).spec,
};
let version = 1;
/** As from the wire, so that nothing is shared between copies. */
const wire = (object) => JSON.parse(JSON.stringify(object));

function ownPod(index: number, recorded) {
  const own = buildPod(run, { role: run.spec.roles[0], index, attempt: 0 }).metadata;
  const stored = { ...recorded.metadata, ...own, uid: `pod-${index}`, resourceVersion: String(++version) };
  return wire({
    ...recorded,
    metadata: stored,
    spec: { ...recorded.spec, nodeName: `node-${index % NODE_COUNT}` },
  });
}
const SOURCES = {
  runs: [1, () => wire(run)],
  nodes: [
    NODE_COUNT,
    (i) => ({
      metadata: { name: `node-${i}`, uid: `node-${i}`, resourceVersion: '1' },
      status: { conditions: [{ type: 'Ready', status: 'True' }] },
    }),
  ],
  own: [LIVE, (i) => ownPod(i, running)],
  others: [
    OTHERS,
    (i) => wire({ ...succeeded, metadata: { ...succeeded.metadata, name: `other-${i}`, uid: `other-${i}` } }),
  ],
};
/** Each watch of pods needs a source of its own, or it would take another's events. No released pod is still running. */
function sourceOf({ plural }, { labelSelector = '' }) {
  if (plural !== 'pods') return plural;
  if (labelSelector === LABELS.settled) return 'released';
  return labelSelector.startsWith('!') ? 'others' : 'own';
}
const events = [];
let [created, released] = [0, 0];

const api = {
  async list(resource, options = {}) {
    const [count, make] = SOURCES[sourceOf(resource, options)] ?? [0];
    const from = Number(options.continue ?? 0);
    const items = Array.from({ length: Math.min(options.limit, count - from) }, (_, i) => make(from + i));
    await delay(1);
    return {
      items,
      resourceVersion: String(version),
      continue: from + items.length < count ? String(from + items.length) : undefined,
    };
  },
  async *watch(resource, options) {
    const isOwn = sourceOf(resource, options) === 'own';
    while (!options.signal.aborted) {
      for (const [type, index, recorded] of isOwn ? events.splice(0) : [])
        yield { type, object: ownPod(index, recorded) };
      await delay(isOwn ? 5 : 1000);
    }
  },
  get: async ({ plural }) => (plural === 'runs' ? wire(run) : undefined),
  async create(resource, body) {
    await delay(1);
    if (resource.plural === 'pods') created++;
    return resource.plural === 'pods'
      ? ownPod(Number(body.metadata.labels['holdfast.dev/index']), running)
      : body;
  },
  async patch({ plural }, ref, patch) {
    await delay(1);
    if (plural === 'pods') {
      if (!patch.metadata.labels?.['holdfast.dev/settled'])
        throw new Error('a pod was patched, and not to release it');
      released++;
      events.push(['DELETED', Number(ref.uid.slice(4)), succeeded]);
      return undefined;
    }
    run = { ...run, metadata: { ...metadata, resourceVersion: String(++version) }, status: patch[1].value };
    return wire(run);
  },
};

function sample() {
  const resident = process.memoryUsage.rss() / 1e6;
  globalThis.gc();
  return { resident, heap: process.memoryUsage().heapUsed / 1e6 };
}

// The operator would try a failed pass again for ever, as when it makes a request that is not known here.
const failAt = (line: string) => process.stderr.write(line, () => process.exit(1));
await startOperator({ api, log: pino({ level: 'error' }, { write: failAt }) });
while (run.status?.active !== LIVE) await delay(50);
const samples = [sample()];
for (let index = 0; index < SOAK; index++) {
  events.push(['MODIFIED', index, succeeded]);
  if (index % 500 === 499) while (Math.min(created, released) < index - 1000) await delay(10);
  if (index % 20_000 === 19_999) samples.push(sample());
}
process.stdout.write(JSON.stringify(samples), () => process.exit());
