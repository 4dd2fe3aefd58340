/** The few changes that would save most. Each hour counts towards one of them at most. */
import { GROUP, LABELS } from '../../api/names.ts';
import type { Amount } from '../../api/verdict.ts';
import { groupBy } from '../../util/grouping.ts';
import { NOTHING, plus, rounded, UNITS } from '../../verdict/account/amounts.ts';
import {
  checkpointAdvice,
  checkpointInterval,
  FEWEST_INTERRUPTIONS,
} from '../../verdict/account/job-account.ts';
import { OTHER } from './day.ts';
import type { Pricer } from './money.ts';
import type { Item } from './sums.ts';

const MOST = 3;

export interface Advice {
  /** For programs: `Protect`, `Checkpoint`, `RaiseMemory` and others. */
  type: string;
  /** What it is for, as `namespace NAME` or `pool NAME`. */
  subject: string;
  /** The most that it would have saved. */
  saves: Amount;
  money?: number;
  message: string;
}

interface Change {
  type: string;
  /** Of lost time, or of held time. */
  causes: string[];
  isForPool?: boolean;
  /** `all` is the subject's time, of every kind. Undefined if the change would not help it. */
  words(subject: string, own: readonly Item[], all: readonly Item[]): string | undefined;
}

const total = (items: readonly Item[]): Amount => items.reduce((sum, item) => plus(sum, item), NOTHING);

function checkpointWords(_namespace: string, own: readonly Item[], all: readonly Item[]): string | undefined {
  const endings = own.reduce((sum, item) => sum + item.endings, 0);
  const { seconds } = total(all.filter(({ kind }) => kind !== 'held'));
  const checkpoint = endings >= FEWEST_INTERRUPTIONS ? checkpointInterval(seconds, endings) : undefined;
  // An interruption would still lose half an interval on average, which is more than short tasks lose now.
  if (checkpoint && checkpoint.everySeconds / 2 >= total(own).seconds / endings) return undefined;
  const start = own.some(({ upTo }) => upTo)
    ? `Save checkpoints, and name the log line that says so in the annotation ${GROUP}/checkpoint-pattern.`
    : 'Save checkpoints more often, and on SIGTERM.';
  return [start, checkpointAdvice({ checkpoint })].filter(Boolean).join(' ');
}

const CHANGES: Change[] = [
  {
    type: 'Protect',
    causes: ['ScaleDown'],
    words: () =>
      `Keep the autoscaler off these jobs: label the namespace ${LABELS.protect}=true, and leave a Run's protection at Autoscalers.`,
  },
  {
    type: 'Checkpoint',
    causes: ['SpotReclaimed', 'Evicted', 'Preempted', 'Tainted', 'NodeLost', 'NodeShutdown'],
    words: checkpointWords,
  },
  {
    type: 'RaiseMemory',
    causes: ['OutOfMemory', 'NodePressure'],
    words: (name) =>
      `Request what the jobs use: they ran out of memory, or their nodes ran short. holdfast why -n ${name} names them.`,
  },
  {
    type: 'StopStallsSooner',
    causes: ['Stalled'],
    words: () => `Mend what hangs, or stop it sooner with a lower ${GROUP}/stall-seconds.`,
  },
  {
    type: 'RaiseDeadline',
    causes: ['DeadlineExceeded'],
    words: () => "Raise the jobs' deadlines, or split their work.",
  },
  {
    type: 'MendErrors',
    causes: ['Error', 'StorageLimit'],
    words: (name) => `Mend the programs that fail. holdfast why -n ${name} gives their errors.`,
  },
  {
    type: 'KeepNodes',
    causes: ['Completed'],
    words: () =>
      `Finished work ran again once its pods were removed. Run these jobs with Holdfast, or label them ${LABELS.keepNodes}=true.`,
  },
  {
    type: 'RepairNodes',
    causes: ['NodeFault'],
    isForPool: true,
    words: () => 'Repair or replace its faulty nodes. holdfast status -A lists those that Runs keep off.',
  },
  {
    type: 'HoldLess',
    causes: ['EvictionRefused', 'Drifted', 'Underused', 'KeptForFinishedPods'],
    words: (name) =>
      `Lift protection from the jobs that are short or save checkpoints. holdfast status -n ${name} lists the nodes that they hold.`,
  },
];

const CHANGE_FOR = new Map(
  CHANGES.flatMap((change) => change.causes.map((cause) => [cause, change] as const)),
);

export function adviceOn(items: readonly Item[], pricer?: Pricer): Advice[] {
  const candidates = items.flatMap((item) => {
    const change = CHANGE_FOR.get(item.cause);
    const subject = change?.isForPool ? item.pool : item.namespace;
    return change && subject && subject !== OTHER ? { item, change, subject } : [];
  });
  const found = [...groupBy(candidates, ({ change, subject }) => `${change.type} ${subject}`).values()].map(
    (group) => {
      const own = group.map(({ item }) => item);
      const cost = pricer?.costOf(own);
      const money = cost && !cost.partial ? cost.lost + cost.held : undefined;
      return { ...group[0], own, saves: rounded(total(own)), money };
    },
  );
  // Without a price for all of them, each weighs as its share of the cluster's pod, CPU and GPU time.
  const isPriced = found.every(({ money }) => money !== undefined);
  const whole = total(items);
  const worth = ({ money = 0, saves }: (typeof found)[number]): number =>
    isPriced ? money : UNITS.reduce((sum, unit) => sum + (saves[unit] / whole[unit] || 0), 0);
  const advice: Advice[] = [];
  for (const { change, subject, own, saves, money } of found.sort((a, b) => worth(b) - worth(a))) {
    const all = items.filter(({ namespace }) => namespace === subject);
    const message = saves.seconds > 0 && change.words(subject, own, all);
    const about = `${change.isForPool ? 'pool' : 'namespace'} ${subject}`;
    if (message) advice.push({ type: change.type, subject: about, saves, money, message });
    if (advice.length === MOST) break;
  }
  return advice;
}
