import { generateKeyPair } from 'node:crypto';
import { promisify } from 'node:util';
import type { Manifest } from '../api/kubernetes.ts';
import { ANNOTATIONS } from '../api/names.ts';
import { sshFilesOf } from '../api/ssh-secrets.ts';

/** Gives a Secret that asks for it a new key pair. Any other object comes back as it is. */
export async function withSshKeys(manifest: Manifest): Promise<Manifest> {
  const { [ANNOTATIONS.needsSshKeys]: asked, ...annotations } = manifest.metadata.annotations ?? {};
  if (manifest.kind !== 'Secret' || !asked) return manifest;
  const { privateKey } = await promisify(generateKeyPair)('rsa', { modulusLength: 2048 });
  const pem = privateKey.export({ type: 'pkcs1', format: 'pem' }).toString();
  // Loaded only here, since it is large and few jobs ask for keys.
  const { pki, ssh } = (await import('node-forge')).default;
  const { n, e } = pki.privateKeyFromPem(pem);
  const line = `${ssh.publicKeyToOpenSSH(pki.setRsaPublicKey(n, e)).trim()}\n`;
  const pair = { privateKey: pem, publicKey: line };
  const keys = Object.fromEntries(sshFilesOf(manifest['type']).map(({ key, half }) => [key, pair[half]]));
  const stringData = { ...(manifest['stringData'] as object), ...keys };
  return { ...manifest, metadata: { ...manifest.metadata, annotations }, stringData };
}
