package discover

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider"
)

const (
	// largestPool is what the CRD allows.
	largestPool = 100000
	// longestName leaves space for a suffix within 63 characters.
	longestName = 57
	// limitsName is that of the PoolGroup for the limits of the whole cluster.
	limitsName = "cluster"
	// delayAfterAdd is the Cluster Autoscaler's default, which unlike ours does not follow the unneeded time.
	delayAfterAdd = "10m"
)

// notes gathers the comments on one object.
type notes []string

func (n *notes) add(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }

func (f findings) propose() Proposal {
	var p Proposal
	general := notes{"Every Pool is in mode Observe, which resizes nothing. Add pricePerHour if you know it."}
	a := f.autoscaler
	if a == nil {
		a = &autoscaler{}
		general.add("No Deployment looks like the Cluster Autoscaler, so all settings are the provider's.")
	} else {
		general.add("Settings are the provider's, and those of Deployment %s.", a.name)
	}
	general = slices.Concat(general, a.notes, a.flags.leftovers())

	taken := map[string]bool{}
	for _, pool := range f.pools {
		taken[pool.Name] = true
	}
	groups := slices.SortedFunc(slices.Values(f.groups), func(a, b provider.Listed) int {
		return cmp.Compare(a.Ref.Key(), b.Ref.Key())
	})
	for _, g := range groups {
		// To apply it again would put an Active Pool back in mode Observe.
		if i := slices.IndexFunc(f.pools, func(p *api.Pool) bool { return p.Spec.Provider.Key() == g.Ref.Key() }); i >= 0 {
			general.add("%s is left out: it has Pool %s", g.Ref.Key(), f.pools[i].Name)
			continue
		}
		p.Objects = append(p.Objects, a.pool(freeName(g.Name, taken), g))
	}
	if len(groups) == 0 {
		general.add("The provider has no group of workers for this cluster.")
	}
	for _, spec := range a.flags["nodes"] {
		_, _, id, ok := parseNodes(spec)
		if !ok || !slices.ContainsFunc(groups, func(g provider.Listed) bool { return slices.Contains(g.IDs, id) }) {
			general.add("not carried over: --nodes=%s is not MIN:MAX:NAME for a group of this cluster", spec)
		}
	}
	switch limits := a.limits(&general); {
	case limits == nil:
	case slices.ContainsFunc(f.poolGroups, func(g *api.PoolGroup) bool { return g.Name == limitsName }):
		general.add("The limits of the whole cluster are left out: PoolGroup %s exists.", limitsName)
	default:
		p.Objects = append(p.Objects, Noted{
			limits, notes{
				"The limits of the whole cluster. They count allocatable resources, which are a little less than capacity.",
			},
		})
	}
	p.Notes = general
	return p
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// freeName returns a valid name that is not taken, and takes it.
func freeName(group string, taken map[string]bool) string {
	base := notInName.ReplaceAllString(strings.ToLower(group), "-")
	base = cmp.Or(strings.Trim(base[:min(len(base), longestName)], "-"), "pool")
	name := base
	for n := 2; taken[name]; n++ {
		name = fmt.Sprint(base, "-", n)
	}
	taken[name] = true
	return name
}

func typeOf(kind *kube.Kind) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: kind.GroupVersion.String(), Kind: kind.Name}
}

func (a *autoscaler) pool(name string, g provider.Listed) Noted {
	n := notes{fmt.Sprintf("%s has size %d.", g.Ref.Key(), g.Size)}
	n = append(n, g.Notes...)
	spec := api.PoolSpec{
		Provider: g.Ref, Mode: api.ModeObserve, Priority: a.priorityOf(g.IDs[0]), ScaleDown: a.scaleDown(g.ScaleDown, &n),
	}
	spec.ScaleDown.IgnoreDaemonSets = a.isOn("ignore-daemonsets-utilization", g.IgnoreDaemonSets, false, &n)
	spec.Eviction = a.eviction(&n)
	least, most := a.bounds(g, &n)
	spec.MinNodes, spec.MaxNodes = int32(least), new(int32(most))
	return Noted{&api.Pool{TypeMeta: typeOf(kube.Pools), ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, n}
}

func count(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 31)
	return int(n), err == nil
}

func parseRange(text string) (least, most int, ok bool) {
	low, high, _ := strings.Cut(text, ":")
	least, lowOK := count(low)
	most, highOK := count(high)
	return least, most, lowOK && highOK && least <= most
}

func parseNodes(text string) (least, most int, id string, ok bool) {
	parts := strings.SplitN(text, ":", 3)
	if len(parts) < 3 {
		return 0, 0, "", false
	}
	least, most, ok = parseRange(parts[0] + ":" + parts[1])
	return least, most, parts[2], ok
}

// bounds are the tighter of the provider's and those of --nodes.
func (a *autoscaler) bounds(g provider.Listed, n *notes) (least, most int) {
	least, most = g.Min, largestPool
	bounded := g.Max != nil
	if bounded {
		most = min(most, *g.Max)
	}
	for _, spec := range a.flags["nodes"] {
		if low, high, id, ok := parseNodes(spec); ok && slices.Contains(g.IDs, id) {
			least, most, bounded = max(least, low), min(most, high), true
		}
	}
	switch {
	case !bounded:
		least = min(max(least, g.Size), largestPool)
		most = least
		n.add("No maximum was set, so no autoscaler resized it. Both bounds hold it at %d: widen them.", most)
	case least > most:
		n.add("The minimum of %d was above the maximum, and is lowered to it.", least)
		least = most
	}
	if g.Size < least || g.Size > most {
		n.add("Its size is outside the bounds. Once Active, Sluice brings it within them.")
	}
	return least, most
}

// scaleDown prefers a group's own settings to the flags, as the Cluster Autoscaler does.
func (a *autoscaler) scaleDown(own api.ScaleDown, n *notes) api.ScaleDown {
	pick := func(own, flag string, normal func(string) (string, bool)) string {
		flagged, _ := a.flags.last(flag)
		for _, text := range []string{own, flagged} {
			if value, ok := normal(text); ok {
				return value
			} else if text != "" {
				n.add("not carried over: %.60q is no valid %s", text, flag)
			}
		}
		return ""
	}
	s := api.ScaleDown{
		After:        api.Duration(pick(string(own.After), "scale-down-unneeded-time", duration)),
		AfterGrow:    api.Duration(pick("", "scale-down-delay-after-add", duration)),
		UnreadyAfter: api.Duration(pick(string(own.UnreadyAfter), "scale-down-unready-time", duration)),
		Utilization:  api.Decimal(pick(string(own.Utilization), "scale-down-utilization-threshold", share)),
	}
	if s.AfterGrow == "" && s.After != "" && s.After != delayAfterAdd {
		s.AfterGrow = delayAfterAdd
	}
	if text, ok := a.flags.last("scale-down-enabled"); ok {
		if enabled, _ := strconv.ParseBool(text); !enabled {
			s.Budgets = []api.Budget{{Nodes: intstr.FromString("0")}}
			n.add("The budget of 0 stands for --scale-down-enabled=%s.", text)
		}
	}
	return s
}

// duration spells a span as the CRD wants it.
func duration(text string) (string, bool) {
	d, err := time.ParseDuration(text)
	text = d.Round(time.Millisecond).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	return text, err == nil && d >= 0
}

func share(text string) (string, bool) {
	v, err := strconv.ParseFloat(text, 64)
	return strconv.FormatFloat(v, 'f', -1, 64), err == nil && v >= 0 && v <= 1
}

// limits returns nil if the flags set none.
func (a *autoscaler) limits(n *notes) *api.PoolGroup {
	read := func(flag string, ranged bool) (int, bool) {
		text, set := a.flags.last(flag)
		least := 0
		most, ok := count(text)
		if ranged {
			least, most, ok = parseRange(text)
		}
		if set && !ok {
			n.add("not carried over: %.60q is no valid %s", text, flag)
		} else if least > 0 {
			n.add("not carried over: the minimum of --%s=%s", flag, text)
		}
		return most, ok
	}
	spec := api.PoolGroupSpec{Selector: &metav1.LabelSelector{}, Limits: corev1.ResourceList{}}
	if nodes, ok := read("max-nodes-total", false); ok && nodes > 0 {
		spec.MaxNodes = new(int32(nodes))
	}
	if cores, ok := read("cores-total", true); ok {
		spec.Limits[corev1.ResourceCPU] = *resource.NewQuantity(int64(cores), resource.DecimalSI)
	}
	if gib, ok := read("memory-total", true); ok {
		spec.Limits[corev1.ResourceMemory] = *resource.NewQuantity(int64(gib)<<30, resource.BinarySI)
	}
	if nodes, ok := read("max-scale-down-parallelism", false); ok {
		spec.Budgets = []api.Budget{{Nodes: intstr.FromString(strconv.Itoa(min(nodes, largestPool)))}}
	}
	if spec.MaxNodes == nil && len(spec.Limits)+len(spec.Budgets) == 0 {
		return nil
	}
	return &api.PoolGroup{TypeMeta: typeOf(kube.PoolGroups), ObjectMeta: metav1.ObjectMeta{Name: limitsName}, Spec: spec}
}
