/** Bands as numbered rows, and a cursor that moves among them. */
import { type Attempt, type Band, isBad } from '../model/shapes.ts';

export interface Place {
  row: number;
  attempt?: Attempt;
}

export const labelOf = ({ name, index, inputs }: Band, offset = 0): string =>
  inputs?.[offset] ?? (index === undefined ? name : `${name} ${index + offset}`.trim());

export const lastSeen = ({ endedAt, startedAt, createdAt }: Attempt): number | undefined =>
  endedAt ?? startedAt ?? createdAt;

export class Rows {
  readonly bands: readonly Band[];
  readonly count: number;
  /** Each band's first row. */
  readonly #starts: number[] = [];
  readonly #places = new Map<string, Required<Place>>();

  constructor(bands: readonly Band[]) {
    let row = 0;
    for (const band of bands) {
      this.#starts.push(row);
      for (const attempt of band.attempts) this.#places.set(attempt.id, { row, attempt });
      row += band.count;
    }
    this.bands = bands;
    this.count = row;
  }

  /** The bands that have a row from `first` to `last`, each with its own first row. */
  *between(first: number, last: number): Generator<[Band, number]> {
    let [low, high] = [0, this.bands.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((this.#starts[middle] ?? 0) <= first) low = middle;
      else high = middle - 1;
    }
    for (let i = low; first < this.count; i++) {
      const [band, start] = [this.bands[i], this.#starts[i] ?? 0];
      if (!band || start > last) return;
      yield [band, start];
    }
  }

  at(row: number): { band: Band; label: string } | undefined {
    for (const [band, start] of this.between(row, row)) return { band, label: labelOf(band, row - start) };
    return undefined;
  }

  find(attempt: string | undefined): Place | undefined {
    return this.#places.get(attempt ?? '');
  }

  /** The row, at its attempt that is nearest in time to `from`'s. */
  toRow(wanted: number, from?: Place): Place {
    const row = Math.max(0, Math.min(wanted, this.count - 1));
    const time = (from?.attempt && lastSeen(from.attempt)) ?? 0;
    const distance = (attempt: Attempt): number => Math.abs((lastSeen(attempt) ?? 0) - time);
    const [attempt] = (this.at(row)?.band.attempts ?? []).toSorted((a, b) => distance(a) - distance(b));
    return { row, attempt };
  }

  along(from: Place, step: 1 | -1): Place {
    const attempts = this.at(from.row)?.band.attempts ?? [];
    const position = attempts.findIndex(({ id }) => id === from.attempt?.id);
    return { row: from.row, attempt: attempts[position + step] ?? from.attempt };
  }

  /** The next or previous bad ending in time order. It wraps around. */
  nextBad(from: Place | undefined, step: 1 | -1): Place | undefined {
    const bad = [...this.#places.values()]
      .filter(({ attempt }) => isBad(attempt.outcome))
      .sort((a, b) => (lastSeen(a.attempt) ?? 0) - (lastSeen(b.attempt) ?? 0));
    const position = bad.findIndex(({ attempt }) => attempt.id === from?.attempt?.id);
    return position < 0 ? bad.at(step === 1 ? 0 : -1) : bad.at((position + step) % bad.length);
  }
}
