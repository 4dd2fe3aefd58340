import type { Container } from '../../api/kubernetes.ts';

/** Has the kubelet copy the end of a failed container's log into the pod's status, from where it is saved. */
export function withLogFallback(container: Container): Container {
  const { terminationMessagePolicy: policy, terminationMessagePath: path } = container;
  // The API server writes `File` and a path into every Job's template, so only `File` without a path is the author's.
  const isChosen = policy && (policy !== 'File' || !path);
  return isChosen ? container : { ...container, terminationMessagePolicy: 'FallbackToLogsOnError' };
}
