package advise

import (
	"fmt"
	"math"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/manifest"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// largestOVHPool is the most nodes that OVHcloud allows in one node pool.
const largestOVHPool = 999

// Group is a node pool, node group or MachineDeployment that must be created: empty, and with no autoscaler of the provider's.
type Group struct {
	Provider api.ProviderRef `json:"provider"`
	// Pool is the name of its Pool, and Replaces that of the one that retires.
	Pool     string `json:"pool"`
	Replaces string `json:"replaces"`
	Flavor   string `json:"flavor"`
	Zone     string `json:"zone,omitempty"`
	MaxNodes int    `json:"maxNodes"`
	// Labels and Taints are those of the old nodes that no provider sets by itself.
	Labels map[string]string `json:"labels,omitempty"`
	Taints []api.Taint       `json:"taints,omitempty"`
}

// move is the retirement of a Pool for others.
type move struct {
	*source
	successors []successor
	saving     float64
	reason     string
}

// successor is a new Pool.
type successor struct {
	flavor Flavor
	zone   string
	// manifest leaves the template and a list price to the provider. played states them.
	manifest, played *api.Pool
}

func (s *source) moveTo(option Option, taken names) *move {
	m := &move{source: s, successors: s.successors(option.flavors, taken), saving: *s.PerHour - option.PerHour, reason: s.Message}
	for _, next := range m.successors {
		// It may grow as large as the old one could, and in any case beyond what is needed now.
		i := slices.IndexFunc(option.Flavors, func(f FlavorNodes) bool { return f.Name == next.flavor.Name })
		alike := float64(*s.stored.Spec.MaxNodes) * cost.Size(&s.template.Allocatable) / cost.Size(&next.flavor.Allocatable)
		needed := option.Flavors[i].Nodes
		most := max(int(math.Ceil(alike/float64(len(m.successors)))), needed+needed/10+1, int(next.manifest.Spec.MinNodes))
		next.manifest.Spec.MaxNodes = new(int32(min(most, s.largestPool())))
		next.played.Spec.MaxNodes = next.manifest.Spec.MaxNodes
	}
	return m
}

func (s *source) largestPool() int {
	if s.stored.Spec.Provider.Cloud() == api.CloudOVH {
		return max(largestOVHPool, s.Nodes, int(s.stored.Spec.MinNodes))
	}
	return api.LargestPool
}

// successors returns a Pool with the old one's settings for each flavor and zone.
// Those of the first flavor share its minimum, and the very first has its headroom and schedules.
func (s *source) successors(flavors []Flavor, taken names) (all []successor) {
	for i, f := range flavors {
		for k, zone := range s.zones {
			parts := []string{strings.TrimSuffix(s.Name, "-"+s.Flavor), f.Name}
			if len(s.zones) > 1 {
				parts = append(parts, zone)
			}
			next := asInGit(s.stored.Pool)
			next.Name, next.Annotations = taken.take(parts...), nil
			spec := &next.Spec
			spec.Provider, spec.Selector = renamed(spec.Provider, next.Name), nil
			spec.PricePerHour, spec.Template, spec.MinNodes = "", api.NodeTemplate{}, 0
			if i == 0 {
				spec.MinNodes = (s.stored.Spec.MinNodes + int32(len(s.zones)-1-k)) / int32(len(s.zones))
			}
			if i == 0 && len(s.zones) > 1 {
				spec.MinNodes = max(1, spec.MinNodes) // a saving must not cost the pods their zones
			}
			if len(all) > 0 {
				spec.Headroom, spec.Schedules = nil, nil
			}
			if f.Stated {
				spec.PricePerHour = api.DecimalOf(f.PricePerHour)
			}
			// Only OVHcloud is sure to report the labels and taints of an empty group.
			if spec.Provider.Cloud() != api.CloudOVH {
				spec.Template = api.NodeTemplate{Labels: s.ownLabels(), Taints: s.taints()}
			}

			played := next.DeepCopy()
			played.Spec.PricePerHour = api.DecimalOf(f.PricePerHour)
			played.Spec.Template = api.NodeTemplate{
				Labels: s.labelsOf(next.Name, f.Name, zone), Taints: s.taints(), Allocatable: f.Allocatable.List(),
			}
			all = append(all, successor{flavor: f, zone: zone, manifest: next, played: played})
		}
	}
	return all
}

// asInGit returns a copy of a Pool without what the cluster has added.
func asInGit(p *api.Pool) *api.Pool {
	kind, meta := manifest.Header(p)
	return &api.Pool{TypeMeta: kind, ObjectMeta: meta, Spec: *p.Spec.DeepCopy()}
}

func renamed(ref api.ProviderRef, name string) api.ProviderRef {
	switch ref.Cloud() {
	case api.CloudOVH:
		return api.ProviderRef{OVH: &api.OVHRef{NodePool: name}}
	case api.CloudMagnum:
		return api.ProviderRef{Magnum: &api.MagnumRef{NodeGroup: name}}
	}
	return api.ProviderRef{ClusterAPI: &api.ClusterAPIRef{Namespace: ref.ClusterAPI.Namespace, Kind: ref.ClusterAPI.Kind, Name: name}}
}

// add lists all that a move takes.
func (a *Advice) add(m *move, in plan.Input) {
	notef := func(format string, args ...any) { a.Notes = append(a.Notes, fmt.Sprintf(format, args...)) }
	nodes := 0
	for _, next := range m.successors {
		a.Manifests = append(a.Manifests, next.manifest)
		a.Create = append(a.Create, Group{
			Provider: next.manifest.Spec.Provider, Pool: next.manifest.Name, Replaces: m.Name, Flavor: next.flavor.Name, Zone: next.zone,
			MaxNodes: int(*next.manifest.Spec.MaxNodes), Labels: m.ownLabels(), Taints: m.taints(),
		})
		for _, p := range in.Survey.Pools {
			if selects(p, next.played.Spec.Template.Labels) {
				notef("the selector of pool %s would match the nodes of %s too: narrow it first", p.Name, next.manifest.Name)
			}
		}
		for _, p := range a.Forecast.Pools {
			if p.Name == next.manifest.Name {
				nodes += p.After
			}
		}
	}
	retiring := asInGit(m.stored.Pool)
	retiring.Spec.Retire = true
	a.Manifests = append(a.Manifests, retiring)

	if m.stored.Observes() {
		notef("pool %s is in mode Observe, and so are the new Pools: nothing moves until they are Active", m.Name)
	}
	if nodes == 0 {
		notef("the pods of pool %s fit in other pools for now, so what is created for it is only for growth", m.Name)
	}
	if nodes == 1 && m.Nodes > 1 {
		notef("one node would take the place of pool %s: set minNodes on the new Pool if its pods must outlast a node's failure", m.Name)
	}
	if !m.stored.ListPriced && !m.successors[0].flavor.Stated {
		notef("the price of pool %s is the one that it states, and those of other flavors are list prices", m.Name)
	}
	if g := in.Ledger.Group(m.stored.Key); g != nil && g.Reading.BilledMonthly {
		notef("pool %s is billed monthly, so nothing is saved before this month ends", m.Name)
	}
	if slices.ContainsFunc(m.pods, func(pod *snapshot.Pod) bool { return pod.Shape.Requests.Disk > 0 }) {
		notef("pods of pool %s request ephemeral storage: check that the new flavor's disk is no smaller", m.Name)
	}
}

func selects(p *pool.Pool, set labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(p.Spec.Selector)
	return err == nil && !selector.Empty() && selector.Matches(set)
}
