/** Remedies for a pod's own failures. Each speaks only of limits that the pod had, and logs that are still there. */
import type { Cause } from '../../api/causes.ts';
import { type Container, containerStatuses, type Pod } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import { isSharedMemoryPath, SHARED_MEMORY_FIX } from '../../api/shared-memory.ts';
import type { Verdict } from '../../api/verdict.ts';
import type { Judgement } from '../evidence.ts';
import { OUT_OF_GPU_MEMORY, OUT_OF_HEAP, OUT_OF_SHARED_MEMORY, reportsError, SIGBUS } from '../last-words.ts';
import { hidesSettings } from '../read/partial.ts';
import { KILLED, TERMINATED } from '../rules/exits.ts';
import { nodeRemoval } from '../rules/node-state.ts';
import { READ_LAST_TRY } from '../rules/not-ended.ts';
import { cluesOf, type RelevantEvidence } from '../rules/relevant-evidence.ts';
import { hasSetting, isSweepPod, settingName } from './healing-advice.ts';

const READ_LOGS = "Read the container's logs";
const READ_WORDS = 'Start from its last words';
const LOGS_GONE = 'Its logs went with the pod, so look in your log store';
const BUS_ERROR = 135;
const SPARK_OUT_OF_HEAP = 52;
const SPARK_CONTAINER = /^spark-kubernetes-(executor|driver)$/;

interface Failure {
  code: number;
  reason?: string;
  message: string;
  /** Absent if the pod's spec was not seen. */
  container?: Container;
}

/** The failed container that the judgement is about. */
function failureOf({ summary }: Judgement, pod: Pod): Failure | undefined {
  const containers = [...pod.spec.containers, ...(pod.spec.initContainers ?? [])];
  const failures = containerStatuses(pod).flatMap(({ name, state, lastState }) => {
    const exit = [state?.terminated, lastState?.terminated].find((one) => one?.exitCode);
    const container = containers.find((one) => one.name === name);
    return exit
      ? [{ name, code: exit.exitCode, reason: exit.reason, message: exit.message ?? '', container }]
      : [];
  });
  return failures.find(({ name }) => summary.includes(`ontainer ${name} `)) ?? failures[0];
}

function forSharedMemory({ code, message, container }: Failure, { spec }: Pod): string | undefined {
  const isNamed = OUT_OF_SHARED_MEMORY.test(message);
  if (!isNamed && code !== BUS_ERROR && !SIGBUS.test(message)) return undefined;
  const finding = isNamed ? 'It ran out of /dev/shm' : 'A bus error most often means that /dev/shm is full';
  if (spec.hostIPC) return `${finding}. Under hostIPC that is the node's, so free some there, or use less.`;
  const mount = container?.volumeMounts?.find(({ mountPath }) => isSharedMemoryPath(mountPath));
  if (!mount) return `${finding}, which is 64 MiB by default. ${SHARED_MEMORY_FIX}`;
  const size = spec.volumes?.find(({ name }) => name === mount.name)?.emptyDir?.sizeLimit;
  const more = size
    ? `Raise the sizeLimit of the volume ${mount.name} from ${size}`
    : `Give the volume ${mount.name} more room`;
  return `${finding}. ${more}, or use fewer DataLoader workers.`;
}

/** Memory that the container's limit does not govern. */
function forOwnMemory({ code, message, container }: Failure): string | undefined {
  if (OUT_OF_GPU_MEMORY.test(message))
    return "It ran out of GPU memory, which the container's limit does not govern. Use a smaller batch or model, or a larger GPU.";
  const role = SPARK_CONTAINER.exec(container?.name ?? '')?.[1];
  if (role && code === SPARK_OUT_OF_HEAP)
    return `Spark exits with that code when its heap is full. Raise spark.${role}.memory, or use more partitions.`;
  return OUT_OF_HEAP.test(message)
    ? "Its heap is full. Raise the heap's size, and the container's memory limit with it."
    : undefined;
}

/**
 * For a lack of shared memory, GPU memory or heap. It outranks other remedies, since the errors that follow look like a
 * peer's or the network's.
 */
export function shortageRemedy(judgement: Judgement, evidence: RelevantEvidence): string | undefined {
  if (!/^(Error|NotEnded)$/.test(judgement.cause)) return undefined;
  const own = failureOf(judgement, evidence.pod);
  const logged = cluesOf(evidence, 'programError', 'rankFailed').map(({ text }) => text);
  const failure = { code: 1, ...own, message: [own?.message, ...logged].join('\n') };
  return forSharedMemory(failure, evidence.pod) ?? forOwnMemory(failure);
}

function whereToRead(evidence: RelevantEvidence, failure: Failure | undefined): string {
  const { pod, podGone, podUnseen } = evidence;
  const isGone = podUnseen || podGone || pod.metadata.deletionTimestamp || nodeRemoval(evidence);
  if (!isGone) return READ_LOGS;
  return failure?.message.trim() ? READ_WORDS : LOGS_GONE;
}

function suspectsIn({ confidence }: Judgement, failure: Failure | undefined): string {
  if (failure?.code === KILLED || failure?.code === TERMINATED)
    return "a signal ended it, and the node's own log may show whose";
  return confidence === 'Certain' && reportsError(failure?.message)
    ? 'the fault is in the program or its input'
    : 'it may be the program, its input or its node';
}

function forError(judgement: Judgement, evidence: RelevantEvidence): string {
  const failure = failureOf(judgement, evidence.pod);
  const [where, finding] = [whereToRead(evidence, failure), suspectsIn(judgement, failure)];
  const keeps = failure?.container?.terminationMessagePolicy === 'FallbackToLogsOnError';
  const nextTime = ' terminationMessagePolicy: FallbackToLogsOnError keeps their end in the status.';
  return `${where}: ${finding}.${where === LOGS_GONE && !keeps ? nextTime : ''}`;
}

/** An Incident's remedy was written while the pod, and so its log, was still there. */
export function withoutLogs(verdict: Verdict): Verdict {
  const where = verdict.terminationMessage ? READ_WORDS : LOGS_GONE;
  return { ...verdict, remedy: verdict.remedy.replace(READ_LOGS, where) };
}

function forMemory(judgement: Judgement, { pod }: RelevantEvidence): string {
  const { container } = failureOf(judgement, pod) ?? {};
  const inMemory = pod.spec.volumes?.find(({ emptyDir }) => emptyDir?.medium === 'Memory');
  const useLess = `or make the program use less.${inMemory ? ` Files in the volume ${inMemory.name} count as memory.` : ''}`;
  const role = SPARK_CONTAINER.exec(container?.name ?? '')?.[1];
  if (role)
    return `Raise spark.${role}.memoryOverhead, from which Spark sets the container's limit, ${useLess}`;
  const hasOwnLimit = container?.resources?.limits?.['memory'];
  const hasPodLimit = pod.spec.resources?.limits?.['memory'];
  const limit = `the ${hasOwnLimit ? 'container' : 'pod'}'s memory limit`;
  // The flag sets the memory of one container, and not that of a whole pod.
  const takesFlag = isSweepPod(pod) && pod.spec.containers.length === 1 && !hasPodLimit;
  const how = takesFlag ? ' with holdfast retry --memory' : '';
  if (!hasOwnLimit && !hasPodLimit) {
    return !container || hidesSettings(pod)
      ? `Give the container more memory${how}, ${useLess}`
      : `The container had no memory limit, so its node ran out. Request as much memory as it uses${how}, ${useLess}`;
  }
  return hasSetting(pod, 'max-memory')
    ? `Holdfast raises ${limit} by itself, up to ${settingName(pod, 'max-memory')}. If that is too little, allow more, ${useLess}`
    : `Raise ${limit}${how}, ${useLess}`;
}

function forStall(_: Judgement, { pod }: RelevantEvidence): string {
  const settings = `${settingName(pod, 'stall-seconds')} or ${settingName(pod, 'startup-seconds')}`;
  return `Its last lines show where it hung. If it was only slow, raise ${settings}, or have it print whole lines, unbuffered.`;
}

function forStorage({ summary, facts }: Judgement): string {
  const words = [summary, ...facts.map(({ text }) => text)].join(' ');
  const volume = /EmptyDir volume "([^"]+)"/i.exec(words)?.[1];
  const limit = volume ? `the sizeLimit of the emptyDir ${volume}` : 'the ephemeral-storage limit';
  return `Raise ${limit}, or write to a persistent volume.`;
}

function forDeadline({ actor }: Judgement, { pod, owners }: RelevantEvidence): string {
  if (actor?.kind === 'Kubelet') return "Raise activeDeadlineSeconds in the pod's spec, or split the work.";
  const isRun =
    pod.metadata.labels?.[LABELS.run] && owners.every(({ kind }) => kind === 'Run' || kind === 'Dispatcher');
  return `Raise ${isRun ? "the Run's deadlines.runSeconds" : "the job's activeDeadlineSeconds"}, or split the work.`;
}

/** By the words of the kubelet or the runtime. The first match wins. */
const BY_MESSAGE: readonly (readonly [Cause, RegExp, string])[] = [
  ['ImageUnavailable', /InvalidImageName/, "Correct the image's name: it is not a valid reference."],
  [
    'ImageUnavailable',
    /ErrImageNeverPull/,
    'Put the image on the node, or change imagePullPolicy from Never.',
  ],
  [
    'ImageUnavailable',
    /toomanyrequests|Too Many Requests|pull QPS/i,
    'Pulls are being limited. Use a pull secret or a mirror, or start fewer pods at once.',
  ],
  [
    'ImageUnavailable',
    /no match for platform/,
    "Build the image for the node's architecture, or select nodes that it was built for.",
  ],
  ['ImageUnavailable', /no space left/i, 'Give the nodes larger disks, or make the image smaller.'],
  ['BadConfig', /runAsNonRoot|runAsUser/, 'Set securityContext.runAsUser to a number other than 0.'],
  ['BadConfig', /no command specified/, 'Give the container a command: its image has none.'],
  ['BadConfig', /hostPath type check/, 'Correct the hostPath or its type, or select nodes that have it.'],
  [
    'BadConfig',
    /configmap|secret|non-existent \w+ key/i,
    'Create the ConfigMap, Secret or key that the pod names, or correct the reference.',
  ],
  [
    'BadCommand',
    /exec format error/,
    "Build the image for the node's architecture, or start the script with a #! line.",
  ],
];

const byMessage =
  (otherwise: string) =>
  ({ cause, summary }: Judgement): string =>
    BY_MESSAGE.find(([of, words]) => of === cause && words.test(summary))?.[2] ?? otherwise;

/** A container that fails and is restarted in place needs the same remedy as one that stays down. */
function forNotEnded(judgement: Judgement, evidence: RelevantEvidence): string {
  const failure = failureOf(judgement, evidence.pod);
  if (failure?.reason === 'OOMKilled') return forMemory(judgement, evidence);
  const wasRestarted = containerStatuses(evidence.pod).some(
    ({ lastState }) => lastState?.terminated?.exitCode,
  );
  if (!wasRestarted) return 'None is needed yet.';
  return failure?.code === KILLED || failure?.code === TERMINATED
    ? "A signal ended its last try. Look in its Events for a failed probe, and in the node's log for a kill for memory."
    : READ_LAST_TRY;
}

export const FAILURE_REMEDIES = {
  NotEnded: forNotEnded,
  Error: forError,
  OutOfMemory: forMemory,
  StorageLimit: forStorage,
  Stalled: forStall,
  DeadlineExceeded: forDeadline,
  ImageUnavailable: byMessage(
    "Check the image's name and tag, the pull secret, and that nodes can reach the registry.",
  ),
  BadConfig: byMessage("Correct what the kubelet's message names in the pod template."),
  BadCommand: byMessage('Correct the command: it must exist in the image and be executable.'),
};
