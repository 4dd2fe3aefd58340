import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { verdictSchema } from '../../src/api/verdict.ts';
import { requestFromAdmission } from '../../src/verdict/read/admission.ts';
import {
  account,
  closed,
  event,
  exited,
  instant,
  jsonLines,
  node,
  pod,
  scan,
  stamp,
  target,
} from './support.ts';

const audit = {
  kind: 'Event',
  apiVersion: 'audit.k8s.io/v1',
  stage: 'ResponseComplete',
  verb: 'create',
  user: { username: 'ops@example.com' },
  userAgent: 'kubectl/v1.34.3 (linux/amd64) "quoted" \\',
  objectRef: { resource: 'pods', subresource: 'eviction', namespace: 'ml', name: 'train-0' },
  responseStatus: { code: 201 },
  requestReceivedTimestamp: stamp(50),
};
const line = JSON.stringify(audit);
const gke = {
  insertId: 'a',
  protoPayload: {
    methodName: 'io.k8s.core.v1.pods.eviction.create',
    resourceName: 'core/v1/namespaces/ml/pods/train-0/eviction',
    authenticationInfo: { principalEmail: 'ops@example.com' },
    status: {},
  },
  timestamp: stamp(50),
};
const aksRow = {
  Verb: 'create',
  User: JSON.stringify(audit.user),
  ObjectRef: audit.objectRef,
  ResponseStatus: '{"code":201}',
  RequestReceivedTime: stamp(50),
};
const evicted = pod('Failed', [exited(143, 51)], {
  metadata: closed(52),
  conditions: [target('EvictionByEvictionAPI', 50)],
});
const pretty = (value: unknown) => JSON.stringify(value, undefined, 2);
const wrap = (text: string, width: number) => text.replace(new RegExp(`(.{${width}})(?=.)`, 'g'), '$1\n');
const each = (text: string, prefix: string) => text.trimEnd().replace(/^/gm, prefix);

describe('audit logs', () => {
  it.each([
    ['native', line],
    ['a list', pretty({ kind: 'EventList', items: [audit] })],
    ['EKS filter-log-events', pretty({ events: [{ timestamp: 1, message: line }], searchedLogStreams: [] })],
    [
      'EKS subscriptions, run together',
      JSON.stringify({ logEvents: [{ message: '{}' }] }) + JSON.stringify({ logEvents: [{ message: line }] }),
    ],
    ['EKS Insights', pretty([{ '@timestamp': 'x', '@message': audit }])],
    [
      'EKS Insights by the API',
      pretty({
        results: [
          [
            { field: '@timestamp', value: 'x' },
            { field: '@message', value: line },
          ],
        ],
      }),
    ],
    ['EKS tail', `2026-03-01T10:00:50.000000+00:00 kube-apiserver-audit-0a1b ${line}`],
    ['a CSV column', `2026-03-01 10:00:50.000,"${line.replaceAll('"', '""')}"`],
    ['GKE as JSON', pretty([gke])],
    ['GKE as YAML', `---\n${stringify(gke)}`],
    ['AKS diagnostics', JSON.stringify({ log_s: line })],
    ['AKS storage', JSON.stringify({ records: [{ properties: { log: line } }] })],
    ['an AKS table', pretty([aksRow])],
    ['with links', line.replace('ops@example.com', '[ops@example.com](mailto:ops@example.com)')],
    ['quoted in a mail', each(wrap(line, 70), '> ')],
    ['wrapped, indented and padded', each(wrap(line, 23), '    ').replaceAll('\n', '   \n')],
    ['wrapped, with a space after each line', wrap(line, 23).replace(/$/gm, ' ')],
    ['after a record that was cut off', `${line.slice(0, 90)}\n${line}`],
    ['after one that was cut off at a colon', `{"kind":\n${line}`],
    ['in a list that was cut off', pretty([audit, audit]).slice(0, -60)],
  ])('%s', (_, text) => {
    const { verdicts } = scan([JSON.stringify(evicted), text]);
    expect(verdicts).toMatchObject([
      { cause: 'Evicted', confidence: 'Certain', actor: { username: 'ops@example.com' } },
    ]);
  });

  it.each([
    ['refused', { ...audit, responseStatus: { code: 429 } }],
    ['refused on GKE', { ...gke, protoPayload: { ...gke.protoPayload, status: { code: 8 } } }],
    ['not yet answered', { ...audit, responseStatus: undefined }],
    ['a dry run', { ...audit, requestURI: '/eviction?dryRun=All' }],
    ['in another namespace', { ...audit, objectRef: { ...audit.objectRef, namespace: 'other' } }],
  ])('names nobody for a request that was %s', (_, record) => {
    expect(scan([jsonLines(evicted, record)]).verdicts.find(({ uid }) => uid)?.actor).toBeUndefined();
  });

  it('follows the garbage collector back to whoever deleted the job, with no dump at all', () => {
    const deletion = (username: string, resource: string, name: string) => ({
      ...audit,
      verb: 'delete',
      user: { username },
      objectRef: { resource, name, namespace: 'ml' },
    });
    const log = jsonLines(
      deletion('dev', 'jobs', 'train'),
      deletion(account('generic-garbage-collector'), 'pods', 'train-x7k2p'),
    );
    expect(scan([log], 'job/train').verdicts).toMatchObject([
      { cause: 'OwnerDeleted', confidence: 'Likely', actor: { username: 'dev' } },
    ]);
  });

  it('tells apart pods that had the same name on different days', () => {
    const later = { ...audit, user: { username: 'dev' }, requestReceivedTimestamp: stamp(90_000) };
    expect(scan([jsonLines(audit, later)]).verdicts.map(({ actor }) => actor?.username)).toEqual([
      'ops@example.com',
      'dev',
    ]);
  });
});

describe('dumps', () => {
  const list = { apiVersion: 'v1', items: [node(), evicted], kind: 'List' };

  it.each([
    ['a YAML list', stringify(list, { indentSeq: false }), 0],
    ['an indented one', each(stringify(list), '    '), 0],
    ['one in prose and a fence', `Here it is:\n\`\`\`yaml\n${stringify(list)}\`\`\`\nAny ideas?`, 2],
    ['two with nothing between', stringify(node()) + stringify(evicted), 0],
    ['a list with a damaged member', `items:\n- a: [\n${stringify([evicted])}kind: List`, 1],
    [
      'a very long list',
      stringify({ items: [...Array.from({ length: 450 }, () => node()), evicted], kind: 'List' }),
      0,
    ],
    ['JSON after a prompt', `$ kubectl get pods -o json\n${pretty(list)}`, 0],
    [
      'a typed list, whose members have no kind',
      JSON.stringify({ kind: 'PodList', items: [{ ...evicted, kind: undefined }] }),
      0,
    ],
    [
      'one very long line',
      JSON.stringify({ items: [...Array.from({ length: 6000 }, () => node()), evicted] }),
      0,
    ],
    [
      'watch events',
      pretty({ type: 'BOOKMARK', object: {} }) + pretty({ type: 'DELETED', object: evicted }),
      0,
    ],
    ['a damaged pod beside a sound one', jsonLines({ ...evicted, status: { conditions: 7 } }, evicted), 1],
    ['old Mac line ends', stringify(list).replaceAll('\n', '\r'), 0],
  ])('%s', (_, text, unreadableLines) => {
    const { verdicts, results } = scan([text], undefined, 65_536);
    expect(verdicts).toMatchObject([{ pod: 'train-0', cause: 'Evicted', exitCode: 143 }]);
    expect(results[0]?.unreadableLines).toBe(unreadableLines);
  });

  it('reads Events of either API', () => {
    const { involvedObject, message, ...rest } = event(
      'Evicted',
      'Evicted pod: Underutilized',
      50,
      'karpenter',
    );
    const [verdict] = scan([
      jsonLines(evicted, { ...rest, regarding: involvedObject, note: message }),
    ]).verdicts;
    expect(verdict?.summary).toBe('It was evicted by Karpenter to remove its node n1 (Underutilized).');
  });
});

describe("programs' logs", () => {
  const karpenter = (message: string, fields = {}) =>
    JSON.stringify({ level: 'INFO', time: stamp(45), message, commit: 'abc', ...fields });
  const decision =
    'disrupting via consolidation delete, terminating 2 candidates n0/g5.xlarge/spot, n1/g5.xlarge/on-demand';
  const klog =
    'I0301 10:00:45.000000       1 actuator.go:227] Scale-down: removing node n1, utilization: {0.1}, pods to reschedule: train-0';

  // prettier-ignore
  it.each([
    ['Karpenter 0.34', karpenter(decision), 'ScaleDown', '(consolidation)'],
    ['Karpenter 1.0', karpenter('disrupting nodeclaim(s) via delete, terminating 1 nodes (1 pods) n1/m5.large/spot', { reason: 'underutilized' }), 'ScaleDown', '(underutilized)'],
    ['Karpenter 1.14', karpenter('disrupting node(s)', { command: 'Drifted/1: replace', 'disrupted-nodes': [{ Node: { name: 'n1' } }] }), 'ScaleDown', '(Drifted)'],
    ["Karpenter's console form", `${stamp(45)}\tINFO\tcontroller.disruption\t${decision}\t{"commit": "abc"}`, 'ScaleDown', '(consolidation)'],
    ['a spot notice', karpenter('initiating delete from interruption message', { messageKind: 'spot_interrupted', Node: { name: 'n1' } }), 'SpotReclaimed', 'reclaimed'],
    ['another node', karpenter('tainted node', { node: 'n10' }), 'Evicted', 'It was evicted from'],
    ['Cluster Autoscaler, which logs no year', klog, 'ScaleDown', 'by Cluster Autoscaler'],
    ['with the prefixes of kubectl logs', `[pod/ca-1/ca] 2026-03-01T10:00:45.000000000Z ${klog}`, 'ScaleDown', 'by Cluster Autoscaler'],
    ["with stern's, in colour", `\u001b[32mca-1\u001b[0m ca ${klog}`, 'ScaleDown', 'by Cluster Autoscaler'],
    ['wrapped', wrap(klog, 60), 'ScaleDown', 'by Cluster Autoscaler'],
    ['shipped as JSON', JSON.stringify({ log: `${klog}\n`, stream: 'stderr' }), 'ScaleDown', 'by Cluster Autoscaler'],
  ])('%s', (_, log, cause, words) => {
    const { verdicts, results } = scan([log, JSON.stringify(evicted)]);
    expect(verdicts).toMatchObject([{ cause, summary: expect.stringContaining(words) }]);
    expect(results[0]?.unreadableLines).toBe(0);
  });
});

describe('any text', () => {
  it('gives the same wherever its records are wrapped and its pieces are cut', () => {
    const log = jsonLines(evicted, node(), audit);
    const { verdicts } = scan([log]);
    const property = fc.property(
      fc.integer({ min: 20, max: 200 }),
      fc.integer({ min: 1, max: 300 }),
      fc.constantFrom('\n', '\r\n'),
      (width, pieceLength, end) => {
        const scanned = scan([wrap(log, width).replaceAll('\n', end)], undefined, pieceLength);
        expect([scanned.verdicts, scanned.results[0]?.unreadableLines]).toEqual([verdicts, 0]);
      },
    );
    fc.assert(property, { seed: 4, numRuns: 200 });
  });

  it('gives sound verdicts whichever field is damaged', () => {
    const job = {
      kind: 'TFJob',
      metadata: { name: 'train', uid: 'j' },
      spec: { suspend: true },
      status: { conditions: [{ type: 'Failed', status: 'True' }] },
    };
    const records = [
      evicted,
      node({ taints: [{ key: 'k', effect: 'NoExecute' }] }),
      audit,
      gke,
      job,
      event('Killing', 'x', 50),
    ];
    const junk = fc.oneof(
      fc.jsonValue({ maxDepth: 1 }),
      fc.constantFrom(1e308, -1, '+275760-09-13T00:00:00Z', '0001-01-01T00:00:00Z'),
    );
    const property = fc.property(fc.integer({ min: 2, max: 140 }), junk, (place, value) => {
      const text = records
        .map((record) => JSON.stringify(record, (_, old) => (--place === 0 ? value : old)))
        .join('\n');
      for (const verdict of scan([text]).verdicts)
        expect(verdictSchema.safeParse(verdict).error).toBeUndefined();
    });
    fc.assert(property, { seed: 5, numRuns: 1000 });
  });
});

describe('admission requests', () => {
  const review = (operation: string, resource: string, more = {}) => ({
    operation,
    resource: { resource },
    name: 'x',
    namespace: 'ml',
    userInfo: { username: 'dev' },
    ...more,
  });
  const taints = (...keys: string[]) => ({
    spec: { taints: keys.map((key) => ({ key, effect: 'NoExecute' })) },
  });

  const workload = (active?: boolean) => ({
    metadata: { uid: 'w', ownerReferences: [{ kind: 'TFJob', name: 'train', uid: 'j', controller: true }] },
    spec: { active },
  });

  // prettier-ignore
  it.each([
    ["a Workload's deactivation, under its job", review('UPDATE', 'workloads', { object: workload(false), oldObject: workload() }), { action: 'deactivate', resource: 'tfjobs', name: 'train', uid: 'j' }],
    ['an eviction', review('CREATE', 'pods', { subResource: 'eviction' }), { action: 'evict', at: instant(1), outcome: 'attempted' }],
    ['one of a collection', review('DELETE', 'pods', { name: '', oldObject: pod('Running', []) }), { action: 'delete', name: 'train-0', uid: 'pod-uid' }],
    ['a suspension', review('UPDATE', 'tfjobs', { object: { spec: { runPolicy: { suspend: true } } }, oldObject: {} }), { action: 'suspend' }],
    ['a new taint', review('UPDATE', 'nodes', { object: taints('a', 'b'), oldObject: taints('a') }), { action: 'taint', taints: ['b'] }],
  ])('notes %s', (_, request, expected) => expect(requestFromAdmission(request, instant(1))).toMatchObject(expected));

  it.each([
    ['a kubelet', review('DELETE', 'pods', { userInfo: { username: 'system:node:n1' } })],
    ['a dry run', review('DELETE', 'pods', { dryRun: true })],
    [
      "a drain's dry run",
      review('CREATE', 'pods', { subResource: 'eviction', object: { deleteOptions: { dryRun: ['All'] } } }),
    ],
    ['a second delete', review('DELETE', 'pods', { oldObject: evicted })],
    [
      'an edit of a suspended job',
      review('UPDATE', 'jobs', {
        object: { spec: { suspend: true } },
        oldObject: { spec: { suspend: true } },
      }),
    ],
    [
      'an edit of an inactive Workload',
      review('UPDATE', 'workloads', { object: workload(false), oldObject: workload(false) }),
    ],
    ['what is no request', null],
  ])('ignores %s', (_, request) => expect(requestFromAdmission(request, instant(1))).toBeUndefined());
});
