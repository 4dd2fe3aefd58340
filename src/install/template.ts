/**
 * A description of objects with settings in it. `evaluate` fills it in for `holdfast install`, and `chart.ts`
 * writes it as Helm templates, so each piece here says what it means in both.
 */
import { UserError } from '../util/errors.ts';
import { isRecord, omit, valueAt } from '../util/json.ts';
import { DEFAULT_VALUES, type Values } from './values.ts';

export interface Scope {
  values: Values;
  release: { name: string; namespace: string };
  /** Inside `each`. */
  item?: unknown;
}

/** A value that depends on the settings. */
export class Expression {
  /** An operand in Go's template language. */
  readonly helm: string;
  readonly read: (scope: Scope) => unknown;

  constructor(helm: string, read: (scope: Scope) => unknown) {
    this.helm = helm;
    this.read = read;
  }
}

/** Stands for its body any number of times: as items of a list, as documents, or as the value of a field. */
export class Block {
  /** The action that opens it. */
  readonly helm: string;
  readonly scopes: (scope: Scope) => Scope[];
  readonly body: unknown[];

  constructor(helm: string, scopes: (scope: Scope) => Scope[], body: unknown[]) {
    this.helm = helm;
    this.scopes = scopes;
    this.body = body;
  }
}

/** A user's map with fields of Holdfast's own, which win. */
export class Merged {
  readonly theirs: Expression;
  readonly own: Record<string, unknown>;

  constructor(theirs: Expression, own: Record<string, unknown>) {
    this.theirs = theirs;
    this.own = own;
  }
}

/** Stops the installation with this message. It goes inside a `when`. */
export class Refusal {
  readonly message: string;

  constructor(message: string) {
    this.message = message;
  }
}

type Path<T> = {
  [Key in keyof T & string]: T[Key] extends unknown[] | string | number | boolean
    ? Key
    : Key | `${Key}.${keyof T[Key] & string}`;
}[keyof T & string];

/** As in Go's templates. */
const isTrue = (found: unknown): boolean =>
  typeof found === 'object' && found ? Object.keys(found).length > 0 : Boolean(found);

function call(name: string, operands: Expression[], apply: (found: unknown[]) => unknown): Expression {
  return new Expression(`(${[name, ...operands.map(({ helm }) => helm)].join(' ')})`, (scope) =>
    apply(operands.map(({ read }) => read(scope))),
  );
}

const literal = (constant: string | number): Expression =>
  new Expression(JSON.stringify(constant), () => constant);

export const RELEASE = new Expression('$.Release.Name', ({ release }) => release.name);
export const NAMESPACE = new Expression('$.Release.Namespace', ({ release }) => release.namespace);

export function value(path: Path<Values>): Expression {
  const steps = path.split('.');
  const found = new Expression(`$.Values.${path}`, ({ values }) => valueAt(values, ...steps));
  // Helm reads a file's numbers as floats, which it would print with an exponent.
  return typeof valueAt(DEFAULT_VALUES, ...steps) === 'number' ? call('int', [found], ([n]) => n) : found;
}

export function text(parts: TemplateStringsArray, ...operands: Expression[]): Expression {
  const format = literal(parts.map((part) => part.replaceAll('%', '%%')).join('%v'));
  return call('printf', [format, ...operands], ([, ...found]) => String.raw({ raw: parts }, ...found));
}

export const not = (operand: Expression): Expression => call('not', [operand], ([found]) => !isTrue(found));
export const and = (...operands: Expression[]): Expression =>
  call('and', operands, (found) => found.every(isTrue));
/** The first that is set. */
export const or = (...operands: Expression[]): Expression =>
  call('or', operands, (found) => found.find(isTrue) ?? found.at(-1));
export const equal = (a: Expression, b: Expression): Expression => call('eq', [a, b], ([x, y]) => x === y);
export const includes = (list: Expression, word: string): Expression =>
  call('has', [literal(word), list], ([, found]) => (found as string[]).includes(word));
export const choose = (condition: Expression, yes: string | number, no: string | number): Expression =>
  call('ternary', [literal(no), literal(yes), not(condition)], ([, , isNo]) => (isNo ? no : yes));

export function when(condition: Expression, ...body: unknown[]): Block {
  return new Block(`if ${condition.helm}`, (scope) => (isTrue(condition.read(scope)) ? [scope] : []), body);
}

/** A field that is left out while it is empty. */
export const ifSet = (setting: Expression): Block => when(setting, setting);

export function each(list: Expression, body: (item: Expression) => unknown = (item) => item): Block {
  return new Block(
    `range $item := ${list.helm}`,
    (scope) => (list.read(scope) as unknown[]).map((item) => ({ ...scope, item })),
    [body(new Expression('$item', ({ item }) => item))],
  );
}

/** What a piece stands for: no value, one, or several. */
export function evaluate(piece: unknown, scope: Scope): unknown[] {
  if (piece instanceof Refusal) throw new UserError(piece.message);
  if (piece instanceof Expression) return [piece.read(scope)];
  if (piece instanceof Block)
    return piece.scopes(scope).flatMap((inner) => piece.body.flatMap((part) => evaluate(part, inner)));
  if (piece instanceof Merged) {
    const theirs = omit(piece.theirs.read(scope) as Record<string, unknown>, Object.keys(piece.own));
    return evaluate({ ...piece.own, ...theirs }, scope);
  }
  if (Array.isArray(piece)) return [piece.flatMap((item) => evaluate(item, scope))];
  if (!isRecord(piece)) return piece === undefined ? [] : [piece];
  const fields = Object.entries(piece).flatMap(([name, field]) =>
    evaluate(field, scope).map((found) => [name, found] as const),
  );
  return [Object.fromEntries(fields)];
}
