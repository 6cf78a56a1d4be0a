package clusterapi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Group is Cluster API's API group.
const Group = "cluster.x-k8s.io"

// The kinds that are read besides those that a Pool can name.
const (
	KindCluster = "Cluster"
	KindMachine = "Machine"
)

const (
	deleteAnnotation    = Group + "/delete-machine"
	pausedAnnotation    = Group + "/paused"
	managedByAnnotation = Group + "/replicas-managed-by"
	remediateAnnotation = Group + "/remediate-machine"
	minAnnotation       = Group + "/cluster-api-autoscaler-node-group-min-size"
	maxAnnotation       = Group + "/cluster-api-autoscaler-node-group-max-size"
	inPlaceAnnotation   = "in-place-updates.internal." + Group + "/update-in-progress"

	clusterLabel       = Group + "/cluster-name"
	deploymentLabel    = Group + "/deployment-name"
	poolLabel          = Group + "/pool-name"
	topologyLabel      = "topology." + Group + "/owned"
	topologyEntryLabel = "topology." + Group + "/deployment-name"
	topologyPoolLabel  = "topology." + Group + "/pool-name"

	// annotationPrefix begins our value of deleteAnnotation. The operation's key follows.
	annotationPrefix = "sluice/"
)

// The types below hold what is read of each kind, in the shapes of both versions.

type objectMeta struct {
	Name            string                  `json:"name"`
	UID             types.UID               `json:"uid"`
	ResourceVersion string                  `json:"resourceVersion"`
	Generation      int64                   `json:"generation"`
	Created         time.Time               `json:"creationTimestamp"`
	Deleted         time.Time               `json:"deletionTimestamp"`
	Labels          map[string]string       `json:"labels"`
	Annotations     map[string]string       `json:"annotations"`
	Owners          []metav1.OwnerReference `json:"ownerReferences"`
}

func (m *objectMeta) deleting() bool { return !m.Deleted.IsZero() }

func (m *objectMeta) has(annotation string) bool {
	_, ok := m.Annotations[annotation]
	return ok
}

// controller is zero if there is none.
func (m *objectMeta) controller() metav1.OwnerReference {
	for _, owner := range m.Owners {
		if owner.Controller != nil && *owner.Controller {
			return owner
		}
	}
	return metav1.OwnerReference{}
}

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func (c condition) text() string {
	return strings.Join(strings.Fields(cmp.Or(c.Message, c.Reason)), " ")
}

// legacyStatus is part of the status in v1beta1, and has moved aside in v1beta2.
type legacyStatus struct {
	Conditions     []condition `json:"conditions"`
	FailureReason  string      `json:"failureReason"`
	FailureMessage string      `json:"failureMessage"`
}

type status struct {
	legacyStatus
	Phase   string `json:"phase"`
	NodeRef struct {
		Name string `json:"name"`
	} `json:"nodeRef"`
	// NodeRefs has an entry for each Node of a MachinePool.
	NodeRefs   []struct{}   `json:"nodeRefs"`
	V1Beta2    legacyStatus `json:"v1beta2"`
	Deprecated struct {
		V1Beta1 legacyStatus `json:"v1beta1"`
	} `json:"deprecated"`
}

// failing returns a condition of this type that is False, from any of their lists.
func (s *status) failing(conditionType string) (condition, bool) {
	for _, c := range slices.Concat(s.V1Beta2.Conditions, s.Conditions, s.Deprecated.V1Beta1.Conditions) {
		if c.Type == conditionType && c.Status == string(metav1.ConditionFalse) {
			return c, true
		}
	}
	return condition{}, false
}

func (s *status) failure() string {
	return cmp.Or(s.FailureMessage, s.Deprecated.V1Beta1.FailureMessage, s.FailureReason, s.Deprecated.V1Beta1.FailureReason)
}

type reference struct {
	APIVersion string `json:"apiVersion"`
	APIGroup   string `json:"apiGroup"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

// versionless returns r as v1beta2 spells it.
func (r reference) versionless() reference {
	group, _, _ := strings.Cut(r.APIVersion, "/")
	return reference{APIGroup: cmp.Or(r.APIGroup, group), Kind: r.Kind, Name: r.Name}
}

// blueprint is the part of a Machine's spec that only a rollout can change.
type blueprint struct {
	Version       string `json:"version"`
	FailureDomain string `json:"failureDomain"`
	Bootstrap     struct {
		ConfigRef      reference `json:"configRef"`
		DataSecretName string    `json:"dataSecretName"`
	} `json:"bootstrap"`
	InfrastructureRef reference `json:"infrastructureRef"`
}

// canonical leaves out what Cluster API ignores when it compares two templates.
func (b blueprint) canonical() blueprint {
	b.InfrastructureRef, b.Bootstrap.ConfigRef = b.InfrastructureRef.versionless(), b.Bootstrap.ConfigRef.versionless()
	if b.Bootstrap.ConfigRef.Name != "" {
		b.Bootstrap.DataSecretName = ""
	}
	return b
}

// scalable is a MachineDeployment, a MachineSet or a MachinePool.
type scalable struct {
	objectMeta `json:"metadata"`
	Spec       struct {
		ClusterName string `json:"clusterName"`
		Replicas    *int   `json:"replicas"`
		// ProviderIDs are the instances of a MachinePool.
		ProviderIDs []string `json:"providerIDList"`
		// Paused holds a MachineDeployment's rollouts, but not its scaling.
		Paused   bool                 `json:"paused"`
		Selector metav1.LabelSelector `json:"selector"`
		Template struct {
			Metadata struct {
				Labels map[string]string `json:"labels"`
			} `json:"metadata"`
			Spec struct {
				blueprint
				Taints []taint `json:"taints"`
			} `json:"spec"`
		} `json:"template"`
		RolloutAfter time.Time `json:"rolloutAfter"`
		Rollout      struct {
			After time.Time `json:"after"`
		} `json:"rollout"`
	} `json:"spec"`
	Status status `json:"status"`
}

type taint struct {
	Key         string `json:"key"`
	Value       string `json:"value"`
	Effect      string `json:"effect"`
	Propagation string `json:"propagation"`
}

func (s *scalable) size() int {
	if s.Spec.Replicas == nil {
		return 0
	}
	return *s.Spec.Replicas
}

func (s *scalable) sizedElsewhere() bool {
	return s.has(managedByAnnotation) && s.Annotations[managedByAnnotation] != "false"
}

func (s *scalable) blueprint() blueprint { return s.Spec.Template.Spec.canonical() }

func (s *scalable) rolloutAfter() time.Time {
	if s.Spec.Rollout.After.IsZero() {
		return s.Spec.RolloutAfter
	}
	return s.Spec.Rollout.After
}

type machine struct {
	objectMeta `json:"metadata"`
	Spec       struct {
		blueprint
		ClusterName string `json:"clusterName"`
		ProviderID  string `json:"providerID"`
	} `json:"spec"`
	Status status `json:"status"`
}

// operationKey returns the key of our annotation on the Machine, if it has one.
func (m *machine) operationKey() (key string, ours bool) {
	return strings.CutPrefix(m.Annotations[deleteAnnotation], annotationPrefix)
}

// goTime is how Go prints a time, which is the Cluster Autoscaler's value of deleteAnnotation and hardly a person's.
var goTime = regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)? [-+]\d{4} \S+( m=[-+][\d.]+)?$`)

// chosenByAutoscaler reports that the Cluster Autoscaler has annotated the Machine to go next, and that it is still there.
func (m *machine) chosenByAutoscaler() bool {
	return !m.deleting() && goTime.MatchString(m.Annotations[deleteAnnotation])
}

// failureWords tell an infrastructure provider's complaint from its progress. Nothing else does:
// a Machine that can never be built stays in phase Provisioning.
var failureWords = regexp.MustCompile(`(?i)fail|error|quota|invalid|insufficient|forbidden|unauthorized`)

// building reports that the infrastructure provider is at work on the Machine, and has no complaint.
func (m *machine) building() bool {
	c, _ := m.Status.failing("InfrastructureReady")
	complaint := m.Status.failure() != "" || failureWords.MatchString(c.Reason+" "+c.Message)
	return m.Status.Phase == "Provisioning" && !m.deleting() && !complaint
}

func (m *machine) awaitsRemediation() bool {
	_, waiting := m.Status.failing("OwnerRemediated")
	return waiting || m.has(remediateAnnotation)
}

type cluster struct {
	objectMeta `json:"metadata"`
	Spec       struct {
		Paused   bool `json:"paused"`
		Topology struct {
			Workers struct {
				MachineDeployments []topologyEntry `json:"machineDeployments"`
				MachinePools       []topologyEntry `json:"machinePools"`
			} `json:"workers"`
		} `json:"topology"`
	} `json:"spec"`
	Status status `json:"status"`
}

type topologyEntry struct {
	Name     string `json:"name"`
	Replicas *int   `json:"replicas"`
}
