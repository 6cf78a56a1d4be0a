---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: pools.sluice.dev
spec:
  group: sluice.dev
  names:
    categories:
    - sluice
    kind: Pool
    listKind: PoolList
    plural: pools
    singular: pool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.minNodes
      name: Min
      type: integer
    - jsonPath: .status.maxNodes
      name: Max
      type: integer
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.target
      name: Target
      type: integer
    - jsonPath: .status.draining
      name: Draining
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Pinned")].status
      name: Pinned
      type: string
    - jsonPath: .status.toReplace
      name: To-Replace
      priority: 1
      type: integer
    - jsonPath: .status.outdatedNodes
      name: Outdated
      priority: 1
      type: integer
    - jsonPath: .status.operation
      name: Operation
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Pool is one resizable provider group. Deleting a Pool never resizes
          it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: PoolSpec is what the operator wants of a pool.
            properties:
              billingIncrement:
                description: |-
                  BillingIncrement is the time for which a node is paid at once, such as 1h.
                  An unneeded node then stays until shortly before its next charge.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration with the units s, m, h, d or w, such
                    as 10m or 1d12h
                  rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h|d|w))+)$')
              eviction:
                description: Eviction says how pods leave the pool's nodes.
                properties:
                  customControllers:
                    description: CustomControllers is Keep or Evict, for a pod whose
                      controller is not known to replace it. The default is Keep.
                    enum:
                    - Keep
                    - Evict
                    type: string
                  emptyDir:
                    description: EmptyDir is Keep or Evict, for a pod with an emptyDir
                      on disk, whose data an eviction deletes. The default is Keep.
                    enum:
                    - Keep
                    - Evict
                    type: string
                  runningJobs:
                    description: RunningJobs is Keep or Evict, for a Job's pod that
                      has not ended. The default is Evict, where the Job can retry.
                    enum:
                    - Keep
                    - Evict
                    type: string
                  startFirst:
                    description: StartFirst moves a Deployment's lone replica by a
                      restart, so that its successor is Ready first. The default is
                      true.
                    type: boolean
                type: object
              expireAfter:
                description: ExpireAfter is the age at which a node is replaced, such
                  as 30d. The default is never.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration with the units s, m, h, d or w, such
                    as 10m or 1d12h
                  rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h|d|w))+)$')
              growForAnyPod:
                description: GrowForAnyPod lets a pool with accelerators grow for
                  pods that do not ask for them, even beside ordinary pools.
                type: boolean
              headroom:
                maxProperties: 30
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  not:
                    minLength: 9
                    not:
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                  x-kubernetes-validations:
                  - message: must be an amount such as 2, 500m or 16Gi
                    rule: type(self) in [int] || size(self) > 8 || isQuantity(self)
                  x-kubernetes-int-or-string: true
                description: Headroom is how much to keep free, summed over the pool's
                  nodes.
                type: object
              maxNodes:
                description: MaxNodes is the largest size. The provider's own maximum
                  wins if it is lower.
                format: int32
                maximum: 100000
                minimum: 0
                type: integer
              maxSurge:
                description: MaxSurge is how many nodes the pool may have above maxNodes
                  while they replace others.
                format: int32
                maximum: 1000
                minimum: 0
                type: integer
              minNodes:
                description: MinNodes is the smallest size. The provider's own minimum
                  wins if it is higher.
                format: int32
                minimum: 0
                type: integer
              mode:
                default: Active
                description: Mode is Active, GrowOnly (never remove a node) or Observe
                  (plan and report, change nothing).
                enum:
                - Active
                - GrowOnly
                - Observe
                type: string
              pricePerHour:
                description: |-
                  PricePerHour is the price of one node, such as "0.068". The default is the cloud's list price, if it has one.
                  Without either, cost follows node size.
                x-kubernetes-preserve-unknown-fields: true
              priority:
                description: 'Priority orders pools for a scale-up: higher is tried
                  first, and cost decides among equals.'
                format: int32
                type: integer
              provider:
                description: Provider names the group in the cloud. It cannot be changed.
                maxProperties: 1
                minProperties: 1
                properties:
                  clusterAPI:
                    description: ClusterAPI is a MachineDeployment, a standalone MachineSet
                      or a MachinePool.
                    properties:
                      kind:
                        default: MachineDeployment
                        description: Kind is MachineDeployment, MachineSet or MachinePool.
                          A MachinePool only grows.
                        enum:
                        - MachineDeployment
                        - MachineSet
                        - MachinePool
                        type: string
                      name:
                        description: Name is the name of that object.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        default: default
                        description: Namespace is the namespace of that object.
                        maxLength: 63
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  magnum:
                    description: Magnum is a node group of an OpenStack Magnum cluster.
                    properties:
                      nodeGroup:
                        description: NodeGroup is the group's name, not its UUID.
                        maxLength: 255
                        minLength: 1
                        type: string
                    required:
                    - nodeGroup
                    type: object
                  ovh:
                    description: OVH is a node pool of OVHcloud Managed Kubernetes.
                    properties:
                      nodePool:
                        description: NodePool is the pool's name.
                        maxLength: 63
                        minLength: 1
                        type: string
                    required:
                    - nodePool
                    type: object
                type: object
                x-kubernetes-validations:
                - message: provider is immutable
                  rule: self == oldSelf
              repair:
                description: Repair replaces the nodes on which one of these conditions
                  has lasted.
                items:
                  description: Repair names a node condition for which a node is replaced.
                  properties:
                    after:
                      description: After is how long the condition must have lasted.
                        The default is 10m.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration with the units s, m, h, d or w,
                          such as 10m or 1d12h
                        rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h|d|w))+)$')
                    condition:
                      description: Condition is the type of a node condition, such
                        as KernelDeadlock.
                      maxLength: 316
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: 'no node has that condition: write Ready, with status
                          False or Unknown'
                        rule: self == 'Ready' || !(self.lowerAscii() in ['ready',
                          'notready'])
                    status:
                      description: Status is the condition's status that calls for
                        a repair. The default is "True".
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                  required:
                  - condition
                  type: object
                  x-kubernetes-validations:
                  - message: 'a node whose condition Ready is True is healthy: set
                      status to False or Unknown'
                    rule: self.condition != 'Ready' || has(self.status) && self.status
                      != 'True'
                  - message: 'a node with that condition False is healthy: set status
                      to True'
                    rule: '!(self.condition in [''MemoryPressure'', ''DiskPressure'',
                      ''PIDPressure'', ''NetworkUnavailable'']) || !has(self.status)
                      || self.status != ''False'''
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              replaceDrifted:
                description: 'ReplaceDrifted replaces the nodes that the provider
                  would now build differently: in image, version, flavor or labels.'
                type: boolean
              retire:
                description: 'Retire empties the pool: other pools add capacity for
                  its pods, and its nodes are drained and removed.'
                type: boolean
              safeToEvict:
                description: SafeToEvict picks pods on the pool's nodes that count
                  as annotated safe to evict. A pod's own protections still hold.
                items:
                  description: Waiver picks pods that count as annotated safe to evict.
                    A pod must meet all that it states.
                  properties:
                    namespaces:
                      description: Namespaces are the pods' namespaces. The default
                        is all.
                      items:
                        maxLength: 63
                        type: string
                      maxItems: 200
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    selector:
                      description: Selector picks the pods by their labels. The default
                        is all.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                  type: object
                  x-kubernetes-validations:
                  - message: an entry needs namespaces or a selector
                    rule: has(self.namespaces) || has(self.selector)
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              scaleDown:
                description: ScaleDown says when and how fast nodes are removed.
                properties:
                  after:
                    description: After is how long a node must stay unneeded before
                      it goes. The default is 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with the units s, m, h, d or w,
                        such as 10m or 1d12h
                      rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h|d|w))+)$')
                  afterGrow:
                    description: AfterGrow is how long after the pool last grew no
                      unneeded node goes. The default is the value of after.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with the units s, m, h, d or w,
                        such as 10m or 1d12h
                      rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h|d|w))+)$')
                  budgets:
                    description: Budgets limit how many nodes may be leaving at once.
                      The strictest in force wins. With none in force it is 10%.
                    items:
                      description: 'Budget limits how many nodes may be leaving at
                        once: always, or during a window.'
                      properties:
                        cron:
                          description: Cron says when the window opens, in five fields,
                            such as "0 7 * * 1-5".
                          maxLength: 128
                          type: string
                        duration:
                          description: Duration is how long the window stays open,
                            in elapsed time.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration with the units s, m, h, d
                              or w, such as 10m or 1d12h
                            rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h|d|w))+)$')
                        from:
                          description: From is when the budget comes into force.
                          format: date-time
                          type: string
                        nodes:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Nodes is a count, or a percentage that is rounded
                            up. "0" stops all removals.
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a count such as 2, or a whole percentage
                              up to 100%
                            rule: 'type(self) in [int] ? self >= 0 : self >= ''0''
                              && self < '':'' && (self.endsWith(''%'') ? size(self)
                              <= 3 || self == ''100%'' : int(self) >= 0)'
                        reasons:
                          description: Reasons are the causes of the removals that
                            it limits and counts. The default is all.
                          items:
                            description: BudgetReason is the code of a cause for which
                              a node goes.
                            enum:
                            - Empty
                            - Underutilized
                            - Replaced
                            - Unready
                            - Retiring
                            - RemoveRequested
                            - AboveMaxNodes
                            - ReplaceRequested
                            - Repair
                            - Expired
                            - Drifted
                            - Exercise
                            type: string
                          maxItems: 20
                          type: array
                          x-kubernetes-list-type: atomic
                        timeZone:
                          description: TimeZone is the time zone of cron, such as
                            Europe/Paris. The default is UTC.
                          maxLength: 64
                          type: string
                        until:
                          description: Until is when the budget ends.
                          format: date-time
                          type: string
                      required:
                      - nodes
                      type: object
                      x-kubernetes-validations:
                      - message: cron and duration go together
                        rule: has(self.cron) == has(self.duration)
                      - message: until must be after from
                        rule: '!has(self.from) || !has(self.until) || self.from <
                          self.until'
                    maxItems: 50
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: timeZone must be a zone such as Europe/Paris or UTC
                      optionalOldSelf: true
                      rule: self.all(w, !has(w.timeZone) || w.timeZone == '' || w.timeZone
                        != 'Local' && !w.timeZone.contains(':') && timestamp(0).getHours(w.timeZone)
                        >= 0) || oldSelf.hasValue() && oldSelf.value() == self
                    - message: cron must have five fields, such as 0 7 * * 1-5
                      optionalOldSelf: true
                      rule: self.all(w, !has(w.cron) || w.cron.matches('^[[:space:]]*(@[a-z]+|([^[:space:]=]+[[:space:]]+){4}[^[:space:]]+)[[:space:]]*$'))
                        || oldSelf.hasValue() && oldSelf.value() == self
                  forceAfter:
                    description: ForceAfter is how long a requested removal may be
                      blocked before its pods' protections are overridden. The default
                      is never.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with the units s, m, h, d or w,
                        such as 10m or 1d12h
                      rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h|d|w))+)$')
                  ignoreDaemonSets:
                    description: IgnoreDaemonSets leaves the requests of DaemonSet
                      and mirror pods out of a node's utilization.
                    type: boolean
                  minSaving:
                    description: MinSaving is the least share of the old nodes' price
                      that replace must save, above 0 and up to 1. The default is
                      "0.1".
                    x-kubernetes-preserve-unknown-fields: true
                  replace:
                    description: Replace lets this pool's nodes be replaced by a cheaper
                      set from any Pool, however much they are used.
                    type: boolean
                  unreadyAfter:
                    description: UnreadyAfter is how long a node must have been unready
                      before it goes. The default is 20m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with the units s, m, h, d or w,
                        such as 10m or 1d12h
                      rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h|d|w))+)$')
                  utilization:
                    description: Utilization is the share of requests at or below
                      which a node may go, such as 0.6 or 60%. The default is "0.5".
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              schedules:
                description: Schedules raise the minimum at set times. The highest
                  wins.
                items:
                  description: Schedule raises a Pool's minimum during a window.
                  properties:
                    cron:
                      description: Cron says when the window opens, in five fields,
                        such as "0 7 * * 1-5".
                      maxLength: 128
                      type: string
                    duration:
                      description: Duration is how long the window stays open, in
                        elapsed time.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration with the units s, m, h, d or w,
                          such as 10m or 1d12h
                        rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h|d|w))+)$')
                    minNodes:
                      description: MinNodes is the smallest size while the window
                        is open.
                      format: int32
                      minimum: 0
                      type: integer
                    timeZone:
                      description: TimeZone is the time zone of cron, such as Europe/Paris.
                        The default is UTC.
                      maxLength: 64
                      type: string
                  required:
                  - minNodes
                  type: object
                  x-kubernetes-validations:
                  - message: a schedule needs cron and duration
                    rule: has(self.cron) && has(self.duration)
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: timeZone must be a zone such as Europe/Paris or UTC
                  optionalOldSelf: true
                  rule: self.all(w, !has(w.timeZone) || w.timeZone == '' || w.timeZone
                    != 'Local' && !w.timeZone.contains(':') && timestamp(0).getHours(w.timeZone)
                    >= 0) || oldSelf.hasValue() && oldSelf.value() == self
                - message: cron must have five fields, such as 0 7 * * 1-5
                  optionalOldSelf: true
                  rule: self.all(w, !has(w.cron) || w.cron.matches('^[[:space:]]*(@[a-z]+|([^[:space:]=]+[[:space:]]+){4}[^[:space:]]+)[[:space:]]*$'))
                    || oldSelf.hasValue() && oldSelf.value() == self
              selector:
                description: Selector picks the pool's Nodes. The default is the provider's
                  own label.
                properties:
                  matchExpressions:
                    maxItems: 100
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                          maxLength: 317
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                          enum: [In, NotIn, Exists, DoesNotExist]
                        values:
                          maxItems: 200
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                            maxLength: 63
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    maxProperties: 100
                    additionalProperties:
                      type: string
                      maxLength: 63
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: the operators In and NotIn need values, and Exists and
                    DoesNotExist take none
                  optionalOldSelf: true
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    (e.operator in [''In'', ''NotIn'']) == (has(e.values) && size(e.values)
                    > 0)) || oldSelf.hasValue() && oldSelf.value() == self'
                - message: the keys of matchLabels must be label keys
                  optionalOldSelf: true
                  rule: '!has(self.matchLabels) || self.matchLabels.all(k, k.matches(''^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$''))
                    || oldSelf.hasValue() && oldSelf.value() == self'
                - message: 'the values of matchLabels must be label values: up to
                    63 letters, digits, dashes, dots and underscores'
                  optionalOldSelf: true
                  rule: '!has(self.matchLabels) || self.matchLabels.all(k, self.matchLabels[k].matches(''^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$''))
                    || oldSelf.hasValue() && oldSelf.value() == self'
                - message: the keys of matchExpressions must be label keys
                  optionalOldSelf: true
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.key.matches(''^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$''))
                    || oldSelf.hasValue() && oldSelf.value() == self'
                - message: 'the values of matchExpressions must be label values: up
                    to 63 letters, digits, dashes, dots and underscores'
                  optionalOldSelf: true
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    !has(e.values) || e.values.all(v, v.matches(''^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'')))
                    || oldSelf.hasValue() && oldSelf.value() == self'
              template:
                description: Template overrides what live nodes and the provider say
                  about a new node.
                properties:
                  allocatable:
                    maxProperties: 30
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      not:
                        minLength: 9
                        not:
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                      x-kubernetes-validations:
                      - message: must be an amount such as 2, 500m or 16Gi
                        rule: type(self) in [int] || size(self) > 8 || isQuantity(self)
                      x-kubernetes-int-or-string: true
                    description: Allocatable is what the node offers to pods, DaemonSets
                      included.
                    type: object
                  devices:
                    description: Devices are the devices that resource claims can
                      get on the node.
                    items:
                      description: Devices are alike, and published by one driver
                        of dynamic resource allocation.
                      properties:
                        attributes:
                          additionalProperties:
                            description: DeviceAttribute has exactly one of its fields.
                            maxProperties: 1
                            minProperties: 1
                            properties:
                              bool:
                                type: boolean
                              int:
                                format: int64
                                type: integer
                              string:
                                maxLength: 64
                                type: string
                              version:
                                maxLength: 64
                                type: string
                            type: object
                          description: Attributes describe each device, as in a ResourceSlice.
                            State all that a DeviceClass or a claim selects by.
                          maxProperties: 32
                          type: object
                        capacity:
                          additionalProperties:
                            description: DeviceCapacity is an amount such as 80Gi.
                            pattern: ^[0-9]{1,19}(\.[0-9]{1,9})?(m|k|[MGTPE]|Ki|[MGTPE]i)?$
                            type: string
                          description: 'Capacity is what each device offers, such
                            as memory: 80Gi.'
                          maxProperties: 32
                          type: object
                        count:
                          description: Count is how many a node has.
                          format: int32
                          maximum: 128
                          minimum: 1
                          type: integer
                        driver:
                          description: Driver is the name in its ResourceSlices, such
                            as gpu.nvidia.com.
                          maxLength: 63
                          minLength: 1
                          type: string
                      required:
                      - count
                      - driver
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels are the node's labels.
                    type: object
                  taints:
                    description: Taints are the node's lasting taints, beside the
                      provider's. An empty list says that it has none.
                    items:
                      description: Taint is a node taint.
                      properties:
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          minLength: 1
                          type: string
                        value:
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
            required:
            - maxNodes
            - provider
            type: object
            x-kubernetes-validations:
            - message: minNodes must not exceed maxNodes
              rule: '!has(self.minNodes) || self.maxNodes < 0 || self.minNodes <=
                self.maxNodes'
          status:
            description: PoolStatus is what Sluice last saw and decided.
            properties:
              adopted:
                description: Adopted says which fields of the spec the last takeover
                  or release no longer overrides.
                properties:
                  mode:
                    description: Mode stands for spec.mode.
                    type: boolean
                  retire:
                    description: Retire stands for spec.retire.
                    type: boolean
                  since:
                    description: Since is the time of that takeover or release.
                    format: date-time
                    type: string
                required:
                - since
                type: object
              conditions:
                description: Conditions are Ready, Scaling and Degraded, Pinned while
                  nodes are, and Failing while passes fail.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              draining:
                description: Draining counts the nodes on their way out.
                format: int32
                type: integer
              learned:
                description: Learned is what Sluice has learnt from the pool's nodes.
                  spec.template counts over it.
                properties:
                  daemons:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                      x-kubernetes-int-or-string: true
                    description: Daemons is what their DaemonSet and mirror pods requested,
                      beyond what the DaemonSets declare.
                    type: object
                  expires:
                    description: Expires is set while the pool has no node. All that
                      would hold its growth back is then forgotten.
                    format: date-time
                    type: string
                  node:
                    description: Node is what the nodes had in common.
                    properties:
                      allocatable:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        description: Allocatable is what the node offers to pods,
                          DaemonSets included.
                        type: object
                      devices:
                        description: Devices are the devices that resource claims
                          can get on the node.
                        items:
                          description: Devices are alike, and published by one driver
                            of dynamic resource allocation.
                          properties:
                            attributes:
                              additionalProperties:
                                description: DeviceAttribute has exactly one of its
                                  fields.
                                maxProperties: 1
                                minProperties: 1
                                properties:
                                  bool:
                                    type: boolean
                                  int:
                                    format: int64
                                    type: integer
                                  string:
                                    maxLength: 64
                                    type: string
                                  version:
                                    maxLength: 64
                                    type: string
                                type: object
                              description: Attributes describe each device, as in
                                a ResourceSlice. State all that a DeviceClass or a
                                claim selects by.
                              maxProperties: 32
                              type: object
                            capacity:
                              additionalProperties:
                                description: DeviceCapacity is an amount such as 80Gi.
                                pattern: ^[0-9]{1,19}(\.[0-9]{1,9})?(m|k|[MGTPE]|Ki|[MGTPE]i)?$
                                type: string
                              description: 'Capacity is what each device offers, such
                                as memory: 80Gi.'
                              maxProperties: 32
                              type: object
                            count:
                              description: Count is how many a node has.
                              format: int32
                              maximum: 128
                              minimum: 1
                              type: integer
                            driver:
                              description: Driver is the name in its ResourceSlices,
                                such as gpu.nvidia.com.
                              maxLength: 63
                              minLength: 1
                              type: string
                          required:
                          - count
                          - driver
                          type: object
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: atomic
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels are the node's labels.
                        type: object
                      taints:
                        description: Taints are the node's lasting taints, beside
                          the provider's. An empty list says that it has none.
                        items:
                          description: Taint is a node taint.
                          properties:
                            effect:
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              minLength: 1
                              type: string
                            value:
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  shortfall:
                    description: |-
                      Shortfall is where the newest node was not as expected: its further taints, its smaller amounts, and
                      its other or empty labels. That counts while the pool backs off, or while two nodes show it.
                    properties:
                      allocatable:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        description: Allocatable is what the node offers to pods,
                          DaemonSets included.
                        type: object
                      devices:
                        description: Devices are the devices that resource claims
                          can get on the node.
                        items:
                          description: Devices are alike, and published by one driver
                            of dynamic resource allocation.
                          properties:
                            attributes:
                              additionalProperties:
                                description: DeviceAttribute has exactly one of its
                                  fields.
                                maxProperties: 1
                                minProperties: 1
                                properties:
                                  bool:
                                    type: boolean
                                  int:
                                    format: int64
                                    type: integer
                                  string:
                                    maxLength: 64
                                    type: string
                                  version:
                                    maxLength: 64
                                    type: string
                                type: object
                              description: Attributes describe each device, as in
                                a ResourceSlice. State all that a DeviceClass or a
                                claim selects by.
                              maxProperties: 32
                              type: object
                            capacity:
                              additionalProperties:
                                description: DeviceCapacity is an amount such as 80Gi.
                                pattern: ^[0-9]{1,19}(\.[0-9]{1,9})?(m|k|[MGTPE]|Ki|[MGTPE]i)?$
                                type: string
                              description: 'Capacity is what each device offers, such
                                as memory: 80Gi.'
                              maxProperties: 32
                              type: object
                            count:
                              description: Count is how many a node has.
                              format: int32
                              maximum: 128
                              minimum: 1
                              type: integer
                            driver:
                              description: Driver is the name in its ResourceSlices,
                                such as gpu.nvidia.com.
                              maxLength: 63
                              minLength: 1
                              type: string
                          required:
                          - count
                          - driver
                          type: object
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: atomic
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels are the node's labels.
                        type: object
                      taints:
                        description: Taints are the node's lasting taints, beside
                          the provider's. An empty list says that it has none.
                        items:
                          description: Taint is a node taint.
                          properties:
                            effect:
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              minLength: 1
                              type: string
                            value:
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                type: object
              ledger:
                description: |-
                  Ledger is the UID of the Ledger that records this pool. It is written before
                  the first resize, and so tells a lost Ledger from a first install.
                type: string
              maxNodes:
                description: 'MaxNodes is the maximum in force: the lower of the spec''s
                  and the provider''s.'
                format: int32
                type: integer
              minNodes:
                description: 'MinNodes is the minimum in force: the higher of the
                  spec''s and the provider''s.'
                format: int32
                type: integer
              mode:
                description: 'Mode is the mode in force: the spec''s, unless a takeover
                  or a release overrides it.'
                enum:
                - Active
                - GrowOnly
                - Observe
                type: string
              nodes:
                description: Nodes counts the pool's registered Nodes.
                format: int32
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status is about.
                format: int64
                type: integer
              operation:
                description: Operation is the key of the open resize.
                type: string
              outdatedNodes:
                description: OutdatedNodes counts those that a rollout is going to
                  replace.
                format: int32
                type: integer
              readyNodes:
                description: ReadyNodes counts those that are Ready.
                format: int32
                type: integer
              size:
                description: Size is the provider's desired size, as last confirmed.
                format: int32
                type: integer
              target:
                description: Target is the size once everything decided has happened.
                format: int32
                type: integer
              toReplace:
                description: ToReplace counts those that are due for replacement,
                  or being replaced.
                format: int32
                type: integer
              upToDateNodes:
                description: UpToDateNodes counts those that the provider would still
                  build alike.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
