import { type KubeObject, trueCondition } from '../../api/kubernetes.ts';
import { KUEUE, KUEUE_VERSION, queueOf, type Workload } from '../../api/kueue.ts';
import { jobOf } from '../../api/ownership.ts';
import type { Run } from '../../api/run.ts';
import { RESIZING } from '../../engine/run/quota/standing.ts';
import { formatOfKind } from '../../formats/adoptable.ts';
import { JOB_SET } from '../../formats/jobset/schema.ts';
import { TRAIN_JOB } from '../../formats/trainjob/schema.ts';
import { type Api, listAll } from '../../kube/api.ts';
import { ignoring } from '../../kube/errors.ts';
import { namespaced, RUNS } from '../../kube/resources.ts';
import { nestedAt } from '../../util/json.ts';
import { OwnerReader } from '../common/owner-reader.ts';

const WORKLOADS = namespaced<Workload>(KUEUE_VERSION, 'Workload');

/** What was changed, by kind and name, and whether it was suspended before. */
interface Changed {
  subject: string;
  wasSuspended: boolean;
}

/** An adopted job's Run follows that job, so the job is what is changed. */
export async function suspendAtSource(api: Api, run: Run, suspend: boolean): Promise<Changed> {
  const { metadata } = run;
  const wasSuspended = run.spec.suspend;
  const owner = jobOf(run);
  const format = owner && formatOfKind(owner);
  if (!owner || !format?.suspendField) {
    await api.patch(
      RUNS,
      metadata,
      { metadata: { uid: metadata.uid }, spec: { suspend } },
      { type: 'merge' },
    );
    return { subject: `Run ${metadata.name}`, wasSuspended };
  }
  // Trainer would set its JobSet's field back. A TrainJob has the same one.
  const reader = new OwnerReader(api);
  const ref = { namespace: metadata.namespace, name: owner.name };
  const job = await reader.read(owner, ref);
  const maker = await reader.makerOf(format.type === JOB_SET ? job : undefined);
  const [type, uid] = maker ? [TRAIN_JOB, maker.metadata.uid] : [format.type, owner.uid];
  const subject = `${type.kind} ${owner.name}`;
  const workload = await workloadOf(api, maker ?? job);
  if (workload) {
    // Kueue owns the field of a job that it queues, and would set it back too. A pending resize must not resume it.
    const marks = { uid: workload.metadata.uid, annotations: { [RESIZING]: null } };
    const patch = { metadata: marks, spec: { active: !suspend } };
    const isInactive = workload.spec.active === false;
    if (suspend || isInactive) await api.patch(WORKLOADS, workload.metadata, patch, { type: 'merge' });
    return { subject, wasSuspended: isInactive };
  }
  const patch = { ...(nestedAt(format.suspendField, suspend) as object), metadata: { uid } };
  await api.patch(type, ref, patch, { type: 'merge' });
  return { subject, wasSuspended };
}

async function workloadOf(api: Api, job: KubeObject | undefined): Promise<Workload | undefined> {
  if (!job || !queueOf(job.metadata)) return undefined;
  const { namespace, uid } = job.metadata;
  const selection = { namespace, labelSelector: `${KUEUE.jobUid}=${uid}` };
  const workloads = await listAll(api, WORKLOADS, selection).catch(ignoring(404));
  return workloads?.find(({ status }) => !trueCondition(status, 'Finished'));
}
