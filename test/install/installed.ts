/** A real control plane on which Holdfast is installed, and whose operator has only the installed account. */
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { DEPLOYMENTS } from '../../src/kube/resources.ts';
import { startTestCluster } from '../support/cluster.ts';
import { holdfast, startOperatorProcess } from '../support/command.ts';
import { OPERATOR_ACCOUNT } from '../support/operator-account.ts';

export const NAMESPACE = 'holdfast-system';

export async function startInstallableCluster() {
  const folder = await mkdtemp(join(tmpdir(), 'holdfast-install-'));
  const [policy, log] = ['policy.json', 'audit.log'].map((name) => join(folder, name));
  const rules = [{ level: 'Metadata', users: [OPERATOR_ACCOUNT], omitStages: ['RequestReceived'] }];
  await writeFile(policy, JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules }));
  const cluster = await startTestCluster({
    flags: {
      'kube-apiserver': [
        `--audit-policy-file=${policy}`,
        `--audit-log-path=${log}`,
        // As on OpenShift.
        '--enable-admission-plugins=OwnerReferencesPermissionEnforcement',
      ],
      'kube-controller-manager': ['--controllers=*,-node-lifecycle-controller,-deployment-controller'],
    },
  });
  const kubeconfig = await cluster.kubeconfigOf({ username: OPERATOR_ACCOUNT });
  const audited = async () =>
    (await readFile(log, 'utf8').catch(() => ''))
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));

  const install = (values = {}, ...flags: string[]) =>
    holdfast(['install', '-f', '-', ...flags], { kubeconfig: cluster.kubeconfig, input: values });

  /** Installs, and runs the Deployment's command. The test fails if any request of that is forbidden. */
  async function operate(values = {}) {
    const { code, stderr } = await install(values);
    expect(code, stderr).toBe(0);
    const earlier = (await audited()).length;
    const requests = async () =>
      (await audited()).slice(earlier).map(({ verb, objectRef: on = {}, annotations = {} }) => ({
        verb,
        resource: [on.resource, on.subresource].filter(Boolean).join('/'),
        namespace: on.namespace,
        isForbidden: annotations['authorization.k8s.io/decision'] === 'forbid',
      }));
    const { spec } = await cluster.api.get(DEPLOYMENTS, { namespace: NAMESPACE, name: 'holdfast' });
    // With no pod it is reached by a URL. The kubelet lab tries the Services.
    const flags = spec.template.spec.containers[0].args.filter((arg) =>
      /^--(?!webhook-port|http-port)/.test(arg),
    );
    const operator = await startOperatorProcess(kubeconfig, ...flags, `--lease-namespace=${NAMESPACE}`);
    onTestFinished(async () => {
      operator.child.kill('SIGTERM');
      await operator.result;
      const forbidden = (await requests()).filter(({ isForbidden }) => isForbidden);
      const lines = forbidden.map(({ verb, resource, namespace }) => `${verb} ${resource} in ${namespace}`);
      expect([...new Set(lines)]).toEqual([]);
    });
    expect(operator.output.stdout).toContain('the API server reaches the webhooks');
    return { operator, requests };
  }

  return {
    ...cluster,
    install,
    operate,
    /** `request` is `verb resource[:subresource] [namespace]`. */
    async can(username: string, request: string) {
      const [verb, target, namespace = 'default'] = request.split(' ');
      const [resource, subresource = ''] = target.split(':');
      const flags = [`--as=${username}`, `--subresource=${subresource}`, '-n', namespace];
      return (await cluster.kubectl(['auth', 'can-i', verb, resource, ...flags])).stdout.startsWith('yes');
    },
    async stop() {
      await cluster.stop();
      await rm(folder, { recursive: true });
    },
  };
}
