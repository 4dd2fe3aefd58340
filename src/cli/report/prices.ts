/** Reads a file of prices, as a spreadsheet or an editor saved it. What could be read in two ways is refused. */
import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { parse as parseCsv } from 'csv-parse/sync';
import { parse } from 'yaml';
import type { Price, PriceList } from '../../engine/totals/money.ts';
import { decode } from '../../manifest/encoding.ts';
import { UserError } from '../../util/errors.ts';
import { messageOf, truncate } from '../../util/text.ts';
import { whyUnreadable } from '../common/files.ts';

/** One price as it was written, and where. */
interface Written {
  where: string;
  cells: [name: string, value: unknown][];
  hasDecimalComma?: boolean;
}

const FIELDS: [keyof Price | 'currency' | 'remark', RegExp][] = [
  ['pool', /^(node)?pool$/],
  ['capacity', /^capacity(type)?$/],
  ['cpuHour', /^(price)?(per)?v?cpu(per)?hour$/],
  ['gpuHour', /^(price)?(per)?gpu(per)?hour$/],
  ['currency', /^currency$/],
  ['remark', /^(notes?|comments?|description|source)$/],
];
const CAPACITIES = new Map(['spot', 'on-demand', 'reserved'].map((type) => [type.replace('-', ''), type]));
const EXAMPLE = 'A file of prices has the columns pool, capacity, cpuHour and gpuHour';

const letters = (text: string): string => text.toLowerCase().replace(/[^a-z]/g, '');
const quoted = (text: string): string => JSON.stringify(truncate(text, 40));

function csvRows(text: string, delimiter: string): { line: number; cells: string[] }[] {
  const rows: { line: number; cells: string[] }[] = [];
  parseCsv(text, {
    delimiter,
    trim: true,
    relaxColumnCount: true,
    relaxQuotes: true,
    onRecord: (cells, { lines }) => void rows.push({ line: lines, cells }),
  });
  return rows.filter(({ cells }) => cells.some(Boolean) && !/^(#|sep=)/.test(cells[0] ?? ''));
}

function fromCsv(text: string, separator: string): Written[] {
  const [head, ...rows] = csvRows(text, separator);
  return rows.map(({ line, cells }) => {
    const names = head?.cells ?? [];
    if (cells.some((value, column) => value && !names[column]))
      throw new UserError(`line ${line} has more values than there are columns. Write 0.5, not 0,5`);
    return {
      where: `line ${line}`,
      cells: cells.map((value, column) => [names[column] ?? '', value]),
      hasDecimalComma: separator === ';',
    };
  });
}

function fromYaml(text: string): Written[] {
  // Every value stays text, so that a pool called 010 keeps its name.
  const parsed: unknown = parse(text, { schema: 'failsafe', logLevel: 'error' });
  const { prices, currency, ...others } = (
    Array.isArray(parsed) ? { prices: parsed } : Object(parsed)
  ) as Record<string, unknown>;
  if (!Array.isArray(prices) || Object.keys(others).length > 0)
    throw new UserError(`it has no list of prices. ${EXAMPLE}, as CSV or as a list under "prices"`);
  return prices.map((price: unknown, i) => {
    if (typeof price !== 'object') throw new UserError(`price ${i + 1} has no fields. ${EXAMPLE}`);
    return { where: `price ${i + 1}`, cells: [['currency', currency ?? ''], ...Object.entries(price ?? {})] };
  });
}

function amountIn(text: string, { hasDecimalComma }: Written, currencies: Set<string>): number | undefined {
  const [, before, digits = '', after] =
    /^(\p{Sc}|[A-Z]{3})?\s*(\d*[.,]?\d+(?:[eE]-?\d)?)\s*(\p{Sc}|[A-Z]{3})?$/u.exec(text) ?? [];
  const mayBeThousands = (hasDecimalComma ? /^[1-9]\d{0,2}\.\d{3}$/ : /^[1-9]\d{0,2},\d{3}$/).test(digits);
  for (const currency of [before, after]) if (currency) currencies.add(currency);
  return digits && !mayBeThousands ? Number(digits.replace(',', '.')) : undefined;
}

function priceOf(written: Written, currencies: Set<string>): Price {
  const price: Price = {};
  const refuse = (problem: string): never => {
    throw new UserError(`${written.where}: ${problem}`);
  };
  for (const [name, value] of written.cells) {
    if (typeof value === 'string' && /^\s*(|null|~)\s*$/.test(value)) continue;
    const [field] =
      FIELDS.find(([, spelling]) => spelling.test(letters(name))) ??
      refuse(`${quoted(name)} is not known. ${EXAMPLE}`);
    const text = typeof value === 'string' ? value.trim() : refuse(`${field} must be a single value`);
    if (field === 'currency') currencies.add(truncate(text, 10));
    else if (field === 'cpuHour' || field === 'gpuHour')
      price[field] =
        amountIn(text, written, currencies) ??
        refuse(`${field} must be a price such as 0.04 or 1200, not ${quoted(text)}`);
    else if (field === 'pool' && text !== '*') price.pool = text === '(none)' ? '' : text;
    else if (field === 'capacity' && text !== '*')
      price.capacity =
        CAPACITIES.get(letters(text)) ??
        refuse(`capacity must be spot, on-demand or reserved, not ${quoted(text)}`);
  }
  return price;
}

function currencyOf(currencies: Set<string>): string | undefined {
  const [symbols, names] = [true, false].map((is) =>
    [...currencies].filter((one) => /^\p{Sc}$/u.test(one) === is),
  );
  const mixed = [symbols, names].find((some) => some && some.length > 1);
  if (mixed) throw new UserError(`it mixes currencies: ${mixed.join(', ')}`);
  return names?.[0] ?? symbols?.[0];
}

export function parsePrices(bytes: Uint8Array): PriceList {
  if (Buffer.from(bytes.subarray(0, 2)).toString() === 'PK')
    throw new UserError('it is a workbook. Save it as CSV');
  const decoded = decode(bytes);
  if (!decoded.ok)
    throw new UserError(
      `${decoded.fault.line ? `line ${decoded.fault.line}: ` : 'it '}${decoded.fault.message}`,
    );
  const text = decoded.text.replace(/\r\n?/g, '\n');
  const first = text.split('\n').find((line) => !/^([\s,;]*$|\s*#|sep=)/.test(line)) ?? '';
  const [separator] = /^\s*[-[{]|^\s*\w+:/.test(first) ? [] : (/[,;\t]/.exec(first) ?? []);
  const currencies = new Set<string>();
  const prices = new Map<string, Price>();
  for (const written of separator ? fromCsv(text, separator) : fromYaml(text)) {
    const price = priceOf(written, currencies);
    const key = `${price.pool ?? '*'} ${price.capacity ?? '*'}`;
    if (prices.has(key))
      throw new UserError(`${written.where}: this pool and capacity type have a price already`);
    prices.set(key, price);
  }
  if (![...prices.values()].some(({ cpuHour, gpuHour }) => (cpuHour ?? gpuHour) !== undefined))
    throw new UserError(`it holds no price. ${EXAMPLE}`);
  return { currency: currencyOf(currencies), prices: [...prices.values()] };
}

export async function loadPrices(name: string): Promise<PriceList> {
  const bytes = await (name === '-' ? buffer(process.stdin) : readFile(name)).catch((error: unknown) => {
    throw new UserError(`${name}: ${whyUnreadable(name, error)}`);
  });
  try {
    return parsePrices(bytes);
  } catch (error) {
    throw new UserError(`${name === '-' ? 'standard input' : name}: ${messageOf(error)}`);
  }
}
