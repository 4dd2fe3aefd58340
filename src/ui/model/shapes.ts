/** What the page is given. Instants are milliseconds since the epoch, and absent where nothing shows them. */
import type { Note, Verdict } from '../../api/verdict.ts';

/** In the order of drawing: where bars overlap, the later kinds show. */
export const OUTCOMES = [
  'waiting',
  'succeeded',
  'running',
  'stopped',
  'unknown',
  'disrupted',
  'failed',
] as const;
export type Outcome = (typeof OUTCOMES)[number];

export const isOpen = (outcome: Outcome): boolean => outcome === 'running' || outcome === 'waiting';
export const isBad = (outcome: Outcome): boolean => outcome !== 'succeeded' && !isOpen(outcome);

export type Lost = NonNullable<Verdict['lost']>;

export interface JobRef {
  kind: string;
  name: string;
  namespace?: string;
  uid?: string;
}

export interface JobSummary extends JobRef {
  /** The kind for people, since two kinds are called Job. */
  kindName: string;
  /** `Unknown` where the job's own object could not be looked for. */
  state: 'Pending' | 'Running' | 'Suspended' | 'Succeeded' | 'Failed' | 'Gone' | 'Unknown';
  /** Why it failed or waits. */
  reason?: string;
  done?: number;
  total?: number;
  startedAt?: number;
  endedAt?: number;
  /** The last sign of progress in its pods' logs. */
  lastProgress?: { at: number; pod: string; line?: string };
}

export interface Tally {
  endings: number;
  disruptions: number;
  failures: number;
  lost: Lost;
  /** Some of that may have been saved unseen. */
  upTo: boolean;
  goodput?: number;
}

/** One pod. */
export interface Attempt {
  id: string;
  pod: string;
  node?: string;
  outcome: Outcome;
  cause: string;
  /** How many indexes it was given, if more than one. Its bar is in the row of the last that it reached. */
  packed?: number;
  createdAt?: number;
  startedAt?: number;
  endedAt?: number;
}

/** One row with its attempts, or a range of rows that have none. That keeps a million indexes small. */
export interface Band {
  /** A role, or for a pod that has no index, the pod's name. */
  name: string;
  /** The first row's index. */
  index?: number;
  count: number;
  /** One for each row, in a sweep. */
  inputs?: string[];
  state?: 'succeeded' | 'failed';
  /** Oldest first. */
  attempts: Attempt[];
}

/** Bad endings that came together for one cause, a node's removal that ended nothing, or a healing decision. */
export interface EndingGroup {
  at?: number;
  title: string;
  text: string;
  outcome?: Outcome;
  pods: number;
  /** Their places in the job, as `indexes 3,7-9`, or their inputs. */
  members?: string;
  /** The first of those pods. */
  attempt?: string;
  /** The node that was taken away. */
  removedNode?: string;
  healing?: boolean;
}

export interface Picture {
  /** Absent for a picture of a node, a pod or several jobs. */
  job?: JobSummary;
  title: string;
  headline?: string;
  /** The earliest and the latest instant that anything shows. */
  span?: [from: number, to: number];
  bands: Band[];
  /** In time order. */
  endingGroups: EndingGroup[];
  tally: Tally;
  findings: Note[];
  /** What the picture cannot show. */
  gaps: string[];
}

export interface Drawing {
  picture: Picture;
  /** By attempt. A plain success has none: the attempt says it all. */
  verdicts: Record<string, Verdict>;
}

/** What a file from `holdfast why --html` holds. */
export interface Snapshot extends Drawing {
  /** When the cluster was read. Dumps do not say. */
  takenAt?: number;
}

export interface JobList {
  /** Absent for all of them. */
  namespace?: string;
  /** `earlier` marks one whose name a later job of its kind has taken. */
  jobs: (JobSummary & Tally & { earlier?: boolean })[];
  gaps: string[];
}

/** How many whole days of UTC each reaches back before today, as `holdfast report --since` does. */
export const FLEET_PERIODS = { day: 0, week: 7, month: 30 } as const;
export type FleetPeriod = keyof typeof FLEET_PERIODS;

export const FLEET_TABLES = ['namespace', 'team', 'cause', 'actor', 'pool'] as const;
export type FleetTable = (typeof FLEET_TABLES)[number];

/** The endings behind one row of the fleet's tables. */
export interface Selection {
  by: FleetTable;
  key: string;
  period: FleetPeriod;
}

export interface Share {
  key: string;
  outcome?: Outcome;
  lost: Lost;
  upTo: boolean;
  endings: number;
  /** Absent where only Incidents can be read, and for a cause or an actor. */
  useful?: Lost;
}

export interface Fleet {
  namespace?: string;
  total: Share & { held?: Lost };
  by: Record<FleetTable, Share[]>;
  /** The label that names a team. */
  teamLabel: string;
  /** Those that lost most, by the Incidents that are still on record. */
  jobs: (Share & { job: JobRef })[];
  gaps: string[];
}

/** One line of a live feed. */
export type FeedLine<T> = { data: T } | { problem: string };
