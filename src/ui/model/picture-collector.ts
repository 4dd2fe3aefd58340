import type { InputLists } from '../../api/inputs.ts';
import { Collector } from '../../verdict/collector.ts';
import type { Workload } from '../../verdict/evidence.ts';
import type { ReadObject } from '../../verdict/read/objects.ts';
import { isRecord } from '../../util/json.ts';

/** A live picture is drawn again and again from copies that never change, so each is checked once. */
const checked = new WeakMap<object, ReadObject | undefined>();
const untrimmed = new WeakMap<Workload, Record<string, unknown>>();

/** Also keeps the parts of jobs that verdicts do not read and a picture does: their sizes and ledgers. */
export class PictureCollector extends Collector {
  /** Of the job in question, where they could be read. */
  inputs: InputLists = new Map();

  whole(job: Workload): Workload {
    const { spec, status } = untrimmed.get(job) ?? {};
    return { ...job, spec: isRecord(spec) ? spec : job.spec, status: isRecord(status) ? status : job.status };
  }

  protected override read(value: unknown): ReadObject | undefined {
    if (!isRecord(value)) return undefined;
    if (!checked.has(value)) checked.set(value, super.read(value));
    const read = checked.get(value);
    if (read?.kind === 'Workload') untrimmed.set(read.object, value);
    return read;
  }
}
