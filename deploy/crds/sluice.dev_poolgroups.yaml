---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: poolgroups.sluice.dev
spec:
  group: sluice.dev
  names:
    categories:
    - sluice
    kind: PoolGroup
    listKind: PoolGroupList
    plural: poolgroups
    singular: poolgroup
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.maxNodes
      name: Max
      type: integer
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.ordered
      name: Ordered
      type: integer
    - jsonPath: .status.draining
      name: Draining
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.pools
      name: Pools
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          PoolGroup is a set of nodes with limits and disruption budgets that hold across
          all the Pools under it: all workers, one zone, one team. A node may be in any
          number of them.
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
            description: PoolGroupSpec picks nodes and bounds them.
            properties:
              budgets:
                description: Budgets limit how many of the group's nodes may be leaving
                  at once. The strictest wins.
                items:
                  description: 'Budget limits how many nodes may be leaving at once:
                    always, or during a window.'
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
                        rule: 'type(self) in [int] ? self >= 0 : self >= ''0'' &&
                          self < '':'' && (self.endsWith(''%'') ? size(self) <= 3
                          || self == ''100%'' : int(self) >= 0)'
                    reasons:
                      description: Reasons are the causes of the removals that it
                        limits and counts. The default is all.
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
                      description: TimeZone is the time zone of cron, such as Europe/Paris.
                        The default is UTC.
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
                    rule: '!has(self.from) || !has(self.until) || self.from < self.until'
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
              limits:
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
                description: Limits bound the sum of the nodes' allocatable resources.
                type: object
                x-kubernetes-validations:
                - message: 'no node has such a resource: each limit must be on cpu,
                    memory, ephemeral-storage, pods, huge pages, or a resource with
                    a domain such as nvidia.com/gpu'
                  optionalOldSelf: true
                  rule: self.all(k, k in ['cpu', 'memory', 'ephemeral-storage', 'pods']
                    || k.contains('/') || k.startsWith('hugepages-') || oldSelf.hasValue()
                    && k in oldSelf.value())
              maxNodes:
                description: MaxNodes is the most nodes that the group may have. Lowering
                  it removes none.
                format: int32
                minimum: 0
                type: integer
              maxPricePerHour:
                description: |-
                  MaxPricePerHour bounds the sum of the prices of the Pools' nodes, such as "12.50". Lowering it removes none.
                  While a Pool has nodes in the group and no price, none of the group's Pools grows.
                x-kubernetes-preserve-unknown-fields: true
              safeToEvict:
                description: SafeToEvict picks pods on the group's nodes that count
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
              selector:
                description: Selector picks nodes by their labels, and Pools by those
                  of their next node. {} picks all.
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
            required:
            - selector
            type: object
          status:
            description: PoolGroupStatus is what Sluice last saw of the group.
            properties:
              conditions:
                description: Conditions holds Ready, which is false if the group does
                  not hold as it is written.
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
              nodes:
                description: Nodes counts the registered Nodes that it selects.
                format: int32
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status is about.
                format: int64
                type: integer
              ordered:
                description: Ordered counts the nodes that have yet to register.
                format: int32
                type: integer
              pools:
                description: Pools are those whose next node would be in the group.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              pricePerHour:
                description: PricePerHour is likewise how much of maxPricePerHour
                  they take. It is missing if one has no price.
                x-kubernetes-preserve-unknown-fields: true
              readyNodes:
                description: ReadyNodes counts those that are Ready.
                format: int32
                type: integer
              used:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                  x-kubernetes-int-or-string: true
                description: Used is how much of each limit its nodes take, those
                  that have yet to register included.
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
