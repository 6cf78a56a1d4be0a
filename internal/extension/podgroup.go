package extension

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PodGroupSpec says how many pods must be scheduled together, in either of the two ways that PodGroups do.
type PodGroupSpec struct {
	MinMember        int32            `json:"minMember,omitempty"`
	SchedulingPolicy SchedulingPolicy `json:"schedulingPolicy,omitzero"`
	// MinTaskMember is Volcano's minimum for each task, by its name.
	MinTaskMember map[string]int32 `json:"minTaskMember,omitempty"`
	MinResources  *MinResources    `json:"minResources,omitempty"`
}

// MinResources is a sum that must be free before a group starts. It has no shape to add nodes for, so its amounts are not read.
type MinResources struct{}

// SchedulingPolicy is that of Kubernetes' own PodGroup.
type SchedulingPolicy struct {
	Gang GangPolicy `json:"gang,omitzero"`
}

// GangPolicy is zero for pods that are scheduled one by one.
type GangPolicy struct {
	MinCount int32 `json:"minCount,omitempty"`
}

// VolcanoPodGroup is Volcano's PodGroup.
//
// +kubebuilder:object:root=true
type VolcanoPodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PodGroupSpec  `json:"spec"`
	Status VolcanoStatus `json:"status,omitzero"`
}

// VolcanoStatus counts the members that have ended well. Volcano counts them towards the minimum.
type VolcanoStatus struct {
	Succeeded int32 `json:"succeeded,omitempty"`
	// Phase is Pending until Volcano has admitted the group to its queue.
	Phase string `json:"phase,omitempty"`
}

// VolcanoPodGroupList is a list of them.
//
// +kubebuilder:object:root=true
type VolcanoPodGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []VolcanoPodGroup `json:"items"`
}

// PluginsPodGroup is that of the scheduler plugins.
//
// +kubebuilder:object:root=true
type PluginsPodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec PodGroupSpec `json:"spec"`
}

// PluginsPodGroupList is a list of them.
//
// +kubebuilder:object:root=true
type PluginsPodGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PluginsPodGroup `json:"items"`
}

// AlphaPodGroup is that of Kubernetes 1.36.
//
// +kubebuilder:object:root=true
type AlphaPodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec PodGroupSpec `json:"spec"`
}

// AlphaPodGroupList is a list of them.
//
// +kubebuilder:object:root=true
type AlphaPodGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AlphaPodGroup `json:"items"`
}

// BetaPodGroup is that of later releases.
//
// +kubebuilder:object:root=true
type BetaPodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec PodGroupSpec `json:"spec"`
}

// BetaPodGroupList is a list of them.
//
// +kubebuilder:object:root=true
type BetaPodGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []BetaPodGroup `json:"items"`
}
