/** Helpers that never exit, in pods that must. */
import { GROUP, LABELS } from '../../api/names.ts';
import type { FieldPath } from '../../api/problems.ts';
import { groupBy } from '../../util/grouping.ts';
import { listAt, textAt, valueAt } from '../../util/json.ts';
import { commandLineOf, controllerReference, labelOf, typeOf } from '../fields.ts';
import type { Inventory } from '../inventory.ts';
import { BATCH_KINDS, KINDS } from '../kinds.ts';
import { otherKindOf } from '../other-workloads.ts';
import type { Hit, Rule } from '../rule.ts';
import type { Workload } from '../workloads.ts';

const HELPER_IMAGE =
  /(^|\/)(proxyv2|linkerd\/proxy|envoy|cloud-?sql-proxy|gce-proxy|alloydb-auth-proxy|oauth2-proxy|pgbouncer|fluent-?bit|fluentd|aws-for-fluent-bit|filebeat|promtail|opentelemetry-collector[-\w]*|aws-otel-collector|jaeger-agent|daprd|statsd[-_]exporter)([:@]|$)/;
const HELPER_NAME = /(^|-)(proxy|sidecar|envoy)$|^(sidecar|vault-agent|datadog-agent|log-shipper)$/;
/** The usual ways in which a job tells its helpers to exit, or a helper's wrapper watches for the end. */
const STOPS_HELPERS =
  /quitquitquit|\/quit\b|\/shutdown\b|linkerd-await|scuttle|kubexit|\b(p?kill|killall)\b|\[ (! )?-[ef] |\btest (! )?-[ef] /;

function isHelper(container: unknown): boolean {
  return (
    HELPER_IMAGE.test(textAt(container, 'image') ?? '') || HELPER_NAME.test(textAt(container, 'name') ?? '')
  );
}

/** The positions of the helpers that will outlive the work beside them. */
function lingeringHelpers(podSpec: unknown): number[] {
  const containers = listAt(podSpec, 'containers');
  const isArranged =
    valueAt(podSpec, 'shareProcessNamespace') === true ||
    containers.some((container) => STOPS_HELPERS.test(commandLineOf(container)));
  if (isArranged || containers.every(isHelper)) return [];
  return containers.flatMap((container, i) => (isHelper(container) ? i : []));
}

/** Whether the job waits for every container of this template. */
function waitsForAll({ object, adopted }: Workload, template: FieldPath): boolean {
  const rolePath = template.slice(0, -1);
  const role = valueAt(object, ...rolePath);
  if (typeOf(object) === KINDS.run)
    return !textAt(role, 'mainContainer') && textAt(role, 'purpose') !== 'Serve';
  // Ray's pods never end by themselves.
  if (otherKindOf(object)) return false;
  // Argo, Tekton and Spark stop their pods' helpers themselves.
  if (typeOf(object) === KINDS.pod) return (textAt(controllerReference(object), 'kind') ?? 'Job') === 'Job';
  if (adopted && textAt(object, 'metadata', 'annotations', `${GROUP}/main-container`)) return false;
  const name = String(rolePath.at(-1));
  return name !== 'PS' && !(object.kind === 'MPIJob' && name === 'Worker');
}

const holds = (container: unknown): string =>
  `The container ${textAt(container, 'name') ?? 'here'} runs on when the work beside it has ended, so the pod stays Running and the job never ends.`;

function* inTemplates(workload: Workload): Generator<Hit> {
  const { object, templates, adopted } = workload;
  const native = 'Make it a native sidecar: move it to initContainers, with restartPolicy: Always';
  const setting =
    typeOf(object) === KINDS.run ? "the role's mainContainer" : `the annotation ${GROUP}/main-container`;
  const isOurs = typeOf(object) === KINDS.run || adopted;
  for (const template of templates.filter((one) => waitsForAll(workload, one))) {
    for (const i of lingeringHelpers(valueAt(object, ...template, 'spec'))) {
      const path = [...template, 'spec', 'containers', i];
      const fix = isOurs ? `${native}. Or name the working container in ${setting}.` : `${native}.`;
      yield { object, path, message: holds(valueAt(object, ...path)), fix };
    }
  }
}

/** Only the pods show a helper that a webhook adds. Holdfast does not wait for those in its own pods. */
function* injected(inventory: Inventory): Generator<Hit> {
  const pods = inventory.all(KINDS.pod).filter((pod) => !labelOf(pod, LABELS.run));
  const byOwner = groupBy(pods, (pod) => textAt(controllerReference(pod), 'uid') ?? '');
  for (const [pod] of byOwner.values()) {
    const job = inventory.ownerOf(pod);
    if (!job || typeOf(job) !== KINDS.job) continue;
    const own = listAt(job, 'spec', 'template', 'spec', 'containers').map((one) => textAt(one, 'name'));
    for (const i of lingeringHelpers(valueAt(pod, 'spec'))) {
      const container = valueAt(pod, 'spec', 'containers', i);
      if (own.includes(textAt(container, 'name'))) continue;
      const fix = `A webhook adds it. Have that inject a native sidecar, turn injection off for the job, or label the job ${LABELS.manage}=true: Holdfast waits only for the template's containers.`;
      yield { object: job, path: ['spec', 'template'], message: holds(container), fix };
    }
  }
}

export const sidecarHoldsJob: Rule = {
  name: 'sidecar-holds-job',
  severity: 'warning',
  description:
    "A job has a proxy or a log shipper among its plain `containers`. That never exits, so the job never ends. Such helpers are recognised by image or name, also when a webhook adds them to a Job's pods. Not reported if a command stops the helper, with `shareProcessNamespace`, or if you have named the main container for Holdfast.",
  reads: [...BATCH_KINDS, KINDS.pod],
  *check(inventory) {
    for (const workload of inventory.workloads) if (workload.batch) yield* inTemplates(workload);
    yield* injected(inventory);
  },
};
