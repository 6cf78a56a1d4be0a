---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: histories.sluice.dev
spec:
  group: sluice.dev
  names:
    categories:
    - sluice
    kind: History
    listKind: HistoryList
    plural: histories
    singular: history
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: History remembers why nodes went, and what the Pools have cost.
          No decision reads it, and deleting it loses only that memory.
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
            description: HistorySpec is the record itself.
            properties:
              removals:
                description: Removals are the latest that evicted a pod or reached
                  the provider, oldest first.
                items:
                  description: Removal is the record of one node's removal.
                  properties:
                    at:
                      description: At is when that was last news.
                      format: date-time
                      type: string
                    drain:
                      description: Drain is the value of the taint on its Node.
                      type: string
                    evicted:
                      description: Evicted names the first that were evicted, as "namespace/name".
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    fate:
                      description: Fate is what has become of it.
                      enum:
                      - Draining
                      - Named
                      - Spared
                      - Vanished
                      - Removed
                      type: string
                    forced:
                      description: Forced says that it was past its deadline, so that
                        its pods' protections were overridden.
                      type: boolean
                    key:
                      description: Key is that of the operation that sent it for deletion.
                      type: string
                    machine:
                      description: Machine is the provider's ID.
                      type: string
                    node:
                      description: Node is the name of its Node, or of the machine
                        if it never registered.
                      type: string
                    pods:
                      description: Pods counts the pods that had to leave it.
                      type: integer
                    pool:
                      description: Pool is the Pool that it was in.
                      type: string
                    reason:
                      description: Reason is why it was chosen.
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
                    requestID:
                      description: RequestID is the provider's name for that request.
                      type: string
                    restarted:
                      description: Restarted names the first that were replaced by
                        a restart of their Deployment instead.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    utilization:
                      description: Utilization is the percentage of it that was requested
                        then.
                      type: integer
                    why:
                      description: Why says why it was kept.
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
                  required:
                  - at
                  - fate
                  - node
                  - pool
                  - reason
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-list-type: atomic
              schema:
                description: Schema is the format version. A binary leaves a newer
                  one alone.
                format: int32
                minimum: 1
                type: integer
              usage:
                description: Usage is what the Pools have held and cost.
                properties:
                  currency:
                    description: Currency is that of its sums, if it is known.
                    type: string
                  fewer:
                    description: Fewer has those nodes by pool, so that the saving
                      can follow their prices.
                    items:
                      description: FewerNodes is one Pool's part in a saving.
                      properties:
                        name:
                          description: Name is the Pool's. It may have been deleted
                            since.
                          type: string
                        nodes:
                          description: Nodes counts those removed, less those added.
                            It may be below zero.
                          type: integer
                        price:
                          description: Price is the last that was known for one node
                            and hour.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      - nodes
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                    x-kubernetes-list-type: atomic
                  latest:
                    description: Latest is the last look at the Pools. What has followed
                      it is in no period yet.
                    properties:
                      at:
                        description: At is that moment.
                        format: date-time
                        type: string
                      pools:
                        description: Pools are sorted by name.
                        items:
                          description: PoolSample is one Pool at one moment.
                          properties:
                            name:
                              description: Name is the Pool's.
                              type: string
                            nodes:
                              description: Nodes counts its Nodes.
                              type: integer
                            observed:
                              description: Observed says that the Pool is in mode
                                Observe.
                              type: boolean
                            price:
                              description: Price is that of one node for an hour,
                                if it is known.
                              x-kubernetes-preserve-unknown-fields: true
                            wouldHold:
                              description: WouldHold is then the number of nodes that
                                Sluice would have.
                              type: integer
                          required:
                          - name
                          - nodes
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                        x-kubernetes-list-type: atomic
                      replacing:
                        description: Replacing says that nodes may have been added
                          only so that others can go.
                        type: boolean
                    required:
                    - at
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  periods:
                    description: Periods are the past, oldest first. None spans two
                      months. The time between two of them is unknown.
                    items:
                      description: UsagePeriod sums up a stretch of time.
                      properties:
                        from:
                          description: From is when it began.
                          format: date-time
                          type: string
                        hours:
                          description: Hours is how much of it is on record. That
                            is all, unless it was joined with another across a gap.
                          x-kubernetes-preserve-unknown-fields: true
                        pools:
                          description: Pools are sorted by name. One that had and
                            would have had no node is left out.
                          items:
                            description: PoolUsage is one Pool over a period.
                            properties:
                              held:
                                description: Held is what it had.
                                properties:
                                  cost:
                                    description: Cost is that of the others.
                                    x-kubernetes-preserve-unknown-fields: true
                                  hours:
                                    description: Hours are node-hours.
                                    x-kubernetes-preserve-unknown-fields: true
                                  unpriced:
                                    description: Unpriced counts those of them that
                                      had no price.
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                description: Name is the Pool's.
                                type: string
                              observed:
                                description: Observed is the part of that in mode
                                  Observe.
                                properties:
                                  cost:
                                    description: Cost is that of the others.
                                    x-kubernetes-preserve-unknown-fields: true
                                  hours:
                                    description: Hours are node-hours.
                                    x-kubernetes-preserve-unknown-fields: true
                                  unpriced:
                                    description: Unpriced counts those of them that
                                      had no price.
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              wouldHold:
                                description: WouldHold is what Sluice would have had
                                  meanwhile.
                                properties:
                                  cost:
                                    description: Cost is that of the others.
                                    x-kubernetes-preserve-unknown-fields: true
                                  hours:
                                    description: Hours are node-hours.
                                    x-kubernetes-preserve-unknown-fields: true
                                  unpriced:
                                    description: Unpriced counts those of them that
                                      had no price.
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - name
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                          x-kubernetes-list-type: atomic
                        saved:
                          description: Saved is what the removed nodes would have
                            cost.
                          x-kubernetes-preserve-unknown-fields: true
                        to:
                          description: To is when it ended.
                          format: date-time
                          type: string
                        trialHours:
                          description: TrialHours is for how many of those a Pool
                            was in mode Observe.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - from
                      - hours
                      - to
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                    x-kubernetes-list-type: atomic
                  savingPerHour:
                    description: SavingPerHour is the price of the nodes that Sluice
                      has removed this month, less that of those added since.
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - latest
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - schema
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a cluster has one History, named sluice
          rule: self.metadata.name == 'sluice'
    served: true
    storage: true
