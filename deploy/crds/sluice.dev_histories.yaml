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
        description: History remembers why nodes went. No decision reads it, and deleting
          it loses only that memory.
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
