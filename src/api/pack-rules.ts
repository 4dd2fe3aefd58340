/** Where `indexesPerPod` cannot work. Much of it would otherwise run one index's work in another's name. */
import { INPUT_VARIABLE } from './inputs.ts';
import type { Container } from './kubernetes.ts';
import { LABELS } from './names.ts';
import { isPacked } from './packs.ts';
import type { Role, RunSpec } from './run-spec.ts';
import type { SpecRule } from './spec-rule.ts';

const INDEX = '$(INDEX)';
/** The variables that Holdfast itself sets anew for each index. */
const OWN_VARIABLES = ['HOLDFAST_INDEX', INPUT_VARIABLE];

export function loopContainer({ mainContainer, template }: Role): Container | undefined {
  const { containers } = template.spec;
  return containers.find(({ name }) => (mainContainer ? name === mainContainer : containers.length === 1));
}

/** The labels and annotations that depend on the index, by their paths in the downward API. */
export function indexFields({ members }: Role): Map<string, string> {
  const stamps = (['labels', 'annotations'] as const).flatMap((list) =>
    (members?.[list] ?? []).map(({ key, value }) => [`metadata.${list}['${key}']`, value] as const),
  );
  const own = [`metadata.labels['${LABELS.index}']`, INDEX] as const;
  return new Map([...stamps.filter(([, value]) => value.includes(INDEX)), own]);
}

/** A template is stored unchecked, so its lists may be anything. */
const listed = <T>(list: T[] | undefined): T[] => (Array.isArray(list) ? list.filter(Boolean) : []);

/** The variables that stand for the index or its input in a container, leaving out those that are made from them. */
export function indexVariables(role: Role, { env }: Container): string[] {
  const fields = indexFields(role);
  return [
    ...OWN_VARIABLES,
    ...listed(role.members?.env).flatMap(({ key, value }) => (value.includes(INDEX) ? key : [])),
    ...listed(env).flatMap(({ name, valueFrom }) =>
      fields.has(valueFrom?.fieldRef?.fieldPath ?? '') ? name : [],
    ),
  ];
}

const mentions = (value: unknown, names: Set<string>): boolean =>
  [value]
    .flat(2)
    .flatMap((text) => String(text).match(/\w+/g) ?? [])
    .some((word) => names.has(word));

/** Containers, mounts and volumes are set up once for the whole pod. */
function needsIndexOutsideLoop(role: Role): boolean {
  const { containers, initContainers, volumes = [] } = role.template.spec;
  const needsIndex = (container: Container): boolean => {
    const { command, args, env, volumeMounts } = container;
    const names = new Set(indexVariables(role, container));
    const given = names.size;
    for (const { name, value } of listed(env)) if (mentions(value, names)) names.add(name);
    if (listed(volumeMounts).some(({ subPathExpr }) => mentions(subPathExpr, names))) return true;
    if (container === loopContainer(role)) return false;
    const hasPlaceholder = role.inputs !== undefined && JSON.stringify([command, args]).includes('{}');
    return hasPlaceholder || names.size > given || mentions([command, args], names);
  };
  return (
    [...indexFields(role).keys()].some((field) => JSON.stringify(volumes).includes(field)) ||
    [...listed(initContainers), ...containers].some(needsIndex)
  );
}

function packedRolesWhere(breaks: (role: Role, spec: RunSpec) => unknown): SpecRule['offenders'] {
  return (spec) =>
    spec.roles.flatMap((role, i) =>
      isPacked(role) && breaks(role, spec) ? [['roles', i, 'indexesPerPod']] : [],
    );
}

const PACKED = 'has(r.indexesPerPod) && r.indexesPerPod > 1';

export const PACK_RULES: SpecRule[] = [
  {
    message:
      'indexesPerPod runs indexes one after another, so they cannot be a group: it needs restartScope Pod, and no framework, work queue or Service for each member',
    cel: `!self.roles.exists(r, ${PACKED}) || self.restartScope == 'Pod' && !has(self.framework) && self.service != 'PerMember' && !(has(self.completion.workQueue) && self.completion.workQueue)`,
    offenders: packedRolesWhere(
      (_, { restartScope, framework, service, completion }) =>
        restartScope !== 'Pod' || framework || service === 'PerMember' || completion.workQueue,
    ),
  },
  {
    message: 'indexesPerPod needs indexes that finish, so the purpose cannot be Serve',
    cel: `!self.roles.exists(r, ${PACKED} && r.purpose == 'Serve')`,
    offenders: packedRolesWhere(({ purpose }) => purpose === 'Serve'),
  },
  {
    message: 'indexesPerPod repeats one container, so with several the role needs a mainContainer',
    cel: `!self.roles.exists(r, ${PACKED} && !has(r.mainContainer) && size(r.template.spec.containers) > 1)`,
    offenders: packedRolesWhere(
      ({ mainContainer, template }) => !mainContainer && template.spec.containers.length > 1,
    ),
  },
  {
    message: "indexesPerPod needs the container's command, since Holdfast cannot see the image's own",
    offenders: packedRolesWhere(
      (role) => loopContainer(role) && listed(loopContainer(role)?.command).length === 0,
    ),
  },
  {
    message:
      'with indexesPerPod a preStop hook may only sleep: an index that it stopped would look like one that had finished',
    offenders: packedRolesWhere((role) => {
      const { exec, httpGet } = loopContainer(role)?.lifecycle?.preStop ?? {};
      return exec ?? httpGet;
    }),
  },
  {
    message:
      'indexesPerPod starts each index from a shell, which passes on only variables whose names are letters, digits and underscores',
    offenders: packedRolesWhere((role) =>
      [
        ...listed(loopContainer(role)?.env).map(({ name }) => name),
        ...listed(role.members?.env).map(({ key }) => key),
      ].some((name) => !/^[A-Za-z_]\w*$/.test(name)),
    ),
  },
  {
    message:
      "with indexesPerPod only the main container's command and variables can use the index or its input, since other containers, mounts and volumes serve the whole pod",
    offenders: packedRolesWhere((role) => loopContainer(role) && needsIndexOutsideLoop(role)),
  },
  {
    message:
      'with indexesPerPod the labels, annotations and variables in members must be alike for every index, but for $(INDEX)',
    offenders: packedRolesWhere(({ members: { labels = [], annotations = [], env = [] } = {} }) =>
      [...labels, ...annotations, ...env].some(
        ({ index, value }) => index !== undefined || /\$\((SLICE|INDEX[_+])/.test(value),
      ),
    ),
  },
];
