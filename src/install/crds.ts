import { dailyTotalCrd } from '../api/daily-total.ts';
import { dispatcherCrd } from '../api/dispatcher-crd.ts';
import { UserError } from '../util/errors.ts';
import { incidentCrd } from '../api/incident.ts';
import { type Manifest, trueCondition } from '../api/kubernetes.ts';
import { runCrd } from '../api/run-crd.ts';
import { type Api, createUnlessExists } from '../kube/api.ts';
import { type Clock, sleep, systemClock } from '../util/clock.ts';
import { CRDS } from '../kube/resources.ts';

const ESTABLISH_TIMEOUT = 60_000;

export function crds(): Manifest[] {
  return [runCrd(), incidentCrd(), dispatcherCrd(), dailyTotalCrd()];
}

/** Creates or updates the CRDs, and waits until the API server serves them. Returns their names. */
export function installCrds(api: Api, clock: Clock = systemClock): Promise<string[]> {
  return Promise.all(
    crds().map(async (manifest) => {
      const name = manifest.metadata.name ?? '';
      await api.patch(CRDS, { name }, manifest, { type: 'apply' });
      await established(api, name, clock);
      return name;
    }),
  );
}

/** Creates those of other projects' CRDs that are missing, and never changes one that exists. */
export function supplyCrds(
  api: Api,
  manifests: Manifest[],
  clock: Clock = systemClock,
): Promise<{ name: string; created: boolean }[]> {
  return Promise.all(
    manifests.map(async (manifest) => {
      const name = manifest.metadata.name ?? '';
      const created = await createUnlessExists(api, CRDS, manifest);
      if (created) await established(api, name, clock);
      return { name, created };
    }),
  );
}

export async function established(api: Api, name: string, clock: Clock = systemClock): Promise<void> {
  const deadline = clock.now() + ESTABLISH_TIMEOUT;
  for (;;) {
    if (trueCondition((await api.get(CRDS, { name }))?.status, 'Established')) return;
    if (clock.now() > deadline) {
      throw new UserError(`the cluster has not established ${name}. See: kubectl describe crd ${name}`);
    }
    await sleep(clock, 50);
  }
}
