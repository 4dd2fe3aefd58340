{{/* Generated from src/install by node scripts/chart.js. */}}
{{- if (not $.Values.observeOnly) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: holdfast-authors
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
  variables:
    - name: run
      expression: "request.resource.resource == 'runs' ? object.spec : object.spec.run"
    - name: old
      expression: "request.resource.resource == 'runs' ? oldObject.spec : oldObject.spec.run"
  validations:
    - expression: variables.run.service == 'None' || oldObject != null && variables.run.?service == variables.old.?service && oldObject != null && variables.run.?serviceName == variables.old.?serviceName || authorizer.group('').resource('services').namespace(request.namespace).check('create').allowed()
      message: "this Run would get a Service, and you may not create Services here. Set service: None if its pods need no DNS names"
      reason: Forbidden
    - expression: "!(variables.run.roles.exists(r, r.?members.?podPrefix.hasValue() || r.?members.?bareFirstAttempt.orValue(false))) || oldObject != null && (variables.old.roles.exists(r, r.?members.?podPrefix.hasValue() || r.?members.?bareFirstAttempt.orValue(false))) || authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()"
      message: "members.podPrefix and members.bareFirstAttempt choose the names of pods, and you may not create pods here"
      reason: Forbidden
    - expression: "!(variables.run.?gang.?priorityClassName.hasValue() && variables.run.roles.exists(r, r.template.spec.?priorityClassName != variables.run.gang.?priorityClassName)) || oldObject != null && (variables.old.?gang.?priorityClassName.hasValue() && variables.old.roles.exists(r, r.template.spec.?priorityClassName != variables.old.gang.?priorityClassName)) || authorizer.group('scheduling.volcano.sh').resource('podgroups').namespace(request.namespace).check('create').allowed() || authorizer.group('batch.volcano.sh').resource('jobs').namespace(request.namespace).check('create').allowed()"
      message: "gang.priorityClassName must be that of the pods, since you may not create PodGroups or Volcano Jobs here"
      reason: Forbidden
    - expression: "oldObject == null || request.resource.resource != 'runs' || variables.run.roles.map(r, r.template) == variables.old.roles.map(r, r.template) || authorizer.group('holdfast.dev').resource('runs').namespace(request.namespace).check('create').allowed()"
      message: "changing a Run's template runs other code, and you may not create Runs here"
      reason: Forbidden
    - expression: "object.metadata.?annotations[?'holdfast.dev/dispatch'].orValue('') == (oldObject == null ? '' : oldObject.metadata.?annotations[?'holdfast.dev/dispatch'].orValue('')) || authorizer.group('holdfast.dev').resource('dispatchers').namespace(request.namespace).check('patch').allowed()"
      message: "the annotation holdfast.dev/dispatch settles a queue's messages, and you may not edit Dispatchers here"
      reason: Forbidden
    - expression: "object.metadata.?annotations[?'holdfast.dev/adopted'].orValue('') == (oldObject == null ? '' : oldObject.metadata.?annotations[?'holdfast.dev/adopted'].orValue('')) || authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()"
      message: "the annotation holdfast.dev/adopted chooses the controller of the Run's pods, and you may not create pods here"
      reason: Forbidden
    - expression: "oldObject == null || (object.metadata.?annotations[?'holdfast.dev/cancelled-by-user'].orValue('') == (oldObject == null ? '' : oldObject.metadata.?annotations[?'holdfast.dev/cancelled-by-user'].orValue('')) || object.metadata.?annotations[?'holdfast.dev/cancelled-by-user'].orValue('') in ['', request.userInfo.username]) && variables.run.?cancelIndexes.orValue([]).all(c, !has(c.by) || c.by == request.userInfo.username || c in variables.old.?cancelIndexes.orValue([]))"
      message: "verdicts name who cancelled, so a cancellation may carry only your own user name"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: holdfast-authors
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
spec:
  policyName: holdfast-authors
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: holdfast-fence
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: coordination.k8s.io/v1
    kind: Lease
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
      - apiGroups: [holdfast.dev]
        apiVersions: ["*"]
        resources: [runs]
        operations: [CREATE]
  validations:
    - expression: "!has(object.metadata.annotations) || !('holdfast.dev/creator' in object.metadata.annotations) || !object.metadata.annotations['holdfast.dev/creator'].startsWith(params.metadata.namespace + '/' + params.metadata.name + '/') || has(params.spec.holderIdentity) && object.metadata.annotations['holdfast.dev/creator'] == params.metadata.namespace + '/' + params.metadata.name + '/' + params.spec.holderIdentity || request.resource.resource == 'runs' && !has(object.metadata.ownerReferences) || has(params.spec.renewTime) && timestamp(dyn(params.spec.renewTime)) + duration(string(params.spec.leaseDurationSeconds + 30) + 's') < timestamp(dyn(object.metadata.creationTimestamp))"
      message: the annotation holdfast.dev/creator names an operator that is not the leader. Remove it if this is a copy
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: holdfast-fence
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
spec:
  policyName: holdfast-fence
  validationActions: [Deny]
  paramRef:
    namespace: {{ toJson $.Release.Namespace }}
    name: holdfast
    parameterNotFoundAction: Allow
{{- end }}
{{- if $.Values.webhooks.enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: holdfast
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
{{- end }}
{{- if (and $.Values.webhooks.enabled (not $.Values.observeOnly)) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: holdfast
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
{{- end }}
