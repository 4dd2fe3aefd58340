const apiVersion = 'trainer.kubeflow.org/v1alpha1';

export const step = (name: string, label = name, container: object = {}): any => ({
  name,
  template: {
    metadata: { labels: label === 'none' ? {} : { 'trainer.kubeflow.org/trainjob-ancestor-step': label } },
    spec: {
      template: {
        spec: { containers: [{ name: name === 'launcher' ? 'node' : name, image: 'busybox', ...container }] },
      },
    },
  },
});

export const runtime = (policy: object = { torch: {} }, replicatedJobs = [step('node', 'trainer')]): any => ({
  apiVersion,
  kind: 'ClusterTrainingRuntime',
  metadata: { name: 'rt' },
  spec: { mlPolicy: { numNodes: 1, ...policy }, template: { spec: { replicatedJobs } } },
});

export const trainJob = (spec: object = {}, metadata: object = {}) => ({
  apiVersion,
  kind: 'TrainJob',
  metadata: { name: 't', ...metadata },
  spec: { runtimeRef: { name: 'rt' }, ...spec },
});
