/** Why Holdfast must not take a job: two controllers on one job would each start its pods. */
import { controllerOf, type Pod } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import { LIMITS } from '../../api/limits.ts';
import type { JobFormat, StoredJob } from '../../formats/adopted.ts';
import { covers, type Program, programsIn } from '../../formats/programs.ts';
import { type Api, pages } from '../../kube/api.ts';
import type { Informer } from '../../kube/informer.ts';
import { Listeners } from '../../util/listeners.ts';
import { PODS } from '../../kube/resources.ts';
import type { Programs } from '../caches/programs.ts';
import { type Context, informerOf } from '../context.ts';

export interface Rival {
  /** Such as `the Deployment volcano-system/volcano-controllers`. */
  name: string;
  /** A sentence on how to be rid of it. */
  remedy: string;
}

/** The original controllers. A Deployment's template says what will run, and only its pods say what still does. */
export class Rivals {
  readonly changes = new Listeners<void>();
  readonly #programs: Programs;
  readonly #pods: Informer<Pod & { programs?: Program[] }>;

  constructor(context: Context, programs: Programs) {
    this.#programs = programs;
    programs.changes.add(() => this.changes.tell());
    // They live in namespaces of their own, whether or not those are watched.
    this.#pods = informerOf<Pod & { programs?: Program[] }>({ ...context, namespaces: undefined }, PODS, {
      labelSelector: `!${LABELS.run}`,
      fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed',
      trim: ({ metadata, spec }) => {
        const found = programsIn(metadata, { spec }).filter(({ controls }) => controls?.kinds.length);
        return found.length > 0 ? { metadata, spec: { containers: [] }, programs: found } : undefined;
      },
      onChange: () => this.changes.tell(),
    });
  }

  start(): Promise<void> {
    return this.#pods.start();
  }

  stop(): void {
    this.#pods.stop();
  }

  /** One that would act on this job, if any is running. */
  of(format: JobFormat, job: StoredJob): Rival | undefined {
    if (format.claim(job) === 'Holdfast') return undefined;
    const acts = (program: Program): boolean => covers(program, format.type.name, job.metadata.namespace);
    const deployment = this.#programs.running().find(acts);
    if (deployment)
      return { name: `the Deployment ${deployment.where}`, remedy: `To hand over, ${deployment.handOver}.` };
    const pod = [...this.#pods.store.all.values()].flatMap(({ programs = [] }) => programs).find(acts);
    return pod && { name: `the pod ${pod.where}`, remedy: 'The hand-over waits until that pod is gone.' };
  }
}

/** For a controller that is not recognised, or has been stopped: the traces that it left on this job. */
export async function tracesOf(api: Api, format: JobFormat, job: StoredJob): Promise<string | undefined> {
  if (format.hasStarted(job)) return 'another controller has started it';
  // A Job's managedBy is set at creation, so no other controller can have made pods for it.
  if (!format.controller) return undefined;
  const { namespace, name, uid } = job.metadata;
  // No pod has such a label, and the API server refuses to select by it.
  if (name.length > LIMITS.nameLength) return undefined;
  for await (const { items } of pages(api, PODS, {
    namespace,
    labelSelector: `${format.type.nameLabels?.[0]}=${name}`,
  })) {
    const pod = items.find((one) => controllerOf(one)?.uid === uid);
    if (pod) return `another controller has made pods for it, such as ${pod.metadata.name}`;
  }
  return undefined;
}
