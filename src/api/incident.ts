/** The lasting record of one bad pod ending. */
import * as z from 'zod';
import { customResourceDefinition, objectSchema, openApiSchema } from './crd.ts';
import type { KubeObject, Manifest } from './kubernetes.ts';
import { verdictSchema } from './verdict.ts';

const account = z.object({
  labels: z
    .record(z.string(), z.string())
    .describe("The pod's values for the labels by which the daily totals are grouped."),
  capacity: z.string().optional().describe("Its node's capacity type: spot, on-demand or reserved."),
  cpus: z.number().min(0).describe('The CPUs that it requested.'),
  gpus: z.number().min(0).describe('Its GPUs.'),
  inGroup: z.boolean().optional().describe("True if its Run's members restart together."),
});

const specSchema = verdictSchema.extend({
  account: account.optional().describe('Where its time goes in the daily totals.'),
  chargedTo: z
    .enum(['failures', 'disruptions', 'nothing'])
    .optional()
    .describe(
      "Which of its Run's retry budgets the ending used. It never changes. It is absent for other controllers' pods, and for a group's members until the group's first cause is known.",
    ),
});

export type IncidentSpec = z.output<typeof specSchema>;

export interface Incident extends KubeObject {
  spec: IncidentSpec;
}

export function incidentCrd(): Manifest {
  const spec = openApiSchema(specSchema.describe('The verdict. Late evidence may improve it.'));
  spec['x-kubernetes-validations'] = [
    {
      rule: '!has(oldSelf.chargedTo) || (has(self.chargedTo) && self.chargedTo == oldSelf.chargedTo)',
      message: 'chargedTo cannot be changed',
    },
  ];
  return customResourceDefinition({
    kind: 'Incident',
    plural: 'incidents',
    schema: objectSchema(
      "Says why a pod ended badly, and who caused that. Its name is the pod's UID. Read it with holdfast why.",
      spec,
    ),
    columns: [
      { name: 'Pod', type: 'string', jsonPath: '.spec.pod' },
      { name: 'Cause', type: 'string', jsonPath: '.spec.cause' },
      { name: 'Actor', type: 'string', jsonPath: '.spec.actor.username' },
      { name: 'Confidence', type: 'string', jsonPath: '.spec.confidence' },
      { name: 'Node', type: 'string', jsonPath: '.spec.node' },
      { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
      { name: 'Owner', type: 'string', jsonPath: '.spec.owners[0].name', priority: 1 },
      { name: 'Summary', type: 'string', jsonPath: '.spec.summary', priority: 1 },
    ],
  });
}
