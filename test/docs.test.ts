import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { parseDispatcherSpec } from '../src/api/dispatcher.ts';
import { parseRunSpec } from '../src/api/run.ts';
import { WAITING_REASONS } from '../src/api/waiting-reasons.ts';
import { crds } from '../src/install/crds.ts';
import { invocationsIn, parseOnly } from './support/invocations.ts';
import { root } from './support/needs.ts';

const pages = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync(join(root, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const read = (page: string) => readFileSync(join(root, page), 'utf8');

const INTRO = `# API reference

This page lists every field of the kinds in \`holdfast.dev/v1\`. \`kubectl explain run.spec.retries\` prints the same text.
If terms such as role and index are new to you, read [Concepts](concepts.md) first. Once a Run exists, you can change only
what is marked *mutable* here, unless a role is \`editable\`.

<!-- Generated from the schemas in src/api by UPDATE_DOCS=1 npx vitest run test/docs. -->`;

/** `ifRequired` is what the column of defaults says of a field that must be there. */
function rows(schema, path: string, ifRequired: string): string[] {
  const { properties = {}, required = [] } = schema.items ?? schema;
  return Object.entries(properties).flatMap(([name, field]) => {
    const values = (field.items ?? field).enum?.map((value) => `\`${value}\``).join(', ');
    const type = values ?? (field.items ? `list of ${field.items.type}s` : field.type);
    const preset =
      typeof field.default === 'object' || field.default === undefined ? '' : `\`${field.default}\``;
    const row = `| \`${path}.${name}\` | ${type} | ${preset || (required.includes(name) ? ifRequired : '')} | ${field.description} |`;
    // The Run's own table has those fields.
    return path === 'spec' && name === 'run'
      ? [row]
      : [row, ...rows(field, `${path}.${name}${field.items ? '[]' : ''}`, ifRequired)];
  });
}

function reference() {
  const table = (...lines: string[]) =>
    ['| Field | Type | Default | Meaning |', '|---|---|---|---|', ...lines].join('\n');
  const sections = crds().flatMap(({ spec: { names, versions } }) => {
    const { description, properties } = versions[0].schema.openAPIV3Schema;
    const { spec, status } = properties;
    // Only the kinds that users write have a status.
    const tables = status
      ? [
          `### What you set in a ${names.kind}`,
          table(...rows(spec, 'spec', 'required')),
          `### What a ${names.kind} reports`,
          table(...rows(status, 'status', 'always set')),
        ]
      : [table(...rows(spec, 'spec', 'always set'))];
    return [`## ${names.kind}`, description, ...tables];
  });
  return `${[INTRO, ...sections].join('\n\n')}\n`;
}

it('the API reference is current', () => {
  if (process.env.UPDATE_DOCS) writeFileSync(join(root, 'docs/reference.md'), reference());
  expect(read('docs/reference.md')).toBe(reference());
});

it('the README lists every page', () => {
  expect(pages.slice(1).filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
});

it('Troubleshooting has a remedy for every reason for which a Run can wait, and for no other', () => {
  const remedies = read('docs/troubleshooting.md').matchAll(/^\| `(\w+)` \| [^|]+ \| [^|]+ \|$/gm);
  expect([...remedies].map(([, reason]) => reason).sort()).toEqual(WAITING_REASONS.toSorted());
});

const anchorsOf = (page: string) =>
  [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

describe.each(pages)('%s', (page) => {
  const blocks = (language: string) =>
    [...read(page).matchAll(new RegExp(`\`\`\`(?:${language})\\n([^]*?)\`\`\``, 'g'))].map(
      ([, text]) => text,
    );

  it('has links that lead somewhere', () => {
    for (const [, path, anchor] of read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?/g)) {
      const target = path ? join(dirname(page), path) : page;
      expect(existsSync(join(root, target)), target).toBe(true);
      if (anchor) expect(anchorsOf(target)).toContain(anchor);
    }
  });

  it('has valid manifests', () => {
    const parsers = { Run: parseRunSpec, Dispatcher: parseDispatcherSpec };
    for (const manifest of blocks('yaml').map((text) => parse(text)))
      expect(parsers[manifest?.kind]?.(manifest.spec).problems).toBeUndefined();
  });

  it('has commands that holdfast accepts, on examples that exist', async () => {
    for (const words of blocks('sh|console').flatMap(invocationsIn)) {
      await parseOnly(words);
      for (const file of words.filter((word) => word.startsWith('examples/')))
        expect(existsSync(join(root, file)), file).toBe(true);
    }
  });
});
