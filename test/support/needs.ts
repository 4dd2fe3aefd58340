import { existsSync } from 'node:fs';
import { describe, it } from 'vitest';
import { root, upstream } from './paths.ts';

export { root, upstream };

export function skipVisibly(need: string, title: string) {
  process.stderr.write(`SKIPPED "${title}": needs ${need}\n`);
  it.skip(`${title} (needs ${need})`, () => {});
}

/** A `describe` that is skipped visibly when something it needs is absent, and fails instead under CI. */
export function describeNeeding(need: string, present: boolean, title: string, body: () => void) {
  if (present) {
    describe(title, body);
  } else if (process.env.CI) {
    it(title, () => {
      throw new Error(`This suite needs ${need}`);
    });
  } else {
    skipVisibly(need, title);
  }
}

/** No machine is required to have other projects' files, so without them this is skipped also under CI. */
export function describeUpstream(title: string, body: () => void) {
  if (existsSync(upstream())) describe(title, body);
  else skipVisibly(`other projects' files in ${upstream()}`, title);
}
