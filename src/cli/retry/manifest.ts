import { healingAnnotations } from '../../api/healing-settings.ts';
import type { Container } from '../../api/kubernetes.ts';
import { kueueMarks } from '../../api/kueue.ts';
import { ANNOTATIONS, API_VERSION, dnsLabel } from '../../api/names.ts';
import { formatPath } from '../../api/problems.ts';
import { RESTORE } from '../../api/restores.ts';
import { hasEnded, mainContainersOf, parseRunSpec, type Run, type RunManifest } from '../../api/run.ts';
import type { Role } from '../../api/run-spec.ts';
import { exclusionAnnotations } from '../../engine/run/bad-nodes/exclusions.ts';
import { remainingSpec } from '../../engine/run/retry.ts';
import { leftSpotIn } from '../../engine/run/spot.ts';
import { allContainers } from '../../formats/pod-template.ts';
import { UserError } from '../../util/errors.ts';
import type { IndexSet } from '../../util/index-set.ts';
import { omit, unlessEmpty } from '../../util/json.ts';
import { applyRunFlags } from '../common/run-changes.ts';
import type { RunFlags } from '../common/run-flags.ts';
import { placeOf } from './chain.ts';
import { admittedFrom, withoutAdmission } from './kueue.ts';

export interface RetryChanges extends RunFlags {
  name?: string;
  /** Each is `image` or `container=image`. */
  image?: string[];
}

export interface Retried {
  run: Run;
  /** What the user has named, such as `Job tiles`. Default: the Run. */
  title?: string;
  /** Only for a Job that had no Run: the indexes that its status lists as completed. */
  done?: IndexSet;
  /** What the retry needs besides the Run's own. */
  labels?: Record<string, string>;
  warnings?: string[];
}

/** The Run that `holdfast retry` submits, or undefined if no work is left. */
export function retryManifest(
  { run, title = `Run ${run.metadata.name}`, done, labels }: Retried,
  changes: RetryChanges,
): RunManifest | undefined {
  const { name, namespace } = run.metadata;
  if (!done && !hasEnded(run))
    throw new UserError(
      `${title} has not ended, and is still retrying by itself. To end it, use holdfast cancel.`,
    );
  const remaining = remainingSpec(run, done && (() => done));
  if (!remaining) return undefined;
  const spec = {
    ...remaining,
    roles: (changes.image ?? []).reduce(withImage, remaining.roles.map(withoutAdmission)),
  };
  const [, stem = name, retries = 0] = /^(.+)-retry-(\d+)$/.exec(name) ?? [];
  const companions = run.metadata.annotations?.[ANNOTATIONS.companions];
  const leftSpot = leftSpotIn(run);
  const { first, position } = placeOf(run);
  const metadata = {
    name: changes.name ?? dnsLabel(stem, `-retry-${Number(retries) + 1}`),
    namespace,
    // With Velero's labels, the new Run would pass for a restored one.
    labels: unlessEmpty(
      omit({ ...admittedFrom(run), ...run.metadata.labels, ...labels }, [
        RESTORE.veleroLabel,
        RESTORE.veleroBackupLabel,
      ]),
    ),
    annotations: {
      ...healingAnnotations(run.metadata.annotations),
      ...kueueMarks(run.metadata.annotations),
      ...exclusionAnnotations(run),
      [ANNOTATIONS.retryOf]: name,
      [ANNOTATIONS.retryChain]: `${first}/${position + 1}`,
      ...(leftSpot && { [ANNOTATIONS.leftSpot]: leftSpot }),
      ...(companions && { [ANNOTATIONS.companions]: companions }),
    },
  };
  const manifest = applyRunFlags({ apiVersion: API_VERSION, kind: 'Run', metadata, spec }, changes);
  const parsed = parseRunSpec(manifest.spec);
  if (!parsed.ok) {
    const problems = parsed.problems.map(({ path, message }) => `${formatPath(path)} ${message}`);
    throw new UserError(`what is left of ${title} does not make a valid Run: ${problems.join('; ')}`);
  }
  return manifest;
}

function withImage(roles: Role[], change: string): Role[] {
  const [, named, image] = /^(?:([^=]+)=)?(.*)$/s.exec(change) ?? [];
  const isChosen = (role: Role, { name }: Container): boolean =>
    named ? name === named : mainContainersOf(role).includes(name);
  const chosen = roles.flatMap((role) =>
    allContainers(role.template).filter((container) => isChosen(role, container)),
  );
  const containers = roles.flatMap(({ template }) => allContainers(template));
  const all = [...new Set(containers.map(({ name }) => name))].join(', ');
  if (chosen.length === 0)
    throw new UserError(`--image: there is no container "${named}". There are: ${all}.`);
  if (!named && new Set(chosen.map((container) => container.image)).size > 1) {
    throw new UserError(
      `--image: the containers have different images, so say which as CONTAINER=IMAGE. There are: ${all}.`,
    );
  }
  const swap = (container: Container): Container =>
    chosen.includes(container) ? { ...container, image } : container;
  return roles.map((role) => {
    const { spec } = role.template;
    const swapped = {
      ...spec,
      containers: spec.containers.map(swap),
      initContainers: spec.initContainers?.map(swap),
    };
    return { ...role, template: { ...role.template, spec: swapped } };
  });
}
