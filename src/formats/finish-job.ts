/** The last step of translating another project's job, as a copy for `run -f` or in the original's place. */
import { type JobKind, namespacedKind } from '../api/job-kinds.ts';
import type { Manifest, Metadata, OwnerReference } from '../api/kubernetes.ts';
import { queueOf } from '../api/kueue.ts';
import { ANNOTATIONS, GROUP } from '../api/names.ts';
import type { FieldPath } from '../api/problems.ts';
import { UNLIMITED } from '../api/limits.ts';
import type { RunSpecInput } from '../api/run-spec.ts';
import { omit, unlessEmpty } from '../util/json.ts';
import { applySettings } from './settings.ts';
import { type Companion, type Draft, finish, type Diagnostics, type Translated } from './translation.ts';

/** Holdfast stands in for the job's controller, so the pods and Services get the original's names. */
export interface Adopting {
  /** The name of the Run that the job will own. */
  run: string;
}

function ownedByJob({ apiVersion, kind, metadata }: Manifest): OwnerReference[] {
  const { name = '', uid = '' } = metadata;
  return [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
}

/** Other labels stay behind: on a Run, they would make it look like one more job to Kueue or KEDA. */
function adoptedMetadata(job: Manifest, { run }: Adopting): Metadata {
  const { namespace, uid = '', labels = {} } = job.metadata;
  return {
    name: run,
    namespace,
    labels: unlessEmpty(
      Object.fromEntries(Object.entries(labels).filter(([key]) => key.startsWith(`${GROUP}/`))),
    ),
    annotations: { [ANNOTATIONS.adopted]: uid },
    ownerReferences: ownedByJob(job),
  };
}

export const VOLUME_CLAIM = namespacedKind('v1', 'PersistentVolumeClaim');
export const CONFIG_MAP = namespacedKind('v1', 'ConfigMap');

/** The operator may write only Secrets, and the kinds in the format's `companions`. */
export function companion(type: JobKind, metadata: Metadata, body: object, source: FieldPath): Companion {
  return { manifest: { apiVersion: type.apiVersion, kind: type.kind, metadata, ...body }, source };
}

/** `activeDeadlineSeconds` is counted afresh when a job is resumed. */
export function deadlinesOf(active: number | undefined, startSeconds?: number): RunSpecInput['deadlines'] {
  const runSeconds = active === undefined ? undefined : Math.min(Math.max(1, active), UNLIMITED);
  return unlessEmpty({ ...(runSeconds && { runSeconds, resetOnResume: true }), startSeconds });
}

export function finishJob(
  job: Manifest,
  draft: Draft,
  diagnostics: Diagnostics,
  adopting?: Adopting,
): Translated {
  const { spec, companions = [] } = draft;
  const origins = [...applySettings(draft.metadata, spec, diagnostics), ...draft.origins];
  const metadata = adopting
    ? adoptedMetadata(job, adopting)
    : { ...draft.metadata, annotations: omit(draft.metadata.annotations, [ANNOTATIONS.adopted]) };
  const owned = companions.filter(({ retained }) => !retained);
  const generated = owned.map(({ manifest }) => `${manifest.kind}/${manifest.metadata.name}`).join(',');
  if (generated) metadata.annotations = { ...metadata.annotations, [ANNOTATIONS.companions]: generated };
  // Such a job is suspended only so that it waits for Kueue, which would never resume a Run.
  if (!adopting && queueOf(metadata)) spec.suspend = undefined;
  if (adopting) {
    // The job expires, and takes its Run with it.
    spec.ttlSecondsAfterFinished = undefined;
    for (const role of spec.roles) role.editable = true;
    for (const { manifest } of owned) {
      const annotations = { ...manifest.metadata.annotations, [ANNOTATIONS.adopted]: job.metadata.uid ?? '' };
      Object.assign(manifest.metadata, { annotations, ownerReferences: ownedByJob(job) });
    }
  }
  return finish({ metadata, spec, origins, companions }, diagnostics);
}
