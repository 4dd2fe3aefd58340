import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** A path among other projects' CRDs and examples, which are kept outside the repository: see CONTRIBUTING.md. */
export const upstream = (...parts: string[]) =>
  join(process.env.HOLDFAST_SHARED || join(root, '../shared'), 'upstream', ...parts);
