/** A verdict on a pod's ending, as `holdfast why` prints it and an Incident stores it. */
import * as z from 'zod';
import { time } from './field-schemas.ts';

const seconds = z.int().min(0);

const actor = z.object({
  kind: z
    .string()
    .describe('What it is: User, ServiceAccount, ClusterAutoscaler, Karpenter, KEDA and others.'),
  username: z.string().optional().describe('The name under which it called the API server.'),
});

const fact = z.object({
  time: time.optional().describe('When it happened.'),
  source: z
    .string()
    .describe("Where it comes from: pod, node, owner, event, witness (Holdfast's webhooks), audit or log."),
  text: z.string().describe('What happened.'),
});

const alternative = z.object({
  cause: z.string().describe('Another cause that fits.'),
  reason: z.string().describe('Why it cannot be ruled out, or who would be behind it.'),
});

const nextStep = z.object({
  description: z.string().describe('What it tells, and where to run it.'),
  command: z.string().describe('A shell command or a log query.'),
});

const owner = z.object({
  kind: z.string().describe("The owner's kind."),
  name: z.string().describe("The owner's name."),
  uid: z.string().optional().describe("The owner's UID."),
});

const protection = z.object({
  measures: z.array(z.string()).describe('The annotations and PodDisruptionBudgets that covered the pod.'),
  explanation: z.string().describe('Why they did not hold, or that there were none.'),
});

const amount = z.object({
  seconds: seconds.describe('Pod time.'),
  cpuSeconds: seconds.describe('That time, multiplied by the CPUs that it requested.'),
  gpuSeconds: seconds.describe('That time, multiplied by its GPUs.'),
});

const checkpoint = z.object({
  time: time.optional().describe('When the last one was saved. Absent if none was seen.'),
});

const firstCause = z.object({
  pod: z.string().describe('The member that it happened to.'),
  cause: z.string().describe('Why that member ended.'),
  actor: actor.optional().describe('Who was behind it.'),
});

export const verdictSchema = z.object({
  pod: z.string().describe("The pod's name."),
  namespace: z.string().optional().describe("The pod's namespace."),
  uid: z.string().optional().describe("The pod's UID."),
  node: z.string().optional().describe('Where it ran.'),
  nodePool: z.string().optional().describe("That node's pool or group, if its labels named one."),
  owners: z.array(owner).describe("The pod's controller, then that one's, and so on."),
  member: z.string().optional().describe('Its place in its job, as role/index. The same for every attempt.'),
  input: z.string().optional().describe('In a sweep: the input that it worked on, cut to 250 characters.'),
  cause: z.string().describe('Why it ended, as one word. Later releases may add causes.'),
  category: z.string().describe('Application, Configuration, Disruption, Owner, None or Unknown.'),
  confidence: z.enum(['Certain', 'Likely', 'Unknown']).describe('How sure the verdict is.'),
  summary: z.string().describe('What happened, in a sentence.'),
  actor: actor.optional().describe('Who set off the ending, if that is known.'),
  collateralOf: z.string().optional().describe('The member of its group whose ending caused this one.'),
  startedAt: time.optional().describe('When its first container started.'),
  beganAt: time
    .optional()
    .describe('When the ending began: the pod was told to stop, its node went silent, or it exited.'),
  endedAt: time
    .optional()
    .describe('When its work ended: at its exit or, if no kubelet reported one, when the ending began.'),
  exitCode: z
    .int()
    .optional()
    .describe('The exit code of the container that ended the pod, if the kubelet saw one.'),
  terminationMessage: z
    .string()
    .optional()
    .describe("That container's termination message, shortened. It may hold log lines."),
  lost: amount
    .optional()
    .describe('The work that a bad ending threw away: from its start or last checkpoint to its end.'),
  checkpoint: checkpoint
    .optional()
    .describe('Present if its log was read for checkpoints. Without it, lost is an upper bound.'),
  firstCause: firstCause
    .optional()
    .describe("The ending that made its Run's group restart. This pod's loss is counted under that cause."),
  alsoLost: amount
    .optional()
    .describe("The work of its group's members that had finished, and must run again."),
  evidence: z.array(fact).describe('What the verdict rests on.'),
  timeline: z.array(fact).describe('The evidence in order of time, with what came before and after.'),
  alternatives: z.array(alternative).describe('What else fits the evidence, likeliest first.'),
  protection: protection
    .optional()
    .describe('For a disruption: what protected the pod, and why it did not hold.'),
  remarks: z.array(z.string()).optional().describe('Findings that do not change the cause.'),
  remedy: z.string().describe('What to do about it.'),
  nextSteps: z.array(nextStep).optional().describe('Commands that can answer what the evidence leaves open.'),
});

export type Verdict = z.output<typeof verdictSchema> & {
  /** Only in a report: the pod cannot start, and so has not ended. */
  waiting?: boolean;
  /** Only in a report: its Run has excused this failure, or the one that it followed. */
  excused?: boolean;
};
export type Amount = z.output<typeof amount>;
export type VerdictFact = z.output<typeof fact>;
export type NextStep = z.output<typeof nextStep>;

/** A finding about a whole job or a node. */
export interface Note {
  /** For programs: `Summary`, `Endings`, `RanAgain`, `NoEndTime`, `Waiting`, `NodeRemoved` and others. */
  type: string;
  /** As `Kind/name`. Absent for a note on the input. */
  object?: string;
  namespace?: string;
  message: string;
  /** Of a `Healing` note: what was decided, as one word, and when. */
  kind?: string;
  time?: string;
  /** Of an `Account` note: its figures. `goodput` is a share of 1. */
  account?: {
    lostSeconds: number;
    upTo: boolean;
    usefulSeconds?: number;
    goodput?: number;
    checkpoint?: { everySeconds: number };
  };
  alternatives?: Verdict['alternatives'];
  nextSteps?: NextStep[];
}

export interface Report {
  /** First cause first. */
  verdicts: Verdict[];
  notes: Note[];
}
