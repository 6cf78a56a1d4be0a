// Package capisim makes a real API server into a Cluster API management cluster.
// The CRDs are Cluster API's own, and at v1beta2 so are the MachineDeployment and
// MachineSet reconcilers. It stands in for the rest: the defaults that webhooks
// set, the Machine and infrastructure controllers, and at v1beta1, which those
// reconcilers do not speak, the scaling that they do. MachinePools have a stand-in at both.
package capisim

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// The versions and kinds of Cluster API.
const (
	V1Beta1 = "v1beta1"
	V1Beta2 = "v1beta2"

	MachineDeployment = "MachineDeployment"
	MachineSet        = "MachineSet"
	MachinePool       = "MachinePool"
	Machine           = "Machine"
)

const (
	group               = "cluster.x-k8s.io"
	infrastructureGroup = "infrastructure." + group
	templateKind        = "SimMachineTemplate"
	// DeleteAnnotation makes a Machine the next to go.
	DeleteAnnotation = group + "/delete-machine"
	// GroupLabel is on the Machines and Nodes of a group, and holds its name.
	GroupLabel = "nodepool"
	// ClusterName is that of the one Cluster in a Sim's namespace.
	ClusterName = "prod"
	// DefaultTemplate is the infrastructure template that groups begin with: 4 CPUs and 16Gi.
	DefaultTemplate = "medium"
)

// Config describes one Cluster.
type Config struct {
	// Management has the CRDs of Version.
	Management *rest.Config
	Version    string
	// Before19 plays a release up to 1.8, at v1beta1: it writes no status.v1beta2, and
	// ranks an annotated Machine level with one that has no Node.
	Before19 bool
	// Namespace is created, and holds nothing else.
	Namespace string
	// Workload is where Nodes register. With nil they register nowhere.
	Workload *rest.Config
}

// Sim plays the controllers of one Cluster. It acts only in [Sim.Step].
type Sim struct {
	config   Config
	objects  dynamic.Interface
	workload kubernetes.Interface

	mu sync.Mutex
	// servers are in the order in which they were built.
	servers  []*Server
	removals []Server
	duds     int
	// hasPools says that a MachinePool was added, so the kind is served.
	hasPools bool
	// These are set by HoldDeletions, HoldBuilds and OmitProviderIDs.
	held, slow, unmatched bool
}

// New creates the namespace, the Cluster and the default template.
func New(ctx context.Context, c Config) (*Sim, error) {
	s := &Sim{config: c}
	c.Management = rest.CopyConfig(c.Management)
	c.Management.WarningHandlerWithContext = rest.NoWarnings{}
	var err error
	s.objects, err = dynamic.NewForConfig(c.Management)
	if err != nil {
		return nil, err
	}
	if c.Workload != nil {
		s.workload, err = kubernetes.NewForConfig(c.Workload)
		if err != nil {
			return nil, err
		}
	}
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	namespace.SetName(c.Namespace)
	namespaces := s.objects.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	if _, err := namespaces.Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	if err := s.create(ctx, "Cluster", `{metadata: {name: %s}, spec: {paused: false}}`, ClusterName); err != nil {
		return nil, err
	}
	return s, s.AddTemplate(ctx, DefaultTemplate, "4", "16Gi")
}

func plural(kind string) string { return strings.ToLower(kind) + "s" }

func (s *Sim) groupVersion(kind string) schema.GroupVersion {
	if kind == templateKind {
		return schema.GroupVersion{Group: infrastructureGroup, Version: "v1"}
	}
	return schema.GroupVersion{Group: group, Version: s.config.Version}
}

// Objects reaches the objects of a kind in the Sim's namespace.
func (s *Sim) Objects(kind string) dynamic.ResourceInterface {
	return s.objects.Resource(s.groupVersion(kind).WithResource(plural(kind))).Namespace(s.config.Namespace)
}

func (s *Sim) create(ctx context.Context, kind, format string, args ...any) error {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &object.Object); err != nil {
		return err
	}
	object.SetGroupVersionKind(s.groupVersion(kind).WithKind(kind))
	_, err := s.Objects(kind).Create(ctx, object, metav1.CreateOptions{FieldValidation: "Strict"})
	return err
}

// Patch applies a merge patch, written in YAML or JSON. The server refuses a field that the CRD lacks.
func (s *Sim) Patch(ctx context.Context, kind, name, patch string, subresource ...string) error {
	data, err := yaml.YAMLToJSON([]byte(patch))
	if err == nil {
		_, err = s.Objects(kind).Patch(ctx, name, types.MergePatchType, data,
			metav1.PatchOptions{FieldValidation: "Strict"}, subresource...)
	}
	return err
}

// AddTemplate creates an infrastructure template that publishes its capacity.
func (s *Sim) AddTemplate(ctx context.Context, name, cpu, memory string) error {
	return s.create(ctx, templateKind, `{metadata: {name: %s}, spec: {template: {spec: {size: %[1]s}}},
status: {capacity: {cpu: %q, memory: %q}, nodeInfo: {architecture: arm64, operatingSystem: linux}}}`, name, cpu, memory)
}

// AddGroup creates a group of any kind, as the webhooks would have
// completed it. Left to choose, it removes its newest Machine.
func (s *Sim) AddGroup(ctx context.Context, kind, name string, size int) error {
	if kind == MachinePool {
		return s.addPool(ctx, name, size)
	}
	labels := fmt.Sprintf("%s/cluster-name: %s, %s: %s", group, ClusterName, GroupLabel, name)
	infrastructure, policy := "apiGroup: "+infrastructureGroup, "deletion: {order: Newest}"
	if s.config.Version == V1Beta1 {
		infrastructure, policy = "apiVersion: "+infrastructureGroup+"/v1", "minReadySeconds: 0"
	} else if kind == MachineDeployment {
		policy += ", rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}"
	}
	if kind == MachineDeployment {
		labels += fmt.Sprintf(", %s/deployment-name: %s", group, name)
	}
	return s.create(ctx, kind, `{metadata: {name: %[1]s, labels: {%[2]s}},
spec: {clusterName: %[3]s, replicas: %[4]d, selector: {matchLabels: {%[2]s}}, %[5]s, template: {metadata: {labels: {%[2]s}},
spec: {clusterName: %[3]s, version: v1.34.0, bootstrap: {dataSecretName: join}, infrastructureRef: {%[6]s, kind: %[7]s, name: %[8]s}}}}}`,
		name, labels, ClusterName, size, policy, infrastructure, templateKind, DefaultTemplate)
}

// Size returns a group's spec.replicas.
func (s *Sim) Size(ctx context.Context, kind, name string) (int, error) {
	object, err := s.Objects(kind).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	return replicas(object), nil
}

func replicas(object *unstructured.Unstructured) int {
	n, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	return int(n)
}

func owner(object *unstructured.Unstructured) metav1.OwnerReference {
	return *cmp.Or(metav1.GetControllerOf(object), &metav1.OwnerReference{})
}

// unlessOvertaken drops the errors of a write that came too late, which the next step makes up for.
func unlessOvertaken(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
