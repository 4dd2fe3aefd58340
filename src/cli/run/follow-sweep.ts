import type { Pod } from '../../api/kubernetes.ts';
import type { Run } from '../../api/run.ts';
import { Informer } from '../../kube/informer.ts';
import { PODS } from '../../kube/resources.ts';
import { trimPod } from '../../verdict/trim.ts';
import { inputNames } from '../common/inputs.ts';
import { runningPodsOf } from '../status/sweep-view.ts';
import type { Session } from './progress.ts';

/** Gives the progress a sweep's inputs and running pods. It does without the pods if they may not be watched. */
export async function followSweep({ api, progress }: Session, run: Run): Promise<Informer<Pod>> {
  const informer = new Informer(api, PODS, { ...runningPodsOf(run), trim: trimPod });
  const pods = { [Symbol.iterator]: () => informer.store.all.values() };
  progress.sweeps.set(run.metadata.uid, { names: await inputNames(api, run), pods });
  void informer.start();
  return informer;
}
