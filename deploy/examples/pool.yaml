# A Pool hands one node pool to Sluice. Only provider and maxNodes are required.
# Deleting a Pool never resizes it.
apiVersion: sluice.dev/v1alpha1
kind: Pool
metadata:
  name: general
spec:
  # The node pool's name at OVHcloud. It cannot be changed later. Turn OVHcloud's
  # own autoscaling off for it: Sluice never writes to a pool that has it on.
  provider:
    ovh:
      nodePool: general

  # Where OVHcloud's bounds for the pool are tighter, they win.
  minNodes: 1
  maxNodes: 20

  # Observe plans and reports, and orders nothing: a safe way to start.
  # GrowOnly never removes a node. Active, the default, does both.
  mode: Observe

  # Which Nodes belong to the pool. This is the default.
  selector:
    matchLabels:
      nodepool: general

  # When several pools suit a pod, the highest priority is tried first, and cost
  # decides among equals. Without a price, cost follows node size.
  priority: 0
  pricePerHour: "0.068"

  # What a new node looks like. Live nodes and OVHcloud normally say; anything
  # set here overrides them.
  # template:
  #   labels: {topology.kubernetes.io/zone: a}
  #   taints: [{key: ci, effect: NoSchedule}]
  #   allocatable: {cpu: "4", memory: 16Gi, pods: "110"}

  scaleDown:
    # How long a node stays unneeded before it goes. The Node annotation
    # sluice.dev/remove: "true" skips the wait.
    after: 10m
    # How many nodes may be leaving at once, as a count or a percentage that is
    # rounded up. The strictest wins, and "0" stops all removals.
    budgets:
      - nodes: 10%
      - nodes: "5"
