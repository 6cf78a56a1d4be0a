package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Part is some pods or nodes that stand alike: in one state, for reasons with the same codes.
type Part struct {
	State State `json:"state"`
	// Count includes the replicas that have yet to be created.
	Count   int      `json:"count"`
	Objects []string `json:"objects"`
	// Summary and Reasons are those of the first.
	Summary string          `json:"summary"`
	Reasons []events.Reason `json:"reasons"`
}

// neediestFirst orders parts.
var neediestFirst = []State{Stuck, Waiting, HasRoom, Unscheduled, Leaving, Removable, Unneeded, Kept, Bound, Finished}

// parts sorts objects into parts.
type parts struct {
	list  []Part
	index map[string]int
}

func (p *parts) add(object string, count int, state State, summary string, reasons []events.Reason) {
	key := []string{string(state)}
	for _, r := range reasons {
		key = append(key, string(r.Code))
	}
	slices.Sort(key)
	likeness := strings.Join(slices.Compact(key), " ")
	if p.index == nil {
		p.index = map[string]int{}
	}
	i, known := p.index[likeness]
	if !known {
		i, p.index[likeness] = len(p.list), len(p.list)
		p.list = append(p.list, Part{State: state, Summary: summary, Reasons: append([]events.Reason{}, reasons...)})
	}
	p.list[i].Count += count
	p.list[i].Objects = append(p.list[i].Objects, object)
}

func (p *parts) sorted() []Part {
	slices.SortStableFunc(p.list, func(a, b Part) int {
		byState := slices.Index(neediestFirst, a.State) - slices.Index(neediestFirst, b.State)
		return cmp.Or(byState, b.Count-a.Count)
	})
	return p.list
}

// about returns the plan's warnings and failed expectations that name an object.
func (v View) about(object string) []events.Reason {
	reasons := slices.Clone(v.Plan.Warnings)
	for _, unmet := range v.Plan.Unmet {
		reasons = append(reasons, unmet.Reason)
	}
	return slices.DeleteFunc(reasons, func(r events.Reason) bool { return r.Object != object })
}

func (v View) explainPool(name string) (*Explanation, error) {
	i := slices.IndexFunc(v.Pools, func(p plan.PoolState) bool { return p.Pool.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("there is no Pool %q", name)
	}
	p, planned := v.Pools[i], v.Plan.Pools[i]
	e := v.begin(reason.Pool(name), nil, nil)
	members, leaving := v.membersOf(p)
	e.Parts = members.sorted()

	summary := fmt.Sprintf("is in mode %s, and has %s (%d Ready), with a minimum of %d and a maximum of %d",
		planned.Mode, reason.Count(planned.Nodes, "node"), planned.ReadyNodes, planned.MinNodes, planned.MaxNodes)
	if p.Pool.Spec.Retire {
		summary += "; it is retiring"
	}
	state := Steady
	if leaving || planned.Target != planned.Nodes && p.Hold == nil {
		state = Scaling
	}
	e.Reasons = append(e.Reasons, planned.Reasons...)
	for _, r := range v.Plan.Resizes {
		if r.Pool == name {
			summary += fmt.Sprintf("; %d -> %d is planned", r.From, r.To)
			e.Reasons = append(e.Reasons, r.Reasons...)
		}
	}
	for _, f := range v.freezes() {
		if slices.Contains(f.Pools, name) {
			e.Reasons = append(e.Reasons, f.reason())
		}
	}
	for _, r := range v.about(e.Object) {
		if !slices.ContainsFunc(e.Reasons, func(told events.Reason) bool { return told.Code == r.Code }) {
			e.Reasons = append(e.Reasons, r)
		}
	}
	if p.Hold != nil {
		state = HeldBack
	}
	return e.is(state, summary)
}

// membersOf returns a Pool's nodes, and the stuck pods with what this Pool has against them.
func (v View) membersOf(p plan.PoolState) (members parts, anyLeaves bool) {
	for _, n := range p.Pool.Nodes {
		node := v.node(n.Name)
		members.add(node.Object, 1, node.State, node.Summary, node.Reasons)
		anyLeaves = anyLeaves || node.State == Leaving || node.State == Removable && p.Pool.Spec.Mode != api.ModeObserve
	}
	object := reason.Pool(p.Pool.Name)
	for _, stuck := range v.Plan.Stuck {
		if why := find(stuck.Reasons, func(r events.Reason) bool { return r.Object == object }); why != nil {
			members.add("pod/"+stuck.Pod, max(1, stuck.Replicas), Stuck, "gets no node", []events.Reason{*why})
		}
	}
	return members, anyLeaves
}

// node explains one that exists.
func (v View) node(name string) *Explanation {
	e, _ := v.ExplainNode(name, true, nil) // only one that is gone can fail
	return e
}

// explainWorkload explains a Deployment, a StatefulSet or a Job by its pods, and those that it has yet to create.
func (v View) explainWorkload(o Object) (*Explanation, error) {
	key := o.Namespace + "/" + o.Name
	controller := v.Scene.Survey.Controller(o.Kind.Name, o.Namespace, o.Name)
	if controller == nil {
		return nil, fmt.Errorf("there is no %s %q", o.Kind.Name, key)
	}
	e := v.begin(reason.Object(o.Kind.Name, o.Namespace, o.Name), nil, nil)
	e.Reasons = append(e.Reasons, v.about(e.Object)...)
	pods, growth, ready := v.podsOf(controller), v.growth(), 0
	var members parts
	for _, pod := range pods {
		state, summary, reasons := v.standingOf(pod, growth)
		members.add(reason.Pod(pod), 1, state, summary, reasons)
		if pod.Ready() {
			ready++
		}
	}
	summary := fmt.Sprintf("has %s (%d Ready)", reason.Count(len(pods), "pod"), ready)
	if controller.Kind != snapshot.KindJob {
		summary += fmt.Sprintf(", and wants %d", controller.Replicas)
	}
	ahead := find(v.Plan.Ahead, func(a events.Ahead) bool {
		return a.Deployment == key && cmp.Or(a.Kind, snapshot.KindDeployment) == controller.Kind
	})
	if ahead != nil {
		summary += fmt.Sprintf("; of the %d that it has yet to create, Sluice counts on %d", ahead.Lacking, ahead.Counted)
		e.Reasons = append(e.Reasons, ahead.Reasons...)
		v.addUpcoming(&members, key+"-*", ahead.Counted, growth)
	}
	e.Parts = members.sorted()
	if len(e.Parts) == 0 {
		return e.is(Idle, summary)
	}
	return e.is(e.Parts[0].State, summary)
}

func (v View) podsOf(controller *snapshot.Controller) []*snapshot.Pod {
	owns := map[snapshot.Owner]bool{}
	pods := slices.DeleteFunc(v.podsIn(controller.Namespace), func(pod *snapshot.Pod) bool {
		if _, known := owns[pod.Owner]; !known {
			owns[pod.Owner] = v.Scene.Survey.WorkloadOf(pod) == controller
		}
		return !owns[pod.Owner]
	})
	slices.SortFunc(pods, snapshot.ComparePods)
	return pods
}

// standingOf says where a workload's pod stands. Of its node it tells only what concerns the pod.
func (v View) standingOf(pod *snapshot.Pod, growth []events.Reason) (_ State, summary string, reasons []events.Reason) {
	if pod.Node == "" {
		return v.unbound(pod.Key(), pod, growth)
	}
	if _, removal := v.removal(pod.Node); removal != nil {
		return Leaving, "is on node " + pod.Node + ", which is being removed", []events.Reason{reasonOf(removal.Reason)}
	}
	if p := v.pinned(pod.Node); p != nil {
		for _, b := range p.Blockers {
			if b.Pod == pod {
				reasons = append(reasons, b.Reason())
			}
		}
	}
	if len(reasons) > 0 {
		return Bound, "pins node " + pod.Node + ", which is little used", reasons
	}
	return Bound, "is bound to node " + pod.Node, nil
}

// addUpcoming adds the replicas that a workload has yet to create, which a plan lists under one key.
func (v View) addUpcoming(members *parts, key string, counted int, growth []events.Reason) {
	add := func(list []events.Stuck, state State, summary string) {
		for _, s := range list {
			if s.Pod == key {
				members.add("pod/"+key, s.Replicas, state, summary, s.Reasons)
				counted -= s.Replicas
			}
		}
	}
	add(v.Plan.Stuck, Stuck, "will get no node")
	add(v.Plan.Waiting, Waiting, "will get no node yet")
	if counted > 0 {
		members.add("pod/"+key, counted, HasRoom, "will fit", growth)
	}
}
