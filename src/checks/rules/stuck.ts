/** Set-ups in which Holdfast's own Runs stand still. */
import type { Manifest } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { parseQuantity } from '../../api/quantity.ts';
import { groupBy } from '../../util/grouping.ts';
import { RESTORE } from '../../api/restores.ts';
import { plural } from '../../util/text.ts';
import { listAt, mapAt, numberAt, textAt, valueAt } from '../../util/json.ts';
import { isBefore, titleOf } from '../components.ts';
import { itemsAt, labelOf, nameOf, typeOf } from '../fields.ts';
import { BATCH_KINDS, KINDS } from '../kinds.ts';
import type { Rule } from '../rule.ts';
import { matchOf, requirementsOf } from '../selectors.ts';
import { containersOf } from '../pod-fields.ts';
import { hasEnded } from '../workloads.ts';

const WEBHOOK_KINDS = [KINDS.validatingWebhooks, KINDS.mutatingWebhooks];
/** How long the operator waits for a renewal of its Lease, by default. */
const RENEWAL_SECONDS = 3;

function coversLeaseRenewals(rule: unknown): boolean {
  const has = (field: string, ...wanted: string[]): boolean =>
    listAt(rule, field).some((value) => value === '*' || wanted.some((one) => one === value));
  const isNamespaced = textAt(rule, 'scope') !== 'Cluster';
  return (
    isNamespaced &&
    has('apiGroups', 'coordination.k8s.io') &&
    has('resources', 'leases', '*/*') &&
    has('operations', 'UPDATE')
  );
}

export const webhookOnLease: Rule = {
  name: 'webhook-on-lease',
  severity: 'warning',
  description: `An admission webhook is called each time the operator renews its Lease, and it fails closed or may take ${RENEWAL_SECONDS} s or more. While that webhook is down or hangs, no operator can lead, and every Run stands still.`,
  reads: [...WEBHOOK_KINDS, KINDS.deployment],
  *check(inventory) {
    const [operator] = inventory.installed('Holdfast');
    if (!operator) return;
    const namespace = inventory.namespaceOf(operator.object);
    const home = inventory.namespaceObjectOf(operator.object);
    const namespaceLabel = (key: string): string | undefined =>
      key === 'kubernetes.io/metadata.name' ? namespace : labelOf(home, key);
    for (const object of WEBHOOK_KINDS.flatMap((kind) => inventory.all(kind))) {
      for (const path of itemsAt(object, 'webhooks')) {
        const hook = valueAt(object, ...path);
        const selector = (field: string): unknown[] => requirementsOf(valueAt(hook, field));
        const isCalled =
          listAt(hook, 'rules').some(coversLeaseRenewals) &&
          listAt(hook, 'matchConditions').length === 0 &&
          matchOf(selector('namespaceSelector'), namespaceLabel) === 'yes' &&
          matchOf(selector('objectSelector'), () => undefined) === 'yes';
        const isHarmless =
          textAt(hook, 'failurePolicy') === 'Ignore' &&
          (numberAt(hook, 'timeoutSeconds') ?? 10) < RENEWAL_SECONDS;
        if (!isCalled || isHarmless) continue;
        yield {
          object,
          path: [...path, 'rules'],
          message:
            "This webhook is called for Holdfast's Lease. While it does not answer, no operator can lead, and every Run stands still.",
          fix: `Leave Leases out of its rules, or the namespace ${namespace} out of its namespaceSelector.`,
        };
      }
    }
  },
};

export const podWebhookDown: Rule = {
  name: 'pod-webhook-down',
  severity: 'warning',
  description:
    'Runs wait because an admission webhook fails or hangs on their pods. No pod that it covers can start. Other namespaces are not held up.',
  reads: [KINDS.run],
  *check(inventory) {
    const held = inventory
      .all(KINDS.run)
      .filter((run) =>
        /failed calling webhook|webhook may be hanging/.test(textAt(run, 'status', 'message') ?? ''),
      );
    for (const [object, ...others] of groupBy(held, (run) => inventory.namespaceOf(run)).values()) {
      yield {
        object,
        path: ['status', 'message'],
        message: `A webhook holds up ${plural(others.length + 1, 'Run')} in this namespace. ${textAt(object, 'status', 'message')}`,
        fix: 'Repair or remove the webhook. The Runs then carry on by themselves.',
      };
    }
  },
};

/** The first request that is above the limit which a LimitRange would give the container. */
function aboveDefault(container: unknown, range: Manifest): { resource: string; limit: string } | undefined {
  const amount = (value: unknown): number =>
    typeof value === 'string' || typeof value === 'number' ? parseQuantity(value) : NaN;
  const limits = listAt(range, 'spec', 'limits').filter((limit) => textAt(limit, 'type') === 'Container');
  // A maximum is the default too, unless there is another.
  const defaults = limits.flatMap((limit) =>
    Object.entries({ ...mapAt(limit, 'max'), ...mapAt(limit, 'default') }),
  );
  const found = defaults.find(
    ([resource, limit]) =>
      !(resource in mapAt(container, 'resources', 'limits')) &&
      amount(mapAt(container, 'resources', 'requests')[resource]) > amount(limit),
  );
  return found && { resource: found[0], limit: String(found[1]) };
}

export const limitRangeBelowRequest: Rule = {
  name: 'limit-range-below-request',
  severity: 'error',
  description:
    "A job's container has no limit, and a LimitRange would give it one below its request, which makes the pod invalid. A new Run fails as `InvalidTemplate`. One that has already had pods waits.",
  reads: [...BATCH_KINDS, KINDS.limitRange],
  *check(inventory) {
    const ranges = groupBy(inventory.all(KINDS.limitRange), (range) => inventory.namespaceOf(range));
    for (const { object, batch, templates } of inventory.workloads) {
      // A pod that exists has been admitted.
      if (!batch || (typeOf(object) === KINDS.pod && inventory.live)) continue;
      for (const range of ranges.get(inventory.namespaceOf(object)) ?? []) {
        for (const container of templates.flatMap((template) => containersOf(object, template))) {
          const found = aboveDefault(valueAt(object, ...container), range);
          if (!found) continue;
          yield {
            object,
            path: [...container, 'resources', 'requests', found.resource],
            message: `The LimitRange ${nameOf(range)} gives this container a ${found.resource} limit of ${found.limit}, which is below its request. No new pod is accepted.`,
            fix: `Give the container a ${found.resource} limit of its own, or raise the LimitRange's default.`,
          };
        }
      }
    }
  },
};

/** etcd's default. */
const OBJECT_LIMIT = 1_572_864;

/** An estimate: ten endings, a bit for each index in two sets, and a record for each open index that was retried. */
function largestStatus(run: Manifest): number {
  const roles = listAt(run, 'spec', 'roles');
  return roles.reduce<number>((bytes, role) => {
    const replicas = Math.min(numberAt(role, 'replicas') ?? 1, 1_000_000);
    return bytes + replicas / 3 + 60 * Math.min(replicas, numberAt(role, 'parallelism') ?? replicas, 10_000);
  }, 16_384);
}

export const runTooLarge: Rule = {
  name: 'run-too-large',
  severity: 'warning',
  description:
    'A Run is so large that, with its status, it may pass the 1.5 MiB that a cluster usually allows for one object. It would then stand still, with the Event `StatusNotSaved`.',
  reads: [KINDS.run],
  *check(inventory) {
    for (const object of inventory.all(KINDS.run)) {
      const bytes = Buffer.byteLength(JSON.stringify([object.metadata, object['spec']]));
      if (bytes + largestStatus(object) <= OBJECT_LIMIT) continue;
      yield {
        object,
        path: ['spec'],
        message: `This Run takes ${Math.ceil(bytes / 1024)} KiB of the 1536 KiB that one object may have. It stands still once its status does not fit in the rest.`,
        fix: 'Move bulky data out of its pod templates and annotations, into a ConfigMap or a volume.',
      };
    }
  },
};

export const operatorDown: Rule = {
  name: 'operator-down',
  severity: 'error',
  description:
    "There are unfinished Runs, and Holdfast's Deployment has no replica that is ready. Their statuses are stale, no pod is replaced, and deleted pods stay Terminating.",
  reads: [KINDS.run, KINDS.deployment],
  *check(inventory) {
    const operators = inventory
      .installed('Holdfast')
      .filter(({ object }) => typeOf(object) === KINDS.deployment);
    const isDown = ({ object }: { object: Manifest }): boolean =>
      valueAt(object, 'status') !== undefined && !numberAt(object, 'status', 'readyReplicas');
    const runs = inventory.all(KINDS.run).filter((run) => !hasEnded(run)).length;
    if (!operators[0] || runs === 0 || !operators.every(isDown)) return;
    yield {
      object: operators[0].object,
      path: ['status'],
      message: `No replica of the operator is ready, which holds up ${plural(runs, 'Run')}.`,
      fix: "Scale the Deployment up, or look at its pods' Events and logs.",
    };
  },
};

export const restoredAndWaiting: Rule = {
  name: 'restored-and-waiting',
  severity: 'warning',
  description:
    'A Run or an adopted job was [restored from a backup](backups.md). It starts nothing until Holdfast knows which work was already done.',
  reads: BATCH_KINDS,
  *check(inventory) {
    for (const object of inventory.all(KINDS.run)) {
      // A Run whose work was settled before the backup is not reported, since its Dispatcher removes it in time.
      const message = textAt(object, 'status', 'message') ?? '';
      if (textAt(object, 'status', 'reason') !== RESTORE.reason || message.includes('never runs again'))
        continue;
      const fix = `Restore what it waits for, delete it, or run: holdfast resume ${nameOf(object)}`;
      yield {
        object,
        path: ['status', 'reason'],
        message: message || 'This Run was restored from a backup.',
        fix,
      };
    }
    for (const { object } of inventory.workloads) {
      const path = ['metadata', 'annotations', ANNOTATIONS.adopted];
      const isUnmarked = ![undefined, textAt(object, 'metadata', 'uid')].includes(textAt(object, ...path));
      if (typeOf(object) === KINDS.run || !isUnmarked || !labelOf(object, RESTORE.veleroLabel)) continue;
      yield {
        object,
        path,
        message: 'This job was restored from a backup, and waits for its Run and the status of that.',
        fix: `Restore those. To run it from the start, annotate it with ${ANNOTATIONS.resumed}=true.`,
      };
    }
  },
};

export const veleroDropsStatus: Rule = {
  name: 'velero-drops-status',
  severity: 'note',
  description:
    "Velero before 1.16 restores a Run's status only when the restore asks for it. The status is the only record of what was done.",
  reads: [KINDS.deployment],
  *check(inventory) {
    if (inventory.installed('Holdfast').length + inventory.all(KINDS.run).length === 0) return;
    for (const velero of inventory.installed('Velero').filter(({ version }) => isBefore(version, [1, 16, 0])))
      yield {
        object: velero.object,
        path: [...velero.container, 'image'],
        message: `${titleOf(velero)} restores Runs without their status unless it is told otherwise. They then wait, and their progress is lost.`,
        fix: 'Upgrade to 1.16 or later, or restore with --status-include-resources runs.holdfast.dev,dispatchers.holdfast.dev.',
      };
  },
};
