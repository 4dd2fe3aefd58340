import type { Pod } from '../../api/kubernetes.ts';
import { runOf } from '../../api/ownership.ts';
import type { Run } from '../../api/run.ts';
import type { Ledger } from '../../engine/run/ledger.ts';
import { readLedger } from '../../engine/run/ledger-codec.ts';
import { podInfoOf } from '../../engine/run/pod-info.ts';
import { reviewAbandoned, reviewFormer } from '../../engine/run/review.ts';
import { SCOPES } from '../../engine/run/scopes/index.ts';
import type { CountedEnding, Decision, World } from '../../engine/run/world.ts';
import { keyOf } from '../../kube/api.ts';
import type { FinishedMember } from '../../verdict/account/group-loss.ts';
import { podTime } from '../../verdict/account/pod-time.ts';
import { heldResources } from '../../verdict/report/resources.ts';
import type { Context } from '../context.ts';
import type { Recorder } from '../incidents/recorder.ts';

/** Sees that each of one Run's bad endings reaches the recorder before its pod is let go. */
export class RunEndings {
  readonly #context: Context;
  readonly #recorder: Recorder;
  /** The unreleased pods that have been judged, with the saving of their Incidents. */
  readonly #judged = new Map<string, Promise<void> | undefined>();
  /** The members of a group's current attempt that have succeeded. They have no Incident. */
  readonly #finished: FinishedMember[] = [];

  constructor(context: Context, recorder: Recorder) {
    this.#context = context;
    this.#recorder = recorder;
  }

  /** Takes a decision that has been saved. */
  counted(run: Run, decision: Decision): void {
    const { endings, groupCharge, actions } = decision;
    const leaving = new Set(
      actions.retirements.flatMap(({ pod, release }) => (release ? pod.metadata.uid : [])),
    );
    const groupKey = (attempt: number | undefined): string => `${run.metadata.uid}/${attempt ?? ''}`;
    // A pod has one Incident: that of its last ending. Restarts in place before it are only counted.
    const last = new Map(endings.map((counted) => [counted.evidence.pod.metadata.uid, counted]));
    for (const [uid, counted] of last) {
      const { evidence, ending, chargedTo } = counted;
      const fields = {
        run: keyOf(run.metadata),
        namespace: run.metadata.namespace,
        pod: evidence.pod.metadata.name,
        cause: ending.cause,
        chargedTo,
      };
      // The recorder logs a bad ending, with its verdict.
      if (evidence.run?.givenUp === 'Restarted') this.#context.log.info(fields, 'pod restarted in place');
      else this.#context.log.debug(fields, 'ending counted');
      const group = SCOPES[run.spec.restartScope].isGroup
        ? groupKey(podInfoOf(evidence.pod)?.attempt)
        : undefined;
      if (leaving.has(uid)) this.#judged.set(uid, this.#record(counted, group));
      const time = group && ending.cause === 'Completed' ? podTime(evidence, ending) : undefined;
      if (time) this.#finished.push({ ...time, ...heldResources(evidence.pod) });
    }
    if (groupCharge)
      this.#recorder.chargeGroup(groupKey(groupCharge.attempt), groupCharge, this.#finished.splice(0));
    if (decision.status?.completionTime && run.spec.restartScope === 'Group')
      this.#recorder.endGroups(groupKey(undefined));
  }

  /** Classifies the pods about to be released that none of this operator's decisions has counted. */
  review(run: Run | undefined, pods: Pod[], worldNow: () => World): void {
    let world: World | undefined;
    let ledger: Ledger | undefined;
    for (const pod of pods.filter(({ metadata }) => !this.#judged.has(metadata.uid))) {
      world ??= worldNow();
      const own = run && runOf(pod)?.uid === run.metadata.uid ? run : undefined;
      const counted =
        own && !own.metadata.deletionTimestamp
          ? reviewFormer(pod, own, (ledger ??= readLedger(own)), world)
          : reviewAbandoned(pod, own, world);
      this.#judged.set(pod.metadata.uid, counted && this.#record(counted));
    }
  }

  recorded({ metadata }: Pod): Promise<void> | undefined {
    return this.#judged.get(metadata.uid);
  }

  forget({ metadata }: Pod): void {
    this.#judged.delete(metadata.uid);
  }

  #record({ evidence, ending, chargedTo }: CountedEnding, group?: string): Promise<void> | undefined {
    if (ending.cause === 'Completed' || ending.cause === 'NotEnded') return undefined;
    return this.#recorder.recordOwn({
      evidence,
      judgement: ending,
      chargedTo: group ? undefined : (chargedTo ?? 'nothing'),
      group,
    });
  }
}
