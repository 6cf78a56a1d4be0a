package events

// Code is the stable name of a [Reason]. New codes may be added at any time.
type Code string

// Why a pool grows.
const (
	// CodePendingPods: pods are waiting that no present or requested node can take.
	CodePendingPods Code = "PendingPods"
	// CodeUpcomingReplicas: a workload is about to create pods that would fit on no node.
	CodeUpcomingReplicas Code = "UpcomingReplicas"
	// CodePendingGang: a gang of pods is waiting, and all of it can be served.
	CodePendingGang Code = "PendingGang"
	// CodeProvisioningRequest: a ProvisioningRequest asks for capacity, or holds a pod back.
	CodeProvisioningRequest Code = "ProvisioningRequest"
	// CodeBelowMinNodes: the pool has fewer usable nodes than its minimum.
	CodeBelowMinNodes Code = "BelowMinNodes"
	// CodeSchedule: the pool has fewer nodes than a schedule asks for now.
	CodeSchedule Code = "Schedule"
	// CodeHeadroom: the pool has less free than its headroom, or a CapacityBuffer lacks capacity. That also keeps a node.
	CodeHeadroom Code = "Headroom"
	// CodeReplacement: the new nodes are to replace others.
	CodeReplacement Code = "Replacement"
)

// Why a node goes.
const (
	// CodeEmpty: the node has run nothing but DaemonSet and mirror pods for its delay.
	CodeEmpty Code = "Empty"
	// CodeUnderutilized: the node has been at or below its pool's utilization for its delay, and its pods fit elsewhere.
	CodeUnderutilized Code = "Underutilized"
	// CodeReplaced: a cheaper set of nodes is Ready to take its pods.
	CodeReplaced Code = "Replaced"
	// CodeUnready: the node has not been Ready for too long.
	CodeUnready Code = "Unready"
	// CodeRetiring: the node's Pool is being retired. Such a pool also adds no nodes.
	CodeRetiring Code = "Retiring"
	// CodeRemoveRequested: the node is annotated sluice.dev/remove.
	CodeRemoveRequested Code = "RemoveRequested"
	// CodeExercise: the node is the one that `sluice doctor --exercise` adds and removes. That also keeps other nodes meanwhile.
	CodeExercise Code = "Exercise"
	// CodeReplaceRequested: the node is annotated sluice.dev/replace.
	CodeReplaceRequested Code = "ReplaceRequested"
	// CodeRepair: a condition that its Pool repairs has lasted on the node.
	CodeRepair Code = "Repair"
	// CodeDrifted: the provider would now build the node differently.
	CodeDrifted Code = "Drifted"
	// CodeExpired: the node has reached its Pool's expireAfter.
	CodeExpired Code = "Expired"
	// CodeAboveMaxNodes: the pool has more nodes than its maximum.
	CodeAboveMaxNodes Code = "AboveMaxNodes"
	// CodeNeverRegistered: a machine did not become a Node in time.
	CodeNeverRegistered Code = "NeverRegistered"
)

// What a drain waits for.
const (
	// CodeTainting: the taint must stand for a moment, so that the scheduler has seen it.
	CodeTainting Code = "Tainting"
	// CodeEvicting: pods are still on the node.
	CodeEvicting Code = "Evicting"
	// CodeRestarting: a lone replica waits for the successor that a restart of its Deployment brings.
	CodeRestarting Code = "Restarting"
	// CodeDetaching: the node is empty, and a volume is still attached to it.
	CodeDetaching Code = "Detaching"
	// CodeLeavingLoadBalancers: the node is empty, and the cloud's load balancers get time to drop it.
	CodeLeavingLoadBalancers Code = "LeavingLoadBalancers"
	// CodeDrained: the node is empty, and its deletion is about to be sent.
	CodeDrained Code = "Drained"
	// CodeDeleting: the node's deletion has been sent to the provider.
	CodeDeleting Code = "Deleting"
	// CodeCondemned: the node outlived a request for its deletion, which the provider may still carry out.
	CodeCondemned Code = "Condemned"
)

// Why a node stays, or its drain is called off.
const (
	// CodeNoPool: no Pool selects the node.
	CodeNoPool Code = "NoPool"
	// CodeAmbiguousPool: several Pools select the node.
	CodeAmbiguousPool Code = "AmbiguousPool"
	// CodeNotAMember: the provider does not list the node in the Pool's group.
	CodeNotAMember Code = "NotAMember"
	// CodeAtMinNodes: the pool is at its minimum.
	CodeAtMinNodes Code = "AtMinNodes"
	// CodeInUse: the node is used above its pool's utilization, or got a pod while it was thought empty.
	CodeInUse Code = "InUse"
	// CodeNeededForPod: a waiting pod, or one from a leaving node, is about to use the node.
	CodeNeededForPod Code = "NeededForPod"
	// CodeNoRoomElsewhere: one of the node's pods fits on no node that stays.
	CodeNoRoomElsewhere Code = "NoRoomElsewhere"
	// CodeKeepsSpread: without the node, a workload that prefers several zones would run in one.
	CodeKeepsSpread Code = "KeepsSpread"
	// CodeWaitingForRoom: the node is retiring, and its pods' new nodes are not there yet.
	CodeWaitingForRoom Code = "WaitingForRoom"
	// CodeAwaitingReplacement: the node is being replaced, and its successors are not Ready yet.
	CodeAwaitingReplacement Code = "AwaitingReplacement"
	// CodePaidFor: the node is billed by the month, and its month is not over.
	CodePaidFor Code = "PaidFor"
	// CodeNodeStarting: the node is new and not yet fully in service. A pod has this reason while its node is on its way.
	CodeNodeStarting Code = "NodeStarting"
	// CodeScaleDownDisabled: an annotation on the node forbids its removal.
	CodeScaleDownDisabled Code = "ScaleDownDisabled"
	// CodeNotSafeToEvict: an annotation on a pod forbids its eviction.
	CodeNotSafeToEvict Code = "NotSafeToEvict"
	// CodeOutsideWindow: a pod may be evicted only in a window that is not open, or cannot be read.
	CodeOutsideWindow Code = "OutsideWindow"
	// CodeNoCommonWindow: the eviction windows of a node's pods are never all open.
	CodeNoCommonWindow Code = "NoCommonWindow"
	// CodeNotReplicated: nothing is known to replace a pod once it is evicted.
	CodeNotReplicated Code = "NotReplicated"
	// CodeLocalStorage: a pod keeps data on the node.
	CodeLocalStorage Code = "LocalStorage"
	// CodeLocalVolume: the node is the only way to a PersistentVolume that holds data.
	CodeLocalVolume Code = "LocalVolume"
	// CodeWorkloadShort: a Ready pod belongs to a workload that lacks replicas.
	CodeWorkloadShort Code = "WorkloadShort"
	// CodeOnlyReplica: a pod with a PVC is its workload's only replica.
	CodeOnlyReplica Code = "OnlyReplica"
	// CodeCannotRestart: a Deployment accepts no downtime, and its lone replica's successor cannot be started first.
	CodeCannotRestart Code = "CannotRestart"
	// CodeJobCannotRetry: an eviction could fail a pod's Job.
	CodeJobCannotRetry Code = "JobCannotRetry"
	// CodeRunningJob: a Job's pod has not ended, and its node's Pool keeps those.
	CodeRunningJob Code = "RunningJob"
	// CodeGangMember: a pod runs together with the others of its gang.
	CodeGangMember Code = "GangMember"
	// CodePodReturns: an evicted pod's successor comes back to the node.
	CodePodReturns Code = "PodReturns"
	// CodeEvictionRefused: the API server or a webhook refuses a pod's eviction.
	CodeEvictionRefused Code = "EvictionRefused"
	// CodeSystemPod: a pod in kube-system has no PodDisruptionBudget, and is less than an hour old.
	CodeSystemPod Code = "SystemPod"
	// CodePodDisruptionBudget: a PodDisruptionBudget allows no eviction.
	CodePodDisruptionBudget Code = "PodDisruptionBudget"
	// CodeBudgetExhausted: as many nodes are leaving as a disruption budget allows.
	CodeBudgetExhausted Code = "BudgetExhausted"
	// CodeDrainStalled: a drain made no progress for too long.
	CodeDrainStalled Code = "DrainStalled"
	// CodeRequestWithdrawn: the reason for a drain no longer holds.
	CodeRequestWithdrawn Code = "RequestWithdrawn"
	// CodeGrowOnly: the Pool's mode forbids removals.
	CodeGrowOnly Code = "GrowOnly"
	// CodeObserveMode: the Pool's mode forbids all resizes.
	CodeObserveMode Code = "ObserveMode"
)

// Why a pod gets no node from a pool.
const (
	// CodeAtMaxNodes: the pool is at its maximum.
	CodeAtMaxNodes Code = "AtMaxNodes"
	// CodeGroupLimit: a PoolGroup over the pool is at its maximum or at one of its limits.
	CodeGroupLimit Code = "GroupLimit"
	// CodeInsufficientResources: the pod asks for more than a new node has left.
	CodeInsufficientResources Code = "InsufficientResources"
	// CodeNodeSelector: a new node would not match the pod's selector or node affinity.
	CodeNodeSelector Code = "NodeSelector"
	// CodeTaint: a new node would carry a taint that the pod does not tolerate.
	CodeTaint Code = "Taint"
	// CodeHostPort: a host port that the pod needs would be taken.
	CodeHostPort Code = "HostPort"
	// CodePodAffinity: a new node would not be near the pods that the pod requires.
	CodePodAffinity Code = "PodAffinity"
	// CodePodAntiAffinity: a new node would be near a pod that this one avoids, or that avoids it.
	CodePodAntiAffinity Code = "PodAntiAffinity"
	// CodeTopologySpread: a new node would break one of the pod's topology spread constraints.
	CodeTopologySpread Code = "TopologySpread"
	// CodeVolume: one of the pod's volumes is missing, in use or out of a new node's reach.
	CodeVolume Code = "Volume"
	// CodeVolumeLimit: a new node could not attach all of the pod's volumes.
	CodeVolumeLimit Code = "VolumeLimit"
	// CodeDevice: one of the pod's resource claims is missing, is allocated elsewhere, or gets no devices on a new node.
	CodeDevice Code = "Device"
	// CodeAcceleratorPool: the pool has accelerators, and the pod does not ask for it.
	CodeAcceleratorPool Code = "AcceleratorPool"
	// CodeOnTrial: the pool's last node was not as expected, so it grows one node at a time.
	CodeOnTrial Code = "OnTrial"
	// CodeNoTemplate: nothing says what a new node of the pool looks like.
	CodeNoTemplate Code = "NoTemplate"
	// CodeUnsupported: the pod uses something that Sluice does not model.
	CodeUnsupported Code = "Unsupported"
)

// Why no node is added for a pod or replica.
const (
	// CodeSchedulingGated: the pod has a scheduling gate.
	CodeSchedulingGated Code = "SchedulingGated"
	// CodeExpendable: the pod's priority is below -10.
	CodeExpendable Code = "Expendable"
	// CodeScaleUpDelay: the pod is younger than its pod-scale-up-delay annotation.
	CodeScaleUpDelay Code = "ScaleUpDelay"
	// CodeAllOrNone: not all pods of a gang or a ProvisioningRequest would get a node, so none does.
	CodeAllOrNone Code = "AllOrNone"
	// CodeAwaitingScheduler: the pod fits, is preempting others, or has not been tried, so it is the scheduler's turn.
	CodeAwaitingScheduler Code = "AwaitingScheduler"
	// CodeSchedulerDisagrees: the scheduler does not bind the pod where it seems to fit. Similar pods keep their nodes.
	CodeSchedulerDisagrees Code = "SchedulerDisagrees"
	// CodeSteeringOff: the scheduler did not follow Sluice's nominations, so none is made for a while.
	CodeSteeringOff Code = "SteeringOff"
	// CodeDaemonPodUnschedulable: a DaemonSet's pod does not fit on its node.
	CodeDaemonPodUnschedulable Code = "DaemonPodUnschedulable"
	// CodeNextRound: the pod is left to the next scale-up, which follows shortly.
	CodeNextRound Code = "NextRound"
	// CodeRoomFreeing: the pod will fit once a terminating pod has ended.
	CodeRoomFreeing Code = "RoomFreeing"
	// CodeResourceQuota: a ResourceQuota will not admit the replicas.
	CodeResourceQuota Code = "ResourceQuota"
	// CodeCreationRefused: the API server refuses the workload's pods, or a LimitRange or RuntimeClass will.
	CodeCreationRefused Code = "CreationRefused"
	// CodeRolloutPaused: the Deployment is paused and has no pod to copy.
	CodeRolloutPaused Code = "RolloutPaused"
	// CodeDemandExpired: the workload has made no pod for too long.
	CodeDemandExpired Code = "DemandExpired"
)

// What holds a pool back.
const (
	// CodeInvalidPool: the spec of the Pool or PoolGroup cannot be used.
	CodeInvalidPool Code = "InvalidPool"
	// CodeInvalidValue: an optional value cannot be used, so its feature is off. Pools still grow.
	CodeInvalidValue Code = "InvalidValue"
	// CodeNoPrice: a PoolGroup has a maxPricePerHour, and a pool in it has no price.
	CodeNoPrice Code = "NoPrice"
	// CodeUnknownResource: a PoolGroup limits a resource that no node has.
	CodeUnknownResource Code = "UnknownResource"
	// CodeDuplicateGroup: an older Pool names the same provider group.
	CodeDuplicateGroup Code = "DuplicateGroup"
	// CodeProviderNotConfigured: this install has no settings for the Pool's cloud.
	CodeProviderNotConfigured Code = "ProviderNotConfigured"
	// CodeProviderUnavailable: the provider could not be read.
	CodeProviderUnavailable Code = "ProviderUnavailable"
	// CodeRateLimited: the provider asked for a pause.
	CodeRateLimited Code = "RateLimited"
	// CodeUnauthorized: the credentials are wrong or lack a permission.
	CodeUnauthorized Code = "Unauthorized"
	// CodeGroupNotFound: the provider has no such group.
	CodeGroupNotFound Code = "GroupNotFound"
	// CodeWrongCluster: the configured cloud cluster does not hold this cluster's Nodes.
	CodeWrongCluster Code = "WrongCluster"
	// CodeProviderAutoscaling: the provider's own autoscaler, or another of its controllers, sets the group's size.
	CodeProviderAutoscaling Code = "ProviderAutoscaling"
	// CodeProviderBusy: the group is paused, or being created, deleted, suspended or reset.
	CodeProviderBusy Code = "ProviderBusy"
	// CodeRollout: the provider is replacing the group's machines, so none is removed.
	CodeRollout Code = "Rollout"
	// CodeVictimsIgnored: the provider would not remove the machines that it is told to, so the pool only grows.
	CodeVictimsIgnored Code = "VictimsIgnored"
	// CodeMembersInDoubt: the provider might remove another machine than the one requested, so none is removed for now.
	CodeMembersInDoubt Code = "MembersInDoubt"
	// CodeAboveProviderMax: the group is so far above the provider's maximum that a shrink would be refused.
	CodeAboveProviderMax Code = "AboveProviderMax"
	// CodeNeverUsable: a new node is still not Ready, or keeps a startup taint, after the provision timeout.
	CodeNeverUsable Code = "NeverUsable"
	// CodeNotAsExpected: a new node has a taint, or lacks a label or a resource, unlike its pool's template.
	CodeNotAsExpected Code = "NotAsExpected"
	// CodeSuccessorsUnsound: new nodes have the fault or the drift for which the pool replaces nodes.
	CodeSuccessorsUnsound Code = "SuccessorsUnsound"
	// CodeSlowBuild: the provider is still building a machine after the provision timeout.
	CodeSlowBuild Code = "SlowBuild"
	// CodeLeftoverNode: a Node has outlived its machine, and Sluice may not delete it.
	CodeLeftoverNode Code = "LeftoverNode"
	// CodeUnmatchedNode: a machine seems never to have registered, but a Node that matches no machine could be it.
	CodeUnmatchedNode Code = "UnmatchedNode"
	// CodeNoScaleToZero: the provider cannot take a group to zero, so its minimum is 1.
	CodeNoScaleToZero Code = "NoScaleToZero"
	// CodeUnmappedGPU: the flavor of an empty group has GPUs whose Kubernetes resource is not known.
	CodeUnmappedGPU Code = "UnmappedGPU"
	// CodeUnsupportedGroup: the group, or the provider's version, is of a kind that Sluice must not resize.
	CodeUnsupportedGroup Code = "UnsupportedGroup"
	// CodeQuotaExceeded: the cloud project's quota allows no more machines.
	CodeQuotaExceeded Code = "QuotaExceeded"
	// CodeOutOfStock: the cloud has no machine of the pool's flavor.
	CodeOutOfStock Code = "OutOfStock"
	// CodeResizeFailed: the provider refused a resize, or never applied it.
	CodeResizeFailed Code = "ResizeFailed"
	// CodeSettling: an earlier request might still land, so no other may follow yet.
	CodeSettling Code = "Settling"
	// CodeDrift: the provider reports a size that Sluice did not request.
	CodeDrift Code = "Drift"
	// CodePaused: an operator has paused Sluice.
	CodePaused Code = "Paused"
	// CodeClusterUnhealthy: so many nodes are unready that none is removed.
	CodeClusterUnhealthy Code = "ClusterUnhealthy"
	// CodeRivalAutoscaler: a Cluster Autoscaler is running. No node is removed.
	// No pool grows either, if it runs in kube-system or a namespace of its own, or if a takeover has recorded it.
	CodeRivalAutoscaler Code = "RivalAutoscaler"
	// CodeHandoverUnfinished: a takeover or release has not finished, so the cluster may have no autoscaler.
	CodeHandoverUnfinished Code = "HandoverUnfinished"
	// CodeOverridden: a manifest contradicts a takeover or release, which stays in force.
	CodeOverridden Code = "Overridden"
	// CodePassFailed: passes fail, so nothing is decided.
	CodePassFailed Code = "PassFailed"
	// CodeLedgerLost: the Ledger was deleted, and requests sent under it might still land.
	CodeLedgerLost Code = "LedgerLost"
	// CodeKindUnreadable: an optional kind is served, but cannot be watched.
	CodeKindUnreadable Code = "KindUnreadable"
	// CodeSinkFailing: the sink does not take Sluice's events.
	CodeSinkFailing Code = "SinkFailing"
)

// Warnings about objects in the cluster. They are in a plan's `warnings`, in `sluice status` and `sluice doctor`, and are Events.
const (
	// CodeUnclearValue: an annotation that is a switch is neither "true" nor "false", or a pod's window cannot be read.
	CodeUnclearValue Code = "UnclearValue"
	// CodePriceInDoubt: a Pool's price has left the cloud's list, or the one that it states is far from the list's.
	CodePriceInDoubt Code = "PriceInDoubt"
	// CodeSuccessorMissing: a workload does not get its pods back, so no more of them are evicted.
	CodeSuccessorMissing Code = "SuccessorMissing"
	// CodeRemovalBlocked: a node that is annotated for removal, retiring or due for replacement cannot go.
	CodeRemovalBlocked Code = "RemovalBlocked"
	// CodeDetachTimedOut: a node is removed although a volume is still attached to it.
	CodeDetachTimedOut Code = "DetachTimedOut"
)

// Why a plan is cut short. These are in its `cutShort`.
const (
	// CodeSearchLimit: a limit on the work of one pass kept the plan from looking at everything.
	CodeSearchLimit Code = "SearchLimit"
	// CodeLeftOut: a list is longer than is shown. That changes no decision.
	CodeLeftOut Code = "LeftOut"
)

// Warnings after the fact.
const (
	// CodeSizeAdopted: someone else resized the group, and Sluice took over that size.
	CodeSizeAdopted Code = "SizeAdopted"
	// CodeLateRequest: the group took the size of a request that had been given up.
	CodeLateRequest Code = "LateRequest"
	// CodeUnnamedRemoval: a machine that Sluice did not ask to remove went during one of its resizes.
	CodeUnnamedRemoval Code = "UnnamedRemoval"
)
