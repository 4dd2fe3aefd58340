/** A packed pod's command is a shell, which the user never asked for, so its absence needs explaining. */
import type { Pod } from '../../api/kubernetes.ts';
import { packOf, SHELL } from '../../api/packs.ts';
import type { Ending, Judgement } from '../evidence.ts';

const NO_SHELL = `Its image has no ${SHELL}, which indexesPerPod needs to run one index after another.`;

export const lacksShell = ({ summary }: Ending): boolean => summary === NO_SHELL;

export function withMissingShell(judgement: Judgement, pod: Pod): Judgement {
  const { cause, summary } = judgement;
  const isMissing =
    cause === 'BadCommand' && summary.includes(SHELL) && /no such file|not found/i.test(summary);
  if (!isMissing || !packOf(pod)) return judgement;
  const remedy = `Use an image that has ${SHELL}, or give each index a pod of its own: leave out indexesPerPod (--per-pod).`;
  return { ...judgement, summary: NO_SHELL, remedy };
}
