# Nodes that are pinned, frozen and retiring, and a pod that is stuck, as of 2026-01-05T09:00:00Z.
apiVersion: sluice.dev/v1alpha1
kind: Pool
metadata: {name: general}
spec: {provider: {ovh: {nodePool: general}}, maxNodes: 5, pricePerHour: "0.1"}
---
apiVersion: sluice.dev/v1alpha1
kind: Pool
metadata: {name: frozen}
spec: {provider: {ovh: {nodePool: frozen}}, maxNodes: 4, pricePerHour: "0.2", scaleDown: {budgets: [{nodes: "0", until: "2026-02-01T00:00:00Z"}]}}
---
apiVersion: sluice.dev/v1alpha1
kind: Pool
metadata: {name: old}
spec: {provider: {ovh: {nodePool: old}}, maxNodes: 4, retire: true}
---
apiVersion: sluice.dev/v1alpha1
kind: PoolGroup
metadata: {name: all}
spec: {selector: {}, limits: {cpu: 32}}
---
apiVersion: v1
kind: Node
metadata: {name: general-0, labels: {nodepool: general, node.kubernetes.io/instance-type: b3-16}, creationTimestamp: "2026-01-02T09:00:00Z"}
status: {allocatable: {cpu: 4, memory: 16Gi}}
---
apiVersion: v1
kind: Node
metadata: {name: general-1, labels: {nodepool: general, node.kubernetes.io/instance-type: b3-16}, creationTimestamp: "2026-01-02T09:00:00Z"}
status: {allocatable: {cpu: 4, memory: 16Gi}}
---
apiVersion: v1
kind: Node
metadata: {name: general-2, labels: {nodepool: general, node.kubernetes.io/instance-type: b3-16}, creationTimestamp: "2026-01-02T09:00:00Z"}
status: {allocatable: {cpu: 4, memory: 16Gi}}
---
apiVersion: v1
kind: Node
metadata: {name: general-3, labels: {nodepool: general, node.kubernetes.io/instance-type: b3-16}, creationTimestamp: "2026-01-02T09:00:00Z"}
status: {allocatable: {cpu: 4, memory: 16Gi}}
---
apiVersion: v1
kind: Node
metadata: {name: frozen-0, labels: {nodepool: frozen, node.kubernetes.io/instance-type: b3-16}, creationTimestamp: "2026-01-02T09:00:00Z"}
spec: {taints: [{key: batch, effect: NoSchedule}]}
status: {allocatable: {cpu: 4, memory: 16Gi}}
---
apiVersion: v1
kind: Node
metadata: {name: old-0, labels: {nodepool: old, node.kubernetes.io/instance-type: b3-16}, creationTimestamp: "2026-01-02T09:00:00Z"}
status: {allocatable: {cpu: 4, memory: 16Gi}}
---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: db-0, labels: {app: db}, ownerReferences: [{kind: StatefulSet, name: db, controller: true}]}
spec: {nodeName: general-0, containers: [{name: c, resources: {requests: {cpu: 2100m, memory: 2Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: nginx-a, labels: {app: nginx}, ownerReferences: [{kind: ReplicaSet, name: nginx, controller: true}]}
spec: {nodeName: general-1, containers: [{name: c, resources: {requests: {cpu: 300m, memory: 2Gi}}}], volumes: [{name: cache, emptyDir: {}}]}
---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: nginx-b, labels: {app: nginx}, ownerReferences: [{kind: ReplicaSet, name: nginx, controller: true}]}
spec: {nodeName: general-2, containers: [{name: c, resources: {requests: {cpu: 300m, memory: 2Gi}}}], volumes: [{name: cache, emptyDir: {}}]}
---
apiVersion: v1
kind: Pod
metadata: {namespace: kube-system, name: coredns-a, labels: {app: coredns}, ownerReferences: [{kind: ReplicaSet, name: coredns, controller: true}]}
spec: {nodeName: general-2, containers: [{name: c, resources: {requests: {cpu: 100m, memory: 2Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: debug}
spec: {nodeName: general-3, containers: [{name: c, resources: {requests: {cpu: 100m, memory: 2Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: legacy}
spec: {nodeName: old-0, containers: [{name: c, resources: {requests: {cpu: 100m, memory: 2Gi}}}], volumes: [{name: tmp, emptyDir: {}}]}
---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: train-a, labels: {app: train}, ownerReferences: [{kind: Job, name: train, controller: true}]}
spec: {containers: [{name: c, resources: {requests: {cpu: 64, memory: 2Gi}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: nginx}
spec: {replicas: 2, selector: {matchLabels: {app: nginx}}, template: {metadata: {labels: {app: nginx}}, spec: {containers: [{name: c}]}}}
status: {replicas: 2, updatedReplicas: 2}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: shop, name: db}
spec: {replicas: 1, selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: c}]}}}
status: {replicas: 1}
---
apiVersion: batch/v1
kind: Job
metadata: {namespace: shop, name: train}
spec: {parallelism: 3, template: {spec: {containers: [{name: c, resources: {requests: {cpu: 64}}}]}}}
status: {active: 1}
---
apiVersion: sluice.dev/v1alpha1
kind: History
metadata: {name: sluice}
spec:
  schema: 1
  removals:
    - {node: old-1, pool: old, fate: Removed, at: "2026-01-04T09:00:00.000000Z", reason: {code: Retiring, message: retiring}, key: k1}
    - {node: general-9, pool: general, fate: Spared, at: "2026-01-05T08:00:00.000000Z", utilization: 12, pods: 2,
       reason: {code: Underutilized, message: little used}, why: {code: DrainStalled, message: "no progress\e[2J"}}
