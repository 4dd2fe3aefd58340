/** One key pair for all of a job's pods, so that each can log in to the others. */
import { namespacedKind } from '../api/job-kinds.ts';
import type { Container, Metadata, PodTemplate } from '../api/kubernetes.ts';
import { ANNOTATIONS } from '../api/names.ts';
import type { FieldPath } from '../api/problems.ts';
import { SSH_AUTH, sshFilesOf } from '../api/ssh-secrets.ts';
import { companion } from './finish-job.ts';
import { addVolume } from './pod-template.ts';
import type { Companion } from './translation.ts';

const ROOT_KEYS = '/root/.ssh';

/** Where to mount the keys, given what the manifest asks for. Root's folder must be recognised, to make its key private. */
export const keysFolder = (asked: string | undefined): string => asked?.replace(/(?<=.)\/$/, '') || ROOT_KEYS;

/** A new pod has a new host key, or none but its image's. */
export const TRUST_ANY_HOST = 'StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n';

export interface SshKeys {
  secret: Metadata & { name: string };
  type?: typeof SSH_AUTH;
  volume: string;
  /** The pods' `.ssh` folder, as `keysFolder` gives it. */
  mountPath: string;
  /** What the folder holds beside the keys, such as ssh's `config`. */
  files: Record<string, string>;
  /** The user's own pair. Otherwise whoever creates the Secret makes one. */
  given?: { privateKey?: string; publicKey?: string };
  /** The operator creates the Secret, so it is sure to have keys. */
  adopted?: boolean;
  /** The field that asked for them. */
  source: FieldPath;
}

export function mountSshKeys(
  { secret, type, volume, mountPath, files, given, adopted, source }: SshKeys,
  templates: PodTemplate[],
  containersOf: (template: PodTemplate) => Container[],
): Companion {
  const keyFiles = sshFilesOf(type);
  // In a folder of their own, since sshd refuses keys in one that anyone may write to, as a volume's root is.
  const items = [...keyFiles, ...Object.keys(files).map((file) => ({ file, key: file }))].map(
    ({ file, key }) => ({ key, path: `.ssh/${file}` }),
  );
  const mounted = {
    secretName: secret.name,
    items,
    // What `convert` prints has no keys, and its pods must start all the same.
    optional: adopted || given ? undefined : true,
    defaultMode: mountPath === ROOT_KEYS ? 0o600 : 0o644,
  };
  for (const template of templates)
    addVolume(
      template,
      { name: volume, secret: mounted },
      { mountPath, subPath: '.ssh' },
      containersOf(template),
    );
  const annotations = given ? undefined : { [ANNOTATIONS.needsSshKeys]: 'true' };
  const keys = Object.fromEntries(keyFiles.map(({ key, half }) => [key, given?.[half]]));
  const body = { type, stringData: { ...files, ...keys } };
  return companion(namespacedKind('v1', 'Secret'), { ...secret, annotations }, body, source);
}
