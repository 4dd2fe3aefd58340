import { existsSync } from 'node:fs';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import base, { SLOW } from '../vitest.config.ts';
import { upstream } from './support/paths.ts';

/** `npm test` runs these on stand-in CRDs. Here they run again on other projects' own, where those are at hand. */
const ON_UPSTREAM_CRDS = [
  'test/cli/check.test.ts',
  'test/adoption/peers.test.ts',
  'test/adoption/hand-over.test.ts',
  'test/operator/kueue.test.ts',
];

const upstreamCrds = existsSync(upstream());
const FILES = [...SLOW, ...(upstreamCrds ? ON_UPSTREAM_CRDS : [])];

/** A long file that started last would leave a core idle. */
class AsListed extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const place = ({ moduleId }: TestSpecification) => FILES.findIndex((file) => moduleId.endsWith(file));
    return files.toSorted((a, b) => place(a) - place(b));
  }
}

export default defineConfig({
  test: {
    ...base.test,
    include: FILES,
    exclude: [],
    provide: { upstreamCrds },
    sequence: { sequencer: AsListed },
  },
});
