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

function rows(schema, path: string): string[] {
  const { properties = {}, required = [] } = schema.items ?? schema;
  return Object.entries(properties).flatMap(([name, field]) => {
    const values = (field.items ?? field).enum?.map((value) => `\`${value}\``).join(', ');
    const type = values ?? (field.items ? `list of ${field.items.type}s` : field.type);
    const preset =
      typeof field.default === 'object' || field.default === undefined ? '' : `\`${field.default}\``;
    const row = `| \`${path}.${name}\` | ${type} | ${preset || (required.includes(name) ? 'always set' : '')} | ${field.description} |`;
    // The Run's own table has those fields.
    return path === 'spec' && name === 'run'
      ? [row]
      : [row, ...rows(field, `${path}.${name}${field.items ? '[]' : ''}`)];
  });
}

function reference() {
  const sections = crds().map(({ spec: { names, versions } }) => {
    const { description, properties } = versions[0].schema.openAPIV3Schema;
    const fields = ['spec', 'status'].flatMap((part) =>
      properties[part] ? rows(properties[part], part) : [],
    );
    return [
      `## ${names.kind}`,
      '',
      description,
      '',
      '| Field | Type | Default | Meaning |',
      '|---|---|---|---|',
      ...fields,
    ].join('\n');
  });
  const intro =
    'The kinds of `holdfast.dev/v1`, as `kubectl explain` describes them. This page is generated from the schemas in\n`src/api` by `UPDATE_DOCS=1 npx vitest run test/docs`.';
  return `${['# API reference', intro, ...sections].join('\n\n')}\n`;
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
