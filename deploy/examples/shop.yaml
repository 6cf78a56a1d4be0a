# A small cluster, as kubectl would dump it. docs/concepts.md works through it.
#
#   sluice status --offline -f deploy/examples/shop.yaml
#   sluice plan --offline -f deploy/examples/shop.yaml -f deploy/examples/sale.yaml
apiVersion: sluice.dev/v1alpha1
kind: Pool
metadata: {name: small}
spec:
  provider:
    ovh: {nodePool: small}
  minNodes: 1
  maxNodes: 10
  pricePerHour: "0.10"
---
apiVersion: sluice.dev/v1alpha1
kind: Pool
metadata: {name: large}
spec:
  provider:
    ovh: {nodePool: large}
  maxNodes: 5
  pricePerHour: "0.22"
  # Offline, no cloud says what the nodes of an empty pool are like.
  template:
    allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: small-1
  labels: {nodepool: small}
  creationTimestamp: "2026-01-02T09:00:00Z"
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: small-2
  labels: {nodepool: small}
  creationTimestamp: "2026-01-02T09:00:00Z"
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: small-3
  labels: {nodepool: small}
  creationTimestamp: "2026-01-02T09:00:00Z"
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: api
          image: example.com/api:1
          resources:
            requests: {cpu: "3", memory: 4Gi}
status: {replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-1
  namespace: shop
  labels: {app: api}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, controller: true}]
spec:
  nodeName: small-1
  containers:
    - name: api
      image: example.com/api:1
      resources:
        requests: {cpu: "3", memory: 4Gi}
status:
  phase: Running
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: api-2
  namespace: shop
  labels: {app: api}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, controller: true}]
spec:
  nodeName: small-2
  containers:
    - name: api
      image: example.com/api:1
      resources:
        requests: {cpu: "3", memory: 4Gi}
status:
  phase: Running
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: example.com/web:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
      volumes: [{name: cache, emptyDir: {}}]
status: {replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  namespace: shop
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]
spec:
  nodeName: small-3
  containers:
    - name: web
      image: example.com/web:1
      resources:
        requests: {cpu: 500m, memory: 1Gi}
  volumes: [{name: cache, emptyDir: {}}]
status:
  phase: Running
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-2
  namespace: shop
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]
spec:
  nodeName: small-3
  containers:
    - name: web
      image: example.com/web:1
      resources:
        requests: {cpu: 500m, memory: 1Gi}
  volumes: [{name: cache, emptyDir: {}}]
status:
  phase: Running
  conditions: [{type: Ready, status: "True"}]
