/** The last words of a Run's failed pods. They come from Incidents, which outlast the pods and their nodes. */
import type { IncidentSpec } from '../../api/incident.ts';
import { LABELS } from '../../api/names.ts';
import type { Run } from '../../api/run.ts';
import { splitMember } from '../../engine/run/tally.ts';
import { type Api, listAll } from '../../kube/api.ts';
import { ignoring } from '../../kube/errors.ts';
import { INCIDENTS } from '../../kube/resources.ts';
import { groupBy } from '../../util/grouping.ts';
import { oneLine, plural, someOf } from '../../util/text.ts';
import { isExcused } from '../../verdict/excused.ts';
import { doneIn } from './sweep.ts';

const MAX_MESSAGES = 5;
const MAX_LINES = 10;

/** Without those of an earlier Run of the same name. None if they cannot be read. */
export async function incidentsOf(api: Api, { metadata }: Run): Promise<{ spec: IncidentSpec }[]> {
  const selection = { namespace: metadata.namespace, labelSelector: `${LABELS.run}=${metadata.name}` };
  const incidents = (await listAll(api, INCIDENTS, selection).catch(ignoring(403, 404))) ?? [];
  return incidents.filter(({ spec }) => spec.owners.some(({ uid }) => uid === metadata.uid));
}

/** The latest failure of each member that counted and left a message, latest first. */
function latestFailures({ status }: Run, incidents: { spec: IncidentSpec }[]): IncidentSpec[] {
  const failures = incidents
    .map(({ spec }) => spec)
    .filter(({ category, collateralOf }) => category === 'Application' && !collateralOf)
    .filter((failure) => failure.terminationMessage && !isExcused(failure, status))
    .toSorted((a, b) => (b.beganAt ?? '').localeCompare(a.beganAt ?? '') || b.pod.localeCompare(a.pod));
  return [...groupBy(failures, ({ member, pod }) => member ?? pod).values()].flatMap(([last]) => last ?? []);
}

export async function lastWordsOf(api: Api, run: Run, shown?: string): Promise<string[]> {
  return run.status?.failures ? lastWordsIn(run, await incidentsOf(api, run), shown) : [];
}

/** One paragraph for each different message. `shown` is a pod whose log has been printed already. */
export function lastWordsIn(run: Run, incidents: { spec: IncidentSpec }[], shown?: string): string[] {
  if (run.status?.phase === 'Succeeded') return [];
  const isDone = doneIn(run);
  const failures = latestFailures(run, incidents).filter(
    ({ pod, member }) => pod !== shown && !isDone(...splitMember(member)),
  );
  const alike = [...groupBy(failures, ({ terminationMessage = '' }) => terminationMessage)];
  const paragraphs = alike.slice(0, MAX_MESSAGES).map(([words, group]) => {
    const lines = words.trimEnd().split('\n').slice(-MAX_LINES);
    const pods = oneLine(someOf(group.map(({ pod, input }) => input ?? pod)));
    return [`The last words of ${pods}:`, ...lines.map((line) => `  ${line}`)].join('\n');
  });
  const untold = alike.slice(MAX_MESSAGES).flatMap(([, group]) => group).length;
  const more = `For ${plural(untold, 'more pod')}, see: holdfast why run/${run.metadata.name} -n ${run.metadata.namespace}`;
  return untold > 0 ? [...paragraphs, more] : paragraphs;
}
