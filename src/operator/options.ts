import type { Logger } from 'pino';
import type { Retention } from '../verdict/retention.ts';
import type { Api } from '../kube/api.ts';
import type { Clock } from '../util/clock.ts';
import type { AdoptionOptions } from './adoption/adoption.ts';
import type { Context } from './context.ts';
import type { DispatcherOptions } from './dispatchers/dispatcher-controller.ts';
import type { Election } from './leadership/replica.ts';
import type { ProtectionOptions } from './protection/protection.ts';
import type { WebhookOptions } from './webhooks/webhooks.ts';

export interface OperatorOptions
  extends
    ProtectionOptions,
    DispatcherOptions,
    AdoptionOptions,
    Pick<Context, 'metrics' | 'gangSchedulers' | 'autopilot' | 'readLogs' | 'logFallback'> {
  api: Api;
  log: Logger;
  clock?: Clock;
  /** Default: all. */
  namespaces?: readonly string[];
  /** Without them, verdicts name fewer callers and no eviction is refused. */
  webhooks?: WebhookOptions;
  /** Without it, this must be the only operator of its namespaces. */
  election?: Election;
  retention?: Partial<Retention>;
  /** The labels by which the daily totals are kept. */
  reportLabels?: readonly string[];
  /** For how many days they are kept. With 0, none are written. */
  reportDays?: number;
  /** Controllers whose pods are recorded although they are not batch pods, by kind. */
  alsoRecord?: readonly string[];
  /** Record other controllers' pods, and write nothing but Incidents and the daily totals. */
  observeOnly?: boolean;
}
