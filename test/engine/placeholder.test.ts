/** `{}` and `HOLDFAST_INPUT`, from a Run's template through the kubelet's expansion to real shells. */
import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseRunSpec } from '../../src/api/run.ts';
import { buildPod } from '../../src/engine/run/objects.ts';
import { asLiteral, withPlaceholder } from '../../src/engine/run/placeholder.ts';
import { expand } from '../../src/sandbox/node/environment.ts';
import { role, template } from '../support/builders.ts';

const AWKWARD = `a  b'; $(echo x) \`echo y\` "$HOME" $$ $(HOLDFAST_INDEX) * \\ {} $é 日本`;

/** The words and variables that the kubelet makes of a command as typed. */
function started(typed: string[], input: string) {
  const [command, args] = [typed.slice(0, 2).map(asLiteral), typed.slice(2).map(asLiteral)];
  const containers = [{ name: 'main', image: 'work', command, args }];
  const { spec } = parseRunSpec({
    roles: [role({ inputs: { values: [input] }, template: template({ containers }) })],
  });
  const run = { metadata: { name: 'r', uid: 'u' }, spec };
  const [container] = buildPod(run, { role: spec.roles[0], index: 0, attempt: 0 }).spec.containers;
  const variables = new Map();
  for (const { name, value } of container.env) variables.set(name, expand(value, variables));
  const words = [...container.command, ...container.args].map((word) => expand(word, variables));
  return { words, env: Object.fromEntries(variables) };
}

function output(typed: string[], input = AWKWARD): string {
  const { words, env } = started(typed, input);
  return execFileSync(words[0], words.slice(1), {
    env: { PATH: process.env.PATH, ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
    encoding: 'utf8',
  });
}

describe('an input', () => {
  it('reaches the variable and the arguments exactly, and the rest of the command is as typed', () => {
    const pieces = fc.constantFrom(
      '$',
      '$$',
      '(',
      ')',
      '$(HOLDFAST_INDEX)',
      '{}',
      '{',
      '}',
      'é',
      ' ',
      "'",
      'a',
    );
    const text = fc.array(pieces, { minLength: 1 }).map((all) => all.join(''));
    fc.assert(
      fc.property(text, text, (input, word) => {
        const { words, env } = started(['convert', word, '{}'], input);
        expect(env.HOLDFAST_INPUT).toBe(input);
        expect(words).toEqual(['convert', word.split('{}').join(input), input]);
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  describe.each(['sh', 'bash'])('stays one word of text in %s -c', (shell) => {
    it.each([
      [`printf '<%s>' {} out`, '<@><out>'],
      [`printf '<%s>' "{}" '{}' x{}.y "in/{}.z" 'it is {}'`, '<@><@><x@.y><in/@.z><it is @>'],
      [`printf '<%s>' "it's {}" \\' {} \\" {}`, `<it's @><'><@><"><@>`],
      [`printf '<%s>' "$(printf '[%s]' {} '{}') {}"`, '<[@][@] @>'],
      ['printf "<%s>" "`printf [%s] {}`"', '<[@]>'],
      [`(printf '<%s>' {}) # it's\nprintf '<%s>' {} $((1 << 2)) {} '#' {}`, '<@><@><4><@><#><@>'],
      [`x={}; case {} in "$x") printf '<%s>' {};; esac`, '<@>'],
      [`cat <<END # it's\nit's {}\nEND\nprintf '<%s>' {}`, "it's @\n<@>"],
      [`cat <<'END'\nd = {} "\nEND\nprintf '<%s>' {}`, 'd = {} "\n<@>'],
      [`printf '<%s>' \\{} "$HOLDFAST_INPUT"`, '<{}><@>'],
    ])('%s', (script, expected) => {
      expect(output([shell, '-c', script])).toBe(expected.split('@').join(AWKWARD));
    });
  });

  it.each(['sh', 'bash'])('can be a number in the arithmetic of %s', (shell) => {
    expect(output([shell, '-c', `printf '<%s>' $(( ({} + 1) * {} )) "$(({}))" '{}'`], '7')).toBe(
      '<56><7><7>',
    );
  });

  it.each([
    [['/bin/bash', '-euo', 'pipefail', '-c', 'printf "<%s>" {}']],
    [['env', 'A=1', 'timeout', '9', 'sh', '-ec', '--', 'printf "<%s>" {}']],
    [['sh', '-c', 'printf "<%s>" "$1"', 'sh', '{}']],
    [['node', '-e', 'const o = {}; process.stdout.write(`<${process.argv[1]}>`)', '{}']],
  ])('stays text in %j', (typed) => {
    expect(output(typed)).toBe(`<${AWKWARD}>`);
  });

  it.each([
    [
      ['python3', '-u', '-c', 'd = {}', '{}'],
      ['python3', '-u', '-c', 'd = {}', '$(X)'],
    ],
    [
      ['python3', '-W', 'ignore', '-c', 'd = {}'],
      ['python3', '-W', 'ignore', '-c', 'd = {}'],
    ],
    [
      ['python3', 'fit.py', '-c', '{}'],
      ['python3', 'fit.py', '-c', '$(X)'],
    ],
    [
      ['python3', '-m', 'fit', '-c', '{}'],
      ['python3', '-m', 'fit', '-c', '$(X)'],
    ],
    [
      ['bash', 'fit.sh', '-c', '{}'],
      ['bash', 'fit.sh', '-c', '$(X)'],
    ],
    [
      ['wc', '-c', '{}'],
      ['wc', '-c', '$(X)'],
    ],
  ])('is an argument, and never code, in %j', (words, expected) => {
    expect(withPlaceholder(words, 'X')).toEqual(expected);
  });
});
