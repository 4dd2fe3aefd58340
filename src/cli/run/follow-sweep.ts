import type { Run } from '../../api/run.ts';
import { Informer } from '../../kube/informer.ts';
import { PODS } from '../../kube/resources.ts';
import { trimPod } from '../../verdict/trim.ts';
import { inputNames } from '../common/inputs.ts';
import { readPlaces, runningPodsOf, type SweepView } from '../status/sweep-view.ts';
import type { Session } from './progress.ts';

const PLACES_INTERVAL = 3000;

/** Gives the progress a sweep's inputs and running pods. It does without the pods if they may not be watched. */
export async function followSweep({ api, progress }: Session, run: Run): Promise<{ stop(): void }> {
  const informer = new Informer(api, PODS, { ...runningPodsOf(run), trim: trimPod });
  const pods = { [Symbol.iterator]: () => informer.store.all.values() };
  const view: SweepView = { names: await inputNames(api, run), pods };
  progress.sweeps.set(run.metadata.uid, view);
  void informer.start();
  const timer = setInterval(
    () => void readPlaces(api, run, pods).then((places) => (view.places = places)),
    PLACES_INTERVAL,
  ).unref();
  return {
    stop: () => {
      clearInterval(timer);
      informer.stop();
    },
  };
}
