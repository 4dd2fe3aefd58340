# Prometheus alert rules for Holdfast. See docs/monitoring.md.
groups:
  - name: holdfast-operator
    rules:
      - alert: HoldfastDown
        expr: absent(holdfast_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Holdfast operator is being scraped.
          description: Without one, no pod of a Run is replaced, and deleted ones stay Terminating. Check the operator's pods, then the scrape.

      - alert: HoldfastNoLeader
        expr: max by (cluster, job) (holdfast_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Holdfast is up, and no replica leads.
          description: No Run makes progress. Look in the logs for "cannot reach the Lease".

      - alert: HoldfastWatchFailing
        expr: sum by (cluster, job, resource) (rate(holdfast_watch_failures_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Holdfast cannot watch {{ $labels.resource }}.
          description: It decides from an old view. Look in the logs for "watch failed", which names any missing permission.

      - alert: HoldfastPassesFailing
        expr: sum by (cluster, job, queue) (rate(holdfast_work_queue_failures_total[5m])) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Work in Holdfast's {{ $labels.queue }} queue keeps failing.
          description: Look in the logs for "pass failed", which names the object and the error.

      # Events are paced on purpose.
      - alert: HoldfastFallingBehind
        expr: max by (cluster, job, queue) (holdfast_work_queue_wait_seconds{queue!~".*-event"}) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Work waits over a minute in Holdfast's {{ $labels.queue }} queue.
          description: Check the operator's CPU, and whether the API server is slow or throttles it.

      - alert: HoldfastIncidentsNotSaved
        expr: sum by (cluster, job, reason) (increase(holdfast_incident_save_failures_total{reason!="NamespaceDeleted"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Holdfast could not save some Incidents ({{ $labels.reason }}).
          description: Look in the logs for "cannot save the Incident", which has the error and the verdict.

  - name: holdfast-webhooks
    rules:
      - alert: HoldfastWebhooksNotReached
        expr: holdfast_webhooks_reached == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The API server does not reach Holdfast's webhooks.
          description: They fail open, so evictions may not be refused and verdicts lack callers. Check that the control plane may connect to the webhook port.

      - alert: HoldfastWebhooksSlow
        expr: histogram_quantile(0.99, sum by (cluster, job, hook, le) (rate(holdfast_webhook_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Holdfast's {{ $labels.hook }} webhook takes over a second.
          description: It slows those requests, and after 2 s they go through unseen. Check the operator's CPU.

      - alert: HoldfastWebhooksFailing
        expr: sum by (cluster, job, hook) (increase(holdfast_webhook_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Holdfast's {{ $labels.hook }} webhook keeps failing.
          description: Those requests go through unseen. Look in the logs for "webhook failed".

  # These have the label "namespace", to route them to the job's owner.
  - name: holdfast-jobs
    rules:
      - alert: HoldfastJobFailed
        expr: sum by (cluster, job, namespace, reason) (holdfast_namespace_failed_runs{reason!="Cancelled"}) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} job(s) in {{ $labels.namespace }} failed in the last 15 minutes ({{ $labels.reason }}).'
          description: Run "holdfast status -n {{ $labels.namespace }}" to see which, and "holdfast why" on one for the cause.

      - alert: HoldfastJobStalled
        expr: sum by (cluster, job, namespace) (holdfast_namespace_stalled_runs) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} job(s) in {{ $labels.namespace }} hung, and Holdfast stopped the silent pods.'
          description: Run "kubectl get incidents -n {{ $labels.namespace }} -l holdfast.dev/cause=Stalled" to see which. They are retried while their retries last.

      - alert: HoldfastJobSilent
        expr: sum by (cluster, job, namespace) (holdfast_namespace_silent_runs) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} job(s) in {{ $labels.namespace }} seem to hang, and still hold their nodes.'
          description: Run "holdfast status -n {{ $labels.namespace }}" to see which. Holdfast stops a silent pod only if its job sets stall-seconds.

      # Any reason but those that are asked for, or that pass by themselves on a full cluster.
      - alert: HoldfastRunsBlocked
        expr: max by (cluster, job, namespace, reason) (holdfast_namespace_longest_wait_seconds{reason!~"Suspended|ParallelismZero|SchedulingGated|Queued|Unschedulable|NodeExcluded|GangIncomplete|GangForming|PodsStarting|RoleOrder|Backoff"}) > 15 * 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A Run in {{ $labels.namespace }} has waited over 15 minutes, and is held up by {{ $labels.reason }}.
          description: Run "holdfast status -n {{ $labels.namespace }}" to see which, and the message in their status.

      - alert: HoldfastRunsWaitingLong
        expr: max by (cluster, job, namespace, reason) (holdfast_namespace_longest_wait_seconds{reason=~"Unschedulable|NodeExcluded|GangIncomplete|GangForming|PodsStarting"}) > 2 * 3600
        labels: {severity: info}
        annotations:
          summary: A Run in {{ $labels.namespace }} has waited two hours for its pods to start ({{ $labels.reason }}).
          description: Run "holdfast status -n {{ $labels.namespace }}" to see which. It may ask for nodes that the cluster cannot get.

  - name: holdfast-cluster
    rules:
      - alert: HoldfastCleanupBlocked
        expr: sum by (cluster, job) (holdfast_cleanup_blocked_runs) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Holdfast cannot stop or release some pods.
          description: Their finalizers hold up node drains. The Run's CleanupBlocked condition has the refusal.

      - alert: HoldfastBadNode
        expr: sum by (cluster, job, node) (holdfast_node_hurt_jobs) > 0
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} has failed the pods of {{ $value }} jobs.
          description: Other jobs still use it until you run "kubectl cordon {{ $labels.node }}". Its BadNode Event names the jobs.

      - alert: HoldfastNodeExcluded
        expr: |-
          sum by (cluster, job, node) (holdfast_node_excluding_runs) > 0
          unless sum by (cluster, job, node) (holdfast_node_hurt_jobs)
        labels: {severity: info}
        annotations:
          summary: A job has found node {{ $labels.node }} bad, and keeps off it.
          description: Run "holdfast why node/{{ $labels.node }}" to see what failed there.

      - alert: HoldfastGpuTimeLost
        expr: sum by (cluster, job, cause) (increase(holdfast_lost_gpu_seconds_total{category="Disruption"}[6h])) > 24 * 3600
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.cause }} ended over 24 GPU-hours of work in six hours.'
          description: Run "kubectl get incidents -A -l holdfast.dev/cause={{ $labels.cause }}" to see who did it.

  - name: holdfast-dispatchers
    rules:
      - alert: HoldfastQueueUnreachable
        expr: max by (cluster, namespace, dispatcher) (holdfast_dispatcher_source_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Dispatcher {{ $labels.namespace }}/{{ $labels.dispatcher }} cannot use its queue.
          description: Its SourceReady condition says why.

      - alert: HoldfastBacklogStalled
        expr: |-
          max by (cluster, namespace, dispatcher) (holdfast_dispatcher_backlog_messages) > 0
          and max by (cluster, namespace, dispatcher) (holdfast_dispatcher_running_runs) == 0
          unless max by (cluster, namespace, dispatcher) (increase(holdfast_dispatcher_succeeded_runs_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Messages wait for Dispatcher {{ $labels.namespace }}/{{ $labels.dispatcher }}, and none of its Runs is running.
          description: It may be suspended, or its Runs may be waiting. Its status says which.
