/** Daily totals made by hand. */
import { DAY, emptyDay } from '../../src/engine/totals/day.ts';
import { itemsOf, sumItems } from '../../src/engine/totals/sums.ts';

export const HOUR = 3600;
export const START = Date.parse('2026-03-01T00:00:00Z');

export const heading = (fields = {}) => ({
  kind: 'ran',
  namespace: 'a',
  labels: '',
  pool: 'gpu',
  capacity: 'spot',
  cause: '',
  actor: '',
  ...fields,
});

/** Of pods with 4 CPUs and 1 GPU. */
export const entry = (hours: number, fields = {}) => ({
  ...heading(),
  seconds: hours * HOUR,
  cpuSeconds: 4 * hours * HOUR,
  gpuSeconds: hours * HOUR,
  endings: 0,
  ...fields,
});

export const dayOf = (settled: object[], start = START) => ({
  ...emptyDay(start),
  labels: ['team'],
  watches: [{ from: start, until: start + DAY, settledUntil: start + DAY }],
  settled,
});

const LOSSES = [
  ['SpotReclaimed', ''],
  ['ScaleDown', 'Karpenter'],
  ['Evicted', 'ops@example.com'],
  ['NodeLost', ''],
  ['Error', ''],
  ['OutOfMemory', ''],
];
const PLACES = [
  { pool: 'gpu', capacity: 'spot' },
  { pool: 'gpu', capacity: 'on-demand' },
  { pool: 'general', capacity: 'spot', gpuSeconds: 0 },
];

/** Every team runs in three places, and loses time there to six causes: 24 entries for each. */
export function busyDay(teams: number, start: number) {
  const entries = Array.from({ length: teams }, (_, team) =>
    PLACES.flatMap((place, p) => {
      const own = { ...place, namespace: `team-${team}`, labels: `team=team-${team},project=p${team % 7}` };
      const size = 1 + ((team * 37 + p * 11 + start / DAY) % 101) / 7.3;
      return [
        entry(100 * size, own),
        entry(size / 3, { ...own, kind: 'held', cause: 'Underused' }),
        ...LOSSES.map(([cause, actor], c) =>
          entry((size * (1 + ((team + c) % 9))) / 7, {
            ...own,
            kind: team % 3 ? 'lostUpTo' : 'lost',
            cause,
            actor,
            endings: 2,
          }),
        ),
      ];
    }),
  );
  return dayOf(entries.flat(), start);
}

export const sumDays = (days, by, { namespace } = {}) => sumItems(itemsOf(days, namespace), by, () => ({}));
