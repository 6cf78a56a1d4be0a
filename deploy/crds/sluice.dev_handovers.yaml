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
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Handover records a takeover from another autoscaler, and what
          to restore on release.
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
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a cluster has one Handover, named sluice
          rule: self.metadata.name == 'sluice'
    served: true
    storage: true
