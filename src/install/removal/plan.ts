/**
 * What an uninstall writes next, from the cluster's state alone. Pure. A Run's pods and its job wait for a later plan
 * than the one that ends the Run, so no pod is released before its ending is saved, and an interruption loses nothing.
 */
import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../../util/grouping.ts';
import { sameKind } from '../../api/job-kinds.ts';
import { controllerOf, isFinished, type KubeObject, type Pod } from '../../api/kubernetes.ts';
import { ANNOTATIONS, BUDGET_NAME, LABELS } from '../../api/names.ts';
import { runOf } from '../../api/ownership.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import { countedPods } from '../../engine/run/claims.ts';
import { retire } from '../../engine/run/plan.ts';
import type { World } from '../../engine/run/world.ts';
import type { StoredJob } from '../../formats/adopted.ts';
import { DISPATCHERS, DISRUPTION_BUDGETS, PODS, RUNS } from '../../kube/resources.ts';
import { lastDispatcherStatus, lastJobStatus, lastRunStatus } from './endings.ts';
import {
  releaseDispatched,
  releaseNode,
  releasePod,
  releaseRun,
  releaseScaledJob,
  removeWorkload,
} from './marks.ts';
import { deletion, statusWrite, type Step } from './step.ts';
import type { Found, Survey } from './survey.ts';

export interface PlanOptions {
  now: number;
  /** The Runs are to be deleted, so none can wait for a later installation. */
  purge?: boolean;
}

const byOwner = <T extends KubeObject>(objects: T[]): Map<string | undefined, T[]> =>
  groupBy(objects, (object) => controllerOf(object)?.uid ?? '');

/** It has no pods and nothing waits on it, so it can be resumed under a later installation. */
export function isAtRest(run: Run): boolean {
  const { metadata, spec, status } = run;
  const isCurrent = status?.observedGeneration === metadata.generation;
  return (
    spec.suspend && status?.phase === 'Suspended' && status.active === 0 && isCurrent && !controllerOf(run)
  );
}

function runsToEnd({ runs }: Survey, { purge }: PlanOptions): Run[] {
  return runs.filter((run) => !hasEnded(run) && !run.metadata.deletionTimestamp && (purge || !isAtRest(run)));
}

/** The unfinished jobs that no other controller will finish, each with its Run. */
function ownJobs({ jobs, runs }: Survey): (Survey['jobs'][number] & { run?: Run })[] {
  const owned = byOwner(runs.filter(({ metadata }) => !metadata.deletionTimestamp));
  return jobs.flatMap(({ format, job }) => {
    const { uid, annotations, deletionTimestamp } = job.metadata;
    const [run] = owned.get(uid) ?? [];
    const isOurs = run || format.claim(job) === 'Holdfast' || annotations?.[ANNOTATIONS.adopted] === uid;
    return isOurs && format.claim(job) !== 'Other' && !deletionTimestamp ? { format, job, run } : [];
  });
}

/** What an uninstall would cut short. An adopted job is listed in place of its Run. */
export function unfinishedWork(survey: Survey, options: PlanOptions): Found[] {
  const jobs = ownJobs(survey).filter(({ run }) => !run || !hasEnded(run));
  const adopted = new Set(jobs.map(({ run }) => run));
  return [
    ...jobs.map(({ format, job }) => ({ resource: format.type, object: job })),
    ...runsToEnd(survey, options).flatMap((run) => (adopted.has(run) ? [] : { resource: RUNS, object: run })),
  ];
}

/** Whether a ScaledJob has a Job that has not finished. */
export function isBusy(scaledJob: StoredJob, { jobs }: Survey): boolean {
  return jobs.some(({ job }) => controllerOf(job)?.uid === scaledJob.metadata.uid);
}

const worldOf = ({ nodes }: Survey, now: number): World => ({
  now,
  pods: [],
  nodes: new Map(nodes.map((node) => [node.metadata.name, node])),
});

/** Each Run that is to end, as it will be then. */
function endedRuns(survey: Survey, options: PlanOptions): Map<Run, Run> {
  const world = worldOf(survey, options.now);
  const pods = groupBy(
    survey.pods.filter(({ metadata }) => !metadata.labels?.[LABELS.settled]),
    (pod) => runOf(pod)?.uid ?? '',
  );
  return new Map(
    runsToEnd(survey, options).map((run) => [
      run,
      {
        ...run,
        status: lastRunStatus(run, { ...world, pods: countedPods(run, pods.get(run.metadata.uid) ?? []) }),
      },
    ]),
  );
}

function stopPod(pod: Pod, world: World): Step[] {
  const { stop } = retire(pod, world);
  const gracePeriodSeconds = stop === 'force' ? 0 : undefined;
  // A pod that is already terminating needs no second delete.
  return stop && !pod.metadata.deletionTimestamp
    ? [{ ...deletion(PODS, pod, { gracePeriodSeconds }), verb: 'stop' }]
    : [];
}

/** Every step except those that must wait until the Runs in `waiting` have their final status. */
function tidyUp(survey: Survey, waiting: Run[], { now }: PlanOptions): Step[] {
  const uidsOf = (runs: Run[]): Set<string | undefined> => new Set(runs.map(({ metadata }) => metadata.uid));
  const [held, ended] = [uidsOf(waiting), uidsOf(survey.runs.filter(hasEnded))];
  const canTidy = (object: KubeObject): boolean =>
    !held.has(object.metadata.uid) && !held.has(runOf(object)?.uid);
  const world = worldOf(survey, now);
  const pods = survey.pods.filter(canTidy);
  const dispatched = byOwner(survey.runs);
  return [
    ...ownJobs(survey)
      .filter(({ run }) => !run || canTidy(run))
      .map(({ format, job, run }) =>
        statusWrite('end', format.type, job, lastJobStatus(format, job, run, now)),
      ),
    ...pods.flatMap((pod) => (ended.has(runOf(pod)?.uid) && !isFinished(pod) ? stopPod(pod, world) : [])),
    ...survey.budgets.flatMap((budget) =>
      budget.metadata.name === BUDGET_NAME && !budget.metadata.deletionTimestamp
        ? deletion(DISRUPTION_BUDGETS, budget)
        : [],
    ),
    ...pods.flatMap(releasePod),
    ...survey.nodes.flatMap(releaseNode),
    ...survey.podGroups.flatMap(({ resource, object }) =>
      sameKind(controllerOf(object) ?? {}, RUNS) && canTidy(object) && !object.metadata.deletionTimestamp
        ? deletion(resource, object)
        : [],
    ),
    ...survey.workloads.filter(({ object }) => canTidy(object)).flatMap(removeWorkload),
    ...survey.scaledJobs.flatMap((scaledJob) => releaseScaledJob(scaledJob, isBusy(scaledJob, survey))),
    ...survey.runs.filter(canTidy).flatMap((run) => releaseRun(run, now)),
    ...survey.dispatchers.flatMap((dispatcher) => {
      const runs = dispatched.get(dispatcher.metadata.uid) ?? [];
      if (!runs.every(canTidy)) return [];
      const letGo = releaseDispatched(DISPATCHERS, dispatcher);
      if (letGo.length > 0 || dispatcher.metadata.deletionTimestamp) return letGo;
      const status = lastDispatcherStatus(dispatcher, runs, now);
      return !status || isDeepStrictEqual(status, dispatcher.status)
        ? []
        : statusWrite('stop', DISPATCHERS, dispatcher, status);
    }),
  ];
}

const endingSteps = (ended: Map<Run, Run>): Step[] =>
  [...ended].map(([run, { status }]) => statusWrite('end', RUNS, run, status));

/** Empty when nothing is left to do. */
export function nextSteps(survey: Survey, options: PlanOptions): Step[] {
  const ended = endedRuns(survey, options);
  return [...endingSteps(ended), ...tidyUp(survey, [...ended.keys()], options)];
}

/** For a dry run: the next steps, and those that would follow them. */
export function allSteps(survey: Survey, options: PlanOptions): Step[] {
  const ended = endedRuns(survey, options);
  const runs = survey.runs.map((run) => ended.get(run) ?? run);
  return [...endingSteps(ended), ...tidyUp({ ...survey, runs }, [], options)];
}

/**
 * Leaves out what was submitted after `earlier` and never started. Nothing holds that, and a ScaledJob would
 * otherwise answer each Job that is failed with another.
 */
export function withoutLatecomers(survey: Survey, earlier: Survey): Survey {
  const known = new Set(
    [...earlier.runs, ...earlier.jobs.map(({ job }) => job)].map(({ metadata }) => metadata.uid),
  );
  const runs = survey.runs.filter(
    ({ metadata, status }) => status || metadata.finalizers?.length || known.has(metadata.uid),
  );
  const owners = byOwner(runs);
  const jobs = survey.jobs.filter(
    ({ format, job }) =>
      format.claim(job) !== 'Holdfast' || known.has(job.metadata.uid) || owners.has(job.metadata.uid),
  );
  return { ...survey, runs, jobs };
}
