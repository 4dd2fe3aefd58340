import type { FieldPath } from './problems.ts';
import type { RunSpec } from './run-spec.ts';

export interface SpecRule {
  message: string;
  /** True of a valid spec. Absent where CEL cannot say it within its cost limit; the operator checks those. */
  cel?: string;
  /** The fields that break it, from `spec`. */
  offenders(spec: RunSpec): FieldPath[];
}
