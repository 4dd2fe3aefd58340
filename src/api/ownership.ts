/** Who owns a Run's pods. An adopted job is their controller, as it would be without Holdfast, so labels name the Run. */
import { jobKindOf, sameKind } from './job-kinds.ts';
import { controllerOf, type KubeObject, type Metadata, type OwnerReference } from './kubernetes.ts';
import { ANNOTATIONS, API_VERSION, dnsLabel, LABELS, TRACKING_FINALIZER } from './names.ts';

type Owned = { metadata: Metadata };

const RUN = { apiVersion: API_VERSION, kind: 'Run' };

/** The names that a job's Run can have: the job's own, unless a Run or a job of another kind has taken it. */
export function runRefsOf({
  metadata: { namespace, name, uid },
}: KubeObject): { namespace?: string; name: string }[] {
  return [name, dnsLabel(name, `-${uid.slice(0, 8)}`)].map((one) => ({ namespace, name: one }));
}

/** Of a job that Holdfast runs, and of its Run, even once the job is gone. */
export function isAdopted(object: Owned): boolean {
  return object.metadata.annotations?.[ANNOTATIONS.adopted] !== undefined;
}

/** The job that a Run was made for, unless that has orphaned it. */
export function jobOf(run: Owned): OwnerReference | undefined {
  const owner = controllerOf(run);
  const isItsJob = owner && owner.uid === run.metadata.annotations?.[ANNOTATIONS.adopted];
  return isItsJob && jobKindOf(owner) ? owner : undefined;
}

export function isOrphaned(run: Owned): boolean {
  return isAdopted(run) && !jobOf(run);
}

export function isTracked(pod: Owned): boolean {
  return pod.metadata.finalizers?.includes(TRACKING_FINALIZER) ?? false;
}

/** The Run that made a pod or a Service. */
export function runOf(object: Owned): OwnerReference | undefined {
  const owner = controllerOf(object);
  if (owner && sameKind(owner, RUN)) return owner;
  const { [LABELS.run]: name, [LABELS.runUid]: uid } = object.metadata.labels ?? {};
  return name && uid ? { ...RUN, name, uid } : undefined;
}

/** An adopted job controls its pods directly. This gives their Run, so that a chain of owners can still include it. */
export function runsBelowController(pod: Owned): OwnerReference[] {
  const [run, owner] = [runOf(pod), controllerOf(pod)];
  const isLeftBehind = !owner && pod.metadata.labels?.[LABELS.settled] !== undefined;
  return run && owner?.kind !== RUN.kind && !isLeftBehind ? [run] : [];
}
