/** What `holdfast why` is asked about. */
import { JOB_KINDS } from '../api/job-kinds.ts';
import { UserError } from '../util/errors.ts';

export interface Target {
  /** As Kubernetes spells it, for the kinds that Holdfast knows. Compare with `isKind`. */
  kind: string;
  name: string;
  namespace?: string;
  /** Of a job: which of those that have had this name. Default: the one that has it now, or else all. */
  uid?: string;
}

const KINDS = [{ kind: 'Pod', shortNames: ['po'] }, { kind: 'Node', shortNames: ['no'] }, ...JOB_KINDS];

export function isKind(target: Target, kind: string): boolean {
  return target.kind.toLowerCase() === kind.toLowerCase();
}

/** `pod/NAME`, `jobs.batch/NAME`, `vcjob/NAME`. A bare name is a pod's. */
export function parseTarget(argument: string, namespace?: string): Target {
  const parts = argument.split('/');
  const [name, type = 'pod'] = parts.toReversed();
  if (parts.length > 2 || !name || !/^[a-z][\w.-]*$/i.test(type) || !/^[a-z0-9][-a-z0-9.]*$/.test(name)) {
    throw new UserError(`"${argument}" is not KIND/NAME, as in pod/train-0, job/train or node/gpu-1`);
  }
  const word = type.toLowerCase().replace(/s?(\..*)?$/, '');
  const kind =
    KINDS.find((row) => row.kind.toLowerCase() === word || row.shortNames?.includes(word))?.kind ?? word;
  return { kind, name, namespace: kind === 'Node' ? undefined : namespace };
}
