/** The queues that an administrator lets Dispatchers reach, from `--allow-queue`. */
import { UserError } from '../util/errors.ts';
import { QueueError } from './queue.ts';

export interface Allowance {
  /** As it was written. */
  text: string;
  /** Default: every namespace. */
  namespace?: string;
  hostname: string;
  /** Default: any port. */
  port?: string;
  /** Of the queue's URL. Default: whatever is on the host. */
  prefix?: string;
}

const DEFAULT_PORTS: Record<string, string> = { 'http:': '80', 'https:': '443', 'redis:': '6379' };

export const portOf = (url: URL): string => url.port || (DEFAULT_PORTS[url.protocol] ?? '');

/** Takes `HOST`, `HOST:PORT` or a URL, each with an optional `NAMESPACE=` before it. */
export function parseAllowance(text: string): Allowance {
  const [, namespace, place = ''] = /^(?:([a-z0-9][-a-z0-9]*)=)?(.*)$/s.exec(text) ?? [];
  const written = place.includes('://') ? place : `redis://${place}`;
  const url = /^[-\w.:/[\]]+$/.test(place) && URL.canParse(written) ? new URL(written) : undefined;
  if (url?.protocol === 'http:' || url?.protocol === 'https:')
    return { text, namespace, hostname: url.hostname, prefix: url.href };
  if (url?.protocol === 'redis:' && url.hostname && url.pathname === '')
    return { text, namespace, hostname: url.hostname.toLowerCase(), port: url.port || undefined };
  throw new UserError(
    'It must be HOST, HOST:PORT or the start of a queue URL, with no wildcard, and optionally NAMESPACE= before it.',
  );
}

/** A prefix matches whole names, so `/jobs` does not allow `/jobs-secret`, unless it ends in a separator. */
function startsWith(url: string, prefix: string): boolean {
  return url.startsWith(prefix) && (/[-_./]$/.test(prefix) || /^(\/|$)/.test(url.slice(prefix.length)));
}

function covers({ hostname, port, prefix }: Allowance, target: URL): boolean {
  if (prefix) return startsWith(target.href, prefix);
  return hostname === target.hostname.toLowerCase() && (port === undefined || port === portOf(target));
}

export function isAllowed(allowances: Allowance[], namespace: string | undefined, target: URL): boolean {
  return allowances.some((one) => (one.namespace ?? namespace) === namespace && covers(one, target));
}

/** As `--allow-queue` takes it. */
export const placeOf = (target: URL): string =>
  /^https?:$/.test(target.protocol) ? target.href : `${target.hostname}:${portOf(target)}`;

export function permit(allowances: Allowance[], namespace: string | undefined, target: URL): void {
  if (isAllowed(allowances, namespace, target)) return;
  const place = placeOf(target);
  throw new QueueError(
    'NotAllowed',
    `The operator may not connect to ${place}. An administrator can start it with --allow-queue ${place}`,
  );
}
