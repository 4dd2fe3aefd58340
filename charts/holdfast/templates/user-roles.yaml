{{/* Generated from src/install by node scripts/chart.js. */}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-view
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [holdfast.dev]
    resources: [runs, dispatchers, incidents, dailytotals]
    verbs: [get, list, watch]
{{- if (not $.Values.observeOnly) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-edit
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [holdfast.dev]
    resources: [runs, dispatchers, incidents, dailytotals]
    verbs: [get, list, watch]
  - apiGroups: [holdfast.dev]
    resources: [runs, dispatchers]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
