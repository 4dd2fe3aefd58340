/** What `import … from 'holdfast'` gives. It is a public contract. */
export { type Category, type Cause, CAUSE_CATEGORIES, CAUSES } from './causes.ts';
export { type Dispatcher, type DispatcherManifest, parseDispatcherSpec } from './dispatcher.ts';
export { type DispatcherSpec, type DispatcherSpecInput, dispatcherSpecSchema } from './dispatcher-spec.ts';
export { type DispatcherStatus, dispatcherStatusSchema } from './dispatcher-status.ts';
export type { Incident, IncidentSpec } from './incident.ts';
export { type JsonSchema, jsonSchemas } from './json-schema.ts';
export { ANNOTATIONS, API_VERSION, GROUP, JOB_CONTROLLER, LABELS } from './names.ts';
export { formatPath, type Problem } from './problems.ts';
export { hasEnded, parseRunSpec, type Run, type RunManifest } from './run.ts';
export { LIMITS } from './limits.ts';
export { type Role, type RoleInput, type RunSpec, type RunSpecInput, runSpecSchema } from './run-spec.ts';
export { type RunStatus, runStatusSchema } from './run-status.ts';
export { type Note, type Report, type Verdict, verdictSchema } from './verdict.ts';
