/** Where a Secret keeps an SSH key pair. */

export const SSH_AUTH = 'kubernetes.io/ssh-auth';

interface KeyFile {
  file: string;
  key: string;
  half: 'privateKey' | 'publicKey';
}

/** The files of a `.ssh` folder, each with the key that holds it in a Secret of this type. */
export function sshFilesOf(type: unknown): KeyFile[] {
  const keyFile = (file: string, half: KeyFile['half']): KeyFile => ({
    file,
    key: type === SSH_AUTH ? `ssh-${half.toLowerCase()}` : file,
    half,
  });
  return [
    keyFile('id_rsa', 'privateKey'),
    keyFile('id_rsa.pub', 'publicKey'),
    keyFile('authorized_keys', 'publicKey'),
  ];
}
