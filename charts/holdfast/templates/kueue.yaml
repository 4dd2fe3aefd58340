{{/* Generated from src/install by node scripts/chart.js. */}}
{{- if (and (not $.Values.observeOnly) $.Values.kueue.serviceAccount) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-kueue
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
rules:
  - apiGroups: [holdfast.dev]
    resources: [runs]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast-kueue
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: holdfast-kueue
subjects:
  - kind: ServiceAccount
    name: {{ toJson $.Values.kueue.serviceAccount }}
    namespace: {{ toJson $.Values.kueue.namespace }}
{{- end }}
{{- if (not $.Values.observeOnly) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: holdfast-queues
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [holdfast.dev]
        apiVersions: ["*"]
        resources: [runs, dispatchers]
        operations: [CREATE, UPDATE]
  validations:
    - expression: "object.metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' || oldObject != null && !(oldObject.metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '') && (request.resource.resource == 'runs' ? object.spec.roles == oldObject.spec.roles : object.spec.run == oldObject.spec.run) || object.metadata.?annotations[?'holdfast.dev/adopted'].hasValue() && authorizer.group('holdfast.dev').resource('runs').subresource('status').namespace(request.namespace).check('patch').allowed()"
      message: "work here must wait in one of Kueue's queues. Name a LocalQueue in the label kueue.x-k8s.io/queue-name, or with --queue"
      reason: Forbidden
{{- if $.Values.kueue.requireQueue }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: holdfast-queues
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
spec:
  policyName: holdfast-queues
  validationActions: [Deny]
{{- end }}
{{- if (not $.Values.kueue.requireQueue) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: holdfast-queues
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
spec:
  policyName: holdfast-queues
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        holdfast.dev/require-queue: "true"
{{- end }}
{{- end }}
