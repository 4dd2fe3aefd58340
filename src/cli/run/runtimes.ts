/** Reads from the cluster the runtimes that a TrainJob needs and that the user's files do not hold. */
import type { Manifest } from '../../api/kubernetes.ts';
import type { RuntimeRef } from '../../formats/trainjob/runtimes.ts';
import { TRAIN_JOB } from '../../formats/trainjob/schema.ts';
import { hasCode } from '../../kube/errors.ts';
import { clusterWide, namespaced } from '../../kube/resources.ts';
import { UserError } from '../../util/errors.ts';
import type { Cluster } from '../common/cluster.ts';

export function readRuntimes({ api, namespace: fallback }: Cluster, refs: RuntimeRef[]): Promise<Manifest[]> {
  const read = async ({ kind, name, namespace = fallback }: RuntimeRef): Promise<Manifest> => {
    const isLocal = kind === 'TrainingRuntime';
    const resource = (isLocal ? namespaced : clusterWide)(TRAIN_JOB.apiVersion, kind);
    const missing = (why: string): UserError =>
      new UserError(
        `a TrainJob needs the ${kind} ${name}, which is not in the files, ${why}. Name its file with another -f.`,
      );
    const found = await api.get(resource, { namespace, name }).catch((error: unknown) => {
      if (hasCode(error, 403)) throw missing('and which you may not read from the cluster');
      if (!hasCode(error, 404)) throw error;
    });
    if (!found) throw missing(`nor in ${isLocal ? `the namespace ${namespace}` : 'the cluster'}`);
    return found as unknown as Manifest;
  };
  return Promise.all(refs.map(read));
}
