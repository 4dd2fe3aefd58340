/** All that Holdfast needs to know of a kind of job to run it. All of it is data in, data out. */
import type { PrinterColumn } from '../api/crd.ts';
import type { JobKind } from '../api/job-kinds.ts';
import type { Announcement, KubeObject, Manifest } from '../api/kubernetes.ts';
import type { Problem } from '../api/problems.ts';
import type { Run } from '../api/run.ts';
import type { Obstacle } from '../engine/run/world.ts';
import type { Adopting } from './finish-job.ts';
import type { Translated } from './translation.ts';

export interface StoredJob<Status = unknown> extends KubeObject {
  apiVersion: string;
  kind: string;
  spec?: unknown;
  status?: Status;
}

export const POD_EVENT_REASONS = {
  created: 'SuccessfulCreate',
  deleted: 'SuccessfulDelete',
  refused: 'FailedCreate',
};

/** The program that runs a kind without Holdfast. */
export interface OriginalController {
  project: string;
  /** Matches the end of its image's repository, so that mirrors count. */
  image: RegExp;
  /** The label that a stock install gives it. */
  label: [key: string, value: string];
  read(program: { repository: string; tag: string; flag: (name: string) => string[] }): {
    runs: (type: JobKind) => boolean;
    /** Absent if it serves all. */
    namespace?: string;
    /** How to make it leave its jobs to Holdfast. */
    handOver: string;
    /** What is wrong with its flags. */
    fault?: string;
  };
}

export interface JobFormat<Status = unknown> {
  type: JobKind;
  translate: (job: Manifest, adopting?: Adopting) => Translated;
  /** Absent if Holdfast takes only the jobs that name it. */
  controller?: OriginalController;
  columns?: PrinterColumn[];
  /** The stand-in CRD's scale subresource. */
  scale?: object;
  /** The kinds that its translation generates, which the operator is allowed to write. Secrets are allowed apart. */
  companions?: JobKind[];
  /** Every job needs a Secret, so it can run only in `secretNamespaces`, and its companions are allowed only there. */
  needsSecret?: boolean;
  /** A kind whose objects ask for an action on a job, and the patch of the Run that carries each action out. */
  commands?: { type: JobKind; patchFor(action: string | undefined): object | undefined };
  /** Where a job names its controller. Such a kind is run without `--adopt`, and the label `holdfast.dev/manage` sets this. */
  managedByField?: string[];
  /** Where Holdfast would run the job differently. If there is any, the label leaves the job to its own controller. */
  unfaithful?(job: Manifest): Problem[];
  /** Which controller the job names. An `Open` job names none, and goes to whichever is installed. */
  claim(job: StoredJob<Status>): 'Holdfast' | 'Open' | 'Other';
  /** Whether its status shows that some controller has set it going. */
  hasStarted(job: StoredJob<Status>): boolean;
  /** When it ended, if it has; 0 if its status does not say when. */
  endedAt(job: StoredJob<Status>): number | undefined;
  /** `stopping` is how many pods may still be running, of a Run that has ended. */
  statusOf(job: StoredJob<Status>, run: Run, now: number, stopping?: number): Status;
  /** The last status of a job that cannot be run. */
  failedStatus(job: StoredJob<Status>, why: Obstacle, now: number, stopping?: number): Status;
  /** Whether its status is final only once its pods have stopped. */
  waitsForPods?: boolean;
  /** The Events that go with a status. Each is given when its reason first appears. */
  milestones(status: Status | undefined): Announcement[];
  podEventReasons: Record<'created' | 'deleted' | 'refused', string>;
  /** The labels by which the original controller selects a job's pods. Absent if it never lets a pod go. */
  selectorOf?(job: StoredJob<Status>): Record<string, string>;
  /** Absent if the kind has no such field, and the Run's own is the only record. */
  suspendField?: string[];
  /** Absent if Kubernetes itself deletes expired jobs of the kind. */
  ttlField?: string[];
}
