/** The log line and the metrics of a bad ending. */
import type { Counter } from 'prom-client';
import { CAUSE_CATEGORIES, CAUSES } from '../../api/causes.ts';
import type { IncidentSpec } from '../../api/incident.ts';
import type { Amount } from '../../api/verdict.ts';
import { messageOf } from '../../util/text.ts';
import { keyOf } from '../../kube/api.ts';
import { ApiError } from '../../kube/errors.ts';
import { UNITS } from '../../verdict/account/amounts.ts';
import type { Loss } from '../../verdict/account/losses.ts';
import type { Context } from '../context.ts';
import { counter } from './instruments.ts';

const BAD_ENDINGS = CAUSES.map((cause) => ({ cause, category: CAUSE_CATEGORIES[cause] })).filter(
  ({ category }) => category !== 'None',
);

const UNSAVED_REASONS = ['NamespaceDeleted', 'Refused', 'ApiUnavailable', 'Overloaded'] as const;
type UnsavedReason = (typeof UNSAVED_REASONS)[number];

export function whyUnsaved(error: unknown): UnsavedReason {
  if (!(error instanceof ApiError) || error.code >= 500 || error.code === 429) return 'ApiUnavailable';
  const { kind, causes } = error.details ?? {};
  const isGoing = kind === 'namespaces' || causes?.some(({ reason }) => reason === 'NamespaceTerminating');
  return isGoing ? 'NamespaceDeleted' : 'Refused';
}

export function fieldsOf(spec: IncidentSpec): object {
  const { namespace, pod, node, cause, confidence, exitCode, chargedTo, summary, actor, owners } = spec;
  const [owner] = owners;
  const job =
    owner?.kind === 'Run'
      ? { run: keyOf({ namespace, name: owner.name }) }
      : { owner: owner && `${owner.kind}/${owner.name}` };
  const by = { actor: actor?.kind, username: actor?.username };
  return { ...job, namespace, pod, node, cause, confidence, ...by, exitCode, chargedTo, summary };
}

export class EndingReports {
  readonly #context: Context;
  readonly #endings: Counter;
  readonly #lost: Record<keyof Amount, Counter>;
  readonly #unsaved: Counter;

  constructor(context: Context) {
    this.#context = context;
    const byCause = (name: string, help: string): Counter => counter(context, { name, help }, BAD_ENDINGS);
    this.#endings = byCause(
      'holdfast_endings_total',
      'Bad pod endings, each counted as its Incident is saved.',
    );
    this.#lost = {
      seconds: byCause(
        'holdfast_lost_pod_seconds_total',
        'Pod time that must be done again, by its first cause.',
      ),
      cpuSeconds: byCause(
        'holdfast_lost_cpu_seconds_total',
        'That time, multiplied by their requested CPUs.',
      ),
      gpuSeconds: byCause('holdfast_lost_gpu_seconds_total', 'That time, multiplied by their GPUs.'),
    };
    this.#unsaved = counter(
      context,
      {
        name: 'holdfast_incident_save_failures_total',
        help: 'Bad pod endings whose Incident could not be saved at the first try.',
      },
      UNSAVED_REASONS.map((reason) => ({ reason })),
    );
  }

  /** Only one create of an Incident can succeed, so no two operators report the same ending. */
  created(spec: IncidentSpec): void {
    this.#context.log.info(fieldsOf(spec), 'pod ended');
    this.#endings.inc({ cause: spec.cause, category: spec.category });
  }

  /** A counter cannot be corrected later, so a member's loss comes here only once its group's first cause is known. */
  lost({ first: { cause }, lost }: Loss<unknown>): void {
    const known = CAUSES.find((one) => one === cause) ?? 'Unknown';
    const labels = { cause: known, category: CAUSE_CATEGORIES[known] };
    for (const unit of UNITS) this.#lost[unit].inc(labels, lost[unit]);
  }

  /** The log may be the only place where this verdict is kept. */
  unsaved(fields: object, reason: UnsavedReason, error: unknown): void {
    this.#context.log.warn({ ...fields, reason, error: messageOf(error) }, 'cannot save the Incident');
    this.#unsaved.inc({ reason });
  }
}
