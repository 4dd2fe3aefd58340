/** What the original controllers do to a job when the cluster moves under it. */
import { KUBEFLOW_KINDS } from '../../api/job-kinds.ts';
import type { Manifest } from '../../api/kubernetes.ts';
import { ANNOTATIONS, LABELS } from '../../api/names.ts';
import { formatCount, plural, someOf } from '../../util/text.ts';
import { treatmentOf } from '../../formats/kinds.ts';
import { listAt, mapAt, numberAt, textAt, valueAt } from '../../util/json.ts';
import { isBefore } from '../components.ts';
import { typeOf } from '../fields.ts';
import { weakJobs, weakKubeflowRoles, weakRun } from '../fragility.ts';
import { KEEP_NODES_LABEL, PROTECT_LABEL } from '../inventory.ts';
import { JOB_SPEC_KINDS, KINDS } from '../kinds.ts';
import type { Rule } from '../rule.ts';
import { replicaSpecs } from '../workloads.ts';

/** Whether `holdfast run` and adoption take this kind, at this version. */
const isRunnable = (object: Manifest): boolean => treatmentOf(object).as === 'job';

export const jobFailsOnEviction: Rule = {
  name: 'job-fails-on-eviction',
  severity: 'warning',
  description:
    'One drain, preemption or lost node will fail the job, whatever annotations it has. It is a Job with `backoffLimit: 0` or `backoffLimitPerIndex: 0` and no `podFailurePolicy` that ignores disruptions, or a Run with `retries.disruptions: 0`. The Jobs of a CronJob, a ScaledJob or a JobSet that never restarts count too. A Job that Holdfast runs, through `spec.managedBy` or the label `holdfast.dev/manage=true`, is not reported.',
  reads: [...JOB_SPEC_KINDS, KINDS.run],
  *check(inventory) {
    for (const workload of inventory.workloads) {
      const { object } = workload;
      for (const { path, template } of weakJobs(workload)) {
        const never = textAt(object, ...template, 'spec', 'restartPolicy') === 'Never';
        const policy = `${never ? 'Add' : 'Set restartPolicy: Never and add'} podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}`;
        yield {
          object,
          path,
          message: `With ${String(path.at(-1))}: 0, one evicted, preempted or lost pod fails the Job, through no fault of its own.`,
          fix: isRunnable(object)
            ? `${policy}, or have Holdfast run it: label its namespace ${LABELS.manage}=true, or use holdfast run.`
            : `${policy}.`,
        };
      }
      for (const { path } of weakRun(workload).slice(0, 1)) {
        const message = 'With retries.disruptions: 0, one evicted, preempted or lost pod fails its index.';
        yield { object, path, message, fix: 'Remove the field, unless the work must never start twice.' };
      }
    }
  },
};

export const kubeflowFailsOnDeletion: Rule = {
  name: 'kubeflow-fails-on-deletion',
  severity: 'warning',
  description:
    'One drain or preemption will fail this Kubeflow job, whatever its `backoffLimit`. The training operator counts a pod that is being deleted as failed, and does not restart it. That hits a TFJob under any `restartPolicy`, and the other kinds under `Never`. It is only a note if Holdfast protects the job, and not reported if `--adopt` names its kind.',
  reads: KUBEFLOW_KINDS.map(typeOf),
  *check(inventory) {
    for (const workload of inventory.workloads) {
      const { object } = workload;
      const weak = weakKubeflowRoles(workload);
      if (!weak[0]) continue;
      const roles = someOf(weak.map(({ path }) => String(path.at(-2))));
      const tensorFlow = object.kind === 'TFJob';
      yield {
        object,
        path: weak[0].path,
        severity: weak.every(({ template }) => inventory.protects(workload, template)) ? 'note' : undefined,
        message: `One deleted pod (${roles}) fails the whole ${object.kind}${tensorFlow ? ', whatever its restartPolicy' : ''}, and backoffLimit is not consulted.`,
        fix: tensorFlow
          ? `Start it with holdfast run, or the operator with --adopt kubeflow: Holdfast replaces the pod at no cost. Until then, the label ${PROTECT_LABEL}=true keeps autoscalers away and a PodDisruptionBudget holds off drains.`
          : `Set restartPolicy: OnFailure on each role${isRunnable(object) ? ', or start it with holdfast run, which replaces the pod at no cost' : ''}.`,
      };
    }
  },
};

export const pyTorchJobNoEndTime: Rule = {
  name: 'pytorchjob-no-end-time',
  severity: 'warning',
  description:
    'A PyTorchJob can fail without getting a `completionTime`, so its TTL never cleans it up. That happens under `restartPolicy: ExitCode`, and in some releases of the training operator under `Never` with no `backoffLimit`. It is only a note if the job has no TTL, and not reported if `--adopt` names its kind.',
  reads: [KINDS.pyTorchJob],
  *check(inventory) {
    for (const { object, adopted } of inventory.workloadsOf(KINDS.pyTorchJob)) {
      if (adopted) continue;
      const runPolicy = valueAt(object, 'spec', 'runPolicy');
      const exposed =
        numberAt(runPolicy, 'backoffLimit') === undefined ? ['ExitCode', 'Never'] : ['ExitCode'];
      const path = replicaSpecs(object)
        .map((role) => [...role, 'restartPolicy'])
        .find((field) => exposed.includes(textAt(object, ...field) ?? ''));
      if (!path) continue;
      const remedy =
        textAt(object, ...path) === 'Never' ? 'Set runPolicy.backoffLimit' : 'Use another restartPolicy';
      yield {
        object,
        path,
        severity: numberAt(runPolicy, 'ttlSecondsAfterFinished') === undefined ? 'note' : undefined,
        message: 'If a pod fails this job, it may get no completionTime, and then no TTL ever cleans it up.',
        fix: `${remedy}${isRunnable(object) ? ', or start it with holdfast run or under --adopt kubeflow, where every ending has its time' : ''}.`,
      };
    }
  },
};

function volcanoCounts(job: Manifest): { replicas: number; minAvailable: number; ending: unknown[] } {
  const tasks = listAt(job, 'spec', 'tasks');
  const sum = (amount: (task: unknown) => number | undefined): number =>
    tasks.reduce((total: number, task) => total + (amount(task) ?? 0), 0);
  const taskMinimums = sum((task) => numberAt(task, 'minAvailable') ?? numberAt(task, 'replicas'));
  return {
    replicas: sum((task) => numberAt(task, 'replicas')),
    minAvailable: numberAt(job, 'spec', 'minAvailable') || taskMinimums,
    // Containers under the default, Always, never let their pod end.
    ending: tasks.filter(
      (task) => (textAt(task, 'template', 'spec', 'restartPolicy') ?? 'Always') !== 'Always',
    ),
  };
}

function hasPolicy(owner: unknown, ...events: string[]): boolean {
  return listAt(owner, 'policies')
    .flatMap((policy) => [textAt(policy, 'event'), ...listAt(policy, 'events')])
    .some((event) => events.some((wanted) => wanted === event));
}

export const volcanoRerunsFinished: Rule = {
  name: 'volcano-reruns-finished',
  severity: 'warning',
  description: `Volcano counts progress from the pods that still exist. So when an autoscaler removes a node whose pods have all finished, those tasks run again. Not reported for a gang that ends together, under \`--adopt volcano\`, or with the label \`${KEEP_NODES_LABEL}=true\`.`,
  reads: [KINDS.volcanoJob, KINDS.namespace],
  *check(inventory) {
    for (const { object, adopted } of inventory.workloadsOf(KINDS.volcanoJob)) {
      if (adopted) continue;
      const { replicas, minAvailable, ending } = volcanoCounts(object);
      const plugins = mapAt(object, 'spec', 'plugins');
      const coupled =
        ['pytorch', 'tensorflow', 'mpi', 'ray'].some((plugin) => plugin in plugins) ||
        [object['spec'], ...ending].some((owner) => hasPolicy(owner, 'TaskCompleted'));
      const minSuccess = numberAt(object, 'spec', 'minSuccess');
      if (replicas < 2 || ending.length === 0 || minSuccess === 1 || (coupled && minAvailable >= replicas))
        continue;
      if (inventory.optedIn(KEEP_NODES_LABEL, object)) continue;
      yield {
        object,
        path: ['spec', 'tasks'],
        message: `Volcano forgets a finished pod when its node is removed, and runs it again. Any of these ${plural(replicas, 'pod')} that ends early can be rerun, since a finished pod holds no node.`,
        fix: `${isRunnable(object) ? 'Start it with holdfast run or under --adopt volcano, where successes are recorded, or label' : 'Label'} it ${KEEP_NODES_LABEL}=true to keep those nodes until it ends.`,
      };
    }
  },
};

export const volcanoCompletesFailed: Rule = {
  name: 'volcano-completes-failed',
  severity: 'warning',
  description:
    'Volcano may call this job Completed although most of its pods failed. Without `minSuccess`, it needs only `minAvailable` successes, and nothing here retries a failed pod.',
  reads: [KINDS.volcanoJob],
  *check(inventory) {
    for (const { object } of inventory.workloadsOf(KINDS.volcanoJob)) {
      const { replicas, minAvailable, ending } = volcanoCounts(object);
      const unguarded = ending
        .filter((task) => textAt(task, 'template', 'spec', 'restartPolicy') === 'Never')
        .filter((task) => ![task, object['spec']].some((owner) => hasPolicy(owner, 'PodFailed', '*')))
        .reduce((sum: number, task) => sum + (numberAt(task, 'replicas') ?? 0), 0);
      const mayFail = Math.min(unguarded, replicas - minAvailable);
      if (numberAt(object, 'spec', 'minSuccess') !== undefined || mayFail * 2 <= replicas) continue;
      yield {
        object,
        path: ['spec', 'minAvailable'],
        message: `The job is reported Completed even if ${formatCount(mayFail)} of its ${plural(replicas, 'pod')} fail, since minAvailable is also the threshold for success.`,
        fix: `Set minSuccess: ${replicas}, or as many as must succeed.`,
      };
    }
  },
};

export const scaledJobRollout: Rule = {
  name: 'scaledjob-rollout',
  severity: 'warning',
  description: `KEDA deletes a ScaledJob's running Jobs whenever you edit its spec, unless its rollout strategy is \`gradual\`. No annotation or PodDisruptionBudget prevents that. A manifest with no strategy is not reported if the label \`${PROTECT_LABEL}=true\` applies, since Holdfast then sets one.`,
  autoFix: 'sets `rollout.strategy: gradual`, unless another strategy was chosen',
  reads: [KINDS.scaledJob, KINDS.namespace],
  *check(inventory) {
    const old = inventory.installed('KEDA').some(({ version }) => isBefore(version, [2, 14, 1]));
    for (const { object, templates } of inventory.workloadsOf(KINDS.scaledJob)) {
      // The deprecated field wins when it is set.
      const path = textAt(object, 'spec', 'rolloutStrategy')
        ? ['spec', 'rolloutStrategy']
        : ['spec', 'rollout', 'strategy'];
      const strategy = valueAt(object, ...path);
      const promised = !strategy && inventory.optedIn(PROTECT_LABEL, object, templates[0]);
      if (strategy === 'gradual' || (promised && !object.metadata.uid)) continue;
      const label = promised
        ? ". Its label should have done that, so see that Holdfast's operator is running"
        : `, or label it ${PROTECT_LABEL}=true`;
      yield {
        object,
        path,
        message: `KEDA deletes this ScaledJob's running Jobs whenever its spec is edited${old ? ' or KEDA restarts' : ''}, whatever annotations their pods have.`,
        fix: `Set ${path.join('.')}: gradual${strategy ? '' : label}.`,
        edits: strategy ? undefined : [{ action: 'set', path, value: 'gradual' }],
      };
    }
  },
};

export const scaledJobLeansOnWebhook: Rule = {
  name: 'scaledjob-leans-on-webhook',
  severity: 'note',
  description:
    'A ScaledJob is `gradual` only because Holdfast made it so. If you run `kubectl replace` while the operator is down, the setting is lost and KEDA deletes the running Jobs.',
  reads: [KINDS.scaledJob],
  *check(inventory) {
    const path = ['spec', 'rollout', 'strategy'];
    for (const { object } of inventory.workloadsOf(KINDS.scaledJob)) {
      if (textAt(object, ...path) !== 'gradual') continue;
      if (!textAt(object, 'metadata', 'annotations', ANNOTATIONS.gradualSince)) continue;
      yield {
        object,
        path,
        message:
          "Holdfast set this strategy. If the ScaledJob is replaced from its manifest while Holdfast's webhook is not reached, KEDA deletes its running Jobs.",
        fix: `Write rollout.strategy: gradual in the manifest, and remove the annotation ${ANNOTATIONS.gradualSince}.`,
      };
    }
  },
};
