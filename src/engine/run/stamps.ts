/** The labels, annotations and variables that differ from pod to pod of a role. */
import { createHash } from 'node:crypto';
import { memberHostname } from '../../api/names.ts';
import type { Run } from '../../api/run.ts';
import { placeInSlice } from '../../api/run-peers.ts';
import type { Role } from '../../api/run-spec.ts';

type Stamped = { role: Role; index: number; failures?: number };

export function expandStamp(
  text: string,
  { metadata, status }: Run,
  { role, index, failures = 0 }: Stamped,
): string {
  const [slice, inSlice] = placeInSlice(role.members, index);
  const values: Record<string, () => string | number> = {
    RUN: () => metadata.name,
    INDEX: () => index,
    FAILURES: () => failures,
    RETRIES: () => (status?.failures ?? 0) + (status?.disruptions ?? 0),
    SLICE: () => slice,
    INDEX_IN_SLICE: () => inSlice,
    SLICE_KEY: () => {
      const name = memberHostname(metadata.name, role, index).replace(/-\d+$/, '');
      return createHash('sha1').update(`${metadata.namespace}/${name}`).digest('hex');
    },
  };
  return text
    .replace(/\$\((SLICE|INDEX)\+(\d+)\)/g, (_, name: string, offset: string) =>
      String(Number(values[name]?.()) + Number(offset)),
    )
    .replace(/\$\(([A-Z_]+)\)/g, (whole, name: string) => String(values[name]?.() ?? whole));
}

export function stamped(
  field: 'labels' | 'annotations' | 'env',
  run: Run,
  member: Stamped,
): Record<string, string> {
  const { role, index } = member;
  return Object.fromEntries(
    (role.members?.[field] ?? [])
      .filter((stamp) => (stamp.index ?? index) === index)
      .map(({ key, value }) => [key, expandStamp(value, run, member)]),
  );
}
