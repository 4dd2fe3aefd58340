/** The kinds of job that Holdfast runs: as a copy, or in their own controller's place. */
import { sameKind } from '../api/job-kinds.ts';
import type { JobFormat } from './adopted.ts';
import { JAX_JOB } from './jaxjob/format.ts';
import { JOB_FORMAT } from './job/format.ts';
import { JOB_SET_FORMAT } from './jobset/format.ts';
import { MPI_JOB } from './mpijob/format.ts';
import { PADDLE_JOB } from './paddlejob/format.ts';
import { PYTORCH_JOB } from './pytorchjob/format.ts';
import { TF_JOB } from './tfjob/format.ts';
import { VOLCANO_JOB } from './volcano/format.ts';
import { XGBOOST_JOB } from './xgboostjob/format.ts';

export const JOB_FORMATS: JobFormat[] = [
  JOB_FORMAT,
  JOB_SET_FORMAT,
  TF_JOB,
  PYTORCH_JOB,
  VOLCANO_JOB,
  XGBOOST_JOB,
  JAX_JOB,
  PADDLE_JOB,
  MPI_JOB,
];

/** Those whose jobs can name Holdfast as their controller. Every operator runs these. */
export const MANAGED_FORMATS = JOB_FORMATS.filter(({ managedByField }) => managedByField);

export function formatOfKind(type: { apiVersion: string; kind: string }): JobFormat | undefined {
  return JOB_FORMATS.find((format) => sameKind(format.type, type));
}
