/** Finds the parts of Holdfast itself: by their labels, or by their names where an operator makes them. */
import { DISPATCH } from '../../api/dispatcher.ts';
import { sameKind } from '../../api/job-kinds.ts';
import { controllerOf, isFinished, type KubeObject, type Pod } from '../../api/kubernetes.ts';
import { GROUP, LABELS } from '../../api/names.ts';
import type { Api, Resource } from '../../kube/api.ts';
import { ignoring } from '../../kube/errors.ts';
import * as kinds from '../../kube/resources.ts';
import { HOLDFAST_SELECTOR, INSTALLED_KINDS, NAME, OPERATOR_SELECTOR } from '../metadata.ts';
import { FENCE_POLICY } from '../../operator/leadership/fence.ts';
import { CONFIGURATION_KINDS, CONFIGURATION_NAME } from '../../operator/webhooks/configuration.ts';
import { collect, findAll, type Found } from './survey.ts';
import { nonEmptyAt } from '../../util/json.ts';

const INSTANCE = 'app.kubernetes.io/instance';

export interface OperatorWorkload extends KubeObject {
  spec?: { replicas?: number };
}

export function findOperators(api: Api): Promise<Found<OperatorWorkload>[]> {
  return findAll(api, [kinds.DEPLOYMENTS], { labelSelector: OPERATOR_SELECTOR });
}

export function livePodsOf(api: Api, { metadata: { namespace } }: KubeObject): Promise<Pod[]> {
  return collect(api, kinds.PODS, { namespace, labelSelector: OPERATOR_SELECTOR }, (pod) =>
    isFinished(pod) ? undefined : pod,
  );
}

async function findNamed(api: Api, resources: Resource[], name: string): Promise<Found[]> {
  const found = resources.map(async (resource) => {
    const object = await api.get(resource, { name }).catch(ignoring(404));
    return object ? [{ resource, object }] : [];
  });
  return (await Promise.all(found)).flat();
}

export function findWebhooks(api: Api): Promise<Found[]> {
  const resources = CONFIGURATION_KINDS.map(([, resource]) => resource);
  return findNamed(api, resources, CONFIGURATION_NAME);
}

export function findFence(api: Api): Promise<Found[]> {
  return findNamed(api, [kinds.ADMISSION_POLICY_BINDINGS, kinds.ADMISSION_POLICIES], FENCE_POLICY);
}

/** The operator's Deployment comes last, since an interrupted uninstall needs its labels to find the rest again. */
export async function findInstalled(api: Api, operators: Found[]): Promise<Found[]> {
  const releases = operators.flatMap(({ object }) => object.metadata.labels?.[INSTANCE] ?? []);
  const labelSelector = `${HOLDFAST_SELECTOR},${INSTANCE} in (${releases.join() || NAME})`;
  const [bindings, labelled, hooks] = await Promise.all([
    findAll(api, [kinds.ADMISSION_POLICY_BINDINGS], { labelSelector: HOLDFAST_SELECTOR }),
    findAll(api, INSTALLED_KINDS, { labelSelector }),
    findAll(api, [kinds.JOBS], { labelSelector: `${labelSelector},app.kubernetes.io/component=uninstall` }),
  ]);
  // An operator outside the cluster binds the fence to its own Lease.
  const fenceBindings = bindings.filter(
    ({ object }) => nonEmptyAt(object, 'spec', 'policyName') === FENCE_POLICY,
  );
  return [...fenceBindings, ...hooks, ...labelled, ...operators];
}

/** Lists what Runs own as well, since the garbage collector cannot follow an owner whose CRD is gone. */
export async function findRecords(api: Api): Promise<Found[]> {
  const own = [kinds.DISPATCHERS, kinds.RUNS, kinds.INCIDENTS, kinds.DAILY_TOTALS];
  const [ofRuns, messages, crds] = await Promise.all([
    findAll(api, [kinds.PODS, kinds.SERVICES], { labelSelector: LABELS.runUid }),
    findAll(api, [kinds.SECRETS], { labelSelector: DISPATCH.label }),
    Promise.all(own.map(({ plural }) => findNamed(api, [kinds.CRDS], `${plural}.${GROUP}`))),
  ]);
  const isOwned = ({ object }: Found): boolean =>
    own.some((kind) => sameKind(controllerOf(object) ?? {}, kind));
  return [...[...ofRuns, ...messages].filter(isOwned), ...crds.flat()];
}
