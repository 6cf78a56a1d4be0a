package ovhsim

import (
	"encoding/json"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const kubernetesVersion = "1.34"

type clusterBody struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Region    string    `json:"region"`
	Version   string    `json:"version"`
	Plan      Plan      `json:"plan"`
	Status    string    `json:"status"`
	UpToDate  bool      `json:"isUpToDate"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

type flavorBody struct {
	Name     string `json:"name"`
	Category string `json:"category"`
	State    string `json:"state"`
	VCPUs    int    `json:"vCPUs"`
	GPUs     int    `json:"gpus"`
	RAM      int    `json:"ram"`
}

type quotaBody struct {
	Region   string             `json:"region"`
	Instance *instanceQuotaBody `json:"instance"`
}

type instanceQuotaBody struct {
	MaxCores      int `json:"maxCores"`
	UsedCores     int `json:"usedCores"`
	MaxInstances  int `json:"maxInstances"`
	UsedInstances int `json:"usedInstances"`
	MaxRAM        int `json:"maxRam"`
	UsedRAM       int `json:"usedRAM"`
}

type poolBody struct {
	ID                string           `json:"id"`
	ProjectID         string           `json:"projectId"`
	Name              string           `json:"name"`
	Flavor            string           `json:"flavor"`
	Status            string           `json:"status"`
	SizeStatus        string           `json:"sizeStatus"`
	Autoscale         bool             `json:"autoscale"`
	MonthlyBilled     bool             `json:"monthlyBilled"`
	AntiAffinity      bool             `json:"antiAffinity"`
	DesiredNodes      int              `json:"desiredNodes"`
	MinNodes          int              `json:"minNodes"`
	MaxNodes          int              `json:"maxNodes"`
	CurrentNodes      int              `json:"currentNodes"`
	AvailableNodes    int              `json:"availableNodes"`
	UpToDateNodes     int              `json:"upToDateNodes"`
	AvailabilityZones []string         `json:"availabilityZones"`
	AttachFloatingIPs *floatingIPsBody `json:"attachFloatingIps"`
	Autoscaling       autoscalingBody  `json:"autoscaling"`
	Template          templateBody     `json:"template"`
	CreatedAt         time.Time        `json:"createdAt"`
	UpdatedAt         time.Time        `json:"updatedAt"`
}

type floatingIPsBody struct {
	Enabled bool `json:"enabled"`
}

type autoscalingBody struct {
	Threshold       float64 `json:"scaleDownUtilizationThreshold"`
	UnneededSeconds int     `json:"scaleDownUnneededTimeSeconds"`
	UnreadySeconds  int     `json:"scaleDownUnreadyTimeSeconds"`
}

// In a templateBody, nil stands for a key that is missing.
type templateBody struct {
	Metadata struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
		Finalizers  []string          `json:"finalizers"`
	} `json:"metadata"`
	Spec struct {
		Unschedulable *bool       `json:"unschedulable"`
		Taints        []taintBody `json:"taints"`
	} `json:"spec"`
}

type taintBody struct {
	Key    string             `json:"key"`
	Value  *string            `json:"value"`
	Effect corev1.TaintEffect `json:"effect"`
}

type nodeBody struct {
	ID         string            `json:"id"`
	NodePoolID string            `json:"nodePoolId"`
	ProjectID  string            `json:"projectId"`
	Name       string            `json:"name"`
	Flavor     string            `json:"flavor"`
	Version    string            `json:"version"`
	Status     string            `json:"status"`
	InstanceID orNull[string]    `json:"instanceId"`
	UpToDate   bool              `json:"isUpToDate"`
	CreatedAt  time.Time         `json:"createdAt"`
	UpdatedAt  time.Time         `json:"updatedAt"`
	DeployedAt orNull[time.Time] `json:"deployedAt"`
	DeletedAt  orNull[time.Time] `json:"deletedAt"`

	position int // rises along a list, and stays put when the list changes
}

// settingsBody is what creating and updating a pool have in common.
type settingsBody struct {
	DesiredNodes      *int             `json:"desiredNodes"`
	MinNodes          *int             `json:"minNodes"`
	MaxNodes          *int             `json:"maxNodes"`
	Autoscale         *bool            `json:"autoscale"`
	Template          *templateBody    `json:"template"`
	AttachFloatingIPs *floatingIPsBody `json:"attachFloatingIps"`
	Autoscaling       struct {
		Threshold       *float64 `json:"scaleDownUtilizationThreshold"`
		UnneededSeconds *int     `json:"scaleDownUnneededTimeSeconds"`
		UnreadySeconds  *int     `json:"scaleDownUnreadyTimeSeconds"`
	} `json:"autoscaling"`
}

type updateBody struct {
	settingsBody
	NodesToRemove []string `json:"nodesToRemove"`
}

type createBody struct {
	settingsBody
	Name              string   `json:"name"`
	FlavorName        string   `json:"flavorName"`
	AntiAffinity      bool     `json:"antiAffinity"`
	MonthlyBilled     bool     `json:"monthlyBilled"`
	AvailabilityZones []string `json:"availabilityZones"`
}

// applyTo copies the settings that decide whether a write is valid.
func (b settingsBody) applyTo(p *PoolSpec) {
	p.Desired = valueOr(b.DesiredNodes, p.Desired)
	p.Min = valueOr(b.MinNodes, p.Min)
	p.Max = valueOr(b.MaxNodes, p.Max)
	p.Autoscale = valueOr(b.Autoscale, p.Autoscale)
}

// configure copies the remaining settings, once the write is accepted.
func (b settingsBody) configure(p *pool) {
	a := &p.autoscaling
	a.Threshold = valueOr(b.Autoscaling.Threshold, a.Threshold)
	a.UnneededSeconds = valueOr(b.Autoscaling.UnneededSeconds, a.UnneededSeconds)
	a.UnreadySeconds = valueOr(b.Autoscaling.UnreadySeconds, a.UnreadySeconds)
	if b.AttachFloatingIPs != nil {
		p.floatingIPs = b.AttachFloatingIPs
	}
	if t := b.Template; t != nil {
		p.template = &Template{
			Labels: t.Metadata.Labels, Annotations: t.Metadata.Annotations,
			Finalizers: t.Metadata.Finalizers, Unschedulable: *t.Spec.Unschedulable,
		}
		for _, taint := range t.Spec.Taints {
			p.template.Taints = append(p.template.Taints, corev1.Taint{Key: taint.Key, Value: *taint.Value, Effect: taint.Effect})
		}
	}
}

func (t *templateBody) validate() error {
	missing := func(key string) error { return fmt.Errorf("[template.%s] Property is mandatory", key) }
	switch {
	case t == nil:
		return nil
	case t.Metadata.Annotations == nil:
		return missing("metadata.annotations")
	case t.Metadata.Finalizers == nil:
		return missing("metadata.finalizers")
	case t.Metadata.Labels == nil:
		return missing("metadata.labels")
	case t.Spec.Taints == nil:
		return missing("spec.taints")
	case t.Spec.Unschedulable == nil:
		return missing("spec.unschedulable")
	}
	for _, taint := range t.Spec.Taints {
		switch {
		case taint.Key == "":
			return missing("spec.taints.key")
		case taint.Value == nil:
			return missing("spec.taints.value")
		case taint.Effect != corev1.TaintEffectNoSchedule && taint.Effect != corev1.TaintEffectPreferNoSchedule &&
			taint.Effect != corev1.TaintEffectNoExecute:
			return fmt.Errorf("[template.spec.taints.effect] %q is not a taint effect", taint.Effect)
		}
	}
	return nil
}

func (t *Template) body() templateBody {
	var b templateBody
	b.Metadata.Labels, b.Metadata.Annotations = map[string]string{}, map[string]string{}
	maps.Copy(b.Metadata.Labels, t.Labels)
	maps.Copy(b.Metadata.Annotations, t.Annotations)
	b.Metadata.Finalizers = append([]string{}, t.Finalizers...)
	b.Spec.Unschedulable, b.Spec.Taints = &t.Unschedulable, []taintBody{}
	for _, taint := range t.Taints {
		b.Spec.Taints = append(b.Spec.Taints, taintBody{Key: taint.Key, Value: &taint.Value, Effect: taint.Effect})
	}
	return b
}

// poolBody derives the pool's counts and statuses from its machines.
func (s *Sim) poolBody(p *pool) poolBody {
	b := poolBody{
		ID: p.id, ProjectID: s.cfg.ProjectID, Name: p.Name, Flavor: p.Flavor,
		Autoscale: p.Autoscale, MonthlyBilled: p.MonthlyBilled, AntiAffinity: p.AntiAffinity,
		DesiredNodes: p.Desired, MinNodes: p.Min, MaxNodes: p.Max,
		AttachFloatingIPs: p.floatingIPs, Autoscaling: p.autoscaling, Template: p.template.body(),
		CreatedAt: stamp(p.createdAt), UpdatedAt: stamp(p.updatedAt),
	}
	if p.Zone != "" {
		b.AvailabilityZones = []string{p.Zone}
	}
	count, doomed := map[string]int{}, false
	for _, m := range s.machines {
		if m.pool != p {
			continue
		}
		count[m.Status]++
		b.CurrentNodes++
		doomed = doomed || m.Doomed
		if m.Status == StatusReady && m.notReadySince.IsZero() {
			b.AvailableNodes++
		}
	}
	b.UpToDateNodes = b.CurrentNodes
	switch {
	case p.deleting:
		b.Status = StatusDeleting
	case count[StatusQuotaError] > 0 || b.CurrentNodes-count[StatusDeleting] < p.Desired:
		b.Status = StatusQuotaError
	case doomed:
		b.Status = StatusDownscaling
	case count[StatusInstalling]+count[StatusOutOfStock] > 0:
		b.Status = StatusUpscaling
	case count[StatusRedeploying] > 0:
		b.Status = StatusRedeploying
	default:
		b.Status = StatusReady
	}
	switch {
	case b.AvailableNodes < p.Desired:
		b.SizeStatus = "UNDER_CAPACITY"
	case b.CurrentNodes > p.Desired:
		b.SizeStatus = "OVER_CAPACITY"
	default:
		b.SizeStatus = "CAPACITY_OK"
	}
	return b
}

func (s *Sim) nodeBody(m *machine) nodeBody {
	return nodeBody{
		ID: m.ID, NodePoolID: m.pool.id, ProjectID: s.cfg.ProjectID, Name: m.Name, Flavor: m.pool.Flavor,
		Version: kubernetesVersion, Status: m.Status, InstanceID: orNull[string]{m.InstanceID}, UpToDate: !m.outdated,
		CreatedAt: stamp(m.CreatedAt), UpdatedAt: stamp(m.updatedAt),
		DeployedAt: orNull[time.Time]{stamp(m.deployedAt)}, DeletedAt: orNull[time.Time]{stamp(m.deletedAt)},
		position: m.sequence,
	}
}

func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

// orNull encodes its zero value as null.
type orNull[T comparable] struct{ value T }

func (o orNull[T]) MarshalJSON() ([]byte, error) {
	if o.value == *new(T) {
		return []byte("null"), nil
	}
	return json.Marshal(o.value)
}
