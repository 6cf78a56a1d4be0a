# An empty pool of 4-CPU nodes, and three pods that need a node each.
apiVersion: sluice.dev/v1alpha1
kind: Pool
metadata: {name: general}
spec:
  provider:
    ovh: {nodePool: general}
  maxNodes: 10
  template:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata: {name: web-1, namespace: shop}
spec:
  containers:
    - {name: web, image: example.com/web:1, resources: {requests: {cpu: "3"}}}
---
apiVersion: v1
kind: Pod
metadata: {name: web-2, namespace: shop}
spec:
  containers:
    - {name: web, image: example.com/web:1, resources: {requests: {cpu: "3"}}}
---
apiVersion: v1
kind: Pod
metadata: {name: web-3, namespace: shop}
spec:
  containers:
    - {name: web, image: example.com/web:1, resources: {requests: {cpu: "3"}}}
