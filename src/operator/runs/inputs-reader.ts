import { type InputLists, isSweep } from '../../api/inputs.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import { readInputs } from '../../kube/inputs.ts';
import { messageOf } from '../../util/text.ts';
import type { Context } from '../context.ts';
import { Prerequisite } from './prerequisite.ts';

/** Reads one Run's inputs, once. No pod starts until all of them are known. */
export class InputsReader extends Prerequisite {
  lists?: InputLists;
  readonly #context: Context;

  constructor(context: Context) {
    super();
    this.#context = context;
  }

  async reconcile(run: Run): Promise<void> {
    const { api, clock } = this.#context;
    if (this.lists || !isSweep(run.spec) || hasEnded(run) || run.metadata.deletionTimestamp)
      return this.settle();
    if (this.backoff.isWaiting(clock.now())) return;
    try {
      this.lists = await readInputs(api, run);
      this.settle();
    } catch (error) {
      const message = `${messageOf(error)} No pod starts without its input.`;
      this.backOff(clock, { reason: 'InputsMissing', message });
    }
  }
}
