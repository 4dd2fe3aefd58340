/**
 * Rules that span fields. Each is stated twice, side by side: in CEL for the API server, and as a function
 * for when there is no cluster. A test checks that the two agree.
 */
import { parseRanges } from '../util/index-set.ts';
import { compilePattern } from '../util/pattern.ts';
import { inputCount } from './inputs.ts';
import { PACK_RULES } from './pack-rules.ts';
import { podsAtOnce } from './packs.ts';
import type { Problem } from './problems.ts';
import { INVALID_PATTERN } from './run-progress.ts';
import { LIMITS } from './limits.ts';
import type { RetryRule } from './run-retries.ts';
import type { Role, RunSpec } from './run-spec.ts';
import type { SpecRule } from './spec-rule.ts';

function rolesWhere(field: string, breaks: (role: Role, spec: RunSpec) => boolean): SpecRule['offenders'] {
  return (spec) => spec.roles.flatMap((role, i) => (breaks(role, spec) ? [['roles', i, field]] : []));
}

function rulesWhere(
  field: string,
  breaks: (rule: RetryRule, spec: RunSpec) => boolean,
): SpecRule['offenders'] {
  return (spec) =>
    (spec.retries.rules ?? []).flatMap((rule, i) =>
      breaks(rule, spec) ? [['retries', 'rules', i, field]] : [],
    );
}

const sum = (roles: Role[], amount: (role: Role) => number): number =>
  roles.reduce((total, role) => total + amount(role), 0);
const hasRole = (spec: RunSpec, name: string): boolean => spec.roles.some((role) => role.name === name);

function waitsForItself(role: Role, spec: RunSpec): boolean {
  const awaited = new Set(role.after?.map((prerequisite) => prerequisite.role));
  for (const name of awaited) {
    for (const next of spec.roles.find((other) => other.name === name)?.after ?? []) awaited.add(next.role);
  }
  return awaited.has(role.name);
}

function isOutside(indexes: string | undefined, replicas: number): boolean {
  return indexes !== undefined && (parseRanges(indexes)?.some(([, last]) => last >= replicas) ?? true);
}

export const SPEC_RULES: SpecRule[] = [
  {
    message: 'role names must be unique',
    offenders: rolesWhere('name', (role, spec) => spec.roles.find((r) => r.name === role.name) !== role),
  },
  {
    message: 'a Run may have at most 1,000,000 indexes in all',
    cel: `self.roles.map(r, r.replicas).sum() <= ${LIMITS.indexes}`,
    offenders: (spec) => (sum(spec.roles, (role) => role.replicas) > LIMITS.indexes ? [['roles']] : []),
  },
  {
    message: 'a Run may have at most 10,000 pods at once: set or lower parallelism',
    cel: `self.roles.map(r, has(r.parallelism) ? (r.parallelism < r.replicas ? r.parallelism : r.replicas) : has(r.indexesPerPod) ? (r.replicas + r.indexesPerPod - 1) / r.indexesPerPod : r.replicas).sum() <= ${LIMITS.openIndexes}`,
    offenders: (spec) => (sum(spec.roles, podsAtOnce) > LIMITS.openIndexes ? [['roles']] : []),
  },
  {
    message:
      'cancelIndexes cannot be used under restartScope Group or in a work queue, whose pods share their work',
    cel: "!has(self.cancelIndexes) || self.restartScope != 'Group' && !(has(self.completion.workQueue) && self.completion.workQueue)",
    offenders: ({ cancelIndexes, restartScope, completion }) =>
      cancelIndexes && (restartScope === 'Group' || completion.workQueue) ? [['cancelIndexes']] : [],
  },
  {
    message: 'at least one role must have the purpose Work or Decide',
    cel: "self.roles.exists(r, r.purpose != 'Serve')",
    offenders: (spec) => (spec.roles.every((role) => role.purpose === 'Serve') ? [['roles']] : []),
  },
  {
    message: 'under restartScope Group all members run together, so parallelism cannot be below replicas',
    cel: "self.restartScope != 'Group' || self.roles.all(r, !has(r.parallelism) || r.parallelism >= r.replicas)",
    offenders: rolesWhere(
      'parallelism',
      (role, spec) => spec.restartScope === 'Group' && (role.parallelism ?? Infinity) < role.replicas,
    ),
  },
  {
    message: "a role's minSucceeded cannot exceed its replicas",
    cel: 'self.roles.all(r, !has(r.minSucceeded) || r.minSucceeded <= r.replicas)',
    offenders: rolesWhere('minSucceeded', (role) => (role.minSucceeded ?? 0) > role.replicas),
  },
  {
    message: 'completion.minSucceeded cannot exceed the replicas of the roles that do not merely serve',
    cel: "!has(self.completion.minSucceeded) || self.completion.minSucceeded <= self.roles.map(r, r.purpose == 'Serve' ? 0 : r.replicas).sum()",
    offenders: (spec) =>
      (spec.completion.minSucceeded ?? 0) > sum(spec.roles, (r) => (r.purpose === 'Serve' ? 0 : r.replicas))
        ? [['completion', 'minSucceeded']]
        : [],
  },
  {
    message: "mainContainer must name one of the template's containers",
    cel: 'self.roles.all(r, !has(r.mainContainer) || r.template.spec.containers.exists(c, c.name == r.mainContainer))',
    offenders: rolesWhere(
      'mainContainer',
      ({ mainContainer, template }) =>
        mainContainer !== undefined && !template.spec.containers.some(({ name }) => name === mainContainer),
    ),
  },
  {
    message: 'after must name roles of this Run, and no more indexes than they have',
    cel: 'self.roles.all(r, !has(r.after) || r.after.all(a, self.roles.exists(o, o.name == a.role && (!has(a.count) || a.count <= o.replicas))))',
    offenders: rolesWhere('after', (role, spec) =>
      (role.after ?? []).some(
        (wanted) => !spec.roles.some((r) => r.name === wanted.role && (wanted.count ?? 0) <= r.replicas),
      ),
    ),
  },
  {
    message: 'roles must not wait for each other in a circle',
    offenders: rolesWhere('after', waitsForItself),
  },
  {
    message: 'inputs needs either values or configMaps, with as many inputs as the role has replicas',
    cel: 'self.roles.all(r, !has(r.inputs) || (has(r.inputs.values) ? !has(r.inputs.configMaps) && size(r.inputs.values) == r.replicas : has(r.inputs.configMaps) && r.inputs.configMaps.map(c, c.count).sum() == r.replicas))',
    offenders: rolesWhere(
      'inputs',
      ({ inputs, replicas }) =>
        inputs !== undefined && (!inputs.values === !inputs.configMaps || inputCount(inputs) !== replicas),
    ),
  },
  {
    message: 'indexes must be a list such as "1,3-5", each below replicas',
    offenders: rolesWhere('indexes', (role) => isOutside(role.indexes, role.replicas)),
  },
  {
    message:
      'a rule needs causes or exitCodes (or podConditions or pendingSeconds), and exitCodes needs exactly one of in and notIn',
    cel: '!has(self.retries.rules) || self.retries.rules.all(r, has(r.exitCodes) ? has(r.exitCodes.__in__) != has(r.exitCodes.notIn) : has(r.causes) || has(r.podConditions) || has(r.pendingSeconds))',
    offenders: (spec) =>
      (spec.retries.rules ?? []).flatMap(({ exitCodes, causes, podConditions, pendingSeconds }, i) =>
        (
          exitCodes
            ? !exitCodes.in === !exitCodes.notIn
            : (causes ?? podConditions ?? pendingSeconds) === undefined
        )
          ? [['retries', 'rules', i]]
          : [],
      ),
  },
  {
    message: "a rule's restart needs restartScope ByRule",
    cel: "self.restartScope == 'ByRule' || !has(self.retries.rules) || self.retries.rules.all(r, !has(r.restart))",
    offenders: rulesWhere('restart', (rule, spec) => spec.restartScope !== 'ByRule' && !!rule.restart),
  },
  {
    message:
      'under restartScope Group a rule acts at once on an ending, so it cannot have afterSeconds or pendingSeconds',
    cel: "self.restartScope != 'Group' || !has(self.retries.rules) || self.retries.rules.all(r, !has(r.afterSeconds) && !has(r.pendingSeconds))",
    offenders: rulesWhere(
      'action',
      (rule, spec) =>
        spec.restartScope === 'Group' && (rule.afterSeconds ?? rule.pendingSeconds) !== undefined,
    ),
  },
  {
    message:
      'with restartScope ByRule, a framework or a Service for each member, a Run may have at most 10,000 indexes',
    cel: `self.restartScope != 'ByRule' && self.service != 'PerMember' && !has(self.framework) || self.roles.map(r, r.replicas).sum() <= ${LIMITS.openIndexes}`,
    offenders: ({ restartScope, service, framework, roles }) =>
      (restartScope === 'ByRule' || service === 'PerMember' || framework) &&
      sum(roles, (role) => role.replicas) > LIMITS.openIndexes
        ? [['roles']]
        : [],
  },
  {
    message: "a framework's members need DNS names, so service cannot be None",
    cel: "!has(self.framework) || self.service != 'None'",
    offenders: (spec) => (spec.framework && spec.service === 'None' ? [['service']] : []),
  },
  {
    message: 'framework.roles must name roles of this Run',
    cel: '!has(self.framework) || !has(self.framework.roles) || self.framework.roles.all(f, self.roles.exists(o, o.name == f.name))',
    offenders: (spec) =>
      (spec.framework?.roles ?? []).flatMap(({ name }, i) =>
        hasRole(spec, name) ? [] : [['framework', 'roles', i, 'name']],
      ),
  },
  {
    message: 'a rule must name roles of this Run',
    cel: '!has(self.retries.rules) || self.retries.rules.all(r, !has(r.roles) || r.roles.all(n, self.roles.exists(o, o.name == n)))',
    offenders: (spec) =>
      (spec.retries.rules ?? []).flatMap(({ roles }, i) =>
        roles?.some((name) => !hasRole(spec, name)) ? [['retries', 'rules', i, 'roles']] : [],
      ),
  },
  ...(['pattern', 'checkpointPattern'] as const).map((field) => ({
    message: `progress.${field} ${INVALID_PATTERN}`,
    offenders: ({ progress }: RunSpec) =>
      progress?.[field] === undefined || compilePattern(progress[field]) ? [] : [['progress', field]],
  })),
  {
    message: 'succeedWhen must name roles of this Run',
    cel: '!has(self.completion.succeedWhen) || self.completion.succeedWhen.all(w, !has(w.role) || self.roles.exists(o, o.name == w.role))',
    offenders: (spec) =>
      (spec.completion.succeedWhen ?? []).flatMap(({ role }, i) =>
        role !== undefined && !hasRole(spec, role) ? [['completion', 'succeedWhen', i, 'role']] : [],
      ),
  },
  {
    message: 'succeedWhen indexes must be a list such as "1,3-5", each below replicas',
    offenders: (spec) =>
      (spec.completion.succeedWhen ?? []).flatMap(({ role, indexes }, i) => {
        const counted = spec.roles.filter(({ name }) => role === undefined || name === role);
        return isOutside(indexes, Math.max(0, ...counted.map(({ replicas }) => replicas)))
          ? [['completion', 'succeedWhen', i, 'indexes']]
          : [];
      }),
  },
  ...PACK_RULES,
];

/** The rules that the API server can check, in the form that a CRD takes. */
export const SPEC_VALIDATIONS = SPEC_RULES.flatMap(({ cel, message }) =>
  cel ? [{ rule: cel, message }] : [],
);

export function specProblems(spec: RunSpec): Problem[] {
  return SPEC_RULES.flatMap((rule) =>
    rule.offenders(spec).map((path) => ({ path: ['spec', ...path], message: rule.message })),
  );
}
