---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: ledgers.sluice.dev
spec:
  group: sluice.dev
  names:
    categories:
    - sluice
    kind: Ledger
    listKind: LedgerList
    plural: ledgers
    singular: ledger
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.schema
      name: Schema
      type: integer
    - jsonPath: .status.operations
      name: Open
      type: integer
    - jsonPath: .status.victims
      name: Victims
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.wakeAt
      name: Wake-At
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Ledger records what Sluice has decided and sent. Replicas write it only by
          compare-and-swap, which is how they agree without a leader. Do not edit it.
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
            description: LedgerSpec is the record itself.
            properties:
              evictions:
                description: Evictions has an entry for each workload whose Ready
                  pods are being evicted.
                items:
                  description: |-
                    EvictionPermit lists the Ready pods of one workload that may be evicted. It is in
                    the Ledger so that two replicas cannot each pick another pod. It stays until the
                    workload has all its pods again.
                  properties:
                    granted:
                      description: Granted is how many it listed at first.
                      type: integer
                    pods:
                      description: Pods are the UIDs of those that have yet to go.
                      items:
                        description: |-
                          UID is a type that holds unique ID values, including UUIDs.  Because we
                          don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                          intent and helps make sure that UIDs and names do not get conflated.
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    replicas:
                      description: Replicas is how many pods the workload wanted then.
                      type: integer
                    restart:
                      description: Restart is set if its one pod is not to be evicted,
                        but replaced by a restart of its Deployment.
                      properties:
                        drain:
                          description: DrainID is the value for the annotation on
                            the pod template.
                          type: string
                        generation:
                          description: Generation is that of the Deployment before
                            the restart.
                          format: int64
                          type: integer
                      required:
                      - drain
                      - generation
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    since:
                      description: Since is when it was granted, or one of its pods
                        last went.
                      format: date-time
                      type: string
                    withdrawnAt:
                      description: WithdrawnAt is since when no drain wants its pods.
                        An eviction may still be on its way.
                      format: date-time
                      type: string
                    workload:
                      description: Workload is the pods' Deployment, or else their
                        controller.
                      properties:
                        kind:
                          description: Kind is the controller's.
                          type: string
                        name:
                          description: Name is the controller's.
                          type: string
                        namespace:
                          description: Namespace is the controller's.
                          type: string
                      required:
                      - kind
                      - name
                      - namespace
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - granted
                  - replicas
                  - since
                  - workload
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-list-type: atomic
              expectations:
                description: Expectations are what Sluice's actions should bring about,
                  sorted by kind and object.
                items:
                  description: |-
                    Expectation is what one of Sluice's actions should bring about. It is in the Ledger while
                    an attempt is open, and after a failure for as long as that changes the next attempt.
                  properties:
                    due:
                      description: Due is set while an attempt is open. It does not
                        fail before then.
                      format: date-time
                      type: string
                    failure:
                      description: Failure is the last one.
                      properties:
                        failures:
                          description: Failures counts the failures in a row.
                          type: integer
                        reason:
                          description: Reason is the last of them.
                          properties:
                            code:
                              description: Code is one of the documented reason codes.
                              type: string
                            message:
                              description: Message is for people.
                              type: string
                          required:
                          - code
                          - message
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        until:
                          description: Until is when to try again.
                          format: date-time
                          type: string
                      required:
                      - failures
                      - reason
                      - until
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    generation:
                      description: Generation is the sum of those of the Pools concerned,
                        at that failure. An edit earns a new try.
                      format: int64
                      type: integer
                    kind:
                      description: Kind is what is expected.
                      type: string
                    newNode:
                      description: NewNode is what the scheduler did with a node that
                        was added for the pods which it refuses.
                      type: string
                    nodes:
                      description: Nodes are those that never became usable.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    object:
                      description: Object is what it is expected of, such as "pool/general"
                        or "replicaset/shop/web-5d9".
                      type: string
                    since:
                      description: Since is when the last attempt began, or was judged.
                      format: date-time
                      type: string
                  required:
                  - kind
                  - object
                  - since
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-list-type: atomic
              expected:
                description: Expected lists the workloads that lack replicas.
                items:
                  description: Expected is a workload that lacks replicas.
                  properties:
                    deployment:
                      description: Workload is its "namespace/name". For a Job or
                        a StatefulSet, the kind comes first.
                      type: string
                    since:
                      description: Since is when it was first seen to.
                      format: date-time
                      type: string
                  required:
                  - deployment
                  - since
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-list-type: atomic
              groups:
                description: Groups has an entry for each provider group.
                items:
                  description: Group is the record of one provider group.
                  properties:
                    drift:
                      description: Drift is set while the provider's size is in doubt.
                      properties:
                        since:
                          description: Since is when it first did.
                          format: date-time
                          type: string
                        size:
                          description: Size is what the provider reported.
                          type: integer
                      required:
                      - since
                      - size
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    exercise:
                      description: Exercise is set from `sluice doctor --exercise`
                        until its node has gone.
                      properties:
                        from:
                          description: From is the group's size beforehand.
                          type: integer
                        lapsed:
                          description: Lapsed says that it has no effect any more.
                            The record stays, so that it can be taken up again.
                          type: boolean
                        machines:
                          description: Machines holds a four-byte digest of each machine
                            that the group had beforehand.
                          format: byte
                          type: string
                        node:
                          description: Node is the name of the one to remove, once
                            it is known to be the one that was added.
                          type: string
                        nodeUID:
                          description: NodeUID is the UID of that Node.
                          type: string
                        poolGeneration:
                          description: PoolGeneration is the generation of that Pool.
                            Any edit of its spec stops the exercise.
                          format: int64
                          type: integer
                        poolUID:
                          description: PoolUID is that of the Pool that the operator
                            saw.
                          type: string
                        sequence:
                          description: Sequence is the group's count of operations
                            beforehand. Only the next one adds the node.
                          format: int64
                          type: integer
                        since:
                          description: Since is when it was first requested, and tells
                            it from any other.
                          format: date-time
                          type: string
                        until:
                          description: Until is when it lapses.
                          format: date-time
                          type: string
                      required:
                      - from
                      - poolGeneration
                      - poolUID
                      - since
                      - until
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    givenUp:
                      description: GivenUp is the size asked for by the last request
                        that was never seen to land.
                      type: integer
                    grewAt:
                      description: GrewAt is when the last grow closed.
                      format: date-time
                      type: string
                    growBackoff:
                      description: GrowBackoff is set after the group failed to deliver
                        machines.
                      properties:
                        failures:
                          description: Failures counts the failures in a row.
                          type: integer
                        reason:
                          description: Reason is the last of them.
                          properties:
                            code:
                              description: Code is one of the documented reason codes.
                              type: string
                            message:
                              description: Message is for people.
                              type: string
                          required:
                          - code
                          - message
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        until:
                          description: Until is when to try again.
                          format: date-time
                          type: string
                      required:
                      - failures
                      - reason
                      - until
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    key:
                      description: Key identifies the group, such as "ovh/general".
                      type: string
                    lesson:
                      description: LearnedTemplate is what its nodes were last seen
                        to be like.
                      properties:
                        attachLimits:
                          additionalProperties:
                            type: integer
                          description: AttachLimits holds, by CSI driver, how many
                            volumes the nodes could attach.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        daemons:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                            x-kubernetes-int-or-string: true
                          description: Daemons is what their DaemonSet and mirror
                            pods requested, beyond what the DaemonSets declare.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        devices:
                          description: 'Devices is what the nodes'' drivers published:
                            a ResourceSliceList, as deflated protobuf.'
                          format: byte
                          type: string
                        expires:
                          description: Expires is set while the pool has no node.
                            All that would hold its growth back is then forgotten.
                          format: date-time
                          type: string
                        newest:
                          description: Newest is the creation time of the last node
                            that had. Only a newer one can make the pool look worse.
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
                              description: Allocatable is what the node offers to
                                pods, DaemonSets included.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            devices:
                              description: Devices are the devices that resource claims
                                can get on the node.
                              items:
                                description: Devices are alike, and published by one
                                  driver of dynamic resource allocation.
                                properties:
                                  attributes:
                                    additionalProperties:
                                      description: DeviceAttribute has exactly one
                                        of its fields.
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
                                      x-kubernetes-preserve-unknown-fields: true
                                    description: Attributes describe each device,
                                      as in a ResourceSlice. State all that a DeviceClass
                                      or a claim selects by.
                                    maxProperties: 32
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  capacity:
                                    additionalProperties:
                                      description: DeviceCapacity is an amount such
                                        as 80Gi.
                                      pattern: ^[0-9]{1,19}(\.[0-9]{1,9})?(m|k|[MGTPE]|Ki|[MGTPE]i)?$
                                      type: string
                                    description: 'Capacity is what each device offers,
                                      such as memory: 80Gi.'
                                    maxProperties: 32
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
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
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 16
                              type: array
                              x-kubernetes-list-type: atomic
                            labels:
                              additionalProperties:
                                type: string
                              description: Labels are the node's labels.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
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
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        proven:
                          description: Proven says that one has had time to start,
                            so that its labels, taints and devices do too.
                          type: boolean
                        provider:
                          description: Provider is a digest of the provider's description.
                            What was learned is dropped when that changes.
                          type: string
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
                              description: Allocatable is what the node offers to
                                pods, DaemonSets included.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            devices:
                              description: Devices are the devices that resource claims
                                can get on the node.
                              items:
                                description: Devices are alike, and published by one
                                  driver of dynamic resource allocation.
                                properties:
                                  attributes:
                                    additionalProperties:
                                      description: DeviceAttribute has exactly one
                                        of its fields.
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
                                      x-kubernetes-preserve-unknown-fields: true
                                    description: Attributes describe each device,
                                      as in a ResourceSlice. State all that a DeviceClass
                                      or a claim selects by.
                                    maxProperties: 32
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  capacity:
                                    additionalProperties:
                                      description: DeviceCapacity is an amount such
                                        as 80Gi.
                                      pattern: ^[0-9]{1,19}(\.[0-9]{1,9})?(m|k|[MGTPE]|Ki|[MGTPE]i)?$
                                      type: string
                                    description: 'Capacity is what each device offers,
                                      such as memory: 80Gi.'
                                    maxProperties: 32
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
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
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 16
                              type: array
                              x-kubernetes-list-type: atomic
                            labels:
                              additionalProperties:
                                type: string
                              description: Labels are the node's labels.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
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
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        since:
                          description: Since is when both were first seen.
                          format: date-time
                          type: string
                        spec:
                          description: Spec is a digest of the Pool's template.
                          type: string
                        tried:
                          description: Tried says that a node has registered since,
                            so that its size counts over the Pool's template.
                          type: boolean
                      required:
                      - provider
                      - since
                      - spec
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    notSent:
                      description: NotSent counts the operations in a row that were
                        closed because their request could not be sent.
                      type: integer
                    operation:
                      description: Operation is the one resize that may be under way.
                      properties:
                        abandoned:
                          description: Abandoned says that the request is not repeated
                            and not counted on.
                          type: boolean
                        accepted:
                          description: Accepted says that the provider acknowledged
                            the last request.
                          type: boolean
                        attempt:
                          description: Attempt counts the send permits. Each is for
                            one request.
                          type: integer
                        bystanders:
                          description: Bystanders holds a four-byte digest of each
                            machine that must survive.
                          format: byte
                          type: string
                        expiry:
                          description: Expiry is when the last send permit ends.
                          format: date-time
                          type: string
                        from:
                          description: From is the size that was checked at the provider.
                          type: integer
                        key:
                          description: Key is a digest of the group, the sequence
                            number and the request.
                          type: string
                        others:
                          description: Others holds the same for the remaining machines
                            that the check saw.
                          format: byte
                          type: string
                        refused:
                          description: Refused says that the provider turned its only
                            request down, and so has not seen the machines to remove.
                          type: boolean
                        requestID:
                          description: RequestID is the provider's name for the last
                            accepted request.
                          type: string
                        to:
                          description: To is the size asked for.
                          type: integer
                        trustAfter:
                          description: TrustAfter is when a read that matches can
                            no longer be a stale one matching by accident.
                          format: date-time
                          type: string
                        uncounted:
                          description: Uncounted counts those of them that met a rate
                            limit, or whose request never left. They do not use up
                            the attempts.
                          type: integer
                        victims:
                          description: Remove are the provider's IDs of the machines
                            to remove.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - attempt
                      - expiry
                      - from
                      - key
                      - to
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    outage:
                      description: Outage is set while calls to the provider fail.
                      properties:
                        failures:
                          description: Failures counts the failures in a row.
                          type: integer
                        reason:
                          description: Reason is the last of them.
                          properties:
                            code:
                              description: Code is one of the documented reason codes.
                              type: string
                            message:
                              description: Message is for people.
                              type: string
                          required:
                          - code
                          - message
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        until:
                          description: Until is when to try again.
                          format: date-time
                          type: string
                      required:
                      - failures
                      - reason
                      - until
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    pool:
                      description: Pool is the Pool in charge of it.
                      type: string
                    provider:
                      description: Provider reaches the group, also after its Pool
                        is deleted.
                      maxProperties: 1
                      minProperties: 1
                      properties:
                        clusterAPI:
                          description: ClusterAPI is a MachineDeployment, a standalone
                            MachineSet or a MachinePool.
                          properties:
                            kind:
                              default: MachineDeployment
                              description: Kind is MachineDeployment, MachineSet or
                                MachinePool. A MachinePool only grows.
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
                          x-kubernetes-preserve-unknown-fields: true
                        magnum:
                          description: Magnum is a node group of an OpenStack Magnum
                            cluster.
                          properties:
                            nodeGroup:
                              description: NodeGroup is the group's name, not its
                                UUID.
                              maxLength: 255
                              minLength: 1
                              type: string
                          required:
                          - nodeGroup
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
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
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    quietUntil:
                      description: QuietUntil holds back the next operation while
                        a request might still land.
                      format: date-time
                      type: string
                    reading:
                      description: Reading is what the provider last said, so that
                        most passes need not ask.
                      properties:
                        at:
                          description: At is when it was asked.
                          format: date-time
                          type: string
                        billedMonthly:
                          description: BilledMonthly says that each machine is paid
                            for by the calendar month.
                          type: boolean
                        blocked:
                          description: Blocked says why the group must not be written
                            to.
                          properties:
                            code:
                              description: Code is one of the documented reason codes.
                              type: string
                            message:
                              description: Message is for people.
                              type: string
                          required:
                          - code
                          - message
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        bootSeconds:
                          description: BootSeconds is the longest that one of its
                            machines took to become a Node.
                          type: integer
                        busy:
                          description: Busy says that it is, and has not yet taken
                            too long.
                          type: boolean
                        busySince:
                          description: BusySince is when the provider was first seen
                            working on a resize, if it still is.
                          format: date-time
                          type: string
                        changedAt:
                          description: ChangedAt is when the group last changed. Polling
                            slows down from then on.
                          format: date-time
                          type: string
                        changesAt:
                          description: ChangesAt is when the provider's answer will
                            change by itself.
                          format: date-time
                          type: string
                        doubted:
                          description: Doubted are those of them that had one less
                            than a settle time ago.
                          items:
                            description: Doubted is a machine whose Node has gone.
                              The list that still shows it may be stale.
                            properties:
                              machine:
                                description: Machine is the provider's identifier.
                                type: string
                              until:
                                description: Until is when a list that shows it can
                                  be believed.
                                format: date-time
                                type: string
                            required:
                            - machine
                            - until
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                          x-kubernetes-list-type: atomic
                        drifted:
                          description: Drifted are the Nodes whose image, version
                            or flavor is no longer the group's.
                          items:
                            description: Drifted lists Nodes that differ in one way
                              from what their group would build.
                            properties:
                              how:
                                description: How says in what way.
                                type: string
                              nodes:
                                description: Nodes are their names, sorted.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - how
                            - nodes
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                          x-kubernetes-list-type: atomic
                        generation:
                          description: Generation is that of the Pool at the time.
                          format: int64
                          type: integer
                        growOnly:
                          description: GrowOnly says why no machine may be removed
                            from it.
                          properties:
                            code:
                              description: Code is one of the documented reason codes.
                              type: string
                            message:
                              description: Message is for people.
                              type: string
                          required:
                          - code
                          - message
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        healSeconds:
                          description: HealSeconds is how long a Node is not Ready
                            before the provider replaces its machine unasked.
                          type: integer
                        id:
                          description: ID is the provider's identifier of the group.
                          type: string
                        leftoverNodes:
                          description: LeftoverNodes are Nodes whose machine is gone
                            for certain, and that the provider may never delete.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        marked:
                          description: Annotated says that an operation has left annotations
                            on the group.
                          type: boolean
                        max:
                          description: Max is the provider's own upper bound.
                          type: integer
                        min:
                          description: Min is the provider's own lower bound.
                          type: integer
                        nodeless:
                          description: Nodeless holds a four-byte digest of each machine
                            that has no Node.
                          format: byte
                          type: string
                        nodes:
                          description: Nodes counts the Pool's Nodes at the time,
                            those being removed aside.
                          type: integer
                        oneResizePerCluster:
                          description: OneResizePerCluster says that resizes of two
                            groups can undo each other.
                          type: boolean
                        outdated:
                          description: Outdated are the Nodes that the group would
                            no longer build alike.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        overdueAt:
                          description: OverdueAt is when the next machine will have
                            taken too long to register.
                          format: date-time
                          type: string
                        problems:
                          description: Problems are what else about the group's machines
                            needs attention.
                          items:
                            description: Reason is a stored explanation.
                            properties:
                              code:
                                description: Code is one of the documented reason
                                  codes.
                                type: string
                              message:
                                description: Message is for people.
                                type: string
                            required:
                            - code
                            - message
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                          x-kubernetes-list-type: atomic
                        remark:
                          description: Remark explains something that an operator
                            would not expect.
                          properties:
                            code:
                              description: Code is one of the documented reason codes.
                              type: string
                            message:
                              description: Message is for people.
                              type: string
                          required:
                          - code
                          - message
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        remembersVictims:
                          description: RemembersRemovals says that any later resize
                            may delete a machine that an earlier one was to remove.
                          type: boolean
                        shrinking:
                          description: Shrinking says that the provider is yet to
                            remove machines that look alive.
                          type: boolean
                        slowBuilds:
                          description: SlowBuilds are the machines that may count
                            as capacity beyond the provision timeout.
                          items:
                            description: SlowBuild is a machine that the provider
                              may take long to build.
                            properties:
                              machine:
                                description: Machine is the provider's ID.
                                type: string
                              node:
                                description: Node is the name of its Node, if that
                                  is known.
                                type: string
                              until:
                                description: Until is when it stops counting as capacity.
                                format: date-time
                                type: string
                            required:
                            - machine
                            - until
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                          x-kubernetes-list-type: atomic
                        stranded:
                          description: NeverRegistered are machines that never registered,
                            and can be removed by name.
                          items:
                            description: FailedMachine is a machine that never registered.
                            properties:
                              machine:
                                description: Machine is the provider's ID.
                                type: string
                              name:
                                description: Name is what its Node would have been
                                  called.
                                type: string
                              reason:
                                description: Reason is what went wrong.
                                properties:
                                  code:
                                    description: Code is one of the documented reason
                                      codes.
                                    type: string
                                  message:
                                    description: Message is for people.
                                    type: string
                                required:
                                - code
                                - message
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - machine
                            - name
                            - reason
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                          x-kubernetes-list-type: atomic
                        strangers:
                          description: NonMembers are Nodes that the Pool selects
                            but the provider does not list.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        surge:
                          description: Surge counts the machines beyond the size,
                            which a rollout or an upgrade has added.
                          type: integer
                        template:
                          description: Template is the provider's description of the
                            next node.
                          properties:
                            allocatable:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                x-kubernetes-int-or-string: true
                              description: Allocatable is what the node offers to
                                pods, DaemonSets included.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            devices:
                              description: Devices are the devices that resource claims
                                can get on the node.
                              items:
                                description: Devices are alike, and published by one
                                  driver of dynamic resource allocation.
                                properties:
                                  attributes:
                                    additionalProperties:
                                      description: DeviceAttribute has exactly one
                                        of its fields.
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
                                      x-kubernetes-preserve-unknown-fields: true
                                    description: Attributes describe each device,
                                      as in a ResourceSlice. State all that a DeviceClass
                                      or a claim selects by.
                                    maxProperties: 32
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  capacity:
                                    additionalProperties:
                                      description: DeviceCapacity is an amount such
                                        as 80Gi.
                                      pattern: ^[0-9]{1,19}(\.[0-9]{1,9})?(m|k|[MGTPE]|Ki|[MGTPE]i)?$
                                      type: string
                                    description: 'Capacity is what each device offers,
                                      such as memory: 80Gi.'
                                    maxProperties: 32
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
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
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 16
                              type: array
                              x-kubernetes-list-type: atomic
                            labels:
                              additionalProperties:
                                type: string
                              description: Labels are the node's labels.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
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
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        unfilled:
                          description: Unfilled counts the machines that the provider
                            owes and cannot name.
                          type: integer
                        unschedulable:
                          description: Unschedulable says that new nodes arrive cordoned.
                          type: boolean
                        unusable:
                          description: |-
                            Unusable counts the other machines that are no capacity for this Pool: they
                            run, but have no Node that it selects.
                          type: integer
                      required:
                      - at
                      - max
                      - min
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    sequence:
                      description: Sequence counts the group's operations.
                      format: int64
                      type: integer
                    shrankAt:
                      description: ShrankAt is when the last shrink closed.
                      format: date-time
                      type: string
                    shrinkBackoff:
                      description: ShrinkBackoff is set after a shrink failed.
                      properties:
                        failures:
                          description: Failures counts the failures in a row.
                          type: integer
                        reason:
                          description: Reason is the last of them.
                          properties:
                            code:
                              description: Code is one of the documented reason codes.
                              type: string
                            message:
                              description: Message is for people.
                              type: string
                          required:
                          - code
                          - message
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        until:
                          description: Until is when to try again.
                          format: date-time
                          type: string
                      required:
                      - failures
                      - reason
                      - until
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    size:
                      description: Size is the provider's desired size, as last confirmed.
                      type: integer
                    spared:
                      description: DrainBackoffs is how schema 1 lists the nodes whose
                        drain failed. The first plan turns them into expectations.
                      items:
                        description: DrainBackoff is a node whose drain failed.
                        properties:
                          node:
                            description: Node is its name.
                            type: string
                          until:
                            description: Until is when it may be chosen again.
                            format: date-time
                            type: string
                        required:
                        - node
                        - until
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                      x-kubernetes-list-type: atomic
                    startSeconds:
                      description: StartSeconds is how long its nodes have lately
                        taken from the decision until they were Ready.
                      type: integer
                    target:
                      description: Target is the size once everything decided has
                        happened.
                      type: integer
                    unneeded:
                      description: Unneeded says since when nodes could have gone.
                      items:
                        description: Unneeded lists nodes that were first seen unneeded
                          at one time.
                        properties:
                          nodes:
                            description: Nodes are their names.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          since:
                            description: Since is that time.
                            format: date-time
                            type: string
                        required:
                        - nodes
                        - since
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                      x-kubernetes-list-type: atomic
                    victims:
                      description: Removals are the machines on their way out.
                      items:
                        description: NodeRemoval is a machine on its way out.
                        properties:
                          checked:
                            description: Checked says that a dry run of its evictions
                              met no refusal. None is made for real before that.
                            type: boolean
                          condemned:
                            description: Condemned says that it outlived a request
                              for its deletion, which the provider may still carry
                              out.
                            type: boolean
                          drain:
                            description: DrainID is the value of the taint on its
                              Node.
                            type: string
                          excludedAt:
                            description: ExcludedAt is when it was first seen to be
                              excluded from the cloud's load balancers.
                            format: date-time
                            type: string
                          forced:
                            description: Forced says that it is past its deadline,
                              so that a pod whose eviction is refused is deleted.
                            type: boolean
                          machine:
                            description: Machine is the provider's ID.
                            type: string
                          newestPod:
                            description: NewestPod is the creation time of the newest
                              pod that it had when its evictions began.
                            format: date-time
                            type: string
                          node:
                            description: Node is the name of its Node, or of the machine
                              if it never registered.
                            type: string
                          occupied:
                            description: Occupied says that pods had to be evicted
                              from it.
                            type: boolean
                          phase:
                            description: Phase is how far the removal has come.
                            enum:
                            - Chosen
                            - Tainted
                            - Evicting
                            - Drained
                            - Named
                            - Removed
                            type: string
                          pods:
                            description: Pods counts the pods that had yet to leave
                              at that time.
                            type: integer
                          reason:
                            description: Reason is why it goes.
                            properties:
                              code:
                                description: Code is one of the documented reason
                                  codes.
                                type: string
                              message:
                                description: Message is for people.
                                type: string
                            required:
                            - code
                            - message
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          since:
                            description: Since is when the phase began, or a pod last
                              left.
                            format: date-time
                            type: string
                          uid:
                            description: UID is that of its Node. It is empty if the
                              machine never registered.
                            type: string
                          utilization:
                            description: Utilization is the percentage of it that
                              was requested when it was chosen.
                            type: integer
                        required:
                        - node
                        - phase
                        - reason
                        - since
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                      x-kubernetes-list-type: atomic
                    warning:
                      description: Warning is the last mishap that was noticed after
                        the fact. It stays for an hour.
                      properties:
                        at:
                          description: At is when it was noticed.
                          format: date-time
                          type: string
                        code:
                          description: Code is one of the documented reason codes.
                          type: string
                        message:
                          description: Message is for people.
                          type: string
                      required:
                      - at
                      - code
                      - message
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - key
                  - pool
                  - provider
                  - size
                  - target
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-list-map-keys:
                - key
                x-kubernetes-list-type: map
              holdUntil:
                description: HoldUntil is set when the Ledger replaces a lost one.
                  Nothing is done before it.
                format: date-time
                type: string
              intact:
                description: |-
                  Intact is set by every write since schema 2. The CRD of schema 1 drops the fields
                  that it does not know, this one included, which gives it away before anything is lost.
                type: boolean
              listed:
                additionalProperties:
                  description: Listing is what a list of one kind showed. A deletion
                    leaves no resourceVersion in it, only one object fewer.
                  properties:
                    objects:
                      description: Objects counts those that a plan reads.
                      type: integer
                    version:
                      description: Version is the resourceVersion of the list.
                      type: string
                  required:
                  - objects
                  - version
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Listed adds to Seen the kinds that had not changed since
                  the writer listed them.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              outbox:
                description: Outbox is empty unless the replicas have a sink.
                properties:
                  announced:
                    description: Announced lists the states that the sink has been
                      told of, and that still last.
                    items:
                      description: Announced is a state that the sink has been told
                        of, such as a stuck pod or a pause.
                      properties:
                        gist:
                          description: Gist is what must change for it to be news
                            again.
                          type: string
                        pods:
                          description: Pods are a few of the stuck pods, by which
                            they are known when their reasons change.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        pool:
                          description: Pool is the event's attribute, which the event
                            about its end repeats.
                          type: string
                        reason:
                          description: Reason likewise.
                          type: string
                        since:
                          description: Since is when it began.
                          format: date-time
                          type: string
                        subject:
                          description: Subject is that event's too.
                          type: string
                        type:
                          description: Type is that of the event which told of it.
                          type: string
                      required:
                      - since
                      - subject
                      - type
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                    x-kubernetes-list-type: atomic
                  backoff:
                    description: Backoff is set while the sink takes no event at all.
                    properties:
                      failures:
                        description: Failures counts the failures in a row.
                        type: integer
                      reason:
                        description: Reason is the last of them.
                        properties:
                          code:
                            description: Code is one of the documented reason codes.
                            type: string
                          message:
                            description: Message is for people.
                            type: string
                        required:
                        - code
                        - message
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      until:
                        description: Until is when to try again.
                        format: date-time
                        type: string
                    required:
                    - failures
                    - reason
                    - until
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  claimedUntil:
                    description: ClaimedUntil is set while one replica delivers them.
                      Any other may take over after it.
                    format: date-time
                    type: string
                  events:
                    description: Events have yet to be delivered, oldest first.
                    items:
                      description: OutgoingEvent is a CloudEvent. Every delivery of
                        it is the same.
                      properties:
                        cause:
                          description: Cause is what brought it about.
                          properties:
                            event:
                              description: Event is its ID.
                              type: string
                            traceParent:
                              description: TraceParent is the pass's place in a W3C
                                trace.
                              type: string
                            traceState:
                              description: TraceState goes with it.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        data:
                          description: Data is its JSON.
                          type: string
                        dryRun:
                          description: DryRun says that it only would have happened.
                          type: boolean
                        failures:
                          description: Failures counts the deliveries that failed
                            while the sink might have taken other events.
                          type: integer
                        id:
                          description: ID is a digest of the Ledger that it was added
                            to, and of what it says.
                          type: string
                        pool:
                          description: Pool is the Pool concerned.
                          type: string
                        reason:
                          description: Reason is the code of its first reason.
                          type: string
                        retryAt:
                          description: RetryAt is when it is then tried again.
                          format: date-time
                          type: string
                        subject:
                          description: Subject is the object that it is about, such
                            as "pool/gpu".
                          type: string
                        time:
                          description: Time is when the transition was seen.
                          format: date-time
                          type: string
                        type:
                          description: Type is its CloudEvents type.
                          type: string
                      required:
                      - data
                      - id
                      - subject
                      - time
                      - type
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                    x-kubernetes-list-type: atomic
                  resizes:
                    description: Resizes says how each open operation came about,
                      for the event that tells of its end.
                    items:
                      description: ResizeOrigin is how an operation came about.
                      properties:
                        cause:
                          description: Cause is the event whose pass opened it.
                          properties:
                            event:
                              description: Event is its ID.
                              type: string
                            traceParent:
                              description: TraceParent is the pass's place in a W3C
                                trace.
                              type: string
                            traceState:
                              description: TraceState goes with it.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        key:
                          description: Key is the operation's.
                          type: string
                        reasons:
                          description: Reasons are the first that the plan gave.
                          items:
                            description: ObjectReason is a reason with the object
                              to look at.
                            properties:
                              code:
                                description: Code is one of the documented reason
                                  codes.
                                type: string
                              message:
                                description: Message is for people.
                                type: string
                              object:
                                description: Object is such as "pod/shop/web-1".
                                type: string
                            required:
                            - code
                            - message
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
                x-kubernetes-preserve-unknown-fields: true
              paused:
                description: Paused records a pause, so that it outlasts a sync of
                  the namespace that carries its annotation.
                type: boolean
              prices:
                description: Prices are the cloud's list prices, once a Pool has needed
                  them.
                properties:
                  at:
                    description: At is when the cloud was last asked.
                    format: date-time
                    type: string
                  currency:
                    description: Currency is a code such as EUR.
                    type: string
                  failure:
                    description: Failure says why the last of them failed.
                    type: string
                  failures:
                    description: Failures counts the failed attempts since that answer.
                    type: integer
                  groups:
                    description: Groups is the last answer, sorted by key. A failure
                      leaves it as it is.
                    items:
                      description: ListPrice is the list price of one group's machines.
                      properties:
                        id:
                          description: ID is the provider's identifier of the group.
                            One that is made anew may have another flavor.
                          type: string
                        key:
                          description: Key names the group.
                          type: string
                        perHour:
                          description: PerHour is the price of one machine. It is
                            empty if the list has none.
                          x-kubernetes-preserve-unknown-fields: true
                        unlistedSince:
                          description: UnlistedSince is when the list was first seen
                            without that price, which is then the last one known.
                          format: date-time
                          type: string
                      required:
                      - key
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - at
                type: object
                x-kubernetes-preserve-unknown-fields: true
              released:
                description: Released records a release, so that it outlasts a sync
                  of the Pools.
                properties:
                  pools:
                    description: Pools are the names of those that no takeover has
                      had since.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  since:
                    description: Since is when it took effect.
                    format: date-time
                    type: string
                required:
                - since
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replaceBackoff:
                description: ReplaceBackoff is set after one was called off, until
                  one succeeds.
                properties:
                  failures:
                    description: Failures counts the failures in a row.
                    type: integer
                  reason:
                    description: Reason is the last of them.
                    properties:
                      code:
                        description: Code is one of the documented reason codes.
                        type: string
                      message:
                        description: Message is for people.
                        type: string
                    required:
                    - code
                    - message
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  until:
                    description: Until is when to try again.
                    format: date-time
                    type: string
                required:
                - failures
                - reason
                - until
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replacement:
                description: Replacement is the replacement of nodes that is proposed
                  or under way.
                properties:
                  estimated:
                    description: Estimated says that some price was derived from a
                      node's size.
                    type: boolean
                  favourite:
                    description: PreferredPool is the pool on whose new nodes those
                      pods cost least. The other new nodes get a soft taint.
                    type: string
                  nodes:
                    description: Nodes are the old ones whose drain has yet to start.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  phase:
                    description: Phase is how far it has come.
                    enum:
                    - Proposed
                    - Buying
                    - Draining
                    type: string
                  purchases:
                    description: Additions are the new ones.
                    items:
                      description: Addition is what a replacement adds to one pool.
                      properties:
                        count:
                          description: Count is how many nodes.
                          type: integer
                        pool:
                          description: Pool is its name.
                          type: string
                        ready:
                          description: Ready is how many nodes the pool has in service
                            with them.
                          type: integer
                        size:
                          description: Size is the pool's size with them. It is zero
                            once that is requested, so that it never is again.
                          type: integer
                      required:
                      - count
                      - pool
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                    x-kubernetes-list-type: atomic
                  saving:
                    description: Saving is what an hour costs less afterwards.
                    x-kubernetes-preserve-unknown-fields: true
                  since:
                    description: Since is when the phase began, or it last took a
                      step.
                    format: date-time
                    type: string
                  started:
                    description: Started are the others.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  tier:
                    description: Tier is the size of the smallest pods that may be
                      evicted so far. Zero is none.
                    type: integer
                required:
                - phase
                - saving
                - since
                type: object
                x-kubernetes-preserve-unknown-fields: true
              schema:
                description: Schema is the format version. A binary refuses a newer
                  one than it knows.
                format: int32
                minimum: 1
                type: integer
              seen:
                additionalProperties:
                  type: string
                description: |-
                  Seen holds, by kind, the resourceVersion that the last write was based on.
                  A replica whose caches are older catches up before it plans.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              standby:
                description: Standby lists, as "namespace/name", the autoscalers that
                  run but wait for a Lease that Sluice holds.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              wakeAt:
                description: WakeAt is when a timer next needs a pass.
                format: date-time
                type: string
              wave:
                description: Round is the last scale-up, until its pods have their
                  nodes.
                properties:
                  follows:
                    description: Follows counts the rounds in a row before it.
                    type: integer
                  shortfall:
                    description: Shortfall is the size of the demand that it was known
                      to leave to the next round.
                    format: int64
                    type: integer
                  since:
                    description: Since is when it was decided.
                    format: date-time
                    type: string
                  steered:
                    description: Steered is the size of the demand that it was packed
                      tightly for, if its pods are to be nominated.
                    format: int64
                    type: integer
                required:
                - since
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - schema
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: Status sums up the spec. It is no subresource, so that one
              write carries both.
            properties:
              conditions:
                description: Conditions holds Ready, which is false while a lost Ledger
                  is waited out.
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
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              operations:
                description: Operations counts the open resizes.
                format: int32
                type: integer
              victims:
                description: Removals counts the machines on their way out.
                format: int32
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a cluster has one Ledger, named sluice
          rule: self.metadata.name == 'sluice'
    served: true
    storage: true
    subresources: {}
