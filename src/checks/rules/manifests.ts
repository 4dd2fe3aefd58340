/** Objects that would be refused or that no rule reads, and that would otherwise pass for clean. */
import { groupBy } from '../../util/grouping.ts';
import { JOB_RESOURCES, SERVICE_KINDS } from '../../api/job-kinds.ts';
import type { Manifest } from '../../api/kubernetes.ts';
import { isJobKind, treatmentOf } from '../../formats/kinds.ts';
import { mentionsOf } from '../annotations.ts';
import { isInspected } from '../coverage.ts';
import { controllerReference, typeOf } from '../fields.ts';
import type { Inventory } from '../inventory.ts';
import { KINDS, KNOWN_KINDS } from '../kinds.ts';
import { OTHER_KINDS } from '../other-workloads.ts';
import type { Rule } from '../rule.ts';
import { textAt } from '../../util/json.ts';

const letters = (text: string): string =>
  text
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '');
const BY_LETTERS = new Map(KNOWN_KINDS.map((type) => [letters(type), type]));

export const misspeltKind: Rule = {
  name: 'misspelt-kind',
  severity: 'error',
  description:
    'The `kind` has the wrong case or punctuation, as in `TFJOB`. The cluster will refuse the object, and no other rule has checked it.',
  reads: [],
  *check(inventory) {
    for (const object of inventory.objects) {
      const [meant] = BY_LETTERS.get(letters(typeOf(object)))?.split('.') ?? [];
      if (!meant || meant === object.kind) continue;
      const message = `There is no kind "${object.kind}", so the cluster refuses this object, and it was not checked.`;
      yield { object, path: ['kind'], message, fix: `Spell it ${meant}.` };
    }
  },
};

export const invalidRun: Rule = {
  name: 'invalid-run',
  severity: 'error',
  description: 'A Run in a file has a field that `holdfast run` would refuse.',
  reads: [],
  *check(inventory) {
    const mentioned = new Map<Manifest, Set<string>>();
    for (const { object, path } of mentionsOf(inventory))
      mentioned.set(object, (mentioned.get(object) ?? new Set<string>()).add(path.join()));
    for (const object of inventory.live ? [] : inventory.all(KINDS.run)) {
      const treatment = treatmentOf(object);
      const result = treatment.as === 'job' ? treatment.translate(object, []) : undefined;
      const problems =
        treatment.as === 'refused' ? [treatment.problem] : result?.ok === false ? result.problems : [];
      for (const { path, message } of problems) {
        // The annotation rules have more to say about these.
        if (mentioned.get(object)?.has(path.join())) continue;
        const fix = 'Correct the field; kubectl explain run.spec describes them all.';
        yield { object, path, message: `The Run would be refused: ${String(path.at(-1))}: ${message}`, fix };
      }
    }
  },
};

/** Deep enough for a template inside an object that wraps another. */
const TEMPLATE_DEPTH = 14;

function hasContainers(value: unknown, depth = TEMPLATE_DEPTH): boolean {
  if (typeof value !== 'object' || !value || depth === 0) return false;
  return (
    Array.isArray((value as { containers?: unknown }).containers) ||
    Object.values(value).some((member) => hasContainers(member, depth - 1))
  );
}

function makesPods(object: Manifest): boolean {
  return isJobKind(object.kind) || hasContainers(object['spec']);
}

/** A cluster's other kinds are not listed, and show only as the controllers of pods and Jobs. */
function unlistedOwners(inventory: Inventory): Manifest[] {
  return [...inventory.all(KINDS.pod), ...inventory.all(KINDS.job)].flatMap((object) => {
    const [apiVersion, kind, name] = ['apiVersion', 'kind', 'name'].map((field) =>
      textAt(controllerReference(object), field),
    );
    if (!apiVersion || !kind || SERVICE_KINDS.includes(kind)) return [];
    if (
      [...JOB_RESOURCES, ...OTHER_KINDS].some(
        (listed) => listed.apiVersion === apiVersion && listed.kind === kind,
      )
    )
      return [];
    return [{ apiVersion, kind, metadata: { name, namespace: object.metadata.namespace } }];
  });
}

export const kindNotInspected: Rule = {
  name: 'kind-not-inspected',
  severity: 'note',
  description:
    'An object makes pods, but no rule knows its kind, such as a Tekton PipelineRun. Its templates were not checked. Each kind is reported once.',
  reads: [],
  *check(inventory) {
    const unknown = (object: Manifest): boolean =>
      !isInspected(object) && !BY_LETTERS.has(letters(typeOf(object)));
    const objects = [
      ...inventory.objects.filter((object) => unknown(object) && makesPods(object)),
      ...(inventory.live ? unlistedOwners(inventory) : []),
    ];
    for (const [object] of groupBy(objects, typeOf).values()) {
      yield {
        object,
        path: ['kind'],
        message: inventory.live
          ? `No ${object.kind} of ${object.apiVersion} was inspected, only the pods and Jobs that they have now.`
          : `No rule reads the kind ${object.kind}, so its pod templates were not inspected.`,
        fix: inventory.live
          ? 'Check again when its pods change.'
          : 'Run holdfast check on the cluster while its pods exist.',
      };
    }
  },
};
