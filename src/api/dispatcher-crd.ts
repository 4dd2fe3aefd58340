import { customResourceDefinition, objectSchema, type OpenApiSchema, openApiSchema } from './crd.ts';
import { DISPATCHER_RULES } from './dispatcher.ts';
import { dispatcherSpecSchema } from './dispatcher-spec.ts';
import { dispatcherStatusSchema } from './dispatcher-status.ts';
import type { Manifest } from './kubernetes.ts';
import { SPEC_VALIDATIONS } from './run-rules.ts';
import { QUEUE_SOURCES } from './queue-sources.ts';

/** A message can be acknowledged only in the queue that it came from. */
function sameQueue(): string {
  const cases = QUEUE_SOURCES.flatMap(({ name: kind, identity }) => {
    if (!identity) return [];
    const same = identity.map((field) => `self.source.${kind}.${field} == oldSelf.source.${kind}.${field}`);
    return `(${[`has(self.source.${kind})`, `has(oldSelf.source.${kind})`, ...same].join(' && ')})`;
  });
  return ["oldSelf.mode == 'Depth'", ...cases].join(' || ');
}

function specSchema(): OpenApiSchema {
  const spec = openApiSchema(dispatcherSpecSchema.describe('Which queue to read, and what to run for it.'));
  const run = spec.properties?.['run'] ?? {};
  run['x-kubernetes-validations'] = SPEC_VALIDATIONS;
  spec['x-kubernetes-validations'] = [
    ...DISPATCHER_RULES.map(({ cel, message }) => ({ rule: cel, message })),
    { rule: 'self.mode == oldSelf.mode', message: 'mode cannot be changed' },
    {
      rule: sameQueue(),
      message: 'in Message mode the queue cannot be swapped for another: create a second Dispatcher',
    },
  ];
  return spec;
}

export function dispatcherSchema(): OpenApiSchema {
  return objectSchema(
    'Starts Runs from a queue, and sees each message through to its outcome.',
    specSchema(),
    dispatcherStatusSchema,
  );
}

export function dispatcherCrd(): Manifest {
  return customResourceDefinition({
    kind: 'Dispatcher',
    plural: 'dispatchers',
    schema: dispatcherSchema(),
    columns: [
      { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
      { name: 'Source', type: 'string', jsonPath: '.status.source' },
      { name: 'Backlog', type: 'integer', jsonPath: '.status.backlog' },
      { name: 'Pending', type: 'integer', jsonPath: '.status.pending' },
      { name: 'Running', type: 'integer', jsonPath: '.status.running' },
      { name: 'Succeeded', type: 'integer', jsonPath: '.status.succeeded' },
      { name: 'Failed', type: 'integer', jsonPath: '.status.failed' },
      { name: 'Reason', type: 'string', jsonPath: '.status.reason' },
      { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
      { name: 'Message', type: 'string', jsonPath: '.status.message', priority: 1 },
    ],
  });
}
