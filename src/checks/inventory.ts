/** Everything that the rules may look at: the objects of some files, or of a cluster. */
import { PER_NODE_KINDS } from '../api/job-kinds.ts';
import type { Manifest } from '../api/kubernetes.ts';
import { GROUP, LABELS } from '../api/names.ts';
import { levelNamed } from '../engine/protection/desired.ts';
import type { FieldPath } from '../api/problems.ts';
import { adoptionTest } from './adoption.ts';
import {
  type Component,
  componentsOf,
  isBefore,
  parseVersion,
  type Product,
  type Version,
} from './components.ts';
import { type Controller, controllersIn } from './controllers.ts';
import { groupBy } from '../util/grouping.ts';
import { controllerReference, labelOf, nameOf, typeOf } from './fields.ts';
import { KINDS } from './kinds.ts';
import { podLabelOf } from './pod-fields.ts';
import { hasEnded, type Workload, workloadOf } from './workloads.ts';
import { textAt, valueAt } from '../util/json.ts';

export const PROTECT_LABEL = LABELS.protect;
export const KEEP_NODES_LABEL = LABELS.keepNodes;

export interface Sources {
  objects: Manifest[];
  /** For objects that name none. */
  defaultNamespace?: string;
  /** The kinds that the operator adopts, beside those that its Deployment shows. */
  adopt?: string[];
  /** Present if the objects are a cluster's. */
  cluster?: {
    version?: string;
    /** What could not be listed, and why. */
    unread: Map<string, string>;
    /** Deployments and controllers' pods of other namespaces: searched for programs, but not checked themselves. */
    elsewhere: Manifest[];
  };
}

export class Inventory {
  readonly live: boolean;
  readonly unread: Map<string, string>;
  readonly objects: Manifest[];
  /** Unfinished workloads, but not those made by another, where a finding would only be repeated. */
  readonly workloads: Workload[];
  /** The kinds that the user says are adopted, beside those that the operator's Deployment shows. */
  readonly assumed: string[];
  /** Volcano's and Kubeflow's, in any namespace. */
  readonly controllers: Controller[];
  readonly clusterVersion: Version | undefined;
  readonly #components: Map<string, Component[]>;
  readonly #namespaces: Map<string, Manifest>;
  readonly #byType: Map<string, Manifest[]>;
  readonly #byUid: Map<string | undefined, Manifest>;
  readonly #defaultNamespace: string;

  constructor({ objects, defaultNamespace = 'default', adopt = [], cluster }: Sources) {
    this.live = cluster !== undefined;
    this.unread = cluster?.unread ?? new Map();
    this.objects = objects;
    this.assumed = adopt;
    this.controllers = [...objects, ...(cluster?.elsewhere ?? [])].flatMap(controllersIn);
    this.#defaultNamespace = defaultNamespace;
    this.#byType = groupBy(objects, typeOf);
    this.#byUid = new Map(objects.map((object) => [textAt(object, 'metadata', 'uid'), object]));
    this.#byUid.delete(undefined);
    this.#namespaces = new Map(this.all(KINDS.namespace).map((one) => [nameOf(one), one]));
    this.workloads = this.#sources().flatMap((object) => workloadOf(object) ?? []);
    const others = (cluster?.elsewhere ?? [])
      .filter((object) => typeOf(object) !== KINDS.pod)
      .flatMap((object) => workloadOf(object) ?? []);
    this.#components = groupBy(
      [...this.workloads, ...others].flatMap(componentsOf),
      ({ product }) => product,
    );
    this.clusterVersion = parseVersion(cluster?.version) ?? this.#newestKubelet();
    const isAdopted = adoptionTest(this);
    for (const workload of this.workloads) workload.adopted = isAdopted(workload);
  }

  all(type: string): Manifest[] {
    return this.#byType.get(type) ?? [];
  }

  workloadsOf(...types: string[]): Workload[] {
    return this.workloads.filter(({ object }) => types.includes(typeOf(object)));
  }

  installed(product: Product): Component[] {
    return this.#components.get(product) ?? [];
  }

  namespaceOf(object: Manifest): string {
    return textAt(object, 'metadata', 'namespace') || this.#defaultNamespace;
  }

  /** The Namespace that holds an object, if that is here too. */
  namespaceObjectOf(object: Manifest): Manifest | undefined {
    return this.#namespaces.get(this.namespaceOf(object));
  }

  ownerOf(object: Manifest): Manifest | undefined {
    return this.#byUid.get(textAt(controllerReference(object), 'uid'));
  }

  /** Whether one of Holdfast's opt-in labels applies. The nearest of template, workload and namespace decides. */
  optedIn(label: string, object: Manifest, template: FieldPath = []): boolean {
    const namespace = this.namespaceObjectOf(object);
    const own = podLabelOf(object, template, label);
    const value = own ?? labelOf(object, label) ?? labelOf(namespace, label);
    return label === PROTECT_LABEL ? levelNamed(value) !== 'None' : value === 'true';
  }

  /** Whether Holdfast itself gives the pods of a template both autoscalers' annotations. */
  protects({ object, batch, adopted, owners, isUnseen }: Workload, template: FieldPath): boolean {
    if (adopted) {
      const asked =
        textAt(object, ...template, 'metadata', 'labels', PROTECT_LABEL) ?? labelOf(object, PROTECT_LABEL);
      const level = textAt(object, 'metadata', 'annotations', `${GROUP}/protection`);
      return (level ?? levelNamed(asked ?? 'true')) !== 'None';
    }
    if (typeOf(object) === KINDS.run) return textAt(object, 'spec', 'protection') !== 'None';
    const above = owners.filter((owner) => owner.every((step, i) => step === template[i]));
    const own = [
      podLabelOf(object, template, PROTECT_LABEL),
      ...above
        .slice(isUnseen ? 1 : 0)
        .map((owner) => labelOf(valueAt(object, ...owner), PROTECT_LABEL))
        .reverse(),
    ].find((value) => value !== undefined);
    if (batch) return levelNamed(own ?? labelOf(this.namespaceObjectOf(object), PROTECT_LABEL)) !== 'None';
    // A service is protected only by a label of its own, and a DaemonSet never.
    const isPerNode = PER_NODE_KINDS.includes(textAt(controllerReference(object), 'kind') ?? object.kind);
    return !isPerNode && levelNamed(own) !== 'None';
  }

  /** The objects to check. If an owner is not among them, one of its pods stands for all the others. */
  #sources(): Manifest[] {
    const seenOwners = new Set<string | undefined>();
    return this.objects.filter((object) => {
      const reference = controllerReference(object);
      const owner = this.ownerOf(object);
      const above = owner && workloadOf(owner);
      if (hasEnded(object) || (above && (!above.isPartial || typeOf(object) === KINDS.pod))) return false;
      if (!reference || typeOf(object) !== KINDS.pod) return true;
      if (this.live && textAt(reference, 'kind') === 'ReplicaSet') return false;
      const uid = textAt(reference, 'uid');
      return !seenOwners.has(uid) && seenOwners.add(uid);
    });
  }

  /** A kubelet is never newer than its control plane. */
  #newestKubelet(): Version | undefined {
    let newest: Version | undefined;
    for (const node of this.all(KINDS.node)) {
      const version = parseVersion(textAt(node, 'status', 'nodeInfo', 'kubeletVersion'));
      if (version && (!newest || isBefore(newest, version))) newest = version;
    }
    return newest;
  }
}
