/** Values that are not what their field takes, and that the other rules would pass over. */
import type { Manifest } from '../../api/kubernetes.ts';
import { formatPath } from '../../api/problems.ts';
import { placeholdersIn, settingsIn } from '../../manifest/placeholders.ts';
import { isInspected } from '../coverage.ts';
import { typeOf } from '../fields.ts';
import type { Inventory } from '../inventory.ts';
import { KINDS } from '../kinds.ts';
import { isArgo } from '../pod-fields.ts';
import type { Rule } from '../rule.ts';

const NOT_TEXT =
  /^(backoffLimit(PerIndex)?|maxFailedIndexes|completions|parallelism|replicas|priority|maxRestarts|maxRetry|minSuccess|(activeDeadline|startingDeadline|terminationGracePeriod|toleration|timeout)Seconds|ttlSecondsAfterFinished|suspend|globalDefault|enableDynamicWorker)$/;
const TEXT_MAPS = /^(labels|matchLabels|nodeSelector|selector|metadata|volumeAttributes)$/;

/** A cluster has accepted its objects, `invalid-run` reads every field of a Run, and Argo fills in text itself. */
const written = (inventory: Inventory): Manifest[] =>
  inventory.live
    ? []
    : inventory.objects.filter(
        (object) => isInspected(object) && typeOf(object) !== KINDS.run && !isArgo(object),
      );

export const quotedNumber: Rule = {
  name: 'quoted-number',
  severity: 'error',
  description:
    'A number or a boolean is in quotes, as in `backoffLimit: "0"`, so the cluster will refuse the object. The other rules read the number as you meant it.',
  reads: [],
  *check(inventory) {
    for (const object of written(inventory)) {
      for (const [path, text] of settingsIn(object)) {
        const field = String(path.at(-1));
        if (!NOT_TEXT.test(field) || !/^(-?\d+|true|false)$/.test(text)) continue;
        if (path.slice(-3, -1).some((step) => TEXT_MAPS.test(String(step)))) continue;
        const message = `${field} is the text "${text}", so the cluster refuses this object.`;
        yield { object, path, message, fix: `Remove the quotes: ${field}: ${text}` };
      }
    }
  },
};

export const unrenderedPlaceholder: Rule = {
  name: 'unrendered-placeholder',
  severity: 'note',
  description:
    'A field still holds a `${VAR}` or a template expression, so no rule could read its value. Each object is reported once. Commands, variables and annotations may hold any text.',
  reads: [],
  *check(inventory) {
    for (const object of written(inventory)) {
      const [first, ...rest] = placeholdersIn(object);
      if (!first) continue;
      const { path } = first;
      const [what, fix] = first.message.split(/(?<=\))\. /);
      const others = rest.length > 0 ? `, nor ${rest.length} more of the kind` : '';
      yield {
        object,
        path,
        message: `${formatPath(path)} is ${what}, so it was not checked${others}.`,
        fix: `${fix}.`,
      };
    }
  },
};
