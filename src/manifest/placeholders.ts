/** Text that another program was meant to replace before the manifest was used. */
import type { FieldPath } from '../api/problems.ts';
import { valueAt } from '../util/json.ts';
import { truncate } from '../util/text.ts';

interface Form {
  pattern: RegExp;
  sort: 'template' | 'placeholder';
  advice: string;
  /** It may be ordinary text, so it is named only where a field was refused. */
  isWeak?: true;
}

const ACTION = (inside: string): RegExp => new RegExp(String.raw`\{\{-? *(?:${inside})[^{}]{0,200}(?:\}\})?`);

/** Of two that match at one place, the first wins. */
const FORMS: readonly Form[] = [
  {
    pattern: ACTION(String.raw`=|(?:inputs|outputs|workflow|steps|tasks|pod|item)\b(?=[.} ])`),
    sort: 'template',
    advice: 'Argo fills it in as a Workflow runs. Put a value in its place',
  },
  {
    pattern: ACTION(
      String.raw`[.$(]|/\*|(?:if|else|end|range|with|include|template|define|toYaml|tpl|default|required)\b`,
    ),
    sort: 'template',
    advice: 'Render it first, as in: helm template CHART | holdfast ... -f -',
  },
  {
    pattern: /\{\{[^{}]{1,200}\}\}|\{%[^%]{0,200}%\}/,
    sort: 'template',
    advice: 'Render it first with the program that it was written for, such as Jinja, Ansible or Helm',
  },
  {
    pattern: /\$\{[A-Za-z_][^{}]{0,200}\}|\$[A-Z_][A-Z\d_]+\b/,
    sort: 'placeholder',
    advice: 'Fill it in first, as in: envsubst < FILE | holdfast ... -f -',
  },
  {
    pattern: /\$[a-z_]\w*|\$\([\w.-]{1,80}\)|<[A-Za-z][\w -]{1,80}>|(__|%%?|@@?)[A-Z][A-Z\d_]{1,80}\1/,
    sort: 'placeholder',
    advice: 'Put a value in its place',
    isWeak: true,
  },
];

/** Shells, programs and controllers read these fields, and have placeholders of their own. */
const FREE_TEXT =
  /^(command|args|env|envFrom|annotations|data|stringData|script|triggers|subPathExpr|status|rayStartParams|entrypoint|runtimeEnvYAML|arguments|sparkConf|hadoopConf)$/;
const MAX_SEARCHED = 2000;

function explain(text: string, forms: readonly Form[]): string | undefined {
  const head = text.slice(0, MAX_SEARCHED);
  const [first] = forms
    .flatMap((form) => {
      const match = form.pattern.exec(head);
      return match ? [{ ...form, match }] : [];
    })
    .sort((a, b) => a.match.index - b.match.index);
  return first && `an unrendered ${first.sort} (${truncate(first.match[0], 60)}). ${first.advice}`;
}

const STRONG = FORMS.filter(({ isWeak }) => !isWeak);

/** Says what is unrendered in the text and how to render it, if anything is. */
export function unrenderedIn(text: string): string | undefined {
  return text.includes('$') || text.includes('{') ? explain(text, STRONG) : undefined;
}

/** The same for a field that was refused, whose value or whose key may be the placeholder. */
export function unrenderedAt(manifest: unknown, path: FieldPath): string | undefined {
  const isFree = path.slice(0, -1).some((step) => FREE_TEXT.test(String(step)));
  const texts = [valueAt(manifest, ...path), path.at(-1)].filter((text) => typeof text === 'string');
  return texts.map((text) => explain(text, isFree ? STRONG : FORMS)).find(Boolean);
}

/** Every text value outside the fields that hold free text. */
export function* settingsIn(value: unknown, path: FieldPath = []): Generator<[FieldPath, string]> {
  if (typeof value === 'string') yield [path, value];
  if (typeof value !== 'object' || !value) return;
  for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value))
    if (!FREE_TEXT.test(String(key))) yield* settingsIn(member, [...path, key]);
}

/** The placeholders that are valid text where they stand, such as in an image. */
export function placeholdersIn(manifest: unknown): { path: FieldPath; message: string }[] {
  const found = [];
  for (const [path, text] of settingsIn(manifest)) {
    const message = unrenderedIn(text);
    if (message) found.push({ path, message });
  }
  return found;
}
