/** From the flags of `holdfast install` to the chart's values. */
import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { parse } from 'yaml';
import { adoptWordOf } from '../../api/job-kinds.ts';
import { UserError } from '../../util/errors.ts';
import { messageOf } from '../../util/text.ts';
import { isRecord, nestedAt } from '../../util/json.ts';
import { type Values, valuesOf } from '../../install/values.ts';
import { parseAllowance } from '../../queues/allow-list.ts';
import { decodeText } from '../../util/encoding.ts';

export interface SettingOptions {
  values?: string[];
  set?: string[];
  image?: string;
  observeOnly?: boolean;
  logFallback?: boolean;
  adopt?: string[];
}

async function layerIn(file: string): Promise<object> {
  let content: unknown;
  try {
    const bytes = await (file === '-' ? buffer(process.stdin) : readFile(file));
    content = parse(decodeText(bytes), { version: '1.1' }) ?? {};
  } catch (error) {
    throw new UserError(`cannot read the values in ${file}: ${messageOf(error)}`);
  }
  if (!isRecord(content)) throw new UserError(`the values in ${file} must be a map.`);
  return content;
}

/** As Helm reads it. */
function typed(written: string): unknown {
  const [, items] = /^\{(.*)\}$/s.exec(written) ?? [];
  if (items !== undefined) return items ? items.split(',').map(typed) : [];
  return /^(true|false|null|0|-?[1-9]\d{0,14})$/.test(written) ? JSON.parse(written) : written;
}

function layerOf(assignment: string): object {
  const [, key, written = ''] = /^([^=]+)=(.*)$/s.exec(assignment) ?? [];
  if (!key) throw new UserError(`--set ${assignment}: it must be KEY=VALUE.`);
  if (key.includes('['))
    throw new UserError(`--set ${assignment}: write a list as {a,b}, or in a file for -f.`);
  const steps = key.split(/(?<!\\)\./).map((step) => step.replaceAll('\\.', '.'));
  return nestedAt(steps, typed(written)) as object;
}

/** The two parts are joined with a colon again, so a digest comes through whole. */
function imageOf(reference: string): object {
  const [, repository = reference, tag] = /^(.*):([^:/]*)$/s.exec(reference) ?? [];
  return { repository, ...(tag !== undefined && { tag }) };
}

/** Flags outrank `--set`, which outranks files. */
export async function readValues(options: SettingOptions): Promise<Values> {
  const { values = [], set = [], image, observeOnly, logFallback, adopt } = options;
  const result = valuesOf([
    ...(await Promise.all(values.map(layerIn))),
    ...set.map(layerOf),
    {
      ...(image !== undefined && { image: imageOf(image) }),
      ...(observeOnly && { observeOnly }),
      ...(logFallback === false && { logFallback }),
      ...(adopt && { adopt: adopt.map(adoptWordOf) }),
    },
  ]);
  // The operator would refuse it too, but only once it is deployed.
  for (const [index, place] of result.allowQueues.entries()) {
    try {
      parseAllowance(place);
    } catch (error) {
      throw new UserError(`the values are not valid: allowQueues[${index}]: ${messageOf(error)}`);
    }
  }
  return result;
}
