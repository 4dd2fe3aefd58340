import { jobOf } from '../../api/ownership.ts';
import type { Run } from '../../api/run.ts';
import { formatOfKind } from '../../formats/adoptable.ts';
import { JOB_SET } from '../../formats/jobset/schema.ts';
import { TRAIN_JOB } from '../../formats/trainjob/schema.ts';
import type { Api } from '../../kube/api.ts';
import { RUNS } from '../../kube/resources.ts';
import { OwnerReader } from '../common/pods-of.ts';

/** An adopted job's Run follows that job, so the job is what is changed. Returns the kind and name of that object. */
export async function suspendAtSource(api: Api, run: Run, suspend: boolean): Promise<string> {
  const { metadata } = run;
  const owner = jobOf(run);
  const format = owner && formatOfKind(owner);
  if (!owner || !format?.suspendField) {
    await api.patch(
      RUNS,
      metadata,
      { metadata: { uid: metadata.uid }, spec: { suspend } },
      { type: 'merge' },
    );
    return `Run ${metadata.name}`;
  }
  // Trainer would set its JobSet's field back. A TrainJob has the same one.
  const reader = new OwnerReader(api);
  const ref = { namespace: metadata.namespace, name: owner.name };
  const maker = await reader.makerOf(format.type === JOB_SET ? await reader.read(owner, ref) : undefined);
  const [type, uid] = maker ? [TRAIN_JOB, maker.metadata.uid] : [format.type, owner.uid];
  const change = format.suspendField.reduceRight<unknown>((value, field) => ({ [field]: value }), suspend);
  const patch = { ...(change as object), metadata: { uid } };
  await api.patch(type, ref, patch, { type: 'merge' });
  return `${type.kind} ${owner.name}`;
}
