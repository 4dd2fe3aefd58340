/** Answers an autoscaler's eviction of a protected pod with 429, which it retries and finally accepts. */
import type { Counter } from 'prom-client';
import { optsOut, desiredProtection } from '../../engine/protection/desired.ts';
import { PODS } from '../../kube/resources.ts';
import { agentIn } from '../../verdict/read/admission.ts';
import type { Context } from '../context.ts';
import { counter } from '../monitoring/instruments.ts';
import { firstTimeWithin } from '../../util/recent.ts';
import type { AdmissionRequest, Answer } from '../webhooks/hook.ts';
import { type Declared, evictingAutoscaler, namedAutoscalers } from './autoscalers.ts';
import type { ProtectionCaches } from './protection-caches.ts';

/** An autoscaler asks again every few seconds. */
const REPEAT_LOG_AFTER = 600_000;

export class EvictionGuard {
  /** The API server asks every replica, so only the leader reports a refusal. */
  isLeading = false;
  readonly declared: Declared;
  readonly #context: Context;
  readonly #caches: ProtectionCaches;
  readonly #refusals: Counter;
  readonly #isNew: (key: string) => boolean;

  constructor(context: Context, caches: ProtectionCaches, autoscalers: readonly string[]) {
    this.#context = context;
    this.#caches = caches;
    this.declared = namedAutoscalers(autoscalers);
    this.#isNew = firstTimeWithin(context.clock, REPEAT_LOG_AFTER);
    this.#refusals = counter(
      context,
      {
        name: 'holdfast_evictions_refused_total',
        help: "An autoscaler's requests to evict a protected pod, its repeats included.",
      },
      [{ actor: 'ClusterAutoscaler' }, { actor: 'Karpenter' }],
    );
  }

  async answer(request: AdmissionRequest): Promise<Answer | undefined> {
    const { namespace, name = '' } = request;
    const { username } = request.userInfo;
    const caller = { username, agent: agentIn(request), declared: this.declared(username) };
    if (!evictingAutoscaler(caller, undefined)) return undefined;
    // A pod that was bound a moment ago, which is the one that annotations fail to save, may not be cached yet.
    const pod =
      this.#caches.pod({ namespace, name }) ?? (await this.#context.api.get(PODS, { namespace, name }));
    const kind = evictingAutoscaler(
      caller,
      this.#caches.clusterState.nodes.all.get(pod?.spec.nodeName ?? ''),
    );
    if (!pod || !kind || pod.metadata.deletionTimestamp || optsOut(pod, kind)) return undefined;
    const owners = await this.#caches.clusterState.workloads.resolve(pod);
    const { level, yieldsToKarpenter } = desiredProtection(pod, this.#caches.inputOf(pod));
    if (level === 'None' || (kind === 'Karpenter' && yieldsToKarpenter)) return undefined;

    const job = owners[0] ?? { kind: 'Pod', name };
    this.#caches.clusterState.nodes.refusals.set(pod.spec.nodeName ?? '', kind);
    if (this.isLeading) {
      this.#refusals.inc({ actor: kind });
      const fields = { namespace, pod: name, node: pod.spec.nodeName, actor: kind, username };
      this.#context.log[this.#isNew(pod.metadata.uid) ? 'info' : 'debug'](fields, 'refused an eviction');
    }
    const message = `Holdfast protects pod ${name} until it finishes, for ${job.kind} ${namespace}/${job.name}. To let it go: holdfast release pod/${name} -n ${namespace}`;
    return { refusal: { code: 429, reason: 'TooManyRequests', message } };
  }
}
