/** An annotation in the right place that the autoscaler does not recognise. */
import { truncate } from '../../util/text.ts';
import {
  asksForProtection,
  DO_NOT_CONSOLIDATE,
  DO_NOT_DISRUPT,
  DO_NOT_EVICT,
  isCovered,
  isDuration,
  meaningOf,
  type Mention,
  mentionsOf,
  protectiveValue,
  readerOf,
  SAFE_TO_EVICT,
} from '../annotations.ts';
import { isBefore, titleOf, type Version } from '../components.ts';
import type { Inventory } from '../inventory.ts';
import { KINDS, WORKLOAD_KINDS } from '../kinds.ts';
import { isAutoMode } from '../node-groups.ts';
import type { Rule } from '../rule.ts';

const READS = [...WORKLOAD_KINDS, KINDS.node];
const DO_NOT_DISRUPT_SINCE: Version = [0, 32, 0];

/** Those that an autoscaler would read, were they written rightly. */
function wellPlaced(inventory: Inventory): Mention[] {
  return mentionsOf(inventory).filter(({ on, asLabel }) => !asLabel && (on === 'pod' || on === 'node'));
}

const isUnquoted = (value: unknown): boolean => typeof value === 'boolean' || typeof value === 'number';

export const misspeltAnnotation: Rule = {
  name: 'misspelt-annotation',
  severity: 'error',
  description:
    "An autoscaler's annotation has a typo, the wrong case, or a wrong or missing prefix, so it is ignored.",
  autoFix: 'corrects the key',
  reads: READS,
  *check(inventory) {
    for (const { object, path, key, intended, siblings } of wellPlaced(inventory)) {
      if (intended in siblings) continue;
      yield {
        object,
        path,
        message: `${readerOf(intended)} does not know ${key} and ignores it.`,
        fix: `Spell it ${intended}.`,
        edits: [{ action: 'rename', path, key: intended }],
      };
    }
  },
};

export const unquotedAnnotation: Rule = {
  name: 'unquoted-annotation',
  severity: 'error',
  description:
    'The value is `true`, `false`, `no` or a number, without quotes. Annotations must be strings, so the object or its pods are refused.',
  autoFix: 'writes `"true"` or `"false"`',
  reads: [],
  *check(inventory) {
    for (const { object, path, key, value, intended } of mentionsOf(inventory)) {
      if (!isUnquoted(value)) continue;
      const meant = meaningOf(value);
      yield {
        object,
        path,
        message: `The value of ${key} is a ${typeof value}, not a string, so Kubernetes refuses it.`,
        fix: `Write "${meant ?? protectiveValue(intended)}", in quotes.`,
        edits: meant ? [{ action: 'set', path, value: meant }] : undefined,
      };
    }
  },
};

function isLegal({ intended, value, on }: Mention): boolean {
  if (value === 'true' || value === 'false') return true;
  if (intended === SAFE_TO_EVICT) return value === 'on-completion';
  return intended === DO_NOT_DISRUPT && on === 'pod' && isDuration(value);
}

export const wrongAnnotationValue: Rule = {
  name: 'wrong-annotation-value',
  severity: 'error',
  description: 'The autoscaler ignores the value. Examples are `"False"`, `"no"`, `"1d"` and an empty one.',
  autoFix: 'writes `"true"` or `"false"`, if the value plainly means one of them',
  reads: READS,
  *check(inventory) {
    for (const mention of wellPlaced(inventory)) {
      const { object, path, value, intended } = mention;
      if (isUnquoted(value) || isLegal(mention)) continue;
      const meant = meaningOf(value);
      const duration = intended === DO_NOT_DISRUPT && !meant ? ', or on a pod a duration such as "36h"' : '';
      yield {
        object,
        path,
        message: `${readerOf(intended)} compares ${intended} exactly, and ignores ${truncate(JSON.stringify(value ?? ''), 60)}.`,
        fix: `Write "${meant ?? protectiveValue(intended)}"${duration}.`,
        edits: meant ? [{ action: 'set', path, value: meant }] : undefined,
      };
    }
  },
};

export const retiredAnnotation: Rule = {
  name: 'retired-annotation',
  severity: 'error',
  description:
    'Karpenter has ignored `karpenter.sh/do-not-evict` and `do-not-consolidate` since 1.0. If yours is older, this is only a warning.',
  autoFix: 'renames it to `karpenter.sh/do-not-disrupt`',
  reads: READS,
  *check(inventory) {
    const version = inventory.installed('Karpenter')[0]?.version;
    if (isBefore(version, DO_NOT_DISRUPT_SINCE)) return;
    for (const mention of wellPlaced(inventory)) {
      const { object, path, key, on, siblings } = mention;
      if (key !== (on === 'pod' ? DO_NOT_EVICT : DO_NOT_CONSOLIDATE)) continue;
      if (DO_NOT_DISRUPT in siblings || isCovered(inventory, mention)) continue;
      yield {
        object,
        path,
        severity: isBefore(version, [1, 0, 0]) ? 'warning' : undefined,
        message: `From 1.0 Karpenter ignores ${key}, and may remove the node.`,
        fix: `Use ${DO_NOT_DISRUPT}: "true".`,
        edits: [{ action: 'rename', path, key: DO_NOT_DISRUPT }],
      };
    }
  },
};

function firstRelease({ key, value }: Mention): Version | undefined {
  if (key === SAFE_TO_EVICT && value === 'on-completion') return [1, 36, 0];
  if (key !== DO_NOT_DISRUPT) return undefined;
  return isDuration(value) ? [1, 12, 0] : DO_NOT_DISRUPT_SINCE;
}

export const annotationTooNew: Rule = {
  name: 'annotation-too-new',
  severity: 'error',
  description:
    'Your autoscaler is too old for the annotation. `on-completion` needs Cluster Autoscaler 1.36. `do-not-disrupt` needs Karpenter 0.32, or 1.12 if its value is a duration. If the release is unknown, `on-completion` and durations get a note.',
  reads: READS,
  *check(inventory) {
    for (const mention of wellPlaced(inventory)) {
      const { object, path, key, value } = mention;
      const since = firstRelease(mention);
      if (!since || !asksForProtection(key, value)) continue;
      const release = `${readerOf(key)} ${since[0]}.${since[1]}`;
      const known = inventory.installed(readerOf(key)).filter(({ version }) => version);
      const old = known.find(({ version }) => isBefore(version, since));
      const instead = isBefore(old?.version, DO_NOT_DISRUPT_SINCE) ? DO_NOT_EVICT : key;
      if (!old && (known.length > 0 || since === DO_NOT_DISRUPT_SINCE)) continue;
      yield {
        object,
        path,
        severity: old ? undefined : 'note',
        message: `${old ? titleOf(old) : `Any release before ${release}`} ignores ${key}: ${JSON.stringify(value)}, and may evict the pods.`,
        fix: `Run ${release} or later, or use ${instead}: "${protectiveValue(instead)}".`,
      };
    }
  },
};

export const annotationForOtherAutoscaler: Rule = {
  name: 'annotation-for-other-autoscaler',
  severity: 'warning',
  description:
    "The pods have Cluster Autoscaler's annotation and only Karpenter was found, or the other way round.",
  reads: WORKLOAD_KINDS,
  *check(inventory) {
    const hasAutoMode = inventory.all(KINDS.nodePool).some(isAutoMode);
    for (const mention of wellPlaced(inventory)) {
      const { object, path, key, value, on, siblings } = mention;
      if (on !== 'pod' || (key !== SAFE_TO_EVICT && key !== DO_NOT_DISRUPT)) continue;
      const other = key === SAFE_TO_EVICT ? DO_NOT_DISRUPT : SAFE_TO_EVICT;
      const [installed] = inventory.installed(readerOf(other));
      const hosted = hasAutoMode && other === DO_NOT_DISRUPT ? "EKS Auto Mode's Karpenter" : undefined;
      const title = installed ? titleOf(installed) : hosted;
      if (!title || inventory.installed(readerOf(key)).length > 0 || !asksForProtection(key, value)) continue;
      if (other in siblings || (other === DO_NOT_DISRUPT && DO_NOT_EVICT in siblings)) continue;
      if (isCovered(inventory, mention)) continue;
      yield {
        object,
        path,
        message: `${key} is for ${readerOf(key)}. ${title} runs here, ignores it and may evict the pods.`,
        fix: `Add ${other}: "${protectiveValue(other)}" beside it.`,
      };
    }
  },
};
