# A whole world for: sluice plan --offline -f deploy/examples/offline.yaml
#
# The plan grows general from 2 to 3 for two pending pods, finds highmem-2
# unneeded, and says why no pool can take the pod shop/train.
apiVersion: sluice.dev/v1alpha1
kind: Pool
metadata: {name: general}
spec:
  provider:
    ovh: {nodePool: general}
  minNodes: 1
  maxNodes: 10
---
apiVersion: sluice.dev/v1alpha1
kind: Pool
metadata: {name: highmem}
spec:
  provider:
    ovh: {nodePool: highmem}
  maxNodes: 4
---
apiVersion: v1
kind: Node
metadata:
  name: general-1
  labels: {nodepool: general}
  creationTimestamp: "2026-01-05T08:00:00Z"
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: general-2
  labels: {nodepool: general}
  creationTimestamp: "2026-01-05T08:00:00Z"
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: highmem-1
  labels: {nodepool: highmem}
  creationTimestamp: "2026-01-05T08:00:00Z"
spec:
  taints: [{key: highmem, effect: NoSchedule}]
status:
  allocatable: {cpu: "8", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
# Nothing runs here.
apiVersion: v1
kind: Node
metadata:
  name: highmem-2
  labels: {nodepool: highmem}
  creationTimestamp: "2026-01-05T08:00:00Z"
spec:
  taints: [{key: highmem, effect: NoSchedule}]
status:
  allocatable: {cpu: "8", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata: {name: api-1, namespace: shop}
spec:
  nodeName: general-1
  containers:
    - name: api
      image: example.com/api:1
      resources:
        requests: {cpu: "3", memory: 4Gi}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: api-2, namespace: shop}
spec:
  nodeName: general-2
  containers:
    - name: api
      image: example.com/api:1
      resources:
        requests: {cpu: "3", memory: 4Gi}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: cache, namespace: shop}
spec:
  nodeName: highmem-1
  tolerations: [{key: highmem, operator: Exists}]
  containers:
    - name: cache
      image: example.com/cache:1
      resources:
        requests: {cpu: "2", memory: 48Gi}
status: {phase: Running}
---
# These two fit on no present node, and together on one new one.
apiVersion: v1
kind: Pod
metadata: {name: web-1, namespace: shop}
spec:
  containers:
    - name: web
      image: example.com/web:1
      resources:
        requests: {cpu: 1500m, memory: 1Gi}
status:
  phase: Pending
  conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]
---
apiVersion: v1
kind: Pod
metadata: {name: web-2, namespace: shop}
spec:
  containers:
    - name: web
      image: example.com/web:1
      resources:
        requests: {cpu: 1500m, memory: 1Gi}
status:
  phase: Pending
  conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]
---
# No pool has a node this large.
apiVersion: v1
kind: Pod
metadata: {name: train, namespace: shop}
spec:
  containers:
    - name: train
      image: example.com/train:1
      resources:
        requests: {cpu: "32", memory: 8Gi}
status:
  phase: Pending
  conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]
