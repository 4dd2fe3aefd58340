/** The headless Services by which a Run's members find each other. */
import type { Manifest } from '../../api/kubernetes.ts';
import { LABELS, memberHostname, serviceName } from '../../api/names.ts';
import { indexesOf, type Run } from '../../api/run.ts';
import type { Role } from '../../api/run-spec.ts';
import { ownedBy } from './objects.ts';
import { stamped } from './stamps.ts';

/** The Services that the Run needs, by name. Each is built only if it is missing. */
export function servicesOf(run: Run): Map<string, () => Manifest> {
  if (run.spec.service === 'None') return new Map();
  if (run.spec.service === 'Headless')
    return new Map([[serviceName(run), () => buildService(run, serviceName(run))]]);
  return new Map(
    run.spec.roles.flatMap((role) =>
      [...indexesOf(role)].map((index) => {
        const name = memberHostname(run.metadata.name, role, index);
        return [name, () => buildService(run, name, { role, index })] as const;
      }),
    ),
  );
}

/** Members must find each other before they are ready, since being ready often depends on it. */
function buildService(run: Run, name: string, member?: { role: Role; index: number }): Manifest {
  const metadata = ownedBy(run, name);
  const own = member && {
    ...member.role.template.metadata?.labels,
    ...stamped('labels', run, member),
  };
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { ...metadata, labels: { ...own, ...metadata.labels } },
    spec: {
      clusterIP: 'None',
      publishNotReadyAddresses: true,
      selector: {
        [LABELS.member]: run.metadata.uid,
        ...(member && { [LABELS.role]: member.role.name, [LABELS.index]: String(member.index) }),
      },
      ports: member && namedPorts(member.role),
    },
  };
}

/** A service mesh passes only the ports that a Service lists. */
function namedPorts({ template }: Role): object[] {
  const ports = template.spec.containers
    .flatMap(({ ports: own }) => (Array.isArray(own) ? own : []))
    .filter((port) => port?.name);
  return ports
    .filter(
      (port) =>
        ports.find((other) => other.name === port.name || other.containerPort === port.containerPort) ===
        port,
    )
    .map(({ name, containerPort, protocol }) => ({ name, port: containerPort, protocol }));
}
