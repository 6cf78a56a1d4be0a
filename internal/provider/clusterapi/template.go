package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/reason"
)

const (
	capacityPrefix = "capacity.cluster-autoscaler.kubernetes.io/"
	podsPerNode    = 110
	mebibyte       = 1 << 20
)

// published is what an infrastructure template may say about its machines.
type published struct {
	Capacity corev1.ResourceList `json:"capacity"`
	NodeInfo struct {
		Architecture    string `json:"architecture"`
		OperatingSystem string `json:"operatingSystem"`
	} `json:"nodeInfo"`
	// MachineKind is set by the infrastructure of a MachinePool that has Machines.
	MachineKind string `json:"infrastructureMachineKind"`
}

var errNoSuchKind = errors.New("the management cluster does not serve that kind")

// describeNode fills in the template. What is wrong with its sources is
// only remarked on, as live Nodes or the Pool's own template can stand in.
func (p *Provider) describeNode(ctx context.Context, v *view, model *scalable, g *provider.Group) {
	ref := model.blueprint().InfrastructureRef
	infra, unread := p.readInfrastructure(ctx, v.ref.Namespace, ref)
	if unread != nil {
		unread = fmt.Errorf("read %s %s: %w", ref.Kind, ref.Name, unread)
		if !apierrors.IsForbidden(unread) && !apierrors.IsNotFound(unread) && !errors.Is(unread, errNoSuchKind) {
			g.MissTemplate(unread, v.now)
		}
	}
	if v.ref.Kind == api.MachinePool && len(v.machines) == 0 && infra.MachineKind == "" {
		model = model.withoutMachines()
	}
	var err error
	g.Template, err = nodeTemplate(model, infra)
	if err != nil {
		g.Remark = reason.New(events.CodeNoTemplate, "%s: %v", title(v.ref), err)
	} else if unread != nil && g.Template.Allocatable == nil {
		g.Remark = reason.New(events.CodeNoTemplate, "the size of a new node is unknown: %v", unread)
	}
}

func (p *Provider) readInfrastructure(ctx context.Context, namespace string, ref reference) (published, error) {
	kind := reference{APIGroup: ref.APIGroup, Kind: ref.Kind}
	known, ok := p.routes.Load(kind)
	if !ok {
		found, err := p.discover(ctx, kind)
		if err != nil {
			return published{}, err
		}
		known = found
		p.routes.Store(kind, found)
	}
	at := known.(route)
	at.namespace, at.name = namespace, ref.Name
	template, err := get[struct {
		Status published `json:"status"`
	}](ctx, p.client, at)
	if unserved(err) {
		// An upgrade of the infrastructure provider has dropped that version.
		p.routes.Delete(kind)
		if ok {
			return p.readInfrastructure(ctx, namespace, ref)
		}
	}
	return template.Status, err
}

// discover finds the best version that serves a kind, which its group's preferred one may not.
func (p *Provider) discover(ctx context.Context, kind reference) (route, error) {
	if len(validation.IsDNS1123Subdomain(kind.APIGroup)) > 0 {
		return route{}, errNoSuchKind
	}
	group, err := get[metav1.APIGroup](ctx, p.client, route{groupVersion: kind.APIGroup})
	if err != nil {
		return route{}, err
	}
	for _, version := range group.Versions {
		at := route{groupVersion: kind.APIGroup + "/" + version.Version}
		served, err := get[metav1.APIResourceList](ctx, p.client, at)
		if err != nil {
			return route{}, err
		}
		for _, r := range served.APIResources {
			if r.Kind == kind.Kind && !strings.Contains(r.Name, "/") {
				at.resource = r.Name
				return at, nil
			}
		}
	}
	return route{}, errNoSuchKind
}

// nodeTemplate lays the capacity annotations over what the infrastructure
// publishes. If one is malformed there is no Allocatable: a node that lacks a
// taint or label would be added for pods that cannot use it.
func nodeTemplate(o *scalable, infra published) (api.NodeTemplate, error) {
	t := api.NodeTemplate{Labels: map[string]string{
		corev1.LabelOSStable:   cmp.Or(infra.NodeInfo.OperatingSystem, "linux"),
		corev1.LabelArchStable: cmp.Or(infra.NodeInfo.Architecture, "amd64"),
	}}
	for key, value := range o.Spec.Template.Metadata.Labels {
		if reachesNode(key) {
			t.Labels[key] = value
		}
	}
	for _, taint := range o.Spec.Template.Spec.Taints {
		// The other kind is put on once, for something else to lift.
		if taint.Propagation == "Always" {
			t.Taints = append(t.Taints, api.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)})
		}
	}
	capacity, err := capacityOf(o.Annotations, infra.Capacity)
	err = cmp.Or(err, addLabels(&t, o.Annotations), addTaints(&t, o.Annotations), addDevices(&t, o.Annotations))
	if err == nil {
		t.Allocatable = lessReserve(capacity)
	}
	return t, err
}

// reachesNode reports whether Cluster API, by default, copies a Machine's label to its Node.
func reachesNode(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	within := func(parent string) bool { return domain == parent || strings.HasSuffix(domain, "."+parent) }
	return domain == "node-role.kubernetes.io" || within("node-restriction.kubernetes.io") || within("node."+Group)
}

func malformed(annotation, value, want string) error {
	return fmt.Errorf("the annotation %s%s has %.60q: want %s", capacityPrefix, annotation, value, want)
}

func entries(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
}

func validLabel(key, value string) bool {
	return len(validation.IsQualifiedName(key)) == 0 && len(validation.IsValidLabelValue(value)) == 0
}

func addLabels(t *api.NodeTemplate, annotations map[string]string) error {
	for _, entry := range entries(annotations[capacityPrefix+"labels"]) {
		key, value, ok := strings.Cut(entry, "=")
		if !ok || !validLabel(key, value) {
			return malformed("labels", entry, "key=value")
		}
		t.Labels[key] = value
	}
	return nil
}

func addTaints(t *api.NodeTemplate, annotations map[string]string) error {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for _, entry := range entries(annotations[capacityPrefix+"taints"]) {
		pair, effect, _ := strings.Cut(entry, ":")
		next := api.Taint{Effect: corev1.TaintEffect(effect)}
		next.Key, next.Value, _ = strings.Cut(pair, "=")
		if !validLabel(next.Key, next.Value) || !slices.Contains(effects, next.Effect) {
			return malformed("taints", entry, "key=value:Effect")
		}
		t.Taints = append(slices.DeleteFunc(t.Taints, func(old api.Taint) bool {
			return old.Key == next.Key && old.Effect == next.Effect
		}), next)
	}
	return nil
}

// addDevices describes GPUs as the Cluster Autoscaler does: by their driver, and one attribute.
func addDevices(t *api.NodeTemplate, annotations map[string]string) error {
	driver, text := annotations[capacityPrefix+"dra-driver"], strings.TrimSpace(annotations[capacityPrefix+"gpu-count"])
	if driver == "" || text == "" || text == "0" {
		return nil
	}
	count, err := strconv.ParseInt(text, 10, 32)
	if err != nil || count < 1 || count > api.MaxDevices {
		return malformed("gpu-count", text, fmt.Sprint("a number up to ", api.MaxDevices))
	}
	gpus := api.Devices{Driver: driver, Count: int32(count), Attributes: map[string]api.DeviceAttribute{"type": {String: new("gpu")}}}
	if gpus.Validate() != nil {
		return malformed("dra-driver", driver, "a driver's name")
	}
	t.Devices = []api.Devices{gpus}
	return nil
}

func capacityOf(annotations map[string]string, published corev1.ResourceList) (corev1.ResourceList, error) {
	capacity := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(podsPerNode, resource.DecimalSI)}
	maps.Copy(capacity, published)
	gpu := cmp.Or(annotations[capacityPrefix+"gpu-type"], "nvidia.com/gpu")
	if len(validation.IsQualifiedName(gpu)) > 0 {
		return nil, malformed("gpu-type", gpu, "a resource name")
	}
	for _, a := range []struct {
		annotation string
		resource   corev1.ResourceName
	}{
		{"cpu", corev1.ResourceCPU}, {"memory", corev1.ResourceMemory}, {"ephemeral-disk", corev1.ResourceEphemeralStorage},
		{"maxPods", corev1.ResourcePods}, {"gpu-count", corev1.ResourceName(gpu)},
	} {
		text, ok := annotations[capacityPrefix+a.annotation]
		// With a DRA driver, GPUs are devices and no resource of the Node.
		if !ok || a.annotation == "gpu-count" && annotations[capacityPrefix+"dra-driver"] != "" {
			continue
		}
		quantity, err := parseQuantity(strings.TrimSpace(text))
		if err != nil || quantity.Sign() < 0 {
			return nil, malformed(a.annotation, text, "a quantity")
		}
		capacity[a.resource] = quantity
	}
	return capacity, nil
}

// parseQuantity refuses a long exponent, whose arithmetic would take minutes.
func parseQuantity(text string) (resource.Quantity, error) {
	if i := strings.IndexAny(text, "eE"); len(text) > 32 || i >= 0 && len(text)-i > 3 {
		return resource.Quantity{}, resource.ErrNumeric
	}
	return resource.ParseQuantity(text)
}

// lessReserve errs on the small side, since nothing says what the kubelet keeps
// back. It is nil unless both CPU and memory are known.
func lessReserve(capacity corev1.ResourceList) corev1.ResourceList {
	milliCPU, memory, disk := capacity.Cpu().MilliValue(), capacity.Memory().Value(), capacity.StorageEphemeral().Value()
	milliCPU -= 100 + milliCPU/100
	memory = (memory - 512*mebibyte - memory/20) / mebibyte * mebibyte
	if milliCPU <= 0 || memory <= 0 {
		return nil
	}
	capacity[corev1.ResourceCPU] = *resource.NewMilliQuantity(milliCPU, resource.DecimalSI)
	capacity[corev1.ResourceMemory] = *resource.NewQuantity(memory, resource.BinarySI)
	if disk > 0 {
		capacity[corev1.ResourceEphemeralStorage] = *resource.NewQuantity((disk-disk/5)/mebibyte*mebibyte, resource.BinarySI)
	}
	return capacity
}
