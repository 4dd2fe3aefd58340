/** A CronJob's template as a Run that starts now, like `kubectl create job --from=cronjob/NAME`. */
import * as z from 'zod';
import type { Manifest, Metadata } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import type { FieldPath, Problem } from '../../api/problems.ts';
import { translateJob } from '../job/translate.ts';
import { handedDown, tracedBack } from '../made-job.ts';
import { templateMetadataSchema } from '../metadata.ts';
import { parseObject, type Translated } from '../translation.ts';

const anything = z.unknown().optional();

const cronJobSpecSchema = z.strictObject({
  jobTemplate: z.strictObject({ metadata: templateMetadataSchema.optional(), spec: z.looseObject({}) }),
  schedule: z.string(),
  timeZone: anything,
  concurrencyPolicy: anything,
  startingDeadlineSeconds: anything,
  // It pauses the schedule. Many CronJobs are kept suspended just to be started by hand.
  suspend: anything,
  successfulJobsHistoryLimit: anything,
  failedJobsHistoryLimit: anything,
});

const RUNS_ONCE: Problem = {
  path: ['spec', 'schedule'],
  message: `is not honoured: its job runs once, now. To have Holdfast run every Job that it starts, apply it with kubectl, and label its namespace or its jobTemplate ${LABELS.manage}=true`,
};

export function translateCronJob(manifest: Manifest): Translated {
  const parsed = parseObject<{ jobTemplate: { metadata?: Metadata; spec: object } }>(
    manifest,
    cronJobSpecSchema,
  );
  if (!parsed.ok) return parsed;
  const { metadata: own = {}, spec } = parsed.spec.jobTemplate;
  const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: handedDown(parsed.metadata, own), spec };
  const inTemplate = ([top, map, key]: FieldPath): boolean =>
    top === 'spec' || ((map === 'labels' || map === 'annotations') && own[map]?.[String(key)] !== undefined);
  const trace = (path: FieldPath): FieldPath => (inTemplate(path) ? ['spec', 'jobTemplate', ...path] : path);
  return tracedBack(translateJob(job), trace, [RUNS_ONCE]);
}
