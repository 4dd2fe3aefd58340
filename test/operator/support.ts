import { INCIDENTS, PODS } from '../../src/kube/resources.ts';
import { template } from '../support/builders.ts';
import { eventually, type Stage } from '../support/stage.ts';

/** A pod that no Run has made. */
export const createPod = (stage: Stage, name: string, metadata = {}, spec = {}) =>
  stage.api.create(PODS, {
    metadata: { ...stage.ref(name), ...metadata },
    spec: template({ restartPolicy: 'Never', ...spec }).spec,
  });

/** Admission learns of a quota or a LimitRange from a cache, so this waits until it refuses a dry run. */
export const untilRefused = (stage: Stage, resource, object: object, words: string) =>
  eventually(() =>
    stage.api.create(resource, { ...object, metadata: stage.ref('probe') }, { dryRun: true }).then(
      () => false,
      (error) => error.message.includes(words),
    ),
  );

/** The quota's status is written here, since its controller takes up to 30 s to learn of a new kind. */
export async function refuseIncidents(stage: Stage) {
  const none = { 'count/incidents.holdfast.dev': '0' };
  await stage.kubectl(['create', 'quota', 'none', '--hard=count/incidents.holdfast.dev=0']);
  const patch = JSON.stringify({ status: { hard: none, used: none } });
  await stage.kubectl(['patch', 'quota', 'none', '--subresource=status', '-p', patch]);
  const text = { pod: '', cause: '', category: '', summary: '', remedy: '' };
  const spec = { ...text, confidence: 'Unknown', owners: [], evidence: [], timeline: [], alternatives: [] };
  await untilRefused(stage, INCIDENTS, { apiVersion: INCIDENTS.apiVersion, kind: 'Incident', spec }, 'quota');
}
