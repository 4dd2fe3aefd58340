/** Puts an operator's caches, controllers and webhooks together. */
import { DEFAULT_RETENTION } from '../verdict/retention.ts';
import { Adoption } from './adoption/adoption.ts';
import { OtherPods } from './caches/other-pods.ts';
import type { PodCache } from './caches/pod-cache.ts';
import { ClusterState } from './caches/cluster-state.ts';
import type { Context } from './context.ts';
import { DispatcherController } from './dispatchers/dispatcher-controller.ts';
import { Filer } from './incidents/filing.ts';
import { IncidentStore } from './incidents/incident-store.ts';
import { OtherEndings } from './incidents/other-endings.ts';
import { Recorder } from './incidents/recorder.ts';
import type { Parts } from './leadership/replica.ts';
import { Protection } from './protection/protection.ts';
import { RunController } from './runs/run-controller.ts';
import { strayFinalizers } from './runs/stray-finalizers.ts';
import { TotalsKeeper } from './totals/totals-keeper.ts';
import type { Hook } from './webhooks/hook.ts';
import { Webhooks } from './webhooks/webhooks.ts';
import { witnessHooks } from './webhooks/witness.ts';
import { namedAutoscalers } from './protection/autoscalers.ts';
import type { OperatorOptions } from './options.ts';

/** What an operator does beside recording. */
interface Controllers extends Pick<Parts, 'standBy' | 'lead'> {
  hooks: Hook[];
  /** The pods that it watches besides the other controllers'. */
  pods: PodCache[];
  stop(): Promise<unknown>;
}

interface Recording {
  clusterState: ClusterState;
  recorder: Recorder;
  others: OtherPods;
}

function acting(
  context: Context,
  { clusterState, recorder, others }: Recording,
  options: OperatorOptions,
): Controllers {
  const runs = new RunController(context, clusterState, recorder);
  const strays = strayFinalizers(context, others.cache);
  const dispatchers = new DispatcherController(context, options);
  const adoption = new Adoption(context, clusterState, runs, options);
  const protection = new Protection(
    context,
    clusterState,
    { own: runs.pods, others },
    runs.informer.store.all,
    options,
  );
  return {
    pods: [runs.pods],
    hooks: [
      ...witnessHooks(clusterState.requests, protection.guard, context.clock),
      ...protection.hooks,
      ...adoption.hooks,
    ],
    async standBy() {
      await Promise.all([protection.standBy(), adoption.standBy()]);
    },
    async lead() {
      await Promise.all([runs.start(), dispatchers.start()]);
      strays.start();
      protection.lead();
      await adoption.start();
    },
    stop: () => Promise.all([dispatchers, adoption, runs, strays, protection].map((part) => part.stop())),
  };
}

/** Only the witness, which lets every request through. */
function observing(context: Context, { clusterState }: Recording, options: OperatorOptions): Controllers {
  const nothing = (): Promise<undefined> => Promise.resolve(undefined);
  const declared = namedAutoscalers(options.autoscalers);
  const hooks = witnessHooks(clusterState.requests, { declared, answer: nothing }, context.clock);
  return { hooks, pods: [], standBy: nothing, lead: nothing, stop: nothing };
}

export function assemble(context: Context, options: OperatorOptions): Parts {
  const { maxAge = DEFAULT_RETENTION.maxAge, maxCount = DEFAULT_RETENTION.maxCount } =
    options.retention ?? {};
  const clusterState = new ClusterState(context);
  const incidents = new IncidentStore(context, { maxAge, maxCount });
  const filer = new Filer(clusterState, options.reportLabels);
  const recorder = new Recorder(context, clusterState, incidents, filer);
  const others = new OtherPods(context, clusterState.workloads, options.alsoRecord);
  const otherEndings = new OtherEndings(context, others, clusterState, recorder);
  const controllers = (options.observeOnly ? observing : acting)(
    context,
    { clusterState, recorder, others },
    options,
  );

  const totals = new TotalsKeeper(
    context,
    { clusterState, incidents, recorder, filer, pods: [others.cache, ...controllers.pods] },
    options,
  );

  let webhooks: Webhooks | undefined;
  return {
    get webhookProblem() {
      return webhooks ? webhooks.problem : 'they are off';
    },
    async standBy() {
      await Promise.all([clusterState.start(), incidents.standBy()]);
      recorder.standBy();
      await Promise.all([others.start(), controllers.standBy()]);
      // Their upkeep is every replica's own, so it does not go through the leader's fence.
      webhooks =
        options.webhooks &&
        (await Webhooks.start({ ...context, api: options.api }, controllers.hooks, options.webhooks));
      for (const { hook, message } of webhooks?.refusals ?? [])
        clusterState.autopilot.noteRefusal(hook, message);
    },
    async lead() {
      incidents.lead();
      recorder.lead();
      totals.watch();
      await controllers.lead();
      totals.start();
    },
    async stop(afterControllers) {
      clusterState.stop();
      others.stop();
      await Promise.all([controllers, otherEndings, incidents, totals].map((part) => part.stop()));
      // Last, so that no pod is released whose Incident is not saved.
      await recorder.stop();
      await afterControllers?.();
      await webhooks?.stop();
    },
  };
}
