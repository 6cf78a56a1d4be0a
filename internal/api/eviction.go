package api

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// EvictionPermit lists the Ready pods of one workload that may be evicted. It is in
// the Ledger so that two replicas cannot each pick another pod. It stays until the
// workload has all its pods again.
type EvictionPermit struct {
	// Workload is the pods' Deployment, or else their controller.
	Workload WorkloadRef `json:"workload"`
	// Pods are the UIDs of those that have yet to go.
	// +listType=atomic
	// +optional
	Pods []types.UID `json:"pods,omitempty"`
	// Granted is how many it listed at first.
	Granted int `json:"granted"`
	// Replicas is how many pods the workload wanted then.
	Replicas int `json:"replicas"`
	// Since is when it was granted, or one of its pods last went.
	Since metav1.MicroTime `json:"since"`
	// WithdrawnAt is since when no drain wants its pods. An eviction may still be on its way.
	// +optional
	WithdrawnAt metav1.MicroTime `json:"withdrawnAt,omitzero"`
	// Restart is set if its one pod is not to be evicted, but replaced by a restart of its Deployment.
	// +optional
	Restart *RestartPermit `json:"restart,omitempty"`
}

// RestartPermit lets one drain restart a Deployment.
type RestartPermit struct {
	// DrainID is the value for the annotation on the pod template.
	DrainID string `json:"drain"`
	// Generation is that of the Deployment before the restart.
	Generation int64 `json:"generation"`
}

// WorkloadRef names a controller of pods.
type WorkloadRef struct {
	// Kind is the controller's.
	Kind string `json:"kind"`
	// Namespace is the controller's.
	Namespace string `json:"namespace"`
	// Name is the controller's.
	Name string `json:"name"`
}

// PermitsRestart reports whether a drain may restart a Deployment.
func (s *LedgerSpec) PermitsRestart(deployment WorkloadRef, drain string) bool {
	return slices.ContainsFunc(s.Evictions, func(p EvictionPermit) bool {
		return p.Workload == deployment && p.Restart != nil && p.Restart.DrainID == drain && p.WithdrawnAt.IsZero()
	})
}

// PermittedPods returns the UIDs of the Ready pods that may be evicted.
func (s *LedgerSpec) PermittedPods() map[types.UID]bool {
	pods := map[types.UID]bool{}
	for _, permit := range s.Evictions {
		if permit.Restart != nil {
			continue
		}
		for _, uid := range permit.Pods {
			pods[uid] = true
		}
	}
	return pods
}
