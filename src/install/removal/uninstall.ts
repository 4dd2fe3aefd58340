/** Takes Holdfast out of a cluster. Every stage works from what it finds, so it can be run again at any point. */
import { UserError } from '../../util/errors.ts';
import type { Api } from '../../kube/api.ts';
import { type Clock, sleep } from '../../util/clock.ts';
import { LEASES } from '../../kube/resources.ts';
import * as installation from './installation.ts';
import { findLeases, leaderOf, whileHolding } from './leases.ts';
import { allSteps, nextSteps, type PlanOptions, unfinishedWork, withoutLatecomers } from './plan.ts';
import { type Leftover, leftoversIn } from './leftovers.ts';
import { deletion, type Step } from './step.ts';
import { type Found, survey, type Survey } from './survey.ts';
import { carryOut, type Refusal } from './writer.ts';

const MOST_SWEEPS = 10;
const POLL_INTERVAL = 200;

export interface UninstallOptions {
  /** End the jobs that have not finished. */
  force?: boolean;
  /** Also delete the Runs, Dispatchers, Incidents and daily totals, and their CRDs. */
  purge?: boolean;
  /** Leave the chart's objects to Helm. */
  fromHelm?: boolean;
  dryRun?: boolean;
  /** Refuse if an operator is installed in any other. */
  namespace?: string;
  /** How long to wait for the operator's pods to stop, in milliseconds. */
  timeout: number;
}

export interface Terminal {
  /** These have been carried out, or in a dry run would be. */
  done(steps: Step[]): void;
  say(line: string): void;
}

/** Why an uninstall did not get to its end. */
export type Trouble =
  /** `stopped`: the work was submitted while the operator was being stopped. */
  | { kind: 'JobsRunning'; work: Found[]; stopped: boolean }
  | { kind: 'Refused'; refusals: Refusal[] }
  | { kind: 'OperatorRunning'; identities: string[] };

export interface Outcome {
  operators: Found[];
  leftovers: Leftover[];
  trouble?: Trouble;
}

type Operators = Found<installation.OperatorWorkload>[];

const deletions = (found: Found[]): Step[] => {
  const distinct = new Map(found.map((one) => [one.object.metadata.uid, one]));
  return [...distinct.values()].flatMap(({ resource, object }) =>
    object.metadata.deletionTimestamp ? [] : deletion(resource, object),
  );
};

const scalingDown = (operators: Operators): Step[] =>
  operators
    .filter(({ object }) => object.spec?.replicas !== 0)
    .map((operator) => ({
      ...operator,
      verb: 'stop',
      write: { patch: { spec: { replicas: 0 } }, options: { type: 'merge', subresource: 'scale' } },
    }));

export class Uninstall {
  readonly #api: Api;
  readonly #clock: Clock;
  readonly #terminal: Terminal;
  readonly #options: UninstallOptions;

  constructor(context: { api: Api; clock: Clock; terminal: Terminal }, options: UninstallOptions) {
    this.#api = context.api;
    this.#clock = context.clock;
    this.#terminal = context.terminal;
    this.#options = options;
  }

  async run(): Promise<Outcome> {
    const api = this.#api;
    const operators = await this.#findOperators();
    // Every kind is read before anything is written, so a missing right to read stops it here.
    const [before, webhooks, leases, remains] = await Promise.all([
      survey(api),
      installation.findWebhooks(api),
      this.#leaseDeletions(),
      this.#remains(operators),
    ]);
    const leftovers = leftoversIn(before, this.#planOptions);
    const work = this.#obstacles(before);
    if (work.length > 0)
      return { operators, leftovers: [], trouble: { kind: 'JobsRunning', work, stopped: false } };

    const stopping = [...deletions(webhooks), ...scalingDown(operators)];
    if (this.#options.dryRun) {
      this.#terminal.done([...stopping, ...allSteps(before, this.#planOptions), ...leases, ...remains]);
      return { operators, leftovers };
    }
    const trouble =
      (await this.#write(stopping)) ??
      (await this.#cleanUp(operators)) ??
      (await this.#write(await this.#remains(operators)));
    return { operators, leftovers, trouble };
  }

  get #planOptions(): PlanOptions {
    return { now: this.#clock.now(), purge: this.#options.purge };
  }

  #obstacles(state: Survey): Found[] {
    return this.#options.force ? [] : unfinishedWork(state, this.#planOptions);
  }

  async #findOperators(): Promise<Operators> {
    const { namespace, fromHelm } = this.#options;
    const operators = await installation.findOperators(this.#api);
    const other = operators.find(({ object }) => namespace && object.metadata.namespace !== namespace);
    if (!other) return operators;
    const remedy = fromHelm
      ? 'To remove this release alone, use helm uninstall --no-hooks.'
      : 'Leave out --namespace to remove Holdfast wherever it is.';
    throw new UserError(
      `an operator is installed in the namespace ${other.object.metadata.namespace}, and the clean-up covers the whole cluster. ${remedy}`,
    );
  }

  async #leaseDeletions(): Promise<Step[]> {
    return deletions((await findLeases(this.#api)).map((object) => ({ resource: LEASES, object })));
  }

  async #remains(operators: Operators): Promise<Step[]> {
    const { purge, fromHelm } = this.#options;
    const found = await Promise.all([
      installation.findFence(this.#api),
      purge ? installation.findRecords(this.#api) : [],
      fromHelm ? [] : installation.findInstalled(this.#api, operators),
    ]);
    return deletions(found.flat());
  }

  async #write(steps: Step[]): Promise<Trouble | undefined> {
    const refusals = await carryOut(this.#api, steps, (batch) => this.#terminal.done(batch));
    return refusals.length > 0 ? { kind: 'Refused', refusals } : undefined;
  }

  async #cleanUp(operators: Operators): Promise<Trouble | undefined> {
    await this.#awaitStop(operators);
    const leases = await findLeases(this.#api);
    const terms = leases.map((lease) => leaderOf(lease, this.#clock.now())?.term ?? 0);
    const trouble = await whileHolding({ api: this.#api, clock: this.#clock }, leases, () => this.#sweep());
    const refused = await this.#write(await this.#leaseDeletions());
    return trouble ?? refused ?? this.#watchForOperator(Math.max(0, ...terms));
  }

  async #awaitStop(operators: Operators): Promise<void> {
    const deadline = this.#clock.now() + this.#options.timeout;
    for (let polls = 0; ; polls++) {
      const pods = await Promise.all(
        operators.map(({ object }) => installation.livePodsOf(this.#api, object)),
      );
      if (pods.flat().length === 0) return;
      if (polls === 0) this.#terminal.say("Waiting for the operator's pods to stop.");
      if (this.#clock.now() >= deadline)
        return this.#terminal.say(
          'They have not stopped. Going on, since without the Lease they write nothing.',
        );
      await sleep(this.#clock, POLL_INTERVAL);
    }
  }

  /** Repeats until nothing is left to do, which also catches a write that the operator still had in flight. */
  async #sweep(): Promise<Trouble | undefined> {
    const first = await survey(this.#api);
    const work = this.#obstacles(first);
    if (work.length > 0) return { kind: 'JobsRunning', work, stopped: true };
    let refused: Trouble | undefined;
    for (let sweeps = 0, state = first; sweeps < MOST_SWEEPS; sweeps++) {
      const steps = [
        ...deletions(await installation.findWebhooks(this.#api)),
        ...nextSteps(state, this.#planOptions),
      ];
      if (steps.length === 0) return undefined;
      refused = await this.#write(steps);
      if (refused) await sleep(this.#clock, POLL_INTERVAL);
      state = withoutLatecomers(await survey(this.#api), first);
    }
    return refused ?? { kind: 'OperatorRunning', identities: [] };
  }

  /** A leader that is still alive takes its Lease back, and registers its webhooks again. A killed one does neither. */
  async #watchForOperator(term: number): Promise<Trouble | undefined> {
    const deadline = this.#clock.now() + Math.min(term, this.#options.timeout);
    if (term > 0) this.#terminal.say('Making sure that no operator is left running.');
    for (;;) {
      await sleep(this.#clock, POLL_INTERVAL);
      const [leases, webhooks] = await Promise.all([
        findLeases(this.#api),
        installation.findWebhooks(this.#api),
      ]);
      const identities = leases.flatMap(({ spec }) => spec?.holderIdentity || []);
      const isOver = this.#clock.now() >= deadline;
      if (identities.length > 0 || (isOver && webhooks.length > 0))
        return { kind: 'OperatorRunning', identities };
      if (isOver) return undefined;
    }
  }
}
