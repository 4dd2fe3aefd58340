/** Other projects' CRDs. `npm test` uses stand-ins, and `npm run test:slow` the originals where those are at hand. */
import { expect, inject } from 'vitest';
import { standInCrds } from '../../src/formats/stand-in-crds.ts';
import { supplyCrds } from '../../src/install/crds.ts';
import { schemalessCrd } from './builders.ts';
import { describeCluster, type TestCluster } from './cluster.ts';
import { upstream } from './needs.ts';
import { eventually } from './stage.ts';

declare module 'vitest' {
  interface ProvidedContext {
    upstreamCrds?: boolean;
  }
}

export const USES_UPSTREAM_CRDS = inject('upstreamCrds') === true;

export const describeWithCrds = (title: string, body: () => void) =>
  describeCluster(`${title}, with ${USES_UPSTREAM_CRDS ? 'the upstream' : 'stand-in'} CRDs`, body);

export const VOLCANO_POD_GROUP = schemalessCrd('scheduling.volcano.sh/v1beta1', 'PodGroup');
export const COSCHEDULING_POD_GROUP = schemalessCrd('scheduling.x-k8s.io/v1alpha1', 'PodGroup');

/** Installs the CRDs of these adoptable kinds, and `others`: as they are, or the originals that they stand for. */
export async function installOtherCrds(cluster: TestCluster, kinds, others: object[] = []) {
  const standIns = [...standInCrds(kinds), ...others];
  if (!USES_UPSTREAM_CRDS) {
    await supplyCrds(cluster.api, standIns);
    return;
  }
  const files = standIns.flatMap(({ spec }) => [
    '-f',
    // MPIJob has two CRDs of one name.
    upstream(`crds/${spec.group}_${spec.names.plural}${spec.names.kind === 'MPIJob' ? '.v2beta1' : ''}.yaml`),
  ]);
  expect(await cluster.kubectl(['create', ...files])).toMatchObject({ code: 0 });
  // kubectl gives up on a CRD that has no conditions yet.
  await eventually(
    () => cluster.kubectl(['wait', '--for=condition=Established', ...files]),
    (result) => expect(result).toMatchObject({ code: 0 }),
  );
}
