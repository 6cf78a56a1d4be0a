# The in-memory cluster has no schemas, so its real counterpart gets none either.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.sluice.dev}
spec:
  group: sluice.dev
  scope: Cluster
  names: {plural: pools, kind: Pool}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ledgers.sluice.dev}
spec:
  group: sluice.dev
  scope: Cluster
  names: {plural: ledgers, kind: Ledger}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
