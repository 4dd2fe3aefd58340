# Generated from src/install by node scripts/chart.js.

image:
  # Where you pushed the image.
  repository: holdfast
  # It may end in a digest, as in 1.2.3@sha256:...
  tag: 0.1.0
  pullPolicy: IfNotPresent
# As in a pod's spec.
imagePullSecrets: []
# Only record Incidents and daily totals. Run no jobs, and protect none.
observeOnly: false
# The namespaces in which the operator may act. Empty means all.
namespaces: []
# Where the operator may use Secrets: for Dispatchers, MPIJobs and Volcano's ssh plugin. Empty means nowhere.
secretNamespaces: []
# The queues that Dispatchers may reach. Write each as for the operator's --allow-queue.
allowQueues: []
# Run these kinds in their own controller's place: jaxjob, kubeflow, mpijob, paddlejob, pytorchjob, tfjob, volcano, xgboostjob.
adopt: []
# Adopt jobs only in these namespaces. Empty means wherever the operator acts.
adoptNamespaces: []
# More accounts to treat as autoscalers, whose evictions are refused. * matches anything.
autoscalers: []
# Read Runs' logs, to find stalls and checkpoints. This lets the operator's account read any pod's log where it acts.
readLogs: true
# The labels by which holdfast report can group. Empty means team, project, kueue.x-k8s.io/queue-name.
reportLabels: []
# Give new GPU nodes their provider's accelerator label.
labelGpuNodes: false
# Save the end of a failed container's log in its Run's status and its Incident.
logFallback: true
logLevel: info
# More flags for holdfast operator, such as --max-protection=2d.
extraArgs: []
# More rules for the operator's ClusterRole, as for reading other kinds of job.
extraRules: []
kueue:
  # Refuse Runs and Dispatchers that name no queue, in every namespace.
  requireQueue: false
  # Kueue's account, which is allowed to read Runs. Empty grants nothing.
  serviceAccount: kueue-controller-manager
  # Where that account is.
  namespace: kueue-system
webhooks:
  # Without webhooks, no eviction is refused, and verdicts less often say who ended a pod.
  enabled: true
  # The API server must be able to reach the operator's pods on this port.
  port: 9443
# The port for the probes and /metrics.
httpPort: 8080
# Turn this on if the API server cannot reach the pods' network.
hostNetwork: false
podMonitor:
  # Add a PodMonitor. It needs the Prometheus operator's CRD.
  enabled: false
  # What your Prometheus selects PodMonitors by.
  labels: {}
serviceAccount:
  # For a cloud's workload identity.
  annotations: {}
# One replica leads and does the work. All of them answer webhooks.
replicas: 2
# Keep the autoscalers from removing the nodes of the operator's own pods.
protectOperator: true
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi
# More environment variables for the operator, such as HTTPS_PROXY.
env: []
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
# Install and upgrade the CRDs. They stay when the release is removed.
installCrds: true
# Let helm uninstall go ahead while jobs are running.
forceUninstall: false
# Unused. Helm sets it in a subchart.
global: {}
