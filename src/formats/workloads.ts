/** From the files that a user names to the Runs, and their companions, that the files ask for. */
import type { DispatcherManifest } from '../api/dispatcher.ts';
import { UserError } from '../util/errors.ts';
import type { Manifest } from '../api/kubernetes.ts';
import { type FieldPath, formatPath, type Problem } from '../api/problems.ts';
import { awaitedService, type RunManifest } from '../api/run.ts';
import { oneLine, plural, truncate } from '../util/text.ts';
import type { DispatcherTranslated } from './dispatcher.ts';
import { COMPANION_KINDS, SUPPORTED, treatmentOf, whatWorksFor } from './kinds.ts';
import { submittableCompanion } from './metadata.ts';
import { isRecord, withoutNulls } from '../util/json.ts';
import { placeholdersIn, unrenderedAt } from '../manifest/placeholders.ts';
import type { Reading, SourceObject } from '../manifest/read.ts';
import { sourcePath, type Translated } from './translation.ts';

export interface Located<T> {
  manifest: T;
  /** `file:line: field.path` of the user's field behind a field of `manifest`. An absent field gets its parent's line. */
  locate(path: FieldPath): string;
}

export interface Workloads {
  runs: Located<RunManifest>[];
  dispatchers: Located<DispatcherManifest>[];
  /** In the order in which to create them, before the Runs. */
  companions: Located<Manifest>[];
  warnings: string[];
}

export interface ManifestFile {
  name: string;
  reading: Reading;
}

const MAX_PROBLEMS = 50;

export function place(file: string, line: number | undefined): string {
  return line === undefined ? file : `${file}:${line}`;
}

class Collector implements Workloads {
  readonly runs: Workloads['runs'] = [];
  readonly dispatchers: Workloads['dispatchers'] = [];
  readonly companions: Workloads['companions'] = [];
  readonly warnings: string[] = [];
  readonly problems: string[] = [];
  readonly #everything: Manifest[];

  constructor(everything: Manifest[]) {
    this.#everything = everything;
  }

  addFile({ name, reading }: ManifestFile): void {
    for (const { line, message } of reading.faults) this.problems.push(`${place(name, line)}: ${message}`);
    for (const line of reading.strays)
      this.warnings.push(`${place(name, line)}: skipped: not a Kubernetes object`);
    for (const object of reading.objects) this.#addObject(name, object);
  }

  /** A Run would wait for ever for the name of a Service that came with it. */
  dropRivalServices(): void {
    const services = this.companions.filter(({ manifest }) => manifest.kind === 'Service');
    if (services.length === 0) return;
    const awaited = this.runs.map(({ manifest }) => ({
      ...manifest.metadata,
      name: awaitedService(manifest),
    }));
    for (const service of services) {
      const { metadata, spec } = service.manifest;
      const isRival = awaited.some(
        ({ name, namespace }) =>
          name === metadata.name && (!namespace || !metadata.namespace || namespace === metadata.namespace),
      );
      if (!isRival) continue;
      this.companions.splice(this.companions.indexOf(service), 1);
      const reason = 'the Run makes a headless Service of this name for its pods';
      if (isRecord(spec) && spec['clusterIP'] === 'None')
        this.warnings.push(`${service.locate([])}: skipped Service ${metadata.name}: ${reason}`);
      else this.problems.push(`${service.locate(['metadata', 'name'])}: ${reason}. Rename this one`);
    }
  }

  #addObject(file: string, object: SourceObject): void {
    const { manifest } = object;
    const locate = (path: FieldPath): string =>
      [place(file, object.lineOf(path)), formatPath(path)].filter(Boolean).join(': ');
    const describe = (problems: Problem[]): string[] =>
      problems
        .toSorted((a, b) => object.lineOf(a.path) - object.lineOf(b.path))
        .map(({ path, message }) => `${locate(path)}: ${message}`);
    const refusals = (problems: Problem[]): string[] =>
      describe(
        problems.map(({ path, message }) => ({ path, message: unrenderedAt(manifest, path) ?? message })),
      );
    const treatment = treatmentOf(manifest);
    if (treatment.as === 'consulted') return;
    if (treatment.as === 'job' || treatment.as === 'dispatcher') {
      const result = treatment.translate(manifest, this.#everything);
      if (!result.ok) return refusals(result.problems).forEach((problem) => this.problems.push(problem));
      for (const warning of describe([...result.warnings, ...placeholdersIn(manifest)]))
        this.warnings.push(warning);
      this.#addJob(result, locate);
    } else if (treatment.as === 'refused') {
      this.problems.push(...refusals([treatment.problem]));
    } else if (treatment.as === 'unrelated') {
      this.warnings.push(
        `${locate([])}: skipped ${manifest.kind}: not a job. If a job needs it, apply it with kubectl`,
      );
    } else if (typeof manifest.metadata.name === 'string') {
      this.companions.push({ manifest: withoutNulls(submittableCompanion(manifest)), locate });
    } else {
      this.problems.push(`${locate(['metadata', 'name'])}: is required, as text`);
    }
  }

  #addJob(
    result: Extract<Translated | DispatcherTranslated, { ok: true }>,
    locate: Located<unknown>['locate'],
  ): void {
    const locateSource = (path: FieldPath): string => locate(sourcePath(result.origins, path));
    if ('run' in result) this.runs.push({ manifest: result.run, locate: locateSource });
    else this.dispatchers.push({ manifest: result.dispatcher, locate: locateSource });
    for (const { manifest, source } of result.companions) {
      this.companions.push({ manifest, locate: () => locate(source) });
    }
  }
}

function duplicates(runs: Located<Manifest>[]): string[] {
  const first = new Map<string, Located<Manifest>>();
  return runs.flatMap((run) => {
    const { name, namespace = '' } = run.manifest.metadata;
    const earlier = name && first.get(`${namespace}/${name}`);
    if (earlier)
      return [
        `${run.locate(['metadata', 'name'])}: ${name} is also the name of the job at ${earlier.locate([])}`,
      ];
    first.set(`${namespace}/${name}`, run);
    return [];
  });
}

const tidy = (text: string): string => truncate(oneLine(text), 1000);

export const objectsIn = (files: ManifestFile[]): Manifest[] =>
  files.flatMap(({ reading }) => reading.objects.map(({ manifest }) => manifest));

/** Throws one UserError with every problem of every file. The jobs may also refer to the objects in `stored`. */
export function workloadsOf(files: ManifestFile[], stored: Manifest[] = []): Workloads {
  const objects = objectsIn(files);
  const found = new Collector([...objects, ...stored]);
  for (const file of files) found.addFile(file);
  found.dropRivalServices();
  const problems = [
    ...new Set([...found.problems, ...duplicates(found.runs), ...duplicates(found.dispatchers)]),
  ];
  if (problems.length === 0 && found.runs.length + found.dispatchers.length === 0) {
    const kinds = new Set(objects.map(({ kind }) => kind));
    const held = kinds.size > 0 ? `only ${[...kinds].join(', ')}` : 'no Kubernetes object';
    const names = truncate(files.map(({ name }) => name).join(', '), 300);
    const advice = objects.map(whatWorksFor).find(Boolean) ?? `Holdfast reads ${SUPPORTED}`;
    problems.push(`${names}: no job to run: found ${held}. ${advice}`);
  }
  if (problems.length > 0) {
    const more =
      problems.length > MAX_PROBLEMS ? [`and ${plural(problems.length - MAX_PROBLEMS, 'more problem')}`] : [];
    throw new UserError([...problems.slice(0, MAX_PROBLEMS).map(tidy), ...more].join('\n'));
  }
  const rank = ({ manifest }: Located<Manifest>): number => COMPANION_KINDS.indexOf(manifest.kind);
  const companions = found.companions.toSorted((a, b) => rank(a) - rank(b));
  return { runs: found.runs, dispatchers: found.dispatchers, companions, warnings: found.warnings.map(tidy) };
}
