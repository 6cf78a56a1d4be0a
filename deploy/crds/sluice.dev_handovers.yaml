---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: handovers.sluice.dev
spec:
  group: sluice.dev
  names:
    categories:
    - sluice
    kind: Handover
    listKind: HandoverList
    plural: handovers
    singular: handover
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.phase
      name: Phase
      type: string
    - jsonPath: .spec.halted
      name: Halted
      type: boolean
    - jsonPath: .spec.deadline
      name: Deadline
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Handover records a takeover from another autoscaler, and what to restore on release.
          It is written only by compare-and-swap. Do not edit it.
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
            description: HandoverSpec is the record itself.
            properties:
              autoscalers:
                description: Autoscalers are the Deployments that Sluice takes over
                  from.
                items:
                  description: Autoscaler is the Deployment of another autoscaler.
                  properties:
                    command:
                      description: Command is a digest of its command line and variables
                        at that time.
                      type: string
                    leaseNamespace:
                      description: LeaseNamespace is that of the leader-election Lease
                        that one of its pods held, if any.
                      type: string
                    name:
                      description: Name is the Deployment's.
                      type: string
                    namespace:
                      description: Namespace is the Deployment's.
                      type: string
                    replicas:
                      description: Replicas is how many it had.
                      format: int32
                      type: integer
                  required:
                  - name
                  - namespace
                  - replicas
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-list-type: atomic
              deadline:
                description: Deadline is when the phase runs out of time.
                format: date-time
                type: string
              halted:
                description: Halted says that no step is taken until a person runs
                  takeover or release again.
                type: boolean
              intact:
                description: Intact is set by every write since schema 2. The CRD
                  of schema 1 drops it, and so gives itself away.
                type: boolean
              message:
                description: Message says what the phase waits for, or why it has
                  halted.
                type: string
              phase:
                description: Phase is the step that is next to be finished. Without
                  one, nothing is under way.
                enum:
                - Stopping
                - Waiting
                - Disabling
                - Settling
                - Clearing
                - Activating
                - Done
                - Observing
                - Fencing
                - Closing
                - Sweeping
                - Raising
                - Enabling
                - Starting
                type: string
              pools:
                description: Pools are those that Sluice takes over.
                items:
                  description: HandoverPool is a Pool that is taken over, with what
                    it and its group were before.
                  properties:
                    groupID:
                      description: GroupID is the provider's identifier. A group that
                        is made anew is not restored.
                      type: string
                    name:
                      description: Name is the Pool's.
                      type: string
                    priorAutoscale:
                      description: PriorAutoscale says that the provider's own autoscaler
                        was on.
                      type: boolean
                    priorMin:
                      description: PriorMin is the provider's minimum, if it was lowered.
                      type: integer
                    priorMode:
                      description: PriorMode is the mode that the Pool had.
                      enum:
                      - Active
                      - GrowOnly
                      - Observe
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
                    retire:
                      description: Retire says that the Pool is to be emptied.
                      type: boolean
                    retireInSpec:
                      description: RetireInSpec says that only the Pool's own spec
                        asked for that, so that its owner may withdraw it.
                      type: boolean
                    taken:
                      description: Taken says that a takeover has finished with it,
                        so that a later one leaves it alone.
                      type: boolean
                    takenAt:
                      description: TakenAt is when that was. From then on, a manifest
                        that sets the Pool back is overridden.
                      format: date-time
                      type: string
                  required:
                  - groupID
                  - name
                  - provider
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              quietUntil:
                description: QuietUntil is when every request sent so far has shown
                  its effect, if it has one.
                format: date-time
                type: string
              schema:
                description: Schema is the format version. A binary refuses a newer
                  one than it knows.
                format: int32
                type: integer
              since:
                description: Since is when the phase began.
                format: date-time
                type: string
              timeout:
                description: Timeout is how long a phase may take, beyond the waits
                  whose length is known.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a cluster has one Handover, named sluice
          rule: self.metadata.name == 'sluice'
    served: true
    storage: true
    subresources: {}
