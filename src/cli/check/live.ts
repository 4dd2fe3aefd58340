/** Lists what the rules read of a live cluster. It only ever reads. */
import { UserError } from '../../util/errors.ts';
import { JOB_RESOURCES, jobKindOf } from '../../api/job-kinds.ts';
import type { Manifest } from '../../api/kubernetes.ts';
import { KUEUE_CONFIG } from '../../api/kueue.ts';
import { blindSpots, type Finding, findingOf, runRules } from '../../checks/check.ts';
import { controllersIn } from '../../checks/controllers.ts';
import { typeOf } from '../../checks/fields.ts';
import { Inventory } from '../../checks/inventory.ts';
import { KINDS } from '../../checks/kinds.ts';
import { OTHER_KINDS } from '../../checks/other-workloads.ts';
import type { Rule } from '../../checks/rule.ts';
import { hasEnded } from '../../checks/workloads.ts';
import { TRAIN_JOB } from '../../formats/trainjob/schema.ts';
import { omit } from '../../util/json.ts';
import { type Api, pages, type Resource } from '../../kube/api.ts';
import { ApiError } from '../../kube/errors.ts';
import {
  clusterWide,
  CONFIG_MAPS,
  DEPLOYMENTS,
  MUTATING_WEBHOOKS,
  namespaced,
  NAMESPACES,
  NODES,
  PODS,
  PRIORITY_CLASSES,
  VALIDATING_WEBHOOKS,
} from '../../kube/resources.ts';

const RESOURCES: Resource[] = [
  PODS,
  NODES,
  NAMESPACES,
  PRIORITY_CLASSES,
  ...JOB_RESOURCES,
  ...OTHER_KINDS.filter((row) => !jobKindOf(row)).map((row) =>
    (row.clusterWide ? clusterWide : namespaced)(row.apiVersion, row.kind),
  ),
  namespaced(TRAIN_JOB.apiVersion, 'TrainingRuntime'),
  clusterWide(TRAIN_JOB.apiVersion, 'ClusterTrainingRuntime'),
  DEPLOYMENTS,
  VALIDATING_WEBHOOKS,
  MUTATING_WEBHOOKS,
  namespaced('v1', 'LimitRange'),
  namespaced('apps/v1', 'StatefulSet'),
  namespaced('policy/v1', 'PodDisruptionBudget'),
  clusterWide('karpenter.sh/v1', 'NodePool'),
];

const UNFINISHED = 'status.phase!=Succeeded,status.phase!=Failed';

class Survey {
  readonly unread = new Map<string, string>();
  readonly #api: Api;

  constructor(api: Api) {
    this.#api = api;
  }

  /** Empty if the kind is not installed. Any other refusal is remembered, and the rest goes on. */
  async list(resource: Resource, namespace: string | undefined, fields?: string): Promise<Manifest[]> {
    const objects: Manifest[] = [];
    try {
      if (resource === NAMESPACES && namespace) return await this.#namespace(namespace);
      const selection = { namespace, fieldSelector: resource === PODS ? UNFINISHED : fields };
      for await (const { items } of pages(this.#api, resource, selection)) {
        for (const item of items as unknown as Manifest[]) if (!hasEnded(item)) objects.push(trimmed(item));
      }
    } catch (error) {
      if (!(error instanceof ApiError) || error.code === 401) throw error;
      const reason = error.code === 403 ? 'no permission' : error.message;
      if (error.code !== 404) this.unread.set(typeOf(resource), reason);
    }
    return objects;
  }

  async #namespace(name: string): Promise<Manifest[]> {
    const found = await this.#api.get(NAMESPACES, { name });
    if (!found) throw new UserError(`there is no namespace "${name}" in this cluster.`);
    return [found as unknown as Manifest];
  }
}

/** Most of a pod's or a node's bulk is of no use to any rule. */
function trimmed(object: Manifest): Manifest {
  const { kind, metadata, status } = object;
  const kept =
    kind === 'Pod' ? undefined : omit(status as Record<string, unknown> | undefined, ['images', 'ledger']);
  return { ...object, metadata: { ...metadata, managedFields: undefined }, status: kept };
}

/** The pods in the namespaces of Volcano's and Kubeflow's controllers. A 403 here is not reported as a gap. */
async function podsBeside(api: Api, deployments: Manifest[]): Promise<Manifest[]> {
  const homes = new Set(deployments.flatMap(controllersIn).map(({ object }) => object.metadata.namespace));
  return (await Promise.all([...homes].map((home) => new Survey(api).list(PODS, home)))).flat();
}

/** Few users may read it, so a refusal is not reported as a gap. */
function kueueConfiguration(api: Api): Promise<Manifest[]> {
  return new Survey(api).list(CONFIG_MAPS, undefined, `metadata.name=${KUEUE_CONFIG.name}`);
}

/** Without a namespace, all of them. Nodes and autoscalers matter to every namespace, so they are always read. */
export async function checkCluster(
  api: Api,
  namespace: string | undefined,
  rules: Rule[],
  adopt?: string[],
): Promise<Finding[]> {
  const version = await api.version();
  const survey = new Survey(api);
  const [everywhere, ...lists] = await Promise.all([
    namespace ? survey.list(DEPLOYMENTS, undefined) : [],
    ...RESOURCES.map((resource) => survey.list(resource, namespace)),
  ]);
  const { unread } = survey;
  const objects = lists.flat();
  if (objects.length === 0 && unread.has(KINDS.pod) && unread.has(KINDS.job)) {
    const where = namespace ? `the namespace ${namespace}` : 'all namespaces';
    throw new UserError(
      `no permission to list pods, Jobs or nodes in ${where}, so nothing was checked.\nAsk a cluster administrator for the view role, or name a namespace with -n.`,
    );
  }
  objects.push(...(await kueueConfiguration(api)));
  const deployments = everywhere.filter(({ metadata }) => metadata.namespace !== namespace);
  const elsewhere = [...deployments, ...(await podsBeside(api, deployments))];
  const inventory = new Inventory({ objects, adopt, cluster: { version, unread, elsewhere } });
  return [...runRules(inventory, rules).map(findingOf), ...blindSpots(inventory, rules)];
}
