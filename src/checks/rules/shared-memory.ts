/** Training that needs more than the 64 MiB of /dev/shm that a container gets. */
import type { Manifest } from '../../api/kubernetes.ts';
import { isSharedMemoryPath, SHARED_MEMORY_FIX } from '../../api/shared-memory.ts';
import { listAt, mapAt, textAt, valueAt } from '../../util/json.ts';
import { commandLineOf } from '../fields.ts';
import { BATCH_KINDS, KINDS } from '../kinds.ts';
import { mainContainersOf } from '../pod-fields.ts';
import type { Rule } from '../rule.ts';

const USES_SHARED_MEMORY = /torch|deepspeed|accelerate launch|horovod|nccl|vllm|megatron|\bnemo\b/i;
const LOADER_WORKERS = /--(?:dataloader[-_])?num[-_]workers[= ]([1-9]\d*)/;

function gpusOf(container: unknown): number {
  const resources = {
    ...mapAt(container, 'resources', 'requests'),
    ...mapAt(container, 'resources', 'limits'),
  };
  const [, count] = Object.entries(resources).find(([name]) => name.endsWith('/gpu')) ?? [];
  return typeof count === 'string' || typeof count === 'number' ? Number(count) || 0 : 0;
}

function isTraining(object: Manifest, container: unknown): boolean {
  const signs = [
    object.kind,
    JSON.stringify(valueAt(object, 'spec', 'framework')),
    ...Object.keys(mapAt(object, 'spec', 'plugins')),
    textAt(container, 'image'),
    commandLineOf(container),
    ...listAt(container, 'env').map((variable) => textAt(variable, 'name')),
  ];
  return USES_SHARED_MEMORY.test(signs.join(' '));
}

/** What in the container will fill it, if anything is known to. */
function needOf(container: unknown): string | undefined {
  const gpus = gpusOf(container);
  const isTurnedOff = listAt(container, 'env').some(
    (variable) => textAt(variable, 'name') === 'NCCL_SHM_DISABLE' && textAt(variable, 'value') === '1',
  );
  if (gpus > 1 && !isTurnedOff) return `NCCL and the data loaders of its ${gpus} GPUs`;
  return gpus > 0 && LOADER_WORKERS.test(commandLineOf(container)) ? 'its DataLoader workers' : undefined;
}

export const smallSharedMemory: Rule = {
  name: 'small-shared-memory',
  severity: 'warning',
  description:
    'A PyTorch or NCCL container has no volume at `/dev/shm`, and so only 64 MiB there. With several GPUs, or one GPU and `--num-workers`, that runs out, and it dies of a bus error or an NCCL system error. Not reported with `hostIPC`.',
  reads: [...BATCH_KINDS, KINDS.pod],
  *check(inventory) {
    for (const { object, templates } of inventory.workloads.filter(({ batch }) => batch)) {
      const paths = templates
        .filter((template) => valueAt(object, ...template, 'spec', 'hostIPC') !== true)
        .flatMap((template) => mainContainersOf(object, template));
      for (const path of paths) {
        const container = valueAt(object, ...path);
        const mounts = listAt(container, 'volumeMounts').map((mount) => textAt(mount, 'mountPath'));
        const need = needOf(container);
        if (!need || mounts.some(isSharedMemoryPath) || !isTraining(object, container)) continue;
        yield {
          object,
          path,
          message: `The container has only 64 MiB of /dev/shm, which ${need} can fill. It then dies of a bus error.`,
          fix: SHARED_MEMORY_FIX,
        };
      }
    }
  },
};
