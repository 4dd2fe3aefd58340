/** The list that `--each` names: from a file's bytes to inputs, and from those to what the cluster stores. */
import { createReadStream } from 'node:fs';
import {
  INPUT_LIMITS,
  inputFault,
  type Inputs,
  INPUTS_KEY,
  inputsDigest,
  isBlank,
  linesOf,
} from '../../api/inputs.ts';
import type { Manifest } from '../../api/kubernetes.ts';
import { dnsLabel } from '../../api/names.ts';
import { LIMITS } from '../../api/limits.ts';
import { place } from '../../formats/workloads.ts';
import { decodeStrictly } from '../../manifest/encoding.ts';
import { UserError } from '../../util/errors.ts';
import { readBounded } from '../../util/io.ts';
import { formatCount, plural } from '../../util/text.ts';
import { whyUnreadable } from '../common/files.ts';

/** UTF-16 and CRLF make a file larger than the list in it. */
const MAX_FILE_BYTES = 3 * INPUT_LIMITS.listBytes;
/** A list of up to this size stays in the Run, which etcd stores again at every save. */
const INLINE_BYTES = 16_384;
/** `kubectl apply` copies an object, as JSON, into an annotation of at most 256 KiB. */
const PART_BYTES = 240_000;

const TOO_LARGE = `is larger than ${INPUT_LIMITS.listBytes / 2 ** 20} MiB, the limit for one sweep. Split it, or leave out of the lines what they all share`;

export async function loadInputs(file: string): Promise<string[]> {
  const name = file === '-' ? '<stdin>' : file;
  const bytes = await readBounded(
    file === '-' ? process.stdin : createReadStream(file),
    MAX_FILE_BYTES,
  ).catch((error: unknown) => {
    const isFolder = (error as NodeJS.ErrnoException).code === 'EISDIR';
    const advice = `is a folder. --each takes a list, as in: find ${file} -type f | holdfast run --each - …`;
    throw new UserError(`${name}: ${isFolder ? advice : whyUnreadable(name, error, '--each')}`);
  });
  return parseInputs(bytes, name);
}

export function parseInputs(bytes: Uint8Array, name: string): string[] {
  const refusal = (message: string, line?: number): UserError =>
    new UserError(`${place(name, line)}: ${message}.`);
  if (bytes.length > MAX_FILE_BYTES) throw refusal(TOO_LARGE);
  const decoded = decodeStrictly(bytes);
  if (!decoded.ok) throw refusal(decoded.fault.message, decoded.fault.line);
  const inputs: string[] = [];
  let size = 0;
  for (const [position, line] of linesOf(decoded.text).entries()) {
    // Files that were joined with cat bring their byte order marks along.
    const input = line.replace(/^\ufeff/, '');
    if (isBlank(input)) continue;
    const fault = inputFault(input);
    if (fault) throw refusal(`this line ${fault}. Give one input on each line, in UTF-8`, position + 1);
    inputs.push(input);
    size += Buffer.byteLength(input) + 1;
  }
  if (inputs.length === 0) throw refusal('holds no inputs, so there is nothing to run');
  if (inputs.length > LIMITS.indexes) {
    const limit = formatCount(LIMITS.indexes);
    throw refusal(
      `holds ${plural(inputs.length, 'input')}, and the limit for one sweep is ${limit}. Split it`,
    );
  }
  if (size > INPUT_LIMITS.listBytes) throw refusal(TOO_LARGE);
  return inputs;
}

/** As Go writes it, which is with six bytes for each of these. */
const sizeAsJson = (input: string): number =>
  Buffer.byteLength(JSON.stringify(input).replace(/[<>&\u2028\u2029]|\\[bf]/g, '\\u0000'));

function partsOf(inputs: string[], limit: number): string[][] {
  const parts: string[][] = [];
  let room = 0;
  for (const input of inputs) {
    const size = sizeAsJson(input);
    if (size > room) {
      parts.push([]);
      room = limit;
    }
    parts.at(-1)?.push(input);
    room -= size;
  }
  return parts;
}

/** A ConfigMap is named after its text, so that another list of the same Run name cannot take its place. */
export function storeInputs(values: string[], run: string): { inputs: Inputs; configMaps: Manifest[] } {
  const parts = partsOf(values, PART_BYTES);
  if (parts.length === 1 && Buffer.byteLength(JSON.stringify(values)) <= INLINE_BYTES)
    return { inputs: { values }, configMaps: [] };
  const stored = parts.map((part, position) => {
    const text = `${part.join('\n')}\n`;
    const sha256 = inputsDigest(text);
    return {
      text,
      sha256,
      count: part.length,
      name: dnsLabel(run, `-inputs-${position}-${sha256.slice(0, 8)}`),
    };
  });
  return {
    inputs: { configMaps: stored.map(({ name, count, sha256 }) => ({ name, count, sha256 })) },
    configMaps: stored.map(({ name, text }) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name },
      immutable: true,
      data: { [INPUTS_KEY]: text },
    })),
  };
}
