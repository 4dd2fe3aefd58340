/** A sweep's inputs: one line of text for each index of a role, kept in the Run or in ConfigMaps. */
import * as z from 'zod';
import { digest } from '../util/digest.ts';
import { formatCount, truncate } from '../util/text.ts';
import { LIMITS } from './limits.ts';

export const INPUT_LIMITS = {
  /** Of one input, in UTF-8. */
  bytes: 16_384,
  /** Of a role's list. The operator keeps it in memory while the Run lasts. */
  listBytes: 32 * 1024 * 1024,
  values: 10_000,
  configMaps: 1024,
  /** The characters of an input that a pod's annotation, a verdict and a line of output show. */
  shown: 250,
} as const;

export const INPUT_VARIABLE = 'HOLDFAST_INPUT';
/** The key in a ConfigMap that holds inputs, one on each line. */
export const INPUTS_KEY = 'inputs';

const DIGEST_LENGTH = 16;

const part = z.strictObject({
  name: z
    .string()
    .max(253)
    .regex(/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/, "must be a ConfigMap's name")
    .describe(`A ConfigMap in the Run's namespace. Its key ${INPUTS_KEY} has one input on each line.`),
  count: z.int32().min(1).max(LIMITS.indexes).describe('How many inputs it holds.'),
  sha256: z
    .string()
    .max(64)
    .regex(/^[0-9a-f]{8,}$/, 'must be at least the first 8 digits of a SHA-256')
    .optional()
    .describe('The SHA-256 of its text, or the start of it. No pod starts if the text is different.'),
});

export const inputsSchema = z.strictObject({
  values: z
    .array(
      z
        .string()
        .max(INPUT_LIMITS.bytes)
        // oxlint-disable-next-line no-control-regex
        .regex(/^[^\x00\n]+$/, 'must be one line of text'),
    )
    .max(INPUT_LIMITS.values)
    .optional()
    .describe(
      'The inputs themselves. Use this only for short lists, since every save of the Run writes them again.',
    ),
  configMaps: z
    .array(part)
    .max(INPUT_LIMITS.configMaps)
    .optional()
    .describe('The ConfigMaps that hold them, in order. Give either this or values.'),
});

export type Inputs = z.output<typeof inputsSchema>;
export type InputsPart = z.output<typeof part>;

/** Each role's inputs, by index. A role without any is absent. */
export type InputLists = ReadonlyMap<string, readonly string[]>;

export const isSweep = ({ roles }: { roles: { inputs?: Inputs }[] }): boolean =>
  roles.some(({ inputs }) => inputs);

export function inputCount({ values = [], configMaps = [] }: Inputs): number {
  return configMaps.reduce((sum, { count }) => sum + count, values.length);
}

export const inputsDigest = (text: string): string => digest(DIGEST_LENGTH, text);

export const shortInput = (input: string): string => truncate(input, INPUT_LIMITS.shown);

/** The inputs in a ConfigMap's text, or what is wrong with it, as the end of a sentence about the ConfigMap. */
export function inputsIn(text: string | undefined, { count, sha256 }: InputsPart): string[] | string {
  if (text === undefined) return `has no key "${INPUTS_KEY}"`;
  if (sha256 && digest(sha256.length, text) !== sha256)
    return 'holds another list than the one that the Run was made with';
  const inputs = linesOf(text).filter((line) => !isBlank(line));
  if (inputs.length !== count) return `holds ${inputs.length} inputs, and the Run expects ${count}`;
  const fault = inputs.map(inputFault).find(Boolean);
  return fault ? `has a line that ${fault}` : inputs;
}

export const linesOf = (text: string): string[] => text.split(/\r\n?|\n/);

export const isBlank = (line: string): boolean => /^[ \t]*$/.test(line);

/** Why no program could be given this line. */
export function inputFault(line: string): string | undefined {
  if (line.includes('\0')) return 'holds a NUL byte, which no argument or variable can';
  const bytes = Buffer.byteLength(line);
  if (bytes <= INPUT_LIMITS.bytes) return undefined;
  return `is ${formatCount(bytes)} bytes long, and the limit for one input is ${formatCount(INPUT_LIMITS.bytes)}`;
}
