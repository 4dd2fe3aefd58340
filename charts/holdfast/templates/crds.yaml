{{/* Generated from src/install by node scripts/chart.js. */}}
{{- if $.Values.installCrds }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runs.holdfast.dev
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: "Delete=false,Prune=false"
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: holdfast.dev
  scope: Namespaced
  names:
    kind: Run
    plural: runs
    singular: run
    categories: [holdfast]
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: A batch or training job that is run to the finish while nodes come and go.
          required: [spec]
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 63
            spec:
              type: object
              required: [roles]
              description: "What to run, and how hard to try."
              properties:
                roles:
                  minItems: 1
                  maxItems: 32
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  description: "The kinds of pod in the Run, each with its own template and indexes."
                  items:
                    type: object
                    required: [name, template]
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        description: "The role's name, which must be unique in the Run. It is part of each pod's name and hostname."
                      replicas:
                        default: 1
                        description: How many indexes (tasks) to run. They are numbered from 0. Mutable if the role is elastic.
                        type: integer
                        minimum: 0
                        maximum: 1000000
                      parallelism:
                        description: "The most pods to run at once. Default: all. Mutable: if you lower it, the extra pods stop, which costs no retry."
                        type: integer
                        minimum: 0
                        maximum: 10000
                      indexes:
                        description: 'Run only these indexes, as in "3,17-20". holdfast retry sets it.'
                        type: string
                        maxLength: 500000
                        pattern: "^[0-9][-,0-9]*$"
                      inputs:
                        description: "One line of text for each index, so as many as replicas. A container gets its line in HOLDFAST_INPUT, and in place of {} in its command. holdfast run --each sets this."
                        type: object
                        properties:
                          values:
                            description: "The inputs themselves. Use this only for short lists, since every save of the Run writes them again."
                            maxItems: 10000
                            type: array
                            items:
                              type: string
                              maxLength: 16384
                              pattern: "^[^\\x00\\n]+$"
                          configMaps:
                            description: "The ConfigMaps that hold them, in order. Give either this or values."
                            maxItems: 1024
                            type: array
                            items:
                              type: object
                              required: [name, count]
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"
                                  description: A ConfigMap in the Run's namespace. Its key inputs has one input on each line.
                                count:
                                  type: integer
                                  minimum: 1
                                  maximum: 1000000
                                  description: How many inputs it holds.
                                sha256:
                                  description: "The SHA-256 of its text, or the start of it. No pod starts if the text is different."
                                  type: string
                                  maxLength: 64
                                  pattern: "^[0-9a-f]{8,}$"
                      indexesPerPod:
                        description: "Lets one pod run up to this many indexes, one after another, which suits short tasks. The container must give its command, and its image must have /bin/sh. Default: 1."
                        type: integer
                        minimum: 1
                        maximum: 10000
                      elastic:
                        default: false
                        description: Whether replicas may be changed while the Run is under way.
                        type: boolean
                      editable:
                        description: "Lets you change the role's template, minSucceeded and after, and also the Run's completion, framework and gang. Existing pods stay as they are."
                        type: boolean
                      purpose:
                        default: Work
                        description: "A Work role must succeed. A Serve role, such as a parameter server, need not finish, and is stopped at the end. If there are Decide roles, such as a chief, the Run succeeds when they do."
                        type: string
                        enum: [Work, Serve, Decide]
                      minSucceeded:
                        description: "How many of its indexes must succeed. Default: all, or none if completion.minSucceeded is set."
                        type: integer
                        minimum: 0
                        maximum: 2147483647
                      after:
                        description: Delays this role's first start until all of these roles are ready or done.
                        maxItems: 32
                        type: array
                        items:
                          type: object
                          required: [role]
                          properties:
                            role:
                              type: string
                              maxLength: 63
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              description: The role to wait for.
                            state:
                              default: Ready
                              description: The state to wait for. An index that has succeeded also counts as Ready.
                              type: string
                              enum: [Ready, Succeeded]
                            count:
                              description: "How many of its indexes must be in that state. Default: all."
                              type: integer
                              minimum: 0
                              maximum: 2147483647
                      afterAny:
                        description: Start as soon as any one entry of after is met.
                        type: boolean
                      mainContainer:
                        description: "The container that does the work. When it exits, the others are stopped. By default Holdfast waits for every container in the template, but not for those that a webhook injects."
                        type: string
                        maxLength: 63
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                      members:
                        description: "Gives the role's pods other names than the usual ones, or labels and variables that differ by index."
                        type: object
                        properties:
                          hostnamePrefix:
                            description: "Hostnames are PREFIX-INDEX. Default: RUN-ROLE."
                            type: string
                            minLength: 1
                            maxLength: 253
                          podPrefix:
                            description: "Pods are named PREFIX-INDEX-ATTEMPT. Default: RUN-ROLE."
                            type: string
                            minLength: 1
                            maxLength: 253
                          sliceSize:
                            description: "Divides the role into slices of this many indexes, like a JobSet's Jobs. Names then have SLICE-INDEX_IN_SLICE in place of INDEX. Under restartScope Group, a finished slice does not run again after a suspension."
                            type: integer
                            minimum: 1
                            maximum: 2147483647
                          shortNames:
                            description: "Add the Run's Service to the pods' DNS search path, so that members resolve by bare hostname."
                            type: boolean
                          bareFirstAttempt:
                            description: "Name the first pod of an index PREFIX-INDEX, and later ones PREFIX-INDEX-rATTEMPT."
                            type: boolean
                          labels:
                            description: Labels that differ from pod to pod.
                            maxItems: 16
                            type: array
                            items:
                              type: object
                              required: [key, value]
                              properties:
                                key:
                                  type: string
                                  maxLength: 317
                                  description: Its key.
                                value:
                                  type: string
                                  maxLength: 253
                                  description: "Its value, in which $(INDEX) is the index, $(RUN) the Run's name, $(FAILURES) the index's failures so far, and $(RETRIES) the Run's failures and disruptions so far. With sliceSize you can also use $(SLICE), $(INDEX_IN_SLICE) and $(SLICE_KEY), a digest of the namespace and the slice's name. $(INDEX+N) and $(SLICE+N) add N."
                                index:
                                  description: "Give it to this index only. Default: all."
                                  type: integer
                                  minimum: 0
                                  maximum: 2147483647
                          annotations:
                            description: Annotations that differ from pod to pod.
                            maxItems: 16
                            type: array
                            items:
                              type: object
                              required: [key, value]
                              properties:
                                key:
                                  type: string
                                  maxLength: 317
                                  description: Its key.
                                value:
                                  type: string
                                  maxLength: 253
                                  description: "Its value, in which $(INDEX) is the index, $(RUN) the Run's name, $(FAILURES) the index's failures so far, and $(RETRIES) the Run's failures and disruptions so far. With sliceSize you can also use $(SLICE), $(INDEX_IN_SLICE) and $(SLICE_KEY), a digest of the namespace and the slice's name. $(INDEX+N) and $(SLICE+N) add N."
                                index:
                                  description: "Give it to this index only. Default: all."
                                  type: integer
                                  minimum: 0
                                  maximum: 2147483647
                          env:
                            description: "Variables that differ from pod to pod. They come last in each regular container, in place of the template's."
                            maxItems: 16
                            type: array
                            items:
                              type: object
                              required: [key, value]
                              properties:
                                key:
                                  type: string
                                  maxLength: 317
                                  description: Its key.
                                value:
                                  type: string
                                  maxLength: 253
                                  description: "Its value, in which $(INDEX) is the index, $(RUN) the Run's name, $(FAILURES) the index's failures so far, and $(RETRIES) the Run's failures and disruptions so far. With sliceSize you can also use $(SLICE), $(INDEX_IN_SLICE) and $(SLICE_KEY), a digest of the namespace and the slice's name. $(INDEX+N) and $(SLICE+N) add N."
                                index:
                                  description: "Give it to this index only. Default: all."
                                  type: integer
                                  minimum: 0
                                  maximum: 2147483647
                      template:
                        type: object
                        required: [spec]
                        description: Any PodTemplateSpec. Fields that Holdfast does not know pass through to the pods.
                        properties:
                          metadata:
                            description: The pods' metadata. Holdfast chooses their names.
                            type: object
                            properties:
                              labels:
                                description: Labels for every pod.
                                type: object
                                additionalProperties:
                                  type: string
                              annotations:
                                description: Annotations for every pod.
                                type: object
                                additionalProperties:
                                  type: string
                            x-kubernetes-preserve-unknown-fields: true
                          spec:
                            type: object
                            required: [containers]
                            description: "Any PodSpec: see kubectl explain pod.spec."
                            properties:
                              restartPolicy:
                                description: "With Never, the default, a retry gets a new pod. With OnFailure, the container restarts in place, and each restart counts as one failure. Under restartScope Group, pods always get Never."
                                type: string
                                enum: [Never, OnFailure]
                              containers:
                                minItems: 1
                                maxItems: 64
                                type: array
                                description: "The containers, as in any pod."
                                items:
                                  type: object
                                  required: [name]
                                  properties:
                                    name:
                                      type: string
                                      maxLength: 63
                                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                                      description: The container's name.
                                  x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                      - rule: "has(self.indexes) ? has(oldSelf.indexes) && self.indexes == oldSelf.indexes : !has(oldSelf.indexes)"
                        message: indexes cannot be changed
                      - rule: "has(self.inputs) ? has(oldSelf.inputs) && self.inputs == oldSelf.inputs : !has(oldSelf.inputs)"
                        message: inputs cannot be changed
                      - rule: "has(self.indexesPerPod) ? has(oldSelf.indexesPerPod) && self.indexesPerPod == oldSelf.indexesPerPod : !has(oldSelf.indexesPerPod)"
                        message: indexesPerPod cannot be changed
                      - rule: "has(self.elastic) ? has(oldSelf.elastic) && self.elastic == oldSelf.elastic : !has(oldSelf.elastic)"
                        message: elastic cannot be changed
                      - rule: "has(self.editable) ? has(oldSelf.editable) && self.editable == oldSelf.editable : !has(oldSelf.editable)"
                        message: editable cannot be changed
                      - rule: "has(self.purpose) ? has(oldSelf.purpose) && self.purpose == oldSelf.purpose : !has(oldSelf.purpose)"
                        message: purpose cannot be changed
                      - rule: "has(self.afterAny) ? has(oldSelf.afterAny) && self.afterAny == oldSelf.afterAny : !has(oldSelf.afterAny)"
                        message: afterAny cannot be changed
                      - rule: "has(self.mainContainer) ? has(oldSelf.mainContainer) && self.mainContainer == oldSelf.mainContainer : !has(oldSelf.mainContainer)"
                        message: mainContainer cannot be changed
                      - rule: "has(self.members) ? has(oldSelf.members) && self.members == oldSelf.members : !has(oldSelf.members)"
                        message: members cannot be changed
                      - rule: "(has(self.editable) && self.editable) || (has(self.minSucceeded) ? has(oldSelf.minSucceeded) && self.minSucceeded == oldSelf.minSucceeded : !has(oldSelf.minSucceeded))"
                        message: minSucceeded cannot be changed
                      - rule: "(has(self.editable) && self.editable) || (has(self.after) ? has(oldSelf.after) && self.after == oldSelf.after : !has(oldSelf.after))"
                        message: after cannot be changed
                      - rule: "(has(self.editable) && self.editable) || (has(self.template) ? has(oldSelf.template) && self.template == oldSelf.template : !has(oldSelf.template))"
                        message: template cannot be changed
                      - rule: self.elastic || self.replicas == oldSelf.replicas
                        message: replicas cannot be changed unless the role is elastic
                restartScope:
                  default: Pod
                  description: "What restarts when a pod is lost. Pod retries only that index. Group restarts all pods together. ByRule is like Pod, but a retry rule may restart a role or the Run, so successes are recorded only at the end."
                  type: string
                  enum: [Pod, Group, ByRule]
                framework:
                  description: Sets the variables by which the members of a training job find each other.
                  type: object
                  required: [name]
                  properties:
                    name:
                      type: string
                      enum: [PyTorch, TensorFlow, JAX]
                      description: "The framework whose variables to set. If a container sets one itself, its value wins."
                    roles:
                      description: "The roles that take part, in order of rank. Default: all, as listed."
                      minItems: 1
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name:
                            type: string
                            maxLength: 63
                            description: The role's name.
                          taskType:
                            description: "TensorFlow: its name in TF_CONFIG. Default: the role's."
                            type: string
                            maxLength: 253
                          port:
                            description: "The port that its members listen on. Default: the framework's."
                            type: integer
                            minimum: 1
                            maximum: 65535
                    port:
                      description: "Default: 23456 for PyTorch, 2222 for TensorFlow, 6666 for JAX."
                      type: integer
                      minimum: 1
                      maximum: 65535
                    container:
                      description: "Set the variables in this container only. Default: all."
                      type: string
                      maxLength: 253
                    processesPerMember:
                      description: "PyTorch: how many processes torchrun starts in a pod: a number, auto, cpu or gpu."
                      type: string
                      maxLength: 253
                    torchrun:
                      description: "PyTorch: whether to set torchrun's PET_ variables. Default: true."
                      type: boolean
                    rendezvous:
                      description: "PyTorch: members join and leave through an elastic rendezvous."
                      type: object
                      required: [minMembers, maxMembers]
                      properties:
                        minMembers:
                          type: integer
                          minimum: 1
                          maximum: 2147483647
                          description: The fewest members that may train.
                        maxMembers:
                          type: integer
                          minimum: 1
                          maximum: 2147483647
                          description: The most members that may train.
                        host:
                          description: "Where members meet. Default: index 0 of the last role."
                          type: string
                          maxLength: 253
                        port:
                          description: "The port there. Default: that role's."
                          type: integer
                          minimum: 1
                          maximum: 65535
                        backend:
                          description: "Default: c10d."
                          type: string
                          maxLength: 253
                    sparse:
                      description: "TensorFlow: a worker is told only of itself and the parameter servers, so workers may be added."
                      type: boolean
                gang:
                  description: "Starts the pods all or nothing, through Volcano's scheduler or the coscheduling plugin if one is installed. restartScope Group implies it."
                  type: object
                  properties:
                    minMembers:
                      description: "How many pods must be placed together. Default: all."
                      type: integer
                      minimum: 1
                      maximum: 2147483647
                    podGroup:
                      description: Set it to false to make no PodGroup. The pods then keep the scheduler and the group that their templates name.
                      type: boolean
                    minPerRole:
                      description: How many of those pods each role must have.
                      type: object
                      additionalProperties:
                        type: integer
                        minimum: 0
                        maximum: 2147483647
                    minResources:
                      description: "For the gang scheduler: what the gang needs to start. Default: what those pods request."
                      type: object
                      additionalProperties:
                        type: string
                    queue:
                      description: Volcano's queue.
                      type: string
                      maxLength: 253
                    priorityClassName:
                      description: The priority of Volcano's PodGroup.
                      type: string
                      maxLength: 253
                    networkTopology:
                      description: Passed to Volcano's PodGroup.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    scheduleTimeoutSeconds:
                      description: Passed to the coscheduling plugin's PodGroup.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    labels:
                      description: Labels for the PodGroup.
                      type: object
                      additionalProperties:
                        type: string
                    annotations:
                      description: "Annotations for the PodGroup, such as volcano.sh/preemptable."
                      type: object
                      additionalProperties:
                        type: string
                retries:
                  description: How many times to retry. The program's failures and the cluster's disruptions have separate budgets. Mutable.
                  default: {}
                  type: object
                  properties:
                    failures:
                      default: 3
                      description: "How many times to retry an index after the program fails. Under restartScope Group, it counts for the whole group."
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    disruptions:
                      default: 100
                      description: "How many times to retry an index after the cluster takes its pod away. Under restartScope Group, it counts for the whole group."
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    totalFailures:
                      description: "How many failures to allow in the whole Run. Default: no limit."
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    restarts:
                      description: "How many container restarts to allow, summed over the pods that have not ended. Default: no limit."
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    memory:
                      description: "After OutOfMemory, give the killed container more memory in the next pod. That failure then uses no retry. Default: the annotation holdfast.dev/max-memory on the Run or its namespace."
                      type: object
                      required: [max]
                      properties:
                        max:
                          type: string
                          maxLength: 20
                          pattern: "^(0|[0-9]{7,}|[0-9]+([.][0-9]+)?(k|Ki|[MGT]i?))$"
                          description: 'The most memory to give a container, or a pod with pod-level resources. "0" turns raising off.'
                        factor:
                          description: "Each raise multiplies the memory by this. Default: 2."
                          type: number
                          minimum: 1.1
                          maximum: 16
                    leaveSpotAfter:
                      description: "Keep an index, or a group, off spot nodes after this many reclaims. 0 means never. Default: the annotation holdfast.dev/leave-spot-after on the Run or its namespace."
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    backoff:
                      description: "How long to wait before retrying a failure. A disruption is retried at once, unless it is a repeat and the pod ran for under a minute."
                      default: {}
                      type: object
                      properties:
                        initialSeconds:
                          default: 1
                          description: The first wait. It doubles each time.
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        maxSeconds:
                          default: 300
                          description: The longest wait.
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        shared:
                          description: "Use one wait for all indexes, as a Job does. Any failure lengthens it, and a success ends it. Disrupted pods are still replaced."
                          type: boolean
                    rules:
                      description: "Rules that treat some endings differently, by exit code or cause. The first that matches wins."
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        required: [action]
                        properties:
                          action:
                            type: string
                            enum: [FailRun, FailIndex, Retry, RetryFree, Suspend]
                            description: "What to do on a match. FailRun and FailIndex give up at once. Retry retries as usual. RetryFree counts the ending as a disruption, not a failure. Suspend stops all pods until you set spec.suspend and clear it again."
                          causes:
                            description: "Matches an ending with any of these causes. To match a disruption by its exit code, you must name its cause here."
                            minItems: 1
                            maxItems: 32
                            type: array
                            items:
                              type: string
                              enum: [Error, OutOfMemory, StorageLimit, DeadlineExceeded, Stalled, ImageUnavailable, BadConfig, BadCommand, ScaleDown, Evicted, Preempted, Tainted, Deleted, SpotReclaimed, NodeLost, NodeShutdown, NodePressure, NodeRejected, NodeFault, Unknown]
                          exitCodes:
                            description: Matches on how a container exited. Give either in or notIn.
                            type: object
                            properties:
                              container:
                                description: "The container to look at. Default: any but a sidecar."
                                type: string
                                maxLength: 63
                                pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              in:
                                description: Matches any of these codes.
                                minItems: 1
                                maxItems: 255
                                type: array
                                items:
                                  type: integer
                                  minimum: -2147483648
                                  maximum: 2147483647
                              notIn:
                                description: "Matches any code that is not listed here, except 0."
                                minItems: 1
                                maxItems: 255
                                type: array
                                items:
                                  type: integer
                                  minimum: -2147483648
                                  maximum: 2147483647
                          podConditions:
                            description: "Matches a pod that ended with any of these conditions, for whatever cause. Write each as TYPE=STATUS."
                            minItems: 1
                            maxItems: 20
                            type: array
                            items:
                              type: string
                              maxLength: 400
                          pendingSeconds:
                            description: "Matches a pod that has been Pending for this long, instead of one that has ended. With Retry, it is replaced at no cost."
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                          fromFailure:
                            description: "Skips an index's first failures. With 3, the rule applies from its third failure on."
                            type: integer
                            minimum: 1
                            maximum: 2147483647
                          restart:
                            description: "Also restart the pod's whole role, or the whole Run, including finished indexes. Needs restartScope ByRule."
                            type: string
                            enum: [Role, Run]
                          afterSeconds:
                            description: "Wait this long before FailRun, Suspend or restart takes effect. A failed pod is not retried until then. A disrupted pod is replaced at once, and if the new one runs in time, the action is dropped."
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                          roles:
                            description: "Applies to these roles. Default: all."
                            minItems: 1
                            maxItems: 32
                            type: array
                            items:
                              type: string
                              maxLength: 63
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                progress:
                  description: "How to tell from a pod's log that it hangs, or has saved a checkpoint. Mutable."
                  type: object
                  properties:
                    stallSeconds:
                      description: "Stop a pod as Stalled, and retry it, if its log shows no progress for this long. Where pods work together, progress in any of them counts. By default, or with 0, no pod is stopped."
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    startupSeconds:
                      description: "Time allowed for starting up. A pod cannot be Stalled until its containers have run for this long, or a line has matched pattern. Default: 4 times stallSeconds."
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    pattern:
                      description: "A regular expression for the log lines that show progress. By default, or if empty, any output does."
                      type: string
                      maxLength: 256
                    checkpointPattern:
                      description: A regular expression for the log line that follows a saved checkpoint. Work before the last such line does not count as lost. It works without stallSeconds.
                      type: string
                      maxLength: 256
                completion:
                  description: What counts as success.
                  default: {}
                  type: object
                  properties:
                    minSucceeded:
                      description: "How many indexes must succeed. The Run still waits for all of them to end. Default: every index."
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    succeedWhen:
                      description: "Ways to end early. As soon as one is met, the Run succeeds and its other pods are stopped."
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        properties:
                          role:
                            description: "Count only this role. Default: every role whose purpose is not Serve."
                            type: string
                            maxLength: 63
                            pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                          indexes:
                            description: 'Count these indexes only, as in "0,2-3".'
                            type: string
                            maxLength: 500000
                            pattern: "^[0-9][-,0-9]*$"
                          count:
                            description: "How many must have succeeded. Default: all that are counted."
                            type: integer
                            minimum: 1
                            maximum: 2147483647
                    continueOnIndexFailure:
                      default: false
                      description: Run the other indexes to their end even when the Run can no longer succeed.
                      type: boolean
                    maxFailedIndexes:
                      description: Fail at once when more indexes than this have failed.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    workQueue:
                      description: "For pods that share a queue, where one success means that no work is left. The Run succeeds once the other pods have ended. Until then, a pod is replaced only after a disruption or a suspension."
                      type: boolean
                    acceptExitZeroOnStop:
                      default: false
                      description: Count exit 0 as success even if the pod was told to stop. For programs that finish on SIGTERM.
                      type: boolean
                deadlines:
                  description: Time limits. Mutable.
                  default: {}
                  type: object
                  properties:
                    runSeconds:
                      description: Fail the Run this long after it started. Time spent suspended does not count.
                      type: integer
                      minimum: 1
                      maximum: 2147483647
                    resetOnResume:
                      description: Start counting runSeconds from zero after each suspension.
                      type: boolean
                    startSeconds:
                      default: 600
                      description: "How long a pod may be stuck on an image or configuration error before that counts as a failure. It also limits how long part of a gang may hold nodes while the rest has none. Other waits for a node, a quota or a volume have no limit. 2147483647 waits for ever, even on an invalid image name."
                      type: integer
                      minimum: 1
                      maximum: 2147483647
                    unreachableNodeSeconds:
                      default: 120
                      description: "How long a node may be unreachable before its pods are replaced. -1 waits until the Node is deleted or marked out of service, for work that must not run twice."
                      type: integer
                      minimum: -1
                      maximum: 2147483647
                protection:
                  default: Autoscalers
                  description: "Which evictions of running pods to refuse. Autoscalers refuses only an autoscaler's, and AllEvictions also a drain's. Mutable."
                  type: string
                  enum: [None, Autoscalers, AllEvictions]
                suspend:
                  default: false
                  description: Stops all pods and keeps the progress. It costs no retry. Mutable.
                  type: boolean
                cancel:
                  description: "Ends the Run for good, as Failed, and keeps its record. Mutable."
                  type: boolean
                cancelIndexes:
                  description: "Indexes to give up on. Their pods are stopped at no cost, and the other indexes carry on. Mutable; holdfast cancel adds to it."
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    required: [role, indexes]
                    properties:
                      role:
                        type: string
                        maxLength: 63
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        description: The role's name.
                      indexes:
                        type: string
                        maxLength: 500000
                        pattern: "^[0-9][-,0-9]*$"
                        description: 'The indexes, as in "3,17-20".'
                      by:
                        description: Who cancelled them. The verdicts give this name.
                        type: string
                        maxLength: 1024
                service:
                  default: Headless
                  description: "Headless makes a Service named after the Run, so that members resolve as RUN-ROLE-INDEX.RUN. PerMember makes one for each index, named as its hostname."
                  type: string
                  enum: [Headless, PerMember, None]
                serviceName:
                  description: "The name of the Headless Service. Default: the Run's."
                  type: string
                  maxLength: 63
                  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                cleanup:
                  default: KeepPods
                  description: Which finished pods to delete when the Run ends. Their logs go with them. Running pods are always stopped.
                  type: string
                  enum: [KeepPods, DeleteSucceededPods, DeleteAllPods]
                ttlSecondsAfterFinished:
                  description: Delete the Run and its pods this long after completionTime. Mutable.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
              x-kubernetes-validations:
                - rule: "self.roles.map(r, r.replicas).sum() <= 1000000"
                  message: "a Run may have at most 1,000,000 indexes in all"
                - rule: "self.roles.map(r, has(r.parallelism) ? (r.parallelism < r.replicas ? r.parallelism : r.replicas) : has(r.indexesPerPod) ? (r.replicas + r.indexesPerPod - 1) / r.indexesPerPod : r.replicas).sum() <= 10000"
                  message: "a Run may have at most 10,000 pods at once: set or lower parallelism"
                - rule: "!has(self.cancelIndexes) || self.restartScope != 'Group' && !(has(self.completion.workQueue) && self.completion.workQueue)"
                  message: "cancelIndexes cannot be used under restartScope Group or in a work queue, whose pods share their work"
                - rule: "self.roles.exists(r, r.purpose != 'Serve')"
                  message: at least one role must have the purpose Work or Decide
                - rule: "self.restartScope != 'Group' || self.roles.all(r, !has(r.parallelism) || r.parallelism >= r.replicas)"
                  message: "under restartScope Group all members run together, so parallelism cannot be below replicas"
                - rule: "self.roles.all(r, !has(r.minSucceeded) || r.minSucceeded <= r.replicas)"
                  message: a role's minSucceeded cannot exceed its replicas
                - rule: "!has(self.completion.minSucceeded) || self.completion.minSucceeded <= self.roles.map(r, r.purpose == 'Serve' ? 0 : r.replicas).sum()"
                  message: completion.minSucceeded cannot exceed the replicas of the roles that do not merely serve
                - rule: "self.roles.all(r, !has(r.mainContainer) || r.template.spec.containers.exists(c, c.name == r.mainContainer))"
                  message: mainContainer must name one of the template's containers
                - rule: "self.roles.all(r, !has(r.after) || r.after.all(a, self.roles.exists(o, o.name == a.role && (!has(a.count) || a.count <= o.replicas))))"
                  message: "after must name roles of this Run, and no more indexes than they have"
                - rule: "self.roles.all(r, !has(r.inputs) || (has(r.inputs.values) ? !has(r.inputs.configMaps) && size(r.inputs.values) == r.replicas : has(r.inputs.configMaps) && r.inputs.configMaps.map(c, c.count).sum() == r.replicas))"
                  message: "inputs needs either values or configMaps, with as many inputs as the role has replicas"
                - rule: "!has(self.retries.rules) || self.retries.rules.all(r, has(r.exitCodes) ? has(r.exitCodes.__in__) != has(r.exitCodes.notIn) : has(r.causes) || has(r.podConditions) || has(r.pendingSeconds))"
                  message: "a rule needs causes or exitCodes (or podConditions or pendingSeconds), and exitCodes needs exactly one of in and notIn"
                - rule: "self.restartScope == 'ByRule' || !has(self.retries.rules) || self.retries.rules.all(r, !has(r.restart))"
                  message: a rule's restart needs restartScope ByRule
                - rule: "self.restartScope != 'Group' || !has(self.retries.rules) || self.retries.rules.all(r, !has(r.afterSeconds) && !has(r.pendingSeconds))"
                  message: "under restartScope Group a rule acts at once on an ending, so it cannot have afterSeconds or pendingSeconds"
                - rule: "self.restartScope != 'ByRule' && self.service != 'PerMember' && !has(self.framework) || self.roles.map(r, r.replicas).sum() <= 10000"
                  message: "with restartScope ByRule, a framework or a Service for each member, a Run may have at most 10,000 indexes"
                - rule: "!has(self.framework) || self.service != 'None'"
                  message: "a framework's members need DNS names, so service cannot be None"
                - rule: "!has(self.framework) || !has(self.framework.roles) || self.framework.roles.all(f, self.roles.exists(o, o.name == f.name))"
                  message: framework.roles must name roles of this Run
                - rule: "!has(self.retries.rules) || self.retries.rules.all(r, !has(r.roles) || r.roles.all(n, self.roles.exists(o, o.name == n)))"
                  message: a rule must name roles of this Run
                - rule: "!has(self.completion.succeedWhen) || self.completion.succeedWhen.all(w, !has(w.role) || self.roles.exists(o, o.name == w.role))"
                  message: succeedWhen must name roles of this Run
                - rule: "!self.roles.exists(r, has(r.indexesPerPod) && r.indexesPerPod > 1) || self.restartScope == 'Pod' && !has(self.framework) && self.service != 'PerMember' && !(has(self.completion.workQueue) && self.completion.workQueue)"
                  message: "indexesPerPod runs indexes one after another, so they cannot be a group: it needs restartScope Pod, and no framework, work queue or Service for each member"
                - rule: "!self.roles.exists(r, has(r.indexesPerPod) && r.indexesPerPod > 1 && r.purpose == 'Serve')"
                  message: "indexesPerPod needs indexes that finish, so the purpose cannot be Serve"
                - rule: "!self.roles.exists(r, has(r.indexesPerPod) && r.indexesPerPod > 1 && !has(r.mainContainer) && size(r.template.spec.containers) > 1)"
                  message: "indexesPerPod repeats one container, so with several the role needs a mainContainer"
                - rule: "has(self.restartScope) ? has(oldSelf.restartScope) && self.restartScope == oldSelf.restartScope : !has(oldSelf.restartScope)"
                  message: restartScope cannot be changed
                - rule: "has(self.service) ? has(oldSelf.service) && self.service == oldSelf.service : !has(oldSelf.service)"
                  message: service cannot be changed
                - rule: "has(self.serviceName) ? has(oldSelf.serviceName) && self.serviceName == oldSelf.serviceName : !has(oldSelf.serviceName)"
                  message: serviceName cannot be changed
                - rule: "has(self.cleanup) ? has(oldSelf.cleanup) && self.cleanup == oldSelf.cleanup : !has(oldSelf.cleanup)"
                  message: cleanup cannot be changed
                - rule: "(self.roles.exists(r, has(r.editable) && r.editable)) || (has(self.framework) ? has(oldSelf.framework) && self.framework == oldSelf.framework : !has(oldSelf.framework))"
                  message: framework cannot be changed
                - rule: "(self.roles.exists(r, has(r.editable) && r.editable)) || (has(self.gang) ? has(oldSelf.gang) && self.gang == oldSelf.gang : !has(oldSelf.gang))"
                  message: gang cannot be changed
                - rule: "(self.roles.exists(r, has(r.editable) && r.editable)) || (has(self.completion) ? has(oldSelf.completion) && self.completion == oldSelf.completion : !has(oldSelf.completion))"
                  message: completion cannot be changed
                - rule: "self.roles.map(r, r.name) == oldSelf.roles.map(r, r.name)"
                  message: "roles cannot be added, removed or renamed"
            status:
              type: object
              required: [phase, total, succeeded, failed, active, running, failures, disruptions, lostSeconds, roles, conditions, observedGeneration, ledger]
              description: "Progress, as recorded by the operator."
              properties:
                phase:
                  type: string
                  enum: [Pending, Running, Suspended, Succeeded, Failed]
                  description: Pending until a pod first runs. Succeeded and Failed are final.
                reason:
                  description: "Why the Run ended or is waiting, as one word."
                  type: string
                message:
                  description: "Why the Run ended or is waiting, for people."
                  type: string
                total:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: "How many indexes there are, not counting Serve roles."
                succeeded:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: Indexes done. It never falls.
                failed:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: Indexes given up on.
                active:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: "Pods that have not ended, pending ones included."
                running:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: Active pods that are running.
                failures:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: How many pod endings counted as failures of the program or its configuration.
                excused:
                  description: "How many of the failures used no retry, because Holdfast removed their cause."
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                disruptions:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: "How many pod endings counted as disruptions, such as evictions and lost nodes."
                failuresByCause:
                  description: "The failures, by cause."
                  type: object
                  additionalProperties:
                    type: integer
                    minimum: 0
                    maximum: 9007199254740991
                disruptionsByCause:
                  description: "The disruptions, by cause."
                  type: object
                  additionalProperties:
                    type: integer
                    minimum: 0
                    maximum: 9007199254740991
                lostSeconds:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: "Pod time that must be done again. Each pod that ended badly counts from its start, or its last checkpoint, to its end."
                maybeSavedSeconds:
                  description: The part of lostSeconds that the program may in fact have saved. Holdfast could not see its checkpoints.
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                usefulSeconds:
                  description: The time of ended pods whose work was kept.
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                runningSince:
                  description: "When the pods that are running began their work, on average."
                  type: string
                  format: date-time
                roles:
                  type: array
                  description: Progress by role.
                  items:
                    type: object
                    required: [name, active, succeeded, failed]
                    properties:
                      name:
                        type: string
                        description: The role's name.
                      active:
                        type: integer
                        minimum: 0
                        maximum: 9007199254740991
                        description: Pods that have not ended.
                      running:
                        description: "Active pods that are running, and not being deleted."
                        type: integer
                        minimum: 0
                        maximum: 9007199254740991
                      ready:
                        description: Running pods that are ready.
                        type: integer
                        minimum: 0
                        maximum: 9007199254740991
                      terminating:
                        description: Active pods that are being deleted.
                        type: integer
                        minimum: 0
                        maximum: 9007199254740991
                      slices:
                        description: "Progress by slice, if the role sets members.sliceSize."
                        type: object
                        required: [active, ready]
                        properties:
                          active:
                            type: integer
                            minimum: 0
                            maximum: 9007199254740991
                            description: Slices that have an active pod.
                          ready:
                            type: integer
                            minimum: 0
                            maximum: 9007199254740991
                            description: Active slices whose pods are all ready or done.
                      stopped:
                        description: "Pods that were still active when the Run ended, and were stopped for that."
                        type: integer
                        minimum: 0
                        maximum: 9007199254740991
                      succeeded:
                        type: integer
                        minimum: 0
                        maximum: 9007199254740991
                        description: Indexes done.
                      failed:
                        type: integer
                        minimum: 0
                        maximum: 9007199254740991
                        description: Indexes given up on.
                      failedIndexes:
                        description: 'Those indexes, as in "3,17-20". A long list ends with "…".'
                        type: string
                recentEndings:
                  description: "The ten latest failures and disruptions, oldest first. The last failure is always among them."
                  type: array
                  items:
                    type: object
                    required: [pod, cause, chargedTo, message, time]
                    properties:
                      pod:
                        type: string
                        description: The pod's name.
                      member:
                        description: "Its place in the Run, as role/index."
                        type: string
                      node:
                        description: Where it ran.
                        type: string
                      cause:
                        type: string
                        description: Why it ended.
                      chargedTo:
                        type: string
                        enum: [failures, disruptions]
                        description: Which retry budget it used.
                      excused:
                        description: "True for a failure that used no retry, because Holdfast removed its cause."
                        type: boolean
                      message:
                        type: string
                        description: "What happened, cut to a few lines."
                      time:
                        type: string
                        format: date-time
                        description: When it was counted.
                lastProgress:
                  description: The last sign of progress that was read in any pod's log. It is saved at most every 30 seconds.
                  type: object
                  required: [time, pod]
                  properties:
                    time:
                      type: string
                      format: date-time
                      description: When it was written.
                    pod:
                      type: string
                      description: The pod that wrote it.
                    line:
                      description: "The line, shortened. Kept only if the Run sets progress."
                      type: string
                excludedNodes:
                  description: The nodes that the Run has found bad. Its new pods keep off them.
                  type: array
                  items:
                    type: object
                    required: [name, reason, until]
                    properties:
                      name:
                        type: string
                        description: The node's name.
                      reason:
                        type: string
                        description: "What showed it to be bad, in a sentence."
                      until:
                        type: string
                        format: date-time
                        description: When the exclusion expires.
                      inherited:
                        description: "True if an earlier Run found it bad, and this one retries that Run."
                        type: boolean
                healingByKind:
                  description: "The healing decisions, counted by kind."
                  type: object
                  additionalProperties:
                    type: integer
                    minimum: 0
                    maximum: 9007199254740991
                recentHealing:
                  description: "The last five healing decisions of each kind, oldest first."
                  type: array
                  items:
                    type: object
                    required: [kind, message, time]
                    properties:
                      kind:
                        type: string
                        description: "What was decided, as one word. Later releases may add kinds."
                      message:
                        type: string
                        description: "What was decided and why, in a sentence."
                      member:
                        description: "The one index that it concerns, if that is known, as role/index."
                        type: string
                      time:
                        type: string
                        format: date-time
                        description: When it was decided.
                raisedMemory:
                  description: The memory that Holdfast raised under retries.memory. Put these sizes in your manifest next time.
                  type: array
                  items:
                    type: object
                    required: [role]
                    properties:
                      role:
                        type: string
                        description: The role's name.
                      container:
                        description: The container's name. Absent for pod-level resources.
                        type: string
                      request:
                        description: Its largest memory request.
                        type: string
                      limit:
                        description: Its largest memory limit.
                        type: string
                      tooLittle:
                        description: It ran out of memory at this size too.
                        type: boolean
                startTime:
                  description: When the Run was first seen unsuspended.
                  type: string
                  format: date-time
                completionTime:
                  description: "When it ended, in success or failure."
                  type: string
                  format: date-time
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  description: For kubectl wait.
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type:
                        type: string
                        description: "Succeeded, Failed, Waiting, CleanupBlocked, Silent, Straggling or ProgressUnknown."
                      status:
                        type: string
                        enum: ["True", "False"]
                        description: Whether it holds.
                      reason:
                        type: string
                        description: "Why, as one word for programs."
                      message:
                        type: string
                        description: "Why, for people."
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When status last changed.
                observedGeneration:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: The generation of the spec that this status reflects.
                ledger:
                  type: object
                  description: The operator's record of progress. Versioned; not for users to parse.
                  properties:
                    version:
                      description: The version of its format.
                      type: integer
                      minimum: -9007199254740991
                      maximum: 9007199254740991
                  x-kubernetes-preserve-unknown-fields: true
          x-kubernetes-validations:
            - rule: "!has(self.status) || !self.spec.roles.exists(r, has(r.inputs) || has(r.indexesPerPod) && r.indexesPerPod > 1) || (has(self.status.ledger.version) && self.status.ledger.version >= 2)"
              message: "the operator is too old for this Run: upgrade it with holdfast install"
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Succeeded
          type: integer
          jsonPath: .status.succeeded
        - name: Total
          type: integer
          jsonPath: .status.total
        - name: Active
          type: integer
          jsonPath: .status.active
        - name: Failures
          type: integer
          jsonPath: .status.failures
        - name: Disruptions
          type: integer
          jsonPath: .status.disruptions
        - name: Reason
          type: string
          jsonPath: .status.reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.message
          priority: 1
      subresources:
        status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: incidents.holdfast.dev
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: "Delete=false,Prune=false"
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: holdfast.dev
  scope: Namespaced
  names:
    kind: Incident
    plural: incidents
    singular: incident
    categories: [holdfast]
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: "Says why a pod ended badly, and who caused that. Its name is the pod's UID. Read it with holdfast why."
          required: [spec]
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 63
            spec:
              type: object
              required: [pod, owners, cause, category, confidence, summary, evidence, timeline, alternatives, remedy]
              description: The verdict. Late evidence may improve it.
              properties:
                pod:
                  type: string
                  description: The pod's name.
                namespace:
                  description: The pod's namespace.
                  type: string
                uid:
                  description: The pod's UID.
                  type: string
                node:
                  description: Where it ran.
                  type: string
                nodePool:
                  description: "That node's pool or group, if its labels named one."
                  type: string
                owners:
                  type: array
                  description: "The pod's controller, then that one's, and so on."
                  items:
                    type: object
                    required: [kind, name]
                    properties:
                      kind:
                        type: string
                        description: The owner's kind.
                      name:
                        type: string
                        description: The owner's name.
                      uid:
                        description: The owner's UID.
                        type: string
                member:
                  description: "Its place in its job, as role/index. The same for every attempt."
                  type: string
                input:
                  description: "In a sweep: the input that it worked on, cut to 250 characters."
                  type: string
                cause:
                  type: string
                  description: "Why it ended, as one word. Later releases may add causes."
                category:
                  type: string
                  description: "Application, Configuration, Disruption, Owner, None or Unknown."
                confidence:
                  type: string
                  enum: [Certain, Likely, Unknown]
                  description: How sure the verdict is.
                summary:
                  type: string
                  description: "What happened, in a sentence."
                actor:
                  description: "Who set off the ending, if that is known."
                  type: object
                  required: [kind]
                  properties:
                    kind:
                      type: string
                      description: "What it is: User, ServiceAccount, ClusterAutoscaler, Karpenter, KEDA and others."
                    username:
                      description: The name under which it called the API server.
                      type: string
                collateralOf:
                  description: The member of its group whose ending caused this one.
                  type: string
                startedAt:
                  description: When its first container started.
                  type: string
                  format: date-time
                beganAt:
                  description: "When the ending began: the pod was told to stop, its node went silent, or it exited."
                  type: string
                  format: date-time
                endedAt:
                  description: "When its work ended: at its exit or, if no kubelet reported one, when the ending began."
                  type: string
                  format: date-time
                exitCode:
                  description: "The exit code of the container that ended the pod, if the kubelet saw one."
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
                terminationMessage:
                  description: "That container's termination message, shortened. It may hold log lines."
                  type: string
                lost:
                  description: "The work that a bad ending threw away: from its start or last checkpoint to its end."
                  type: object
                  required: [seconds, cpuSeconds, gpuSeconds]
                  properties:
                    seconds:
                      type: integer
                      minimum: 0
                      maximum: 9007199254740991
                      description: Pod time.
                    cpuSeconds:
                      type: integer
                      minimum: 0
                      maximum: 9007199254740991
                      description: "That time, multiplied by the CPUs that it requested."
                    gpuSeconds:
                      type: integer
                      minimum: 0
                      maximum: 9007199254740991
                      description: "That time, multiplied by its GPUs."
                checkpoint:
                  description: "Present if its log was read for checkpoints. Without it, lost is an upper bound."
                  type: object
                  properties:
                    time:
                      description: When the last one was saved. Absent if none was seen.
                      type: string
                      format: date-time
                firstCause:
                  description: The ending that made its Run's group restart. This pod's loss is counted under that cause.
                  type: object
                  required: [pod, cause]
                  properties:
                    pod:
                      type: string
                      description: The member that it happened to.
                    cause:
                      type: string
                      description: Why that member ended.
                    actor:
                      description: Who was behind it.
                      type: object
                      required: [kind]
                      properties:
                        kind:
                          type: string
                          description: "What it is: User, ServiceAccount, ClusterAutoscaler, Karpenter, KEDA and others."
                        username:
                          description: The name under which it called the API server.
                          type: string
                alsoLost:
                  description: "The work of its group's members that had finished, and must run again."
                  type: object
                  required: [seconds, cpuSeconds, gpuSeconds]
                  properties:
                    seconds:
                      type: integer
                      minimum: 0
                      maximum: 9007199254740991
                      description: Pod time.
                    cpuSeconds:
                      type: integer
                      minimum: 0
                      maximum: 9007199254740991
                      description: "That time, multiplied by the CPUs that it requested."
                    gpuSeconds:
                      type: integer
                      minimum: 0
                      maximum: 9007199254740991
                      description: "That time, multiplied by its GPUs."
                evidence:
                  type: array
                  description: What the verdict rests on.
                  items:
                    type: object
                    required: [source, text]
                    properties:
                      time:
                        description: When it happened.
                        type: string
                        format: date-time
                      source:
                        type: string
                        description: "Where it comes from: pod, node, owner, event, witness (Holdfast's webhooks), audit or log."
                      text:
                        type: string
                        description: What happened.
                timeline:
                  type: array
                  description: "The evidence in order of time, with what came before and after."
                  items:
                    type: object
                    required: [source, text]
                    properties:
                      time:
                        description: When it happened.
                        type: string
                        format: date-time
                      source:
                        type: string
                        description: "Where it comes from: pod, node, owner, event, witness (Holdfast's webhooks), audit or log."
                      text:
                        type: string
                        description: What happened.
                alternatives:
                  type: array
                  description: "What else fits the evidence, likeliest first."
                  items:
                    type: object
                    required: [cause, reason]
                    properties:
                      cause:
                        type: string
                        description: Another cause that fits.
                      reason:
                        type: string
                        description: "Why it cannot be ruled out, or who would be behind it."
                protection:
                  description: "For a disruption: what protected the pod, and why it did not hold."
                  type: object
                  required: [measures, explanation]
                  properties:
                    measures:
                      type: array
                      description: The annotations and PodDisruptionBudgets that covered the pod.
                      items:
                        type: string
                    explanation:
                      type: string
                      description: "Why they did not hold, or that there were none."
                remarks:
                  description: Findings that do not change the cause.
                  type: array
                  items:
                    type: string
                remedy:
                  type: string
                  description: What to do about it.
                nextSteps:
                  description: Commands that can answer what the evidence leaves open.
                  type: array
                  items:
                    type: object
                    required: [description, command]
                    properties:
                      description:
                        type: string
                        description: "What it tells, and where to run it."
                      command:
                        type: string
                        description: A shell command or a log query.
                account:
                  description: Where its time goes in the daily totals.
                  type: object
                  required: [labels, cpus, gpus]
                  properties:
                    labels:
                      type: object
                      description: The pod's values for the labels by which the daily totals are grouped.
                      additionalProperties:
                        type: string
                    capacity:
                      description: "Its node's capacity type: spot, on-demand or reserved."
                      type: string
                    cpus:
                      type: number
                      minimum: 0
                      description: The CPUs that it requested.
                    gpus:
                      type: number
                      minimum: 0
                      description: Its GPUs.
                    inGroup:
                      description: True if its Run's members restart together.
                      type: boolean
                chargedTo:
                  description: "Which of its Run's retry budgets the ending used. It never changes. It is absent for other controllers' pods, and for a group's members until the group's first cause is known."
                  type: string
                  enum: [failures, disruptions, nothing]
              x-kubernetes-validations:
                - rule: "!has(oldSelf.chargedTo) || (has(self.chargedTo) && self.chargedTo == oldSelf.chargedTo)"
                  message: chargedTo cannot be changed
      additionalPrinterColumns:
        - name: Pod
          type: string
          jsonPath: .spec.pod
        - name: Cause
          type: string
          jsonPath: .spec.cause
        - name: Actor
          type: string
          jsonPath: .spec.actor.username
        - name: Confidence
          type: string
          jsonPath: .spec.confidence
        - name: Node
          type: string
          jsonPath: .spec.node
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Owner
          type: string
          jsonPath: ".spec.owners[0].name"
          priority: 1
        - name: Summary
          type: string
          jsonPath: .spec.summary
          priority: 1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dispatchers.holdfast.dev
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: "Delete=false,Prune=false"
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: holdfast.dev
  scope: Namespaced
  names:
    kind: Dispatcher
    plural: dispatchers
    singular: dispatcher
    categories: [holdfast]
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: "Starts Runs from a queue, and sees each message through to its outcome."
          required: [spec]
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 63
            spec:
              type: object
              required: [source, run]
              description: "Which queue to read, and what to run for it."
              properties:
                source:
                  type: object
                  description: "The queue, and the credentials for it. The operator must allow it with --allow-queue."
                  properties:
                    sqs:
                      type: object
                      required: [queueUrl]
                      description: "An Amazon SQS queue, standard or FIFO."
                      properties:
                        queueUrl:
                          type: string
                          maxLength: 512
                          pattern: "^(https?:\\/\\/([A-Za-z0-9][-A-Za-z0-9_.]*|\\[[0-9A-Fa-f:]+\\])(:[0-9]{1,5})?\\/[A-Za-z0-9_-][A-Za-z0-9_.-]*\\/[A-Za-z0-9_-][A-Za-z0-9_.-]*|[A-Za-z0-9_-]{1,80}([.]fifo)?)$"
                          description: "The queue's URL, or the name of a queue in the credentials' own account. A name that ends in .fifo is a FIFO queue."
                        region:
                          description: "The AWS region. Default: the one in the queue's URL, or us-east-1."
                          type: string
                          maxLength: 32
                          pattern: "^[a-z]{2,4}(-[a-z]+)+-[0-9]+$"
                        endpoint:
                          description: "Where to connect. Default: the host in the queue's URL, or else the region's."
                          type: string
                          maxLength: 300
                          pattern: "^https?:\\/\\/([A-Za-z0-9][-A-Za-z0-9_.]*|\\[[0-9A-Fa-f:]+\\])(:[0-9]{1,5})?\\/?$"
                        deadLetterQueueUrl:
                          description: "Where failed messages go. Default: the target of the queue's redrive policy."
                          type: string
                          maxLength: 512
                          pattern: "^https?:\\/\\/([A-Za-z0-9][-A-Za-z0-9_.]*|\\[[0-9A-Fa-f:]+\\])(:[0-9]{1,5})?\\/[A-Za-z0-9_-][A-Za-z0-9_.-]*\\/[A-Za-z0-9_-][A-Za-z0-9_.-]*$"
                    redisStream:
                      type: object
                      required: [address, stream]
                      description: "A Redis stream, on Redis 6.2 or later."
                      properties:
                        address:
                          type: string
                          maxLength: 300
                          pattern: "^([A-Za-z0-9][-A-Za-z0-9_.]*|\\[[0-9A-Fa-f:]+\\])(:[0-9]{1,5})?$"
                          description: "HOST or HOST:PORT, as the operator resolves it. The default port is 6379."
                        database:
                          default: 0
                          description: The database's number.
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        tls:
                          default: false
                          description: "Connect with TLS, and verify the server's certificate."
                          type: boolean
                        stream:
                          type: string
                          minLength: 1
                          maxLength: 512
                          description: The stream's key.
                        group:
                          description: "The consumer group. Message mode needs one, and creates it at the stream's start. Without one, Depth mode counts the whole stream."
                          type: string
                          minLength: 1
                          maxLength: 512
                        deadLetterStream:
                          description: "Where failed messages go. Default: STREAM:dead."
                          type: string
                          minLength: 1
                          maxLength: 512
                    redisList:
                      type: object
                      required: [address, list]
                      description: A Redis list. For Depth mode only.
                      properties:
                        address:
                          type: string
                          maxLength: 300
                          pattern: "^([A-Za-z0-9][-A-Za-z0-9_.]*|\\[[0-9A-Fa-f:]+\\])(:[0-9]{1,5})?$"
                          description: "HOST or HOST:PORT, as the operator resolves it. The default port is 6379."
                        database:
                          default: 0
                          description: The database's number.
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        tls:
                          default: false
                          description: "Connect with TLS, and verify the server's certificate."
                          type: boolean
                        list:
                          type: string
                          minLength: 1
                          maxLength: 512
                          description: "The key of a list, a set, a sorted set or a hash."
                    secretName:
                      description: "A Secret in this namespace with any of username, password, ca.crt, tls.crt, tls.key, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN. Without AWS keys, SQS is reached with the operator's own identity."
                      type: string
                      minLength: 1
                      maxLength: 253
                    secretKeys:
                      description: "Takes single credentials from other keys, or other Secrets in this namespace. These win over secretName."
                      type: object
                      properties:
                        username:
                          description: The Redis user.
                          type: object
                          required: [name, key]
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The Secret's name.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: Its key.
                        password:
                          description: The Redis password.
                          type: object
                          required: [name, key]
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The Secret's name.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: Its key.
                        ca:
                          description: "The authorities to trust, in PEM."
                          type: object
                          required: [name, key]
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The Secret's name.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: Its key.
                        cert:
                          description: "A client certificate for Redis, in PEM."
                          type: object
                          required: [name, key]
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The Secret's name.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: Its key.
                        key:
                          description: "That certificate's key, in PEM."
                          type: object
                          required: [name, key]
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The Secret's name.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: Its key.
                        keyPassword:
                          description: That key's passphrase.
                          type: object
                          required: [name, key]
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The Secret's name.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: Its key.
                        accessKeyId:
                          description: The AWS access key.
                          type: object
                          required: [name, key]
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The Secret's name.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: Its key.
                        secretAccessKey:
                          description: The AWS secret key.
                          type: object
                          required: [name, key]
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The Secret's name.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: Its key.
                        sessionToken:
                          description: The AWS session token.
                          type: object
                          required: [name, key]
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The Secret's name.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: Its key.
                mode:
                  default: Message
                  description: "Message gives each message to one Run, and acknowledges it when that succeeds. Depth starts Runs by the queue's length, for workers that fetch their own messages. Immutable."
                  type: string
                  enum: [Message, Depth]
                maxRuns:
                  default: 10
                  description: The most unfinished Runs at once. Lowering it stops none of them.
                  type: integer
                  minimum: 0
                  maximum: 10000
                suspend:
                  default: false
                  description: Start no more Runs. Those under way carry on.
                  type: boolean
                leaseSeconds:
                  default: 60
                  description: How long a message stays hidden from other consumers after each renewal.
                  type: integer
                  minimum: 2
                  maximum: 3600
                onFailure:
                  description: "What becomes of a message whose Run has failed, after the Run's own retries."
                  default: {}
                  type: object
                  properties:
                    releases:
                      default: 0
                      description: How many times to put the message back in the queue for a new Run. After that it goes to the dead-letter queue.
                      type: integer
                      minimum: 0
                      maximum: 99
                onDelete:
                  default: Finish
                  description: "When the Dispatcher is deleted: let its Runs finish, or stop them and release their messages."
                  type: string
                  enum: [Finish, Stop]
                history:
                  description: How long finished Runs are kept.
                  default: {}
                  type: object
                  properties:
                    duplicateSeconds:
                      default: 900
                      description: "Keep a Run at least this long after its message is acknowledged, so that a duplicate message is recognised. The Run's own TTL waits for this."
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    succeeded:
                      default: 100
                      description: "After that time, the newest succeeded Runs to keep."
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    failed:
                      default: 100
                      description: "After that time, the newest failed Runs to keep."
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                depth:
                  description: Settings of Depth mode.
                  default: {}
                  type: object
                  properties:
                    messagesPerRun:
                      default: 1
                      description: Start one Run for every this many messages.
                      type: integer
                      minimum: 1
                      maximum: 2147483647
                    minRuns:
                      default: 0
                      description: Runs to keep going even when the queue is empty.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    activateAbove:
                      default: 0
                      description: Start no Run until the queue holds more than this many messages.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    acknowledgement:
                      description: "When the workers take a message off the queue for good. Default: OnReceipt for redisList, else AfterWork."
                      type: string
                      enum: [AfterWork, OnReceipt]
                    fetchSeconds:
                      default: 60
                      description: "With OnReceipt: how long a running worker may take to fetch its message before another is started."
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    pollSeconds:
                      default: 1
                      description: How often to read the queue's length.
                      type: integer
                      minimum: 1
                      maximum: 2147483647
                run:
                  type: object
                  required: [roles]
                  description: The spec of each Run. An edit applies to the Runs that start after it.
                  properties:
                    roles:
                      minItems: 1
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      description: "The kinds of pod in the Run, each with its own template and indexes."
                      items:
                        type: object
                        required: [name, template]
                        properties:
                          name:
                            type: string
                            maxLength: 63
                            pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                            description: "The role's name, which must be unique in the Run. It is part of each pod's name and hostname."
                          replicas:
                            default: 1
                            description: How many indexes (tasks) to run. They are numbered from 0. Mutable if the role is elastic.
                            type: integer
                            minimum: 0
                            maximum: 1000000
                          parallelism:
                            description: "The most pods to run at once. Default: all. Mutable: if you lower it, the extra pods stop, which costs no retry."
                            type: integer
                            minimum: 0
                            maximum: 10000
                          indexes:
                            description: 'Run only these indexes, as in "3,17-20". holdfast retry sets it.'
                            type: string
                            maxLength: 500000
                            pattern: "^[0-9][-,0-9]*$"
                          inputs:
                            description: "One line of text for each index, so as many as replicas. A container gets its line in HOLDFAST_INPUT, and in place of {} in its command. holdfast run --each sets this."
                            type: object
                            properties:
                              values:
                                description: "The inputs themselves. Use this only for short lists, since every save of the Run writes them again."
                                maxItems: 10000
                                type: array
                                items:
                                  type: string
                                  maxLength: 16384
                                  pattern: "^[^\\x00\\n]+$"
                              configMaps:
                                description: "The ConfigMaps that hold them, in order. Give either this or values."
                                maxItems: 1024
                                type: array
                                items:
                                  type: object
                                  required: [name, count]
                                  properties:
                                    name:
                                      type: string
                                      maxLength: 253
                                      pattern: "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"
                                      description: A ConfigMap in the Run's namespace. Its key inputs has one input on each line.
                                    count:
                                      type: integer
                                      minimum: 1
                                      maximum: 1000000
                                      description: How many inputs it holds.
                                    sha256:
                                      description: "The SHA-256 of its text, or the start of it. No pod starts if the text is different."
                                      type: string
                                      maxLength: 64
                                      pattern: "^[0-9a-f]{8,}$"
                          indexesPerPod:
                            description: "Lets one pod run up to this many indexes, one after another, which suits short tasks. The container must give its command, and its image must have /bin/sh. Default: 1."
                            type: integer
                            minimum: 1
                            maximum: 10000
                          elastic:
                            default: false
                            description: Whether replicas may be changed while the Run is under way.
                            type: boolean
                          editable:
                            description: "Lets you change the role's template, minSucceeded and after, and also the Run's completion, framework and gang. Existing pods stay as they are."
                            type: boolean
                          purpose:
                            default: Work
                            description: "A Work role must succeed. A Serve role, such as a parameter server, need not finish, and is stopped at the end. If there are Decide roles, such as a chief, the Run succeeds when they do."
                            type: string
                            enum: [Work, Serve, Decide]
                          minSucceeded:
                            description: "How many of its indexes must succeed. Default: all, or none if completion.minSucceeded is set."
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                          after:
                            description: Delays this role's first start until all of these roles are ready or done.
                            maxItems: 32
                            type: array
                            items:
                              type: object
                              required: [role]
                              properties:
                                role:
                                  type: string
                                  maxLength: 63
                                  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                                  description: The role to wait for.
                                state:
                                  default: Ready
                                  description: The state to wait for. An index that has succeeded also counts as Ready.
                                  type: string
                                  enum: [Ready, Succeeded]
                                count:
                                  description: "How many of its indexes must be in that state. Default: all."
                                  type: integer
                                  minimum: 0
                                  maximum: 2147483647
                          afterAny:
                            description: Start as soon as any one entry of after is met.
                            type: boolean
                          mainContainer:
                            description: "The container that does the work. When it exits, the others are stopped. By default Holdfast waits for every container in the template, but not for those that a webhook injects."
                            type: string
                            maxLength: 63
                            pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                          members:
                            description: "Gives the role's pods other names than the usual ones, or labels and variables that differ by index."
                            type: object
                            properties:
                              hostnamePrefix:
                                description: "Hostnames are PREFIX-INDEX. Default: RUN-ROLE."
                                type: string
                                minLength: 1
                                maxLength: 253
                              podPrefix:
                                description: "Pods are named PREFIX-INDEX-ATTEMPT. Default: RUN-ROLE."
                                type: string
                                minLength: 1
                                maxLength: 253
                              sliceSize:
                                description: "Divides the role into slices of this many indexes, like a JobSet's Jobs. Names then have SLICE-INDEX_IN_SLICE in place of INDEX. Under restartScope Group, a finished slice does not run again after a suspension."
                                type: integer
                                minimum: 1
                                maximum: 2147483647
                              shortNames:
                                description: "Add the Run's Service to the pods' DNS search path, so that members resolve by bare hostname."
                                type: boolean
                              bareFirstAttempt:
                                description: "Name the first pod of an index PREFIX-INDEX, and later ones PREFIX-INDEX-rATTEMPT."
                                type: boolean
                              labels:
                                description: Labels that differ from pod to pod.
                                maxItems: 16
                                type: array
                                items:
                                  type: object
                                  required: [key, value]
                                  properties:
                                    key:
                                      type: string
                                      maxLength: 317
                                      description: Its key.
                                    value:
                                      type: string
                                      maxLength: 253
                                      description: "Its value, in which $(INDEX) is the index, $(RUN) the Run's name, $(FAILURES) the index's failures so far, and $(RETRIES) the Run's failures and disruptions so far. With sliceSize you can also use $(SLICE), $(INDEX_IN_SLICE) and $(SLICE_KEY), a digest of the namespace and the slice's name. $(INDEX+N) and $(SLICE+N) add N."
                                    index:
                                      description: "Give it to this index only. Default: all."
                                      type: integer
                                      minimum: 0
                                      maximum: 2147483647
                              annotations:
                                description: Annotations that differ from pod to pod.
                                maxItems: 16
                                type: array
                                items:
                                  type: object
                                  required: [key, value]
                                  properties:
                                    key:
                                      type: string
                                      maxLength: 317
                                      description: Its key.
                                    value:
                                      type: string
                                      maxLength: 253
                                      description: "Its value, in which $(INDEX) is the index, $(RUN) the Run's name, $(FAILURES) the index's failures so far, and $(RETRIES) the Run's failures and disruptions so far. With sliceSize you can also use $(SLICE), $(INDEX_IN_SLICE) and $(SLICE_KEY), a digest of the namespace and the slice's name. $(INDEX+N) and $(SLICE+N) add N."
                                    index:
                                      description: "Give it to this index only. Default: all."
                                      type: integer
                                      minimum: 0
                                      maximum: 2147483647
                              env:
                                description: "Variables that differ from pod to pod. They come last in each regular container, in place of the template's."
                                maxItems: 16
                                type: array
                                items:
                                  type: object
                                  required: [key, value]
                                  properties:
                                    key:
                                      type: string
                                      maxLength: 317
                                      description: Its key.
                                    value:
                                      type: string
                                      maxLength: 253
                                      description: "Its value, in which $(INDEX) is the index, $(RUN) the Run's name, $(FAILURES) the index's failures so far, and $(RETRIES) the Run's failures and disruptions so far. With sliceSize you can also use $(SLICE), $(INDEX_IN_SLICE) and $(SLICE_KEY), a digest of the namespace and the slice's name. $(INDEX+N) and $(SLICE+N) add N."
                                    index:
                                      description: "Give it to this index only. Default: all."
                                      type: integer
                                      minimum: 0
                                      maximum: 2147483647
                          template:
                            type: object
                            required: [spec]
                            description: Any PodTemplateSpec. Fields that Holdfast does not know pass through to the pods.
                            properties:
                              metadata:
                                description: The pods' metadata. Holdfast chooses their names.
                                type: object
                                properties:
                                  labels:
                                    description: Labels for every pod.
                                    type: object
                                    additionalProperties:
                                      type: string
                                  annotations:
                                    description: Annotations for every pod.
                                    type: object
                                    additionalProperties:
                                      type: string
                                x-kubernetes-preserve-unknown-fields: true
                              spec:
                                type: object
                                required: [containers]
                                description: "Any PodSpec: see kubectl explain pod.spec."
                                properties:
                                  restartPolicy:
                                    description: "With Never, the default, a retry gets a new pod. With OnFailure, the container restarts in place, and each restart counts as one failure. Under restartScope Group, pods always get Never."
                                    type: string
                                    enum: [Never, OnFailure]
                                  containers:
                                    minItems: 1
                                    maxItems: 64
                                    type: array
                                    description: "The containers, as in any pod."
                                    items:
                                      type: object
                                      required: [name]
                                      properties:
                                        name:
                                          type: string
                                          maxLength: 63
                                          pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                                          description: The container's name.
                                      x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-preserve-unknown-fields: true
                    restartScope:
                      default: Pod
                      description: "What restarts when a pod is lost. Pod retries only that index. Group restarts all pods together. ByRule is like Pod, but a retry rule may restart a role or the Run, so successes are recorded only at the end."
                      type: string
                      enum: [Pod, Group, ByRule]
                    framework:
                      description: Sets the variables by which the members of a training job find each other.
                      type: object
                      required: [name]
                      properties:
                        name:
                          type: string
                          enum: [PyTorch, TensorFlow, JAX]
                          description: "The framework whose variables to set. If a container sets one itself, its value wins."
                        roles:
                          description: "The roles that take part, in order of rank. Default: all, as listed."
                          minItems: 1
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            required: [name]
                            properties:
                              name:
                                type: string
                                maxLength: 63
                                description: The role's name.
                              taskType:
                                description: "TensorFlow: its name in TF_CONFIG. Default: the role's."
                                type: string
                                maxLength: 253
                              port:
                                description: "The port that its members listen on. Default: the framework's."
                                type: integer
                                minimum: 1
                                maximum: 65535
                        port:
                          description: "Default: 23456 for PyTorch, 2222 for TensorFlow, 6666 for JAX."
                          type: integer
                          minimum: 1
                          maximum: 65535
                        container:
                          description: "Set the variables in this container only. Default: all."
                          type: string
                          maxLength: 253
                        processesPerMember:
                          description: "PyTorch: how many processes torchrun starts in a pod: a number, auto, cpu or gpu."
                          type: string
                          maxLength: 253
                        torchrun:
                          description: "PyTorch: whether to set torchrun's PET_ variables. Default: true."
                          type: boolean
                        rendezvous:
                          description: "PyTorch: members join and leave through an elastic rendezvous."
                          type: object
                          required: [minMembers, maxMembers]
                          properties:
                            minMembers:
                              type: integer
                              minimum: 1
                              maximum: 2147483647
                              description: The fewest members that may train.
                            maxMembers:
                              type: integer
                              minimum: 1
                              maximum: 2147483647
                              description: The most members that may train.
                            host:
                              description: "Where members meet. Default: index 0 of the last role."
                              type: string
                              maxLength: 253
                            port:
                              description: "The port there. Default: that role's."
                              type: integer
                              minimum: 1
                              maximum: 65535
                            backend:
                              description: "Default: c10d."
                              type: string
                              maxLength: 253
                        sparse:
                          description: "TensorFlow: a worker is told only of itself and the parameter servers, so workers may be added."
                          type: boolean
                    gang:
                      description: "Starts the pods all or nothing, through Volcano's scheduler or the coscheduling plugin if one is installed. restartScope Group implies it."
                      type: object
                      properties:
                        minMembers:
                          description: "How many pods must be placed together. Default: all."
                          type: integer
                          minimum: 1
                          maximum: 2147483647
                        podGroup:
                          description: Set it to false to make no PodGroup. The pods then keep the scheduler and the group that their templates name.
                          type: boolean
                        minPerRole:
                          description: How many of those pods each role must have.
                          type: object
                          additionalProperties:
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                        minResources:
                          description: "For the gang scheduler: what the gang needs to start. Default: what those pods request."
                          type: object
                          additionalProperties:
                            type: string
                        queue:
                          description: Volcano's queue.
                          type: string
                          maxLength: 253
                        priorityClassName:
                          description: The priority of Volcano's PodGroup.
                          type: string
                          maxLength: 253
                        networkTopology:
                          description: Passed to Volcano's PodGroup.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        scheduleTimeoutSeconds:
                          description: Passed to the coscheduling plugin's PodGroup.
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        labels:
                          description: Labels for the PodGroup.
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          description: "Annotations for the PodGroup, such as volcano.sh/preemptable."
                          type: object
                          additionalProperties:
                            type: string
                    retries:
                      description: How many times to retry. The program's failures and the cluster's disruptions have separate budgets. Mutable.
                      default: {}
                      type: object
                      properties:
                        failures:
                          default: 3
                          description: "How many times to retry an index after the program fails. Under restartScope Group, it counts for the whole group."
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        disruptions:
                          default: 100
                          description: "How many times to retry an index after the cluster takes its pod away. Under restartScope Group, it counts for the whole group."
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        totalFailures:
                          description: "How many failures to allow in the whole Run. Default: no limit."
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        restarts:
                          description: "How many container restarts to allow, summed over the pods that have not ended. Default: no limit."
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        memory:
                          description: "After OutOfMemory, give the killed container more memory in the next pod. That failure then uses no retry. Default: the annotation holdfast.dev/max-memory on the Run or its namespace."
                          type: object
                          required: [max]
                          properties:
                            max:
                              type: string
                              maxLength: 20
                              pattern: "^(0|[0-9]{7,}|[0-9]+([.][0-9]+)?(k|Ki|[MGT]i?))$"
                              description: 'The most memory to give a container, or a pod with pod-level resources. "0" turns raising off.'
                            factor:
                              description: "Each raise multiplies the memory by this. Default: 2."
                              type: number
                              minimum: 1.1
                              maximum: 16
                        leaveSpotAfter:
                          description: "Keep an index, or a group, off spot nodes after this many reclaims. 0 means never. Default: the annotation holdfast.dev/leave-spot-after on the Run or its namespace."
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        backoff:
                          description: "How long to wait before retrying a failure. A disruption is retried at once, unless it is a repeat and the pod ran for under a minute."
                          default: {}
                          type: object
                          properties:
                            initialSeconds:
                              default: 1
                              description: The first wait. It doubles each time.
                              type: integer
                              minimum: 0
                              maximum: 2147483647
                            maxSeconds:
                              default: 300
                              description: The longest wait.
                              type: integer
                              minimum: 0
                              maximum: 2147483647
                            shared:
                              description: "Use one wait for all indexes, as a Job does. Any failure lengthens it, and a success ends it. Disrupted pods are still replaced."
                              type: boolean
                        rules:
                          description: "Rules that treat some endings differently, by exit code or cause. The first that matches wins."
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            required: [action]
                            properties:
                              action:
                                type: string
                                enum: [FailRun, FailIndex, Retry, RetryFree, Suspend]
                                description: "What to do on a match. FailRun and FailIndex give up at once. Retry retries as usual. RetryFree counts the ending as a disruption, not a failure. Suspend stops all pods until you set spec.suspend and clear it again."
                              causes:
                                description: "Matches an ending with any of these causes. To match a disruption by its exit code, you must name its cause here."
                                minItems: 1
                                maxItems: 32
                                type: array
                                items:
                                  type: string
                                  enum: [Error, OutOfMemory, StorageLimit, DeadlineExceeded, Stalled, ImageUnavailable, BadConfig, BadCommand, ScaleDown, Evicted, Preempted, Tainted, Deleted, SpotReclaimed, NodeLost, NodeShutdown, NodePressure, NodeRejected, NodeFault, Unknown]
                              exitCodes:
                                description: Matches on how a container exited. Give either in or notIn.
                                type: object
                                properties:
                                  container:
                                    description: "The container to look at. Default: any but a sidecar."
                                    type: string
                                    maxLength: 63
                                    pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                                  in:
                                    description: Matches any of these codes.
                                    minItems: 1
                                    maxItems: 255
                                    type: array
                                    items:
                                      type: integer
                                      minimum: -2147483648
                                      maximum: 2147483647
                                  notIn:
                                    description: "Matches any code that is not listed here, except 0."
                                    minItems: 1
                                    maxItems: 255
                                    type: array
                                    items:
                                      type: integer
                                      minimum: -2147483648
                                      maximum: 2147483647
                              podConditions:
                                description: "Matches a pod that ended with any of these conditions, for whatever cause. Write each as TYPE=STATUS."
                                minItems: 1
                                maxItems: 20
                                type: array
                                items:
                                  type: string
                                  maxLength: 400
                              pendingSeconds:
                                description: "Matches a pod that has been Pending for this long, instead of one that has ended. With Retry, it is replaced at no cost."
                                type: integer
                                minimum: 0
                                maximum: 2147483647
                              fromFailure:
                                description: "Skips an index's first failures. With 3, the rule applies from its third failure on."
                                type: integer
                                minimum: 1
                                maximum: 2147483647
                              restart:
                                description: "Also restart the pod's whole role, or the whole Run, including finished indexes. Needs restartScope ByRule."
                                type: string
                                enum: [Role, Run]
                              afterSeconds:
                                description: "Wait this long before FailRun, Suspend or restart takes effect. A failed pod is not retried until then. A disrupted pod is replaced at once, and if the new one runs in time, the action is dropped."
                                type: integer
                                minimum: 0
                                maximum: 2147483647
                              roles:
                                description: "Applies to these roles. Default: all."
                                minItems: 1
                                maxItems: 32
                                type: array
                                items:
                                  type: string
                                  maxLength: 63
                                  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                    progress:
                      description: "How to tell from a pod's log that it hangs, or has saved a checkpoint. Mutable."
                      type: object
                      properties:
                        stallSeconds:
                          description: "Stop a pod as Stalled, and retry it, if its log shows no progress for this long. Where pods work together, progress in any of them counts. By default, or with 0, no pod is stopped."
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        startupSeconds:
                          description: "Time allowed for starting up. A pod cannot be Stalled until its containers have run for this long, or a line has matched pattern. Default: 4 times stallSeconds."
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        pattern:
                          description: "A regular expression for the log lines that show progress. By default, or if empty, any output does."
                          type: string
                          maxLength: 256
                        checkpointPattern:
                          description: A regular expression for the log line that follows a saved checkpoint. Work before the last such line does not count as lost. It works without stallSeconds.
                          type: string
                          maxLength: 256
                    completion:
                      description: What counts as success.
                      default: {}
                      type: object
                      properties:
                        minSucceeded:
                          description: "How many indexes must succeed. The Run still waits for all of them to end. Default: every index."
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        succeedWhen:
                          description: "Ways to end early. As soon as one is met, the Run succeeds and its other pods are stopped."
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            properties:
                              role:
                                description: "Count only this role. Default: every role whose purpose is not Serve."
                                type: string
                                maxLength: 63
                                pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              indexes:
                                description: 'Count these indexes only, as in "0,2-3".'
                                type: string
                                maxLength: 500000
                                pattern: "^[0-9][-,0-9]*$"
                              count:
                                description: "How many must have succeeded. Default: all that are counted."
                                type: integer
                                minimum: 1
                                maximum: 2147483647
                        continueOnIndexFailure:
                          default: false
                          description: Run the other indexes to their end even when the Run can no longer succeed.
                          type: boolean
                        maxFailedIndexes:
                          description: Fail at once when more indexes than this have failed.
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        workQueue:
                          description: "For pods that share a queue, where one success means that no work is left. The Run succeeds once the other pods have ended. Until then, a pod is replaced only after a disruption or a suspension."
                          type: boolean
                        acceptExitZeroOnStop:
                          default: false
                          description: Count exit 0 as success even if the pod was told to stop. For programs that finish on SIGTERM.
                          type: boolean
                    deadlines:
                      description: Time limits. Mutable.
                      default: {}
                      type: object
                      properties:
                        runSeconds:
                          description: Fail the Run this long after it started. Time spent suspended does not count.
                          type: integer
                          minimum: 1
                          maximum: 2147483647
                        resetOnResume:
                          description: Start counting runSeconds from zero after each suspension.
                          type: boolean
                        startSeconds:
                          default: 600
                          description: "How long a pod may be stuck on an image or configuration error before that counts as a failure. It also limits how long part of a gang may hold nodes while the rest has none. Other waits for a node, a quota or a volume have no limit. 2147483647 waits for ever, even on an invalid image name."
                          type: integer
                          minimum: 1
                          maximum: 2147483647
                        unreachableNodeSeconds:
                          default: 120
                          description: "How long a node may be unreachable before its pods are replaced. -1 waits until the Node is deleted or marked out of service, for work that must not run twice."
                          type: integer
                          minimum: -1
                          maximum: 2147483647
                    protection:
                      default: Autoscalers
                      description: "Which evictions of running pods to refuse. Autoscalers refuses only an autoscaler's, and AllEvictions also a drain's. Mutable."
                      type: string
                      enum: [None, Autoscalers, AllEvictions]
                    suspend:
                      default: false
                      description: Stops all pods and keeps the progress. It costs no retry. Mutable.
                      type: boolean
                    cancel:
                      description: "Ends the Run for good, as Failed, and keeps its record. Mutable."
                      type: boolean
                    cancelIndexes:
                      description: "Indexes to give up on. Their pods are stopped at no cost, and the other indexes carry on. Mutable; holdfast cancel adds to it."
                      maxItems: 100
                      type: array
                      items:
                        type: object
                        required: [role, indexes]
                        properties:
                          role:
                            type: string
                            maxLength: 63
                            pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                            description: The role's name.
                          indexes:
                            type: string
                            maxLength: 500000
                            pattern: "^[0-9][-,0-9]*$"
                            description: 'The indexes, as in "3,17-20".'
                          by:
                            description: Who cancelled them. The verdicts give this name.
                            type: string
                            maxLength: 1024
                    service:
                      default: Headless
                      description: "Headless makes a Service named after the Run, so that members resolve as RUN-ROLE-INDEX.RUN. PerMember makes one for each index, named as its hostname."
                      type: string
                      enum: [Headless, PerMember, None]
                    serviceName:
                      description: "The name of the Headless Service. Default: the Run's."
                      type: string
                      maxLength: 63
                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                    cleanup:
                      default: KeepPods
                      description: Which finished pods to delete when the Run ends. Their logs go with them. Running pods are always stopped.
                      type: string
                      enum: [KeepPods, DeleteSucceededPods, DeleteAllPods]
                    ttlSecondsAfterFinished:
                      description: Delete the Run and its pods this long after completionTime. Mutable.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                  x-kubernetes-validations:
                    - rule: "self.roles.map(r, r.replicas).sum() <= 1000000"
                      message: "a Run may have at most 1,000,000 indexes in all"
                    - rule: "self.roles.map(r, has(r.parallelism) ? (r.parallelism < r.replicas ? r.parallelism : r.replicas) : has(r.indexesPerPod) ? (r.replicas + r.indexesPerPod - 1) / r.indexesPerPod : r.replicas).sum() <= 10000"
                      message: "a Run may have at most 10,000 pods at once: set or lower parallelism"
                    - rule: "!has(self.cancelIndexes) || self.restartScope != 'Group' && !(has(self.completion.workQueue) && self.completion.workQueue)"
                      message: "cancelIndexes cannot be used under restartScope Group or in a work queue, whose pods share their work"
                    - rule: "self.roles.exists(r, r.purpose != 'Serve')"
                      message: at least one role must have the purpose Work or Decide
                    - rule: "self.restartScope != 'Group' || self.roles.all(r, !has(r.parallelism) || r.parallelism >= r.replicas)"
                      message: "under restartScope Group all members run together, so parallelism cannot be below replicas"
                    - rule: "self.roles.all(r, !has(r.minSucceeded) || r.minSucceeded <= r.replicas)"
                      message: a role's minSucceeded cannot exceed its replicas
                    - rule: "!has(self.completion.minSucceeded) || self.completion.minSucceeded <= self.roles.map(r, r.purpose == 'Serve' ? 0 : r.replicas).sum()"
                      message: completion.minSucceeded cannot exceed the replicas of the roles that do not merely serve
                    - rule: "self.roles.all(r, !has(r.mainContainer) || r.template.spec.containers.exists(c, c.name == r.mainContainer))"
                      message: mainContainer must name one of the template's containers
                    - rule: "self.roles.all(r, !has(r.after) || r.after.all(a, self.roles.exists(o, o.name == a.role && (!has(a.count) || a.count <= o.replicas))))"
                      message: "after must name roles of this Run, and no more indexes than they have"
                    - rule: "self.roles.all(r, !has(r.inputs) || (has(r.inputs.values) ? !has(r.inputs.configMaps) && size(r.inputs.values) == r.replicas : has(r.inputs.configMaps) && r.inputs.configMaps.map(c, c.count).sum() == r.replicas))"
                      message: "inputs needs either values or configMaps, with as many inputs as the role has replicas"
                    - rule: "!has(self.retries.rules) || self.retries.rules.all(r, has(r.exitCodes) ? has(r.exitCodes.__in__) != has(r.exitCodes.notIn) : has(r.causes) || has(r.podConditions) || has(r.pendingSeconds))"
                      message: "a rule needs causes or exitCodes (or podConditions or pendingSeconds), and exitCodes needs exactly one of in and notIn"
                    - rule: "self.restartScope == 'ByRule' || !has(self.retries.rules) || self.retries.rules.all(r, !has(r.restart))"
                      message: a rule's restart needs restartScope ByRule
                    - rule: "self.restartScope != 'Group' || !has(self.retries.rules) || self.retries.rules.all(r, !has(r.afterSeconds) && !has(r.pendingSeconds))"
                      message: "under restartScope Group a rule acts at once on an ending, so it cannot have afterSeconds or pendingSeconds"
                    - rule: "self.restartScope != 'ByRule' && self.service != 'PerMember' && !has(self.framework) || self.roles.map(r, r.replicas).sum() <= 10000"
                      message: "with restartScope ByRule, a framework or a Service for each member, a Run may have at most 10,000 indexes"
                    - rule: "!has(self.framework) || self.service != 'None'"
                      message: "a framework's members need DNS names, so service cannot be None"
                    - rule: "!has(self.framework) || !has(self.framework.roles) || self.framework.roles.all(f, self.roles.exists(o, o.name == f.name))"
                      message: framework.roles must name roles of this Run
                    - rule: "!has(self.retries.rules) || self.retries.rules.all(r, !has(r.roles) || r.roles.all(n, self.roles.exists(o, o.name == n)))"
                      message: a rule must name roles of this Run
                    - rule: "!has(self.completion.succeedWhen) || self.completion.succeedWhen.all(w, !has(w.role) || self.roles.exists(o, o.name == w.role))"
                      message: succeedWhen must name roles of this Run
                    - rule: "!self.roles.exists(r, has(r.indexesPerPod) && r.indexesPerPod > 1) || self.restartScope == 'Pod' && !has(self.framework) && self.service != 'PerMember' && !(has(self.completion.workQueue) && self.completion.workQueue)"
                      message: "indexesPerPod runs indexes one after another, so they cannot be a group: it needs restartScope Pod, and no framework, work queue or Service for each member"
                    - rule: "!self.roles.exists(r, has(r.indexesPerPod) && r.indexesPerPod > 1 && r.purpose == 'Serve')"
                      message: "indexesPerPod needs indexes that finish, so the purpose cannot be Serve"
                    - rule: "!self.roles.exists(r, has(r.indexesPerPod) && r.indexesPerPod > 1 && !has(r.mainContainer) && size(r.template.spec.containers) > 1)"
                      message: "indexesPerPod repeats one container, so with several the role needs a mainContainer"
              x-kubernetes-validations:
                - rule: "[has(self.source.sqs), has(self.source.redisStream), has(self.source.redisList)].exists_one(x, x)"
                  message: "source needs exactly one of sqs, redisStream and redisList"
                - rule: "!has(self.source.sqs) || !has(self.source.sqs.deadLetterQueueUrl) || self.source.sqs.deadLetterQueueUrl != self.source.sqs.queueUrl"
                  message: deadLetterQueueUrl cannot be the queue itself
                - rule: "!has(self.source.redisStream) || self.mode == 'Depth' || has(self.source.redisStream.group)"
                  message: "redisStream needs a group, unless the mode is Depth"
                - rule: "!has(self.source.redisStream) || !has(self.source.redisStream.deadLetterStream) || self.source.redisStream.deadLetterStream != self.source.redisStream.stream"
                  message: deadLetterStream cannot be the stream itself
                - rule: "!has(self.source.redisList) || self.mode == 'Depth'"
                  message: "a Redis list cannot hold a message while it is worked on: use redisStream, or mode: Depth"
                - rule: self.mode == oldSelf.mode
                  message: mode cannot be changed
                - rule: oldSelf.mode == 'Depth' || (has(self.source.sqs) && has(oldSelf.source.sqs) && self.source.sqs.queueUrl == oldSelf.source.sqs.queueUrl) || (has(self.source.redisStream) && has(oldSelf.source.redisStream) && self.source.redisStream.stream == oldSelf.source.redisStream.stream && self.source.redisStream.group == oldSelf.source.redisStream.group && self.source.redisStream.database == oldSelf.source.redisStream.database)
                  message: "in Message mode the queue cannot be swapped for another: create a second Dispatcher"
            status:
              type: object
              required: [phase, source, pending, running, succeeded, failed, deadLettered, unsettled, conditions, observedGeneration, ledger]
              description: "Progress, as recorded by the operator."
              properties:
                phase:
                  type: string
                  enum: [Active, Suspended, Draining]
                  description: "Draining means that the Dispatcher was deleted, and waits for its Runs."
                source:
                  type: string
                  description: "The queue's health: Ready, or what is wrong with it, as one word."
                reason:
                  description: "What is in the way, as one word."
                  type: string
                message:
                  description: "What is in the way, for people."
                  type: string
                backlog:
                  description: Messages that wait in the queue. Absent while that cannot be read.
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                pending:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: Unfinished Runs with no running pod.
                running:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: Runs with a running pod.
                succeeded:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: "Runs that have succeeded, ever."
                failed:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: "Runs that have failed, ever."
                deadLettered:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: "Messages moved to the dead-letter queue, ever."
                unsettled:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: Finished Runs whose message may still be in the queue.
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  description: For kubectl wait.
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type:
                        type: string
                        description: SourceReady means that the queue answers. Ready means that nothing else is in the way either.
                      status:
                        type: string
                        enum: ["True", "False"]
                        description: Whether it holds.
                      reason:
                        type: string
                        description: "Why, as one word for programs."
                      message:
                        type: string
                        description: "Why, for people."
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When status last changed.
                observedGeneration:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: The generation of the spec that this status reflects.
                ledger:
                  type: object
                  description: The operator's own record. Versioned; not for users to parse.
                  x-kubernetes-preserve-unknown-fields: true
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Source
          type: string
          jsonPath: .status.source
        - name: Backlog
          type: integer
          jsonPath: .status.backlog
        - name: Pending
          type: integer
          jsonPath: .status.pending
        - name: Running
          type: integer
          jsonPath: .status.running
        - name: Succeeded
          type: integer
          jsonPath: .status.succeeded
        - name: Failed
          type: integer
          jsonPath: .status.failed
        - name: Reason
          type: string
          jsonPath: .status.reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.message
          priority: 1
      subresources:
        status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dailytotals.holdfast.dev
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: {{ toJson $.Release.Name }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: "Delete=false,Prune=false"
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: holdfast.dev
  scope: Cluster
  names:
    kind: DailyTotal
    plural: dailytotals
    singular: dailytotal
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: "A day's useful, lost and held time. Its name is the date, in UTC. Read it with holdfast report."
          required: [spec]
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 63
            spec:
              type: object
              required: [labels, watches, settled, recent]
              description: "The totals, as the operator keeps them."
              properties:
                labels:
                  type: array
                  description: The labels by which the totals are grouped.
                  items:
                    type: string
                watches:
                  type: array
                  description: The periods in which an operator was counting. The next one goes on from there.
                  items:
                    type: object
                    required: [from, until, settledUntil]
                    properties:
                      namespaces:
                        description: Where the operator acted. Absent for everywhere.
                        type: array
                        items:
                          type: string
                      observeOnly:
                        description: "True if it only observed, and so did not see Runs' pods."
                        type: boolean
                      from:
                        type: integer
                        minimum: -9007199254740991
                        maximum: 9007199254740991
                        description: "When it began to count, in milliseconds since 1970."
                      until:
                        type: integer
                        minimum: -9007199254740991
                        maximum: 9007199254740991
                        description: "Up to when it has counted running time, in milliseconds since 1970."
                      settledUntil:
                        type: integer
                        minimum: -9007199254740991
                        maximum: 9007199254740991
                        description: "The creation time up to which Incidents are counted in settled, in milliseconds since 1970."
                settled:
                  type: string
                  description: "The totals, encoded. Not for users to parse: use holdfast report."
                recent:
                  type: string
                  description: "The losses whose verdicts may still change, encoded in the same way."
      additionalPrinterColumns:
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
{{- end }}
