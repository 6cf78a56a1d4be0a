package api

import (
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

// PermittedPods returns the UIDs that the eviction permits list.
func (s *LedgerSpec) PermittedPods() map[types.UID]bool {
	pods := map[types.UID]bool{}
	for _, permit := range s.Evictions {
		for _, uid := range permit.Pods {
			pods[uid] = true
		}
	}
	return pods
}
