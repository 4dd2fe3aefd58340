/** Why the operator got no AWS credentials. SQS has not been asked yet, so the fault is not its own. */
import { errorCode, QueueError, type QueueFault } from '../queue.ts';

interface SdkError {
  $metadata?: { httpStatusCode?: number };
  /** Of a file that cannot be read. */
  path?: string;
}

const TEMPORARY = /^(?:Throttling|IDPCommunicationError)/;

/** Its message is about the operator. A command that uses its user's identity words its own, from `code`. */
export class IdentityError extends QueueError {
  readonly code: string;

  constructor(reason: QueueFault, message: string, code: string) {
    super(reason, message);
    this.code = code;
  }
}

export function identityFault(error: unknown, env: NodeJS.ProcessEnv): IdentityError {
  const code = errorCode(error);
  const { $metadata, path } = error as SdkError;
  const status = $metadata?.httpStatusCode;
  const role = env['AWS_ROLE_ARN'] ? `the role ${env['AWS_ROLE_ARN']}` : 'its role';
  const fault = (message: string, reason: QueueFault = 'BadCredentials'): IdentityError =>
    new IdentityError(reason, message, code);
  if (path) return fault(`The operator cannot read its AWS token ${path}: ${code}.`);
  if (status !== undefined && status < 500 && !TEMPORARY.test(code)) {
    const advice = "Check the role's trust policy, and the cluster's OIDC provider in IAM.";
    return fault(`STS refused the operator ${role}: ${code}. ${advice}`);
  }
  if (code !== 'CredentialsProviderError')
    return fault(`STS, which gives the operator ${role}, did not serve it: ${code}.`, 'Unreachable');
  // The SDK drops the agent's answer, and says only that no source had credentials.
  if (env['AWS_CONTAINER_CREDENTIALS_FULL_URI']) {
    const advice = "Check that its agent runs, and the role's trust policy.";
    return fault(`EKS Pod Identity gave the operator no credentials. ${advice}`);
  }
  return fault('The operator has no AWS identity, and no Secret gives AWS keys.');
}
