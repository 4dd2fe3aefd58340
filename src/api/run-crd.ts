import {
  customResourceDefinition,
  objectSchema,
  immutability,
  type OpenApiSchema,
  openApiSchema,
  type Validation,
} from './crd.ts';
import type { Manifest } from './kubernetes.ts';
import { SPEC_VALIDATIONS } from './run-rules.ts';
import { runSpecSchema } from './run-spec.ts';
import { runStatusSchema } from './run-status.ts';

const EDITABLE_IN_ROLE = ['template', 'minSucceeded', 'after'];
const EDITABLE_IN_RUN = ['completion', 'framework', 'gang'];

function unlessEditable(object: OpenApiSchema, fields: string[], editable: string): Validation[] {
  const others = Object.keys(object.properties ?? {}).filter((field) => !fields.includes(field));
  return immutability(object, others).map(({ rule, message }) => ({
    rule: `(${editable}) || (${rule})`,
    message,
  }));
}

function specSchema(): OpenApiSchema {
  const spec = openApiSchema(runSpecSchema.describe('What to run, and how hard to try.'));
  const role = spec.properties?.['roles']?.items ?? {};
  role['x-kubernetes-validations'] = [
    ...immutability(role, ['name', 'replicas', 'parallelism', ...EDITABLE_IN_ROLE]),
    ...unlessEditable(role, EDITABLE_IN_ROLE, 'has(self.editable) && self.editable'),
    {
      rule: 'self.elastic || self.replicas == oldSelf.replicas',
      message: 'replicas cannot be changed unless the role is elastic',
    },
  ];
  spec['x-kubernetes-validations'] = [
    ...SPEC_VALIDATIONS,
    ...immutability(spec, [
      'roles',
      'retries',
      'progress',
      'deadlines',
      'protection',
      'suspend',
      'cancel',
      'cancelIndexes',
      'ttlSecondsAfterFinished',
      ...EDITABLE_IN_RUN,
    ]),
    ...unlessEditable(spec, EDITABLE_IN_RUN, 'self.roles.exists(r, has(r.editable) && r.editable)'),
    {
      rule: 'self.roles.map(r, r.name) == oldSelf.roles.map(r, r.name)',
      message: 'roles cannot be added, removed or renamed',
    },
  ];
  return spec;
}

/**
 * An older operator does not see the fields that need ledger version 2, and would run the Run without them. It saves
 * a status before it starts any pod, so refusing that status stops it.
 */
const NEEDS_VERSION_2: Validation = {
  rule: '!has(self.status) || !self.spec.roles.exists(r, has(r.inputs) || has(r.indexesPerPod) && r.indexesPerPod > 1) || (has(self.status.ledger.version) && self.status.ledger.version >= 2)',
  message: 'the operator is too old for this Run: upgrade it with holdfast install',
};

export function runSchema(): OpenApiSchema {
  const schema = objectSchema(
    'A batch or training job that is run to the finish while nodes come and go.',
    specSchema(),
    runStatusSchema,
  );
  return { ...schema, 'x-kubernetes-validations': [NEEDS_VERSION_2] };
}

export function runCrd(): Manifest {
  return customResourceDefinition({
    kind: 'Run',
    plural: 'runs',
    schema: runSchema(),
    columns: [
      { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
      { name: 'Succeeded', type: 'integer', jsonPath: '.status.succeeded' },
      { name: 'Total', type: 'integer', jsonPath: '.status.total' },
      { name: 'Active', type: 'integer', jsonPath: '.status.active' },
      { name: 'Failures', type: 'integer', jsonPath: '.status.failures' },
      { name: 'Disruptions', type: 'integer', jsonPath: '.status.disruptions' },
      { name: 'Reason', type: 'string', jsonPath: '.status.reason' },
      { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
      { name: 'Message', type: 'string', jsonPath: '.status.message', priority: 1 },
    ],
  });
}
