/** Reads everything that Holdfast may have left its mark on. */
import type { Dispatcher } from '../../api/dispatcher.ts';
import { CRON_JOB, SCALED_JOB, sameKind } from '../../api/job-kinds.ts';
import { controllerOf, type KubeObject, type Node, type Pod } from '../../api/kubernetes.ts';
import { KUEUE_GROUP, KUEUE_VERSION } from '../../api/kueue.ts';
import { GROUP, LABELS } from '../../api/names.ts';
import type { Run } from '../../api/run.ts';
import { POD_GROUP_VERSIONS } from '../../engine/run/pod-group.ts';
import { JOB_FORMATS } from '../../formats/adoptable.ts';
import type { JobFormat, StoredJob } from '../../formats/adopted.ts';
import { type Api, pages, type Resource, type Selection } from '../../kube/api.ts';
import { hasCode } from '../../kube/errors.ts';
import * as kinds from '../../kube/resources.ts';
import { trimPod } from '../../verdict/trim.ts';

const POD_GROUPS = Object.values(POD_GROUP_VERSIONS).map((apiVersion) =>
  kinds.namespaced(apiVersion, 'PodGroup'),
);

export interface Found<T extends KubeObject = KubeObject> {
  resource: Resource;
  object: T;
}

export interface Survey {
  runs: Run[];
  dispatchers: Dispatcher[];
  /** The unfinished ones that Holdfast may be running, and those of ScaledJobs. */
  jobs: { format: JobFormat; job: StoredJob }[];
  cronJobs: StoredJob[];
  scaledJobs: StoredJob[];
  /** The pods with any of Holdfast's labels, annotations or finalizers. */
  pods: Pod[];
  nodes: Node[];
  budgets: KubeObject[];
  podGroups: Found[];
  /** Those that Runs have made for Kueue. */
  workloads: Found[];
}

/** Lists page by page, and keeps what `keep` returns. A kind that the cluster does not serve has no objects. */
export async function collect<T extends KubeObject>(
  api: Api,
  resource: Resource<T>,
  selection: Selection = {},
  keep: (object: T) => T | undefined = (object) => object,
): Promise<T[]> {
  const kept: T[] = [];
  try {
    for await (const { items } of pages(api, resource, selection))
      kept.push(...items.flatMap((item) => keep(item) ?? []));
  } catch (error) {
    if (!hasCode(error, 404)) throw error;
  }
  return kept;
}

export async function findAll(api: Api, resources: Resource[], selection: Selection): Promise<Found[]> {
  const lists = resources.map(async (resource) =>
    (await collect(api, resource, selection)).map((object) => ({ resource, object })),
  );
  return (await Promise.all(lists)).flat();
}

function bearsOurName({ metadata: { labels, annotations, finalizers = [] } }: KubeObject): boolean {
  const names = [...Object.keys({ ...labels, ...annotations }), ...finalizers];
  return names.some((name) => name.startsWith(`${GROUP}/`));
}

async function unfinishedJobs(api: Api, format: JobFormat): Promise<Survey['jobs']> {
  const matters = (job: StoredJob): boolean =>
    format.claim(job) !== 'Other' || sameKind(controllerOf(job) ?? {}, SCALED_JOB);
  const jobs = await collect<StoredJob>(api, format.type, {}, (job) =>
    format.endedAt(job) === undefined && matters(job) ? job : undefined,
  );
  return jobs.map((job) => ({ format, job }));
}

/** A Kueue that serves both versions would give each twice. */
async function findWorkloads(api: Api): Promise<Found[]> {
  const find = (apiVersion: string): Promise<Found[]> =>
    findAll(api, [kinds.namespaced(apiVersion, 'Workload')], { labelSelector: LABELS.runUid });
  const found = await find(KUEUE_VERSION);
  return found.length > 0 ? found : find(`${KUEUE_GROUP}/v1beta1`);
}

export async function survey(api: Api): Promise<Survey> {
  // In this order: no Run is judged by pods older than its ledger, and no pod by nodes older than itself.
  const runs = await collect(api, kinds.RUNS);
  const pods = await collect(api, kinds.PODS, {}, (pod) => (bearsOurName(pod) ? trimPod(pod) : undefined));
  const [nodes, dispatchers, jobs, cronJobs, scaledJobs, budgets, podGroups] = await Promise.all([
    collect(api, kinds.NODES),
    collect(api, kinds.DISPATCHERS),
    Promise.all(JOB_FORMATS.map((format) => unfinishedJobs(api, format))),
    collect<StoredJob>(api, CRON_JOB),
    collect<StoredJob>(api, SCALED_JOB),
    collect(api, kinds.DISRUPTION_BUDGETS, { labelSelector: LABELS.budget }),
    findAll(api, POD_GROUPS, { labelSelector: LABELS.runUid }),
  ]);
  const workloads = await findWorkloads(api);
  return {
    runs,
    pods,
    nodes,
    dispatchers,
    jobs: jobs.flat(),
    cronJobs,
    scaledJobs,
    budgets,
    podGroups,
    workloads,
  };
}
