/** A namespace on a real control plane, in which the test plays the scheduler and the kubelets. */
import { randomUUID } from 'node:crypto';
import { pino } from 'pino';
import { expect } from 'vitest';
import { listAll } from '../../src/kube/api.ts';
import { Client } from '../../src/kube/client.ts';
import { Informer } from '../../src/kube/informer.ts';
import {
  CRDS,
  INCIDENTS,
  JOBS,
  NAMESPACES,
  NODES,
  PODS,
  RUNS,
  SERVICE_ACCOUNTS,
} from '../../src/kube/resources.ts';
import { installCrds } from '../../src/install/crds.ts';
import { startOperator } from '../../src/operator/operator.ts';
import { ANY_LOOPBACK_PORT } from '../../src/operator/webhooks/webhooks.ts';
import { formatTime } from '../../src/util/time.ts';
import * as build from './builders.ts';
import { holdfast } from './command.ts';
import { operatorConnection } from './operator-account.ts';
import { startTestCluster, type TestCluster } from './cluster.ts';

/** Nodes here send no heartbeats, so the controller that would call them unreachable is off. */
export async function startStageCluster(controllers = ['--controllers=*,-node-lifecycle-controller']) {
  const cluster = await startTestCluster({ flags: { 'kube-controller-manager': controllers } });
  await installCrds(cluster.api);
  return cluster;
}

/** `wrap` can put faults between the operator and the API. `kill` lets no further request out. */
export async function startTestOperator(cluster: TestCluster, { wrap = (api) => api, ...options } = {}) {
  const client = new Client(await operatorConnection(cluster));
  const logs = [];
  const log = pino({ level: 'debug' }, { write: (line) => logs.push(JSON.parse(line)) });
  const operator = await startOperator({ api: wrap(client), log, ...options });
  return {
    logs,
    problem: () => operator.webhookProblem,
    async stop() {
      await operator.stop();
      await client.close();
    },
    async kill() {
      await Promise.all([client.close(), operator.stop()]);
    },
  };
}

export const WITH_WEBHOOKS = { webhooks: { url: new URL(ANY_LOOPBACK_PORT) } };

export const CLUSTER_AUTOSCALER = 'system:serviceaccount:kube-system:cluster-autoscaler';
export const KARPENTER = 'system:serviceaccount:karpenter:karpenter';

/** A client that may do anything, under this name. */
export async function actingAs(cluster: TestCluster, username: string, onFinished) {
  const api = new Client((await cluster.plane.login({ username, groups: ['system:masters'] })).connection);
  onFinished(() => api.close());
  return api;
}

/** A schemaless stand-in for another project's CRD. Gives its resource. */
export async function defineKind(cluster: TestCluster, apiVersion: string, kind: string, namespaced = true) {
  const crd = build.schemalessCrd(apiVersion, kind, namespaced ? 'Namespaced' : 'Cluster');
  await cluster.api.create(CRDS, crd);
  const resource = { apiVersion, kind, plural: crd.spec.names.plural, namespaced };
  await eventually(() => cluster.api.list(resource));
  return resource;
}

export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
});

/** An API that is `api` but for the methods given. */
export const overriding = (api, methods) =>
  new Proxy(api, { get: (_, name) => methods[name] ?? api[name].bind(api) });

export async function eventually<T>(
  read: () => T | Promise<T>,
  check: (value: T) => void = (value) => expect(value).toBeTruthy(),
) {
  const began = Date.now();
  const deadline = began + Number(process.env.HOLDFAST_TEST_WAIT ?? 90) * 1000;
  for (;;) {
    try {
      const value = await read();
      check(value);
      return value;
    } catch (error) {
      if (Date.now() > deadline) throw error;
      // A long wait asks less often, since each read takes CPU from the servers that it waits for.
      const pause = Math.min(400, Math.max(50, (Date.now() - began) / 8));
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }
}

export async function openStage(cluster: TestCluster, onFinished, labels = {}) {
  const stage = new Stage(cluster);
  await stage.open(labels);
  onFinished(() => stage.close());
  return stage;
}

export class Stage {
  readonly namespace = `t-${randomUUID().slice(0, 8)}`;
  readonly node = `${this.namespace}-node`;
  /** Every pod that was ever created here, and every status that a Run here ever had. */
  readonly created: string[] = [];
  readonly statuses = [];
  readonly api;
  readonly #cluster;
  #watches = [];

  constructor(cluster: TestCluster) {
    this.#cluster = cluster;
    this.api = cluster.api;
  }

  async open(labels) {
    const { api, namespace } = this;
    await api.create(NAMESPACES, { metadata: { name: namespace, labels: { stage: namespace, ...labels } } });
    await this.addNode(this.node);
    await eventually(() => api.get(SERVICE_ACCOUNTS, { namespace, name: 'default' }));
    this.#watches = [
      new Informer(api, PODS, {
        namespace,
        onChange: ({ type, object }) => type === 'added' && this.created.push(object.metadata.name),
      }),
      new Informer(api, RUNS, {
        namespace,
        onChange: ({ object }) => object.status && this.statuses.push(object.status),
      }),
    ];
    await Promise.all(this.#watches.map((watch) => watch.start()));
  }

  close() {
    for (const watch of this.#watches) watch.stop();
  }

  kubectl(args: string[], input?: object) {
    return this.#cluster.kubectl(['-n', this.namespace, ...args], { input: input && JSON.stringify(input) });
  }

  ref(name: string) {
    return { namespace: this.namespace, name };
  }

  addNode(name: string, metadata = {}) {
    return this.api.create(NODES, {
      metadata: { name, ...metadata },
      status: build.nodeStatus('True', Date.now()),
    });
  }

  setNode(ready: string, name = this.node) {
    const status = build.nodeStatus(ready, Date.now());
    return this.api.patch(NODES, { name }, { status }, { type: 'merge', subresource: 'status' });
  }

  submit(spec = {}, name = 'r') {
    const run = {
      apiVersion: 'holdfast.dev/v1',
      kind: 'Run',
      metadata: this.ref(name),
      spec: { roles: [build.role()], ...spec },
    };
    return this.api.create(RUNS, run, { strict: true });
  }

  edit(spec: object, name = 'r') {
    return this.api.patch(RUNS, this.ref(name), { spec }, { type: 'merge' });
  }

  /** Waits until the status has these fields, and gives all of it. */
  status(expected: object, name = 'r') {
    return eventually(
      async () => (await this.api.get(RUNS, this.ref(name)))?.status,
      (status) => expect(status).toMatchObject(expected),
    );
  }

  /** Waits until the pod exists and passes `test`. */
  pod(name: string, test = (_pod) => true) {
    return eventually(
      () => this.api.get(PODS, this.ref(name)),
      (pod) => expect(pod && test(pod), `pod ${name}`).toBeTruthy(),
    );
  }

  gone(name: string) {
    return eventually(async () => (await this.api.get(PODS, this.ref(name))) === undefined);
  }

  released(name: string) {
    return this.pod(name, (pod) => !pod.metadata.finalizers?.length);
  }

  stopping(name: string) {
    return this.pod(name, (pod) => pod.metadata.deletionTimestamp);
  }

  pods() {
    return listAll(this.api, PODS, { namespace: this.namespace });
  }

  async report(name: string, statusOf: (pod) => object) {
    const status = statusOf(await this.pod(name));
    const patch = [{ op: 'replace', path: '/status', value: status }];
    return this.api.patch(PODS, this.ref(name), patch, { type: 'json', subresource: 'status' });
  }

  async bind(name: string, node = this.node) {
    if ((await this.pod(name)).spec.nodeName) return;
    const binding = {
      apiVersion: 'v1',
      kind: 'Binding',
      metadata: this.ref(name),
      target: { kind: 'Node', name: node },
    };
    await this.api.create(PODS, binding, { subresource: 'binding' });
  }

  /** Its containers have run for `seconds` already. Times have whole seconds, so without that it may end after none. */
  async start(name: string, node = this.node, seconds = 0) {
    await this.bind(name, node);
    return this.report(name, (pod) => {
      const now = Date.now();
      // A pod that is older than its Node would have run on an earlier one of that name.
      return { ...build.runningStatus(pod, now - seconds * 1000), startTime: formatTime(now) };
    });
  }

  /** Reports the exit and, if the pod is being deleted, sends the kubelet's closing delete. */
  async exit(name: string, code: number, exit: build.Exit = {}) {
    await this.bind(name);
    const { metadata } = await this.report(name, (pod) => build.exitedStatus(pod, code, Date.now(), exit));
    if (metadata.deletionTimestamp) await this.api.delete(PODS, metadata, { gracePeriodSeconds: 0 });
  }

  evict(name: string, api = this.api) {
    return api.create(
      PODS,
      { apiVersion: 'policy/v1', kind: 'Eviction', metadata: this.ref(name) },
      { subresource: 'eviction' },
    );
  }

  /** A built-in Job. Gives the name of its first pod. */
  async job(name: string, { metadata = {}, pod = {}, podSpec = {}, spec = {} } = {}) {
    const template = build.template({ restartPolicy: 'Never', ...podSpec }, pod);
    await this.api.create(JOBS, {
      metadata: { ...this.ref(name), ...metadata },
      spec: { backoffLimit: 0, template, ...spec },
    });
    const selection = { namespace: this.namespace, labelSelector: `job-name=${name}` };
    return (await eventually(async () => (await listAll(this.api, PODS, selection))[0])).metadata.name;
  }

  incidents() {
    return listAll(this.api, INCIDENTS, { namespace: this.namespace });
  }

  /** Waits until the pod has an Incident with these fields, and gives all of it. */
  incident(pod: string, expected: object) {
    return eventually(
      async () => (await this.incidents()).find(({ spec }) => spec.pod === pod),
      (incident) => expect(incident?.spec).toMatchObject(expected),
    );
  }

  /** Runs the built command line here. */
  holdfast(args: string[], options = {}) {
    return holdfast([...args, '-n', this.namespace], { kubeconfig: this.#cluster.kubeconfig, ...options });
  }

  /** Has the API server refuse these operations on this namespace's pods. Gives a function that lifts that. */
  async refuse(operation: 'CREATE' | 'UPDATE', message: string) {
    const group = 'admissionregistration.k8s.io/v1';
    const metadata = { name: this.namespace };
    const matchConstraints = {
      namespaceSelector: { matchLabels: { stage: this.namespace } },
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: [operation], resources: ['pods'] }],
    };
    const probe = { metadata: this.ref('probe'), spec: build.template().spec };
    await this.api.create(PODS, probe);
    const items = [
      {
        apiVersion: group,
        kind: 'ValidatingAdmissionPolicy',
        metadata,
        spec: { matchConstraints, validations: [{ expression: 'false', message }] },
      },
      {
        apiVersion: group,
        kind: 'ValidatingAdmissionPolicyBinding',
        metadata,
        spec: { policyName: metadata.name, validationActions: ['Deny'] },
      },
    ];
    expect(await this.kubectl(['apply', '-f', '-'], { apiVersion: 'v1', kind: 'List', items })).toMatchObject(
      { code: 0 },
    );
    const attempt = () =>
      operation === 'CREATE'
        ? this.api.create(PODS, probe, { dryRun: true })
        : this.api.patch(
            PODS,
            probe.metadata,
            { metadata: { labels: { a: 'b' } } },
            { type: 'merge', dryRun: true },
          );
    // Not `rejects`, whose failure Vitest charges to a test even when it is caught.
    await eventually(() =>
      attempt().then(
        () => false,
        (error) => error.message.includes(message),
      ),
    );
    return () => this.kubectl(['delete', 'validatingadmissionpolicybinding', metadata.name]);
  }
}
