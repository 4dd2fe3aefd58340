/** Rewords the API server's refusal of an object, so that it points at a line of the user's file. */
import type { Manifest } from '../../api/kubernetes.ts';
import type { FieldPath } from '../../api/problems.ts';
import { type ApiError, isAlreadyExists } from '../../kube/errors.ts';

/** Gives `file:line: field` for a path in the submitted object. */
export type Locate = (path: FieldPath) => string;

function parsePath(field: string): FieldPath {
  return [...field.matchAll(/\[(\d+)\]|\[([^\]]+)\]|[^.[\]]+/g)].map(([step, index, key]) =>
    index === undefined ? (key ?? step) : Number(index),
  );
}

/** Undefined if the refusal is not about the object: a missing permission or CRD, say. */
export function explainRefusal(
  error: ApiError,
  { kind, metadata }: Manifest,
  locate: Locate,
): string[] | undefined {
  if (isAlreadyExists(error)) {
    const { name, namespace } = metadata;
    return [
      `${locate(['metadata', 'name'])}: a ${kind} named "${name}" already exists in ${namespace}. See it with: holdfast status ${name} -n ${namespace}`,
    ];
  }
  if (error.code === 404 && error.details?.kind === 'namespaces') {
    return [`${locate(['metadata', 'namespace'])}: the namespace "${error.details.name}" does not exist`];
  }
  if (error.code !== 400 && error.code !== 413 && error.code !== 422) return undefined;

  const unknown = [...error.message.matchAll(/unknown field "([^"]+)"/g)];
  if (unknown.length > 0)
    return unknown.map(([, field = '']) => `${locate(parsePath(field))}: is not a known field`);
  const causes = error.details?.causes?.filter(({ field }) => field && field !== '<nil>') ?? [];
  if (causes.length > 0)
    return causes.map(({ field = '', message }) => `${locate(parsePath(field))}: ${message}`);
  return [`${locate([])}: ${error.message}`];
}
