{{/* Generated from src/install by node scripts/chart.js. */}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: holdfast
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
  {{- if $.Values.serviceAccount.annotations }}
  annotations: {{ toJson $.Values.serviceAccount.annotations }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
rules:
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events, namespaces]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [holdfast.dev]
    resources: [incidents]
    verbs: [list, watch]
  - apiGroups: [holdfast.dev]
    resources: [dispatchers]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [holdfast.dev]
    resources: [runs]
    verbs: [get, list, watch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, list, watch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, list, watch]
  - apiGroups: [keda.sh]
    resources: [scaledjobs]
    verbs: [get, list, watch]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [kubeflow.org]
    resources: [tfjobs, pytorchjobs, mpijobs, xgboostjobs, paddlejobs, jaxjobs]
    verbs: [get, list, watch]
  - apiGroups: [ray.io]
    resources: [rayjobs, raycronjobs, rayclusters]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [workflows, cronworkflows]
    verbs: [get, list, watch]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications, scheduledsparkapplications]
    verbs: [get, list, watch]
  - apiGroups: [workload.codeflare.dev]
    resources: [appwrappers]
    verbs: [get, list, watch]
  - apiGroups: [ray.io]
    resources: [rayservices]
    verbs: [get, list, watch]
  - apiGroups: [holdfast.dev]
    resources: [dailytotals]
    verbs: [get, list, create, patch, delete]
  {{- if (not $.Values.observeOnly) }}
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [admissionchecks, workloads, resourceflavors, localqueues]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloadpriorityclasses]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    verbs: [get]
    resourceNames: [holdfast-fence]
  {{- end }}
  {{- if $.Values.webhooks.enabled }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    verbs: [get, patch]
    resourceNames: [holdfast]
  {{- end }}
  {{- if (and $.Values.webhooks.enabled (not $.Values.observeOnly)) }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [get, patch]
    resourceNames: [holdfast]
  {{- end }}
  {{- if (or (has "volcano" $.Values.adopt)) }}
  - apiGroups: [bus.volcano.sh]
    resources: [commands]
    verbs: [list, watch]
  {{- end }}
  {{- range $item := $.Values.extraRules }}
  - {{ toJson $item }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: holdfast
subjects:
  - kind: ServiceAccount
    name: holdfast
    namespace: {{ toJson $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: holdfast
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, patch]
    resourceNames: [holdfast]
  {{- if $.Values.webhooks.enabled }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: holdfast
  namespace: {{ toJson $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: holdfast
subjects:
  - kind: ServiceAccount
    name: holdfast
    namespace: {{ toJson $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-workloads
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
rules:
  - apiGroups: [holdfast.dev]
    resources: [incidents]
    verbs: [create, patch, delete]
  {{- if (not $.Values.observeOnly) }}
  - apiGroups: [holdfast.dev]
    resources: [runs]
    verbs: [create, patch, delete]
  - apiGroups: [holdfast.dev]
    resources: [dispatchers, runs/status, dispatchers/status]
    verbs: [patch]
  - apiGroups: [holdfast.dev]
    resources: [runs/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, patch, delete, deletecollection]
  - apiGroups: [""]
    resources: [services]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [create, patch, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [create, patch, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads/status]
    verbs: [patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [create, delete]
  - apiGroups: [keda.sh]
    resources: [scaledjobs]
    verbs: [patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [patch, delete]
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [batch]
    resources: [jobs/finalizers]
    verbs: [update]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [patch, delete]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets/status]
    verbs: [patch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create]
  - apiGroups: [kubeflow.org]
    resources: [mpijobs]
    verbs: [patch, delete]
  - apiGroups: [kubeflow.org]
    resources: [mpijobs/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [mpijobs/finalizers]
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create]
  {{- end }}
  {{- if (and (not $.Values.observeOnly) $.Values.readLogs) }}
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  {{- end }}
{{- if (not $.Values.namespaces) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast-workloads
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: holdfast-workloads
subjects:
  - kind: ServiceAccount
    name: holdfast
    namespace: {{ toJson $.Release.Namespace }}
{{- end }}
{{- range $item := $.Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: holdfast-workloads
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: holdfast-workloads
subjects:
  - kind: ServiceAccount
    name: holdfast
    namespace: {{ toJson $.Release.Namespace }}
{{- end }}
{{- if $.Values.adopt }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-adoption
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
rules:
  {{- if (or (has "kubeflow" $.Values.adopt) (has "tfjob" $.Values.adopt)) }}
  - apiGroups: [kubeflow.org]
    resources: [tfjobs]
    verbs: [patch, delete]
  - apiGroups: [kubeflow.org]
    resources: [tfjobs/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [tfjobs/finalizers]
    verbs: [update]
  {{- end }}
  {{- if (or (has "kubeflow" $.Values.adopt) (has "pytorchjob" $.Values.adopt)) }}
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs]
    verbs: [patch, delete]
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs/finalizers]
    verbs: [update]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, create, patch]
  {{- end }}
  {{- if (or (has "volcano" $.Values.adopt)) }}
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [patch, delete]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs/finalizers]
    verbs: [update]
  - apiGroups: [bus.volcano.sh]
    resources: [commands]
    verbs: [delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, create, patch]
  {{- end }}
  {{- if (or (has "xgboostjob" $.Values.adopt)) }}
  - apiGroups: [kubeflow.org]
    resources: [xgboostjobs]
    verbs: [patch, delete]
  - apiGroups: [kubeflow.org]
    resources: [xgboostjobs/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [xgboostjobs/finalizers]
    verbs: [update]
  {{- end }}
  {{- if (or (has "jaxjob" $.Values.adopt)) }}
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs]
    verbs: [patch, delete]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs/finalizers]
    verbs: [update]
  {{- end }}
  {{- if (or (has "paddlejob" $.Values.adopt)) }}
  - apiGroups: [kubeflow.org]
    resources: [paddlejobs]
    verbs: [patch, delete]
  - apiGroups: [kubeflow.org]
    resources: [paddlejobs/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [paddlejobs/finalizers]
    verbs: [update]
  {{- end }}
  {{- if (or (has "mpijob" $.Values.adopt)) }}
  - apiGroups: [kubeflow.org]
    resources: [mpijobs]
    verbs: [patch, delete]
  - apiGroups: [kubeflow.org]
    resources: [mpijobs/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [mpijobs/finalizers]
    verbs: [update]
  {{- end }}
{{- if (not (or $.Values.adoptNamespaces $.Values.namespaces)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast-adoption
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: holdfast-adoption
subjects:
  - kind: ServiceAccount
    name: holdfast
    namespace: {{ toJson $.Release.Namespace }}
{{- end }}
{{- range $item := (or $.Values.adoptNamespaces $.Values.namespaces) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: holdfast-adoption
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: holdfast-adoption
subjects:
  - kind: ServiceAccount
    name: holdfast
    namespace: {{ toJson $.Release.Namespace }}
{{- end }}
{{- end }}
{{- if $.Values.secretNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-secrets
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, patch]
{{- range $item := $.Values.secretNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: holdfast-secrets
  namespace: {{ toJson $item }}
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: holdfast-secrets
subjects:
  - kind: ServiceAccount
    name: holdfast
    namespace: {{ toJson $.Release.Namespace }}
{{- end }}
{{- end }}
