/** The right annotation, where no autoscaler looks. */
import type { Manifest } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { type FieldPath, formatPath } from '../../api/problems.ts';
import { mapAt, textAt, valueAt } from '../../util/json.ts';
import {
  asksForProtection,
  DO_NOT_DISRUPT,
  isCovered,
  meaningOf,
  type Mention,
  mentionsOf,
  NODE_KEYS,
  POD_KEYS,
  protectiveValue,
  readerOf,
  SAFE_TO_EVICT,
} from '../annotations.ts';
import { groupBy } from '../../util/grouping.ts';
import { controllerReference, nameOf } from '../fields.ts';
import { PROTECT_LABEL } from '../inventory.ts';
import { BATCH_KINDS, KINDS, WORKLOAD_KINDS } from '../kinds.ts';
import { podFields, podKeyPath } from '../pod-fields.ts';
import type { Edit, Hit, Rule } from '../rule.ts';
import { requirementsOf } from '../selectors.ts';
import { hasEnded, workloadOf } from '../workloads.ts';
import { someOf } from '../../util/text.ts';

/** Moves a mention to the annotations at each of `targets`, unless that might take protection away. */
function move({ path, value, intended }: Mention, targets: FieldPath[]): Edit[] | undefined {
  const moved = meaningOf(value) ?? (typeof value === 'string' ? value : undefined);
  if (moved === undefined || targets.length === 0 || !asksForProtection(intended, value)) return undefined;
  const additions = targets.map((target): Edit => ({
    action: 'set',
    path: [...target, intended],
    value: moved,
  }));
  return [...additions, { action: 'remove', path }];
}

function consequence({ intended, value, on }: Mention): Pick<Hit, 'severity' | 'message'> {
  if (!asksForProtection(intended, value)) return { severity: 'note', message: 'it has no effect' };
  return { message: on === 'node' ? 'it may still remove the node' : 'it may still evict the pods' };
}

export const misplacedAnnotation: Rule = {
  name: 'misplaced-annotation',
  severity: 'error',
  description:
    '`safe-to-evict` or `do-not-disrupt` is on a Job, another owner or a namespace, or in a template but outside its `metadata`. Autoscalers look only at the pod, and no controller copies the annotation there. Not reported if the pods get it anyway, from their template or from Holdfast.',
  autoFix: 'moves it to the pod templates',
  reads: [...WORKLOAD_KINDS, KINDS.namespace],
  *check(inventory) {
    for (const mention of mentionsOf(inventory)) {
      const { object, on, intended, path, templates, workload } = mention;
      if ((on !== 'owner' && on !== 'stray') || !POD_KEYS.includes(intended)) continue;
      const homes = templates.map((template) =>
        podKeyPath(object, template, 'annotations', intended).slice(0, -1),
      );
      const lacking = [...groupBy(homes, formatPath).values()]
        .map(([annotations]) => annotations)
        .filter((annotations) => !(intended in mapAt(object, ...annotations)));
      const podsGetIt = workload
        ? (homes.length > 0 && lacking.length === 0) || isCovered(inventory, mention)
        : inventory.optedIn(PROTECT_LABEL, object);
      if (podsGetIt) continue;
      const { severity, message } = consequence(mention);
      const where =
        on === 'owner'
          ? `on the ${path.length === 3 ? object.kind : workload?.jobSpecs.length ? 'Job template' : 'wrapped object'}`
          : "outside the template's metadata";
      const home =
        lacking.length > 0 ? someOf(lacking.map(formatPath)) : 'the annotations of each pod template';
      const hasTemplates = templates.every((template) =>
        podFields(object, template).specs.some((spec) => valueAt(object, ...spec)),
      );
      const label = workload?.isUnseen ? 'the pods' : `the ${object.kind}`;
      yield {
        object,
        path,
        severity,
        message: `${intended} is ${where}, and ${readerOf(intended)} reads it only from pods, so ${message}.`,
        fix: `Move it to ${home}, or label ${label} ${PROTECT_LABEL}=true.`,
        edits: hasTemplates ? move(mention, lacking) : undefined,
      };
    }
  },
};

function selectedKeys(object: Manifest): (string | undefined)[] {
  return requirementsOf(mapAt(object, 'spec', 'selector')).map((one) => textAt(one, 'key'));
}

export const annotationAsLabel: Rule = {
  name: 'annotation-as-label',
  severity: 'error',
  description:
    "An autoscaler's annotation is written as a label of a pod or a node. Neither autoscaler looks for it there.",
  autoFix: 'moves it to `annotations`, unless a selector uses the label',
  reads: [...WORKLOAD_KINDS, KINDS.node],
  *check(inventory) {
    const ofBudgets = new Set(inventory.all(KINDS.budget).flatMap(selectedKeys));
    for (const mention of mentionsOf(inventory)) {
      const { object, on, key, intended, path, asLabel } = mention;
      const annotations = [...path.slice(0, -2), 'annotations'];
      if (!asLabel || (on !== 'pod' && on !== 'node')) continue;
      if (intended in mapAt(object, ...annotations) || isCovered(inventory, mention)) continue;
      const { severity, message } = consequence(mention);
      const selected = ofBudgets.has(key) || selectedKeys(object).includes(key);
      yield {
        object,
        path,
        severity,
        message: `${key} is a label here, and ${readerOf(intended)} reads it only as an annotation, so ${message}.`,
        fix: `Move it to ${formatPath(annotations)}.`,
        edits: selected ? undefined : move(mention, [annotations]),
      };
    }
  },
};

export const annotationForOtherKind: Rule = {
  name: 'annotation-for-other-kind',
  severity: 'error',
  description:
    'An annotation for nodes, such as `scale-down-disabled`, is on a pod or a workload, or one for pods is on a node.',
  reads: [...WORKLOAD_KINDS, KINDS.node],
  *check(inventory) {
    for (const mention of mentionsOf(inventory)) {
      const { object, on, intended, path, siblings } = mention;
      const keys = on === 'node' ? NODE_KEYS : POD_KEYS;
      const right = keys.find((key) => readerOf(key) === readerOf(intended)) ?? SAFE_TO_EVICT;
      if (keys.includes(intended) || right in siblings || isCovered(inventory, mention)) continue;
      const { severity, message } = consequence(mention);
      yield {
        object,
        path,
        severity,
        message: `${readerOf(intended)} reads ${intended} only from ${on === 'node' ? 'pods' : 'nodes'}, so ${message}.`,
        fix: `Give the ${on === 'node' ? 'node' : 'pod template'} the annotation ${right}: "${protectiveValue(right)}".`,
      };
    }
  },
};

/** The pod's protection was lifted, or Holdfast added only the other annotation, as it does on GKE Autopilot. */
function isLeftOffOnPurpose(pod: Manifest, key: string): boolean {
  const mark = (name: string): string | undefined => textAt(pod, 'metadata', 'annotations', name);
  const isLifted = (mark(ANNOTATIONS.released) ?? mark(ANNOTATIONS.gaveWay)) !== undefined;
  return isLifted || mark(ANNOTATIONS.added)?.includes(key) === false;
}

export const podLacksAnnotation: Rule = {
  name: 'pod-lacks-annotation',
  severity: 'error',
  description: `Running pods lack an annotation that they should have from their template, their Run or the label \`${PROTECT_LABEL}\`. Perhaps the template was edited after they started, a webhook removed it, or Holdfast's operator is down.`,
  reads: [...BATCH_KINDS, KINDS.pod],
  *check(inventory) {
    const pods = inventory.all(KINDS.pod).filter((pod) => controllerReference(pod) && !hasEnded(pod));
    for (const siblings of groupBy(pods, (pod) => textAt(controllerReference(pod), 'uid') ?? '').values()) {
      const object = inventory.ownerOf(siblings[0]);
      const workload = object && workloadOf(object);
      if (!workload || workload.templates.length === 0) continue;
      const written = (key: string): boolean =>
        workload.templates.every(
          (template) =>
            textAt(object, ...podKeyPath(object, template, 'annotations', key)) === protectiveValue(key),
        );
      const byHoldfast = workload.templates.every((template) => inventory.protects(workload, template));
      const lacks = (pod: Manifest, key: string): boolean => {
        const value = textAt(pod, 'metadata', 'annotations', key);
        return written(key)
          ? value !== protectiveValue(key)
          : byHoldfast && value === undefined && !isLeftOffOnPurpose(pod, key);
      };
      const keys = [SAFE_TO_EVICT, DO_NOT_DISRUPT].filter((key) => siblings.some((pod) => lacks(pod, key)));
      const names = siblings.filter((pod) => keys.some((key) => lacks(pod, key))).map(nameOf);
      if (keys.length === 0) continue;
      const annotate = `kubectl annotate pod --overwrite POD ${keys.map((key) => `${key}=${protectiveValue(key)}`).join(' ')}`;
      const promised = keys.every(written);
      yield {
        object,
        path: [],
        message: `${promised ? 'Its template' : "Holdfast's protection"} promises ${keys.join(' and ')}, but these pods lack it and may be evicted: ${someOf(names)}.`,
        fix: promised
          ? `Annotate them: ${annotate}`
          : `See that Holdfast's operator is running, or annotate them: ${annotate}`,
      };
    }
  },
};
