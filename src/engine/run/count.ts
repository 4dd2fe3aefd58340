/** Takes pod endings into the ledger. Counting one advances its attempt or closes its index, so it counts once. */
import { budgetOf } from '../../api/causes.ts';
import { packOf } from '../../api/packs.ts';
import { mainContainersOf } from '../../api/run.ts';
import type { RunSpec } from '../../api/run-spec.ts';
import { classify } from '../../verdict/classify.ts';
import type { RunContext } from '../../verdict/evidence.ts';
import { lacksShell } from '../../verdict/rules/no-shell.ts';
import { withTime } from './account.ts';
import { noteStrike } from './bad-nodes/strikes.ts';
import { backoffEnd, type Charge, charge } from './budget.ts';
import { indexCancellation } from './cancel.ts';
import { isClosed, type Ledger, type Loss } from './ledger.ts';
import { lossOf, workingContainers } from './loss.ts';
import { MemoryRaiser } from './memory.ts';
import { troubledNodes } from './nodes.ts';
import { observe } from './observe.ts';
import { halveUnreported, isBlameless, keepFinished } from './packs/settle.ts';
import { react } from './reactions.ts';
import { countReclaim } from './reclaims.ts';
import { attemptsOf, scopeOf } from './scopes/index.ts';
import { withStalledIndex } from './stalls/findings.ts';
import { noteDuration } from './stalls/stragglers.ts';
import { type Tally, withLoss } from './tally.ts';
import type { Count, CountedEnding, GiveUp, Member, World } from './world.ts';

/** Changes `ledger`. */
export function countEndings(
  spec: RunSpec,
  ledger: Ledger,
  tally: Tally,
  members: Member[],
  world: World,
): Count {
  const counter = new Counter(spec, ledger, tally, world);
  const troubled = troubledNodes(members, world.nodes);
  const vanished = world.vanished?.size ? world.vanished : undefined;
  for (const member of members) {
    const { steady, node = '' } = member.info;
    if (steady && !troubled.has(node) && !vanished?.has(member.pod.metadata.uid))
      counter.count.live.push(member);
    else counter.take(member);
  }
  ledger.hasRun ||= members.some(({ pod }) => (pod.status?.phase ?? 'Pending') !== 'Pending');
  return counter.count;
}

class Counter {
  readonly count: Count;
  readonly #spec: RunSpec;
  readonly #ledger: Ledger;
  readonly #world: World;
  readonly #memory: MemoryRaiser;

  constructor(spec: RunSpec, ledger: Ledger, tally: Tally, world: World) {
    this.count = { tally, live: [], endings: [], lost: [], givenUp: [], obstacles: [], wakeAt: Infinity };
    this.#spec = spec;
    this.#ledger = ledger;
    this.#world = world;
    this.#memory = new MemoryRaiser(spec, ledger, this.count, world);
  }

  take(member: Member): void {
    const seen = observe(member, this.#spec, this.#ledger, this.#world);
    const restartsInPlace = member.pod.spec.restartPolicy === 'OnFailure' && !scopeOf(this.#ledger).isGroup;
    const overLimit = restartsInPlace ? this.#chargeRestarts(member) : undefined;
    if (seen.ended) {
      this.#end(keepFinished(this.#ledger, member), seen.givenUp, seen.permanent, overLimit);
    } else if (overLimit) {
      this.#giveUp(member, overLimit);
    } else {
      this.count.live.push(member);
      this.#memory.watchRestarts(member);
      if (seen.obstacle) this.count.obstacles.push(seen.obstacle);
      this.count.wakeAt = Math.min(this.count.wakeAt, seen.wakeAt ?? Infinity);
    }
  }

  #judge(member: Member, givenUp: RunContext['givenUp'], overwritten?: boolean): CountedEnding {
    const { pod, role, entry, index } = member;
    const stopReason = this.#ledger.moving?.includes(pod.metadata.name)
      ? 'NodeFault'
      : this.#ledger.stopReason;
    const run: RunContext = {
      mainContainers: mainContainersOf(role),
      acceptExitZeroOnStop: this.#spec.completion.acceptExitZeroOnStop,
      stoppedFor: givenUp !== 'Restarted' && entry.stopping.has(index) ? stopReason : undefined,
      stalled: givenUp !== 'Restarted' && entry.stalled.has(index),
      givenUp,
      overwritten,
    };
    if (run.stoppedFor === 'Suspension') run.kueue = this.#world.withdrawal?.kueue;
    if (run.stoppedFor) Object.assign(run, indexCancellation(this.#spec, member));
    if (givenUp !== 'Restarted' && entry.stopping.has(index)) Object.assign(run, this.#ledger.closing?.stop);
    const node = this.#world.nodes.get(pod.spec.nodeName ?? '');
    const nodeGone = pod.spec.nodeName && !node ? {} : undefined;
    const evidence = { node, nodeGone, ...this.#world.evidenceOf?.(pod), pod, run };
    const counted = { evidence, ending: classify(evidence) };
    this.count.endings.push(counted);
    return counted;
  }

  #end(member: Member, givenUp: RunContext['givenUp'], permanent?: boolean, overLimit?: GiveUp): void {
    const { entry, index } = member;
    const counted = this.#judge(member, givenUp);
    this.count.tally = withTime(this.#ledger, this.count.tally, counted, this.#world.now);
    if (givenUp === 'NodeLost' || counted.ending.cause === 'NodeLost') this.count.lost.push(member.pod);
    // A packed pod may have reached an index that was cancelled while the pod was being made.
    if (isClosed(entry, index)) return entry.stopping.delete(index);
    const loss = counted.ending.cause === 'Completed' ? undefined : this.#lossOf(member, counted, permanent);

    const scope = scopeOf(this.#ledger);
    const chargeIndex = (charged: Loss): void => {
      const { attempts, givesUp = overLimit } = this.#charge(member, charged, counted);
      if (givesUp) this.#giveUp(member, givesUp);
      else entry.retried.set(index, { ...attempts, attempt: attempts.attempt + 1, restarts: 0 });
    };
    // Work that was finished stays finished, even if it took more restarts than were allowed.
    if (loss) scope.recordLoss(this.#ledger, member, loss, this.#world.now, () => chargeIndex(loss));
    else scope.recordSuccess(this.#ledger, member, this.#world.now);
    if (!loss) noteDuration(member, this.#world.now);
    if (loss?.cause === 'Stalled' && packOf(member.pod))
      this.count.tally = withStalledIndex(this.count.tally, member);
    entry.stopping.delete(index);
    if (this.#spec.retries.backoff.shared) this.#shareBackoff(loss);
  }

  #lossOf(member: Member, { ending, evidence }: CountedEnding, permanent?: boolean): Loss {
    const loss = lossOf(member, ending, evidence.run?.givenUp, this.#world.now);
    const isRunsDeadline = ending.cause === 'DeadlineExceeded' && evidence.run?.stoppedFor === 'RunDeadline';
    if (isRunsDeadline) return { ...loss, cause: 'OwnerStopped' };
    if (!isBlameless(this.#spec, member, loss))
      return this.#memory.after(member, { ...loss, permanent: permanent || lacksShell(ending) });
    halveUnreported(this.#ledger, member);
    return { ...loss, cause: 'OwnerStopped' };
  }

  /** Otherwise a short outage would fail one fresh index after another, and spend the Run's retries in seconds. */
  #shareBackoff(loss: Loss | undefined): void {
    const failures = (this.#ledger.backoff?.failures ?? 0) + 1;
    if (!loss) this.#ledger.backoff = undefined;
    else if (budgetOf(loss.cause) === 'failures' && !loss.excused)
      this.#ledger.backoff = {
        failures,
        notBefore: backoffEnd(this.#spec.retries, failures, this.#world.now),
      };
  }

  /** Each restart in place spends one failure. Only the last one's exit is still known. */
  #chargeRestarts(member: Member): GiveUp | undefined {
    const { entry, index } = member;
    const restarts = workingContainers(member).reduce((sum, { restartCount }) => sum + restartCount, 0);
    const charged = attemptsOf(this.#ledger, entry, index).restarts;
    if (restarts <= charged) return undefined;
    const earlier = restarts > charged + 1 ? this.#judge(member, 'Restarted', true) : undefined;
    for (let restart = charged + 1; restart <= restarts; restart++) {
      const counted = earlier && restart < restarts ? earlier : this.#judge(member, 'Restarted');
      this.count.tally = withTime(this.#ledger, this.count.tally, counted, this.#world.now);
      const failure = lossOf(member, counted.ending, 'Restarted', this.#world.now);
      const loss = this.#memory.after(member, failure);
      if (loss !== failure) this.#memory.replace(member);
      const { attempts, givesUp } = this.#charge(member, loss, counted);
      entry.retried.set(index, { ...attempts, restarts: restart, notBefore: 0 });
      if (givesUp) return givesUp;
    }
    return undefined;
  }

  #charge({ entry, index }: Member, loss: Loss, counted: CountedEnding): Charge {
    const { now } = this.#world;
    // A role's restart is charged once. Pods that fail while it is stopping them are not charged again.
    const collateral = entry.restarting && budgetOf(loss.cause) === 'failures';
    const cause = collateral ? 'OwnerStopped' : loss.cause;
    const before = attemptsOf(this.#ledger, entry, index);
    const owed = charge(this.#spec.retries, before, { ...loss, cause }, now);
    const result = noteStrike(this.#spec, this.#ledger, before, loss, owed);
    if (result.reaction) this.count.givenUp.push(...react(this.#spec, this.#ledger, result.reaction, now));
    counted.chargedTo = result.budget;
    this.count.tally = withLoss(this.count.tally, loss, result, now);
    if (!result.givesUp)
      this.count.tally = countReclaim(this.#spec, this.#ledger, this.count.tally, loss, this.#world);
    return result;
  }

  #giveUp({ role, entry, index }: Member, why: GiveUp): void {
    scopeOf(this.#ledger).recordGivenUp(entry, index);
    entry.stopping.delete(index);
    this.count.givenUp.push({ ...why, message: `Index ${index} of ${role.name} failed. ${why.message}` });
  }
}
