{{/* Generated from src/install by node scripts/chart.js. */}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: holdfast
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    app.kubernetes.io/component: operator
spec:
  replicas: {{ toJson (int $.Values.replicas) }}
  selector:
    matchLabels:
      app.kubernetes.io/name: holdfast
      app.kubernetes.io/instance: {{ toJson $.Release.Name }}
      app.kubernetes.io/component: operator
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: {{ toJson (ternary 1 0 (not $.Values.hostNetwork)) }}
      maxUnavailable: {{ toJson (ternary 0 1 (not $.Values.hostNetwork)) }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: holdfast
        app.kubernetes.io/instance: {{ toJson $.Release.Name }}
        app.kubernetes.io/component: operator
        {{- range $key, $value := omit $.Values.podLabels "app.kubernetes.io/name" "app.kubernetes.io/instance" "app.kubernetes.io/component" }}
        {{ toJson $key }}: {{ toJson $value }}
        {{- end }}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: {{ toJson (ternary "true" "false" (not $.Values.protectOperator)) }}
        {{- if $.Values.protectOperator }}
        karpenter.sh/do-not-disrupt: "true"
        {{- end }}
        {{- range $key, $value := omit $.Values.podAnnotations "cluster-autoscaler.kubernetes.io/safe-to-evict" "karpenter.sh/do-not-disrupt" }}
        {{ toJson $key }}: {{ toJson $value }}
        {{- end }}
    spec:
      serviceAccountName: holdfast
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      {{- if $.Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      {{- end }}
      {{- if $.Values.priorityClassName }}
      priorityClassName: {{ toJson $.Values.priorityClassName }}
      {{- end }}
      {{- if $.Values.nodeSelector }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      {{- end }}
      {{- if $.Values.tolerations }}
      tolerations: {{ toJson $.Values.tolerations }}
      {{- end }}
      {{- if $.Values.affinity }}
      affinity: {{ toJson $.Values.affinity }}
      {{- end }}
      containers:
        - name: holdfast
          image: {{ toJson (printf "%v:%v" $.Values.image.repository $.Values.image.tag) }}
          imagePullPolicy: {{ toJson $.Values.image.pullPolicy }}
          args:
            - operator
            - --lease-name=holdfast
            - {{ toJson (printf "--http-port=%v" (int $.Values.httpPort)) }}
            - {{ toJson (printf "--log-level=%v" $.Values.logLevel) }}
            {{- if $.Values.webhooks.enabled }}
            - {{ toJson (printf "--webhook-port=%v" (int $.Values.webhooks.port)) }}
            {{- end }}
            {{- if $.Values.observeOnly }}
            - --observe-only
            {{- end }}
            {{- if (not $.Values.readLogs) }}
            - --no-read-logs
            {{- end }}
            {{- if $.Values.labelGpuNodes }}
            - --label-gpu-nodes
            {{- end }}
            {{- if (not $.Values.logFallback) }}
            - --no-log-fallback
            {{- end }}
            {{- range $item := $.Values.namespaces }}
            - {{ toJson (printf "--namespaces=%v" $item) }}
            {{- end }}
            {{- range $item := $.Values.adopt }}
            - {{ toJson (printf "--adopt=%v" $item) }}
            {{- end }}
            {{- range $item := $.Values.adoptNamespaces }}
            - {{ toJson (printf "--adopt-namespaces=%v" $item) }}
            {{- end }}
            {{- range $item := $.Values.allowQueues }}
            - {{ toJson (printf "--allow-queue=%v" $item) }}
            {{- end }}
            {{- range $item := $.Values.reportLabels }}
            - {{ toJson (printf "--report-labels=%v" $item) }}
            {{- end }}
            {{- range $item := $.Values.autoscalers }}
            - {{ toJson (printf "--autoscaler=%v" $item) }}
            {{- end }}
            {{- range $item := $.Values.extraArgs }}
            - {{ toJson $item }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            {{- range $item := $.Values.env }}
            - {{ toJson $item }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ toJson (int $.Values.httpPort) }}
              protocol: TCP
            {{- if $.Values.webhooks.enabled }}
            - name: webhooks
              containerPort: {{ toJson (int $.Values.webhooks.port) }}
              protocol: TCP
            {{- end }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            timeoutSeconds: 5
            periodSeconds: 3
          resources: {{ toJson $.Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- if $.Values.hostNetwork }}
      hostNetwork: {{ toJson $.Values.hostNetwork }}
      {{- end }}
      dnsPolicy: {{ toJson (ternary "ClusterFirst" "ClusterFirstWithHostNet" (not $.Values.hostNetwork)) }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: holdfast
              app.kubernetes.io/instance: {{ toJson $.Release.Name }}
              app.kubernetes.io/component: operator
          matchLabelKeys: [pod-template-hash]
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: holdfast
              app.kubernetes.io/instance: {{ toJson $.Release.Name }}
              app.kubernetes.io/component: operator
          matchLabelKeys: [pod-template-hash]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: holdfast
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: holdfast
      app.kubernetes.io/instance: {{ toJson $.Release.Name }}
      app.kubernetes.io/component: operator
{{- if $.Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: holdfast
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    {{- range $key, $value := omit $.Values.podMonitor.labels "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
    {{ toJson $key }}: {{ toJson $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: holdfast
      app.kubernetes.io/instance: {{ toJson $.Release.Name }}
      app.kubernetes.io/component: operator
  podMetricsEndpoints:
    - port: metrics
      honorLabels: true
{{- end }}
