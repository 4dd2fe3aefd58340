import { messageOf } from '../../util/text.ts';
import type { WaitingReason } from '../../api/waiting-reasons.ts';
import type { Obstacle, Wait } from '../../engine/run/world.ts';
import { ApiError } from '../../kube/errors.ts';
import { FENCE_POLICY } from '../leadership/fence.ts';

const BY_ADMISSION =
  /admission webhook|ValidatingAdmissionPolicy|failed calling webhook|violates PodSecurity/;

const KNOWN_REFUSALS: [RegExp, WaitingReason][] = [
  [/exceeded quota|failed quota|insufficient quota|status unknown for quota/, 'QuotaExceeded'],
  [/no PriorityClass with name/, 'PriorityClassMissing'],
  [/error looking up service account/, 'ServiceAccountMissing'],
  [/ cannot \w+ resource /, 'OperatorForbidden'],
];

/** Only the API server's own validation is final: whatever else refuses today may allow tomorrow. */
function reasonOf(error: unknown): WaitingReason {
  if (!(error instanceof ApiError)) return 'ApiUnavailable';
  // The API server learns of a new leader a moment after the leader does.
  if (error.message.includes(`'${FENCE_POLICY}'`)) return 'ApiUnavailable';
  if (BY_ADMISSION.test(error.message)) return 'AdmissionRefused';
  const known = KNOWN_REFUSALS.find(([pattern]) => pattern.test(error.message));
  if (known) return known[1];
  if (/^Pod (".*" is invalid|in version "v1" cannot be handled)/.test(error.message))
    return 'InvalidTemplate';
  return error.code >= 500 || error.code === 429 || error.code === 409
    ? 'ApiUnavailable'
    : 'AdmissionRefused';
}

/** The pod's name is left out, so that the status does not change with each try. */
export function creationRefusal(role: string, error: unknown): Wait {
  const cause = messageOf(error).replace(
    /^(pods ".*?" is forbidden|Pod ".*?" is invalid|Pod in version "v1" cannot be handled as a Pod): /,
    '',
  );
  return creationObstacle(reasonOf(error), role, cause);
}

export function creationObstacle(reason: WaitingReason, role: string, cause: string): Wait {
  return { reason, message: `Pods of ${role} cannot be created: ${cause}` };
}

/** What the API server answered, if that is why a Run waits. */
export function creationError({ message }: Obstacle): string | undefined {
  return /^Pods of \S+ cannot be created: (.*)/s.exec(message)?.[1];
}
