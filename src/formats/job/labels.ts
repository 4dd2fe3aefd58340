/** The labels that Kubernetes gives a Job's pods. Those of each list have the same value. */
export const NAME_LABELS = ['job-name', 'batch.kubernetes.io/job-name'];
export const UID_LABELS = ['controller-uid', 'batch.kubernetes.io/controller-uid'];

/** It is an annotation too. */
export const INDEX_LABEL = 'batch.kubernetes.io/job-completion-index';
