{{/* Generated from src/install by node scripts/chart.js. */}}
{{- if (not $.Values.observeOnly) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: holdfast-uninstall
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-weight: "0"
    helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-uninstall
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-weight: "0"
    helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch, delete]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, patch]
  - apiGroups: [holdfast.dev]
    resources: [runs, dispatchers]
    verbs: [list, patch]
  - apiGroups: [holdfast.dev]
    resources: [runs/status, dispatchers/status]
    verbs: [patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [list]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [tfjobs]
    verbs: [list]
  - apiGroups: [kubeflow.org]
    resources: [tfjobs/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs]
    verbs: [list]
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs/status]
    verbs: [patch]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [xgboostjobs]
    verbs: [list]
  - apiGroups: [kubeflow.org]
    resources: [xgboostjobs/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs]
    verbs: [list]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [paddlejobs]
    verbs: [list]
  - apiGroups: [kubeflow.org]
    resources: [paddlejobs/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [mpijobs]
    verbs: [list]
  - apiGroups: [kubeflow.org]
    resources: [mpijobs/status]
    verbs: [patch]
  - apiGroups: [keda.sh]
    resources: [scaledjobs]
    verbs: [list, patch]
  - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [delete]
    resourceNames: [holdfast-protection]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments/scale]
    verbs: [patch]
    resourceNames: [holdfast]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, delete]
    resourceNames: [holdfast]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, delete]
    resourceNames: [holdfast-fence]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast-uninstall
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-weight: "1"
    helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: holdfast-uninstall
subjects:
  - kind: ServiceAccount
    name: holdfast-uninstall
    namespace: {{ toJson $.Release.Namespace }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: holdfast-uninstall
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    app.kubernetes.io/component: uninstall
    holdfast.dev/manage: "false"
    holdfast.dev/protect: "false"
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-weight: "2"
    helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: holdfast
        app.kubernetes.io/instance: {{ toJson $.Release.Name }}
        app.kubernetes.io/component: uninstall
        holdfast.dev/manage: "false"
        holdfast.dev/protect: "false"
        {{- range $key, $value := omit $.Values.podLabels "app.kubernetes.io/name" "app.kubernetes.io/instance" "app.kubernetes.io/component" "holdfast.dev/manage" "holdfast.dev/protect" }}
        {{ toJson $key }}: {{ toJson $value }}
        {{- end }}
      {{- if $.Values.podAnnotations }}
      annotations: {{ toJson $.Values.podAnnotations }}
      {{- end }}
    spec:
      serviceAccountName: holdfast-uninstall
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
            - uninstall
            - --from-helm
            - {{ toJson (printf "--namespace=%v" $.Release.Namespace) }}
            {{- if $.Values.forceUninstall }}
            - --force
            {{- end }}
          {{- if $.Values.env }}
          env: {{ toJson $.Values.env }}
          {{- end }}
          resources: {{ toJson $.Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      restartPolicy: Never
{{- end }}
