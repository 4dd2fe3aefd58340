/** A JobSet. Its own controller skips one that names another in `managedBy`, so the two can share a cluster. */
import { trueCondition } from '../../api/kubernetes.ts';
import { JOB_CONTROLLER } from '../../api/names.ts';
import { valueAt } from '../../util/json.ts';
import { parseTime } from '../../util/time.ts';
import { type JobFormat, POD_EVENT_REASONS } from '../adopted.ts';
import { VOLUME_CLAIM } from '../finish-job.ts';
import { key } from './pods.ts';
import { JOB_SET } from './schema.ts';
import { failedStatus, milestones, type Status, statusOf } from './status.ts';
import { translateJobSet, unfaithful } from './translate.ts';

export const JOB_SET_FORMAT: JobFormat<Status> = {
  type: JOB_SET,
  translate: translateJobSet,
  columns: [
    { name: 'TerminalState', type: 'string', jsonPath: '.status.terminalState' },
    { name: 'Restarts', type: 'integer', jsonPath: '.status.restarts' },
  ],
  companions: [VOLUME_CLAIM],
  managedByField: ['spec', 'managedBy'],
  unfaithful,
  claim: (job) => (valueAt(job, 'spec', 'managedBy') === JOB_CONTROLLER ? 'Holdfast' : 'Other'),
  hasStarted: ({ status }) => status?.replicatedJobsStatus !== undefined,
  endedAt: ({ status }) => {
    const final = trueCondition(status, 'Completed', 'Failed');
    return final && (parseTime(final.lastTransitionTime) ?? 0);
  },
  statusOf,
  failedStatus,
  milestones,
  podEventReasons: POD_EVENT_REASONS,
  selectorOf: ({ metadata }) => ({ [key('jobset-uid')]: metadata.uid }),
  suspendField: ['spec', 'suspend'],
  ttlField: ['spec', 'ttlSecondsAfterFinished'],
};
