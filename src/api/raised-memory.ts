/** The memory that Holdfast has raised, as a Run's status records it. */
import * as z from 'zod';
import { listAt } from '../util/json.ts';

export const raisedMemorySchema = z.object({
  role: z.string().describe("The role's name."),
  container: z.string().optional().describe("The container's name. Absent for pod-level resources."),
  request: z.string().optional().describe('Its largest memory request.'),
  limit: z.string().optional().describe('Its largest memory limit.'),
  tooLittle: z.boolean().optional().describe('It ran out of memory at this size too.'),
});

export type RaisedMemory = z.output<typeof raisedMemorySchema>;

/** For a status from a dump, which may hold anything. */
export function raisedMemoryIn(status: unknown): RaisedMemory[] {
  return listAt(status, 'raisedMemory').flatMap((entry) => raisedMemorySchema.safeParse(entry).data ?? []);
}

export function memoryAdvice({ role, container, request, limit, tooLittle }: RaisedMemory): string {
  const fields = [request && `requests: {memory: ${request}}`, limit && `limits: {memory: ${limit}}`];
  const resources = `resources: {${fields.filter(Boolean).join(', ')}}`;
  const ofRole = container === role ? '' : ` of ${role}`;
  const what = container ? `container ${container}${ofRole}` : `the pod spec${ofRole}`;
  return tooLittle
    ? `Next time, give ${what} more than ${resources}, which was too little.`
    : `Next time, give ${what} ${resources}.`;
}

/** The same advice as a flag. Undefined unless the request equals the limit, since `--memory` sets both. */
export function memoryFlagAdvice({ request, limit, tooLittle }: RaisedMemory): string | undefined {
  if (!limit || request !== limit) return undefined;
  return tooLittle
    ? `${limit} was too little. Next time, pass a larger --memory or --max-memory.`
    : `Next time, pass --memory ${limit}, or keep --max-memory so that only the inputs that need more get it.`;
}
