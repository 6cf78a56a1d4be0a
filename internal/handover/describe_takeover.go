package handover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/snapshot"
)

func (c *Candidate) describe() string {
	if c.deployment == nil {
		return c.Key() + " (deleted)"
	}
	return fmt.Sprintf("%s (replicas: %d, pods: %d)", c.Key(), c.Replicas, len(c.pods))
}

// Describe returns the plan for a person. Then is what Sluice would do once active.
func (t *Takeover) Describe(then events.Plan) string {
	var d description
	if t.record.UnderWay() {
		d.warnings.add("This resumes a takeover that has reached %s.", cmp.Or(progress(place(t.record)), string(t.record.Phase)))
	}
	t.describeDeployments(&d)
	stopsOne := len(d.steps) > 0
	t.describeLeases(&d)
	t.describeGroups(&d)
	t.describePools(&d)
	if stopsOne {
		t.describeUnserved(&d)
	}
	if len(d.found) == 0 {
		d.found.add("None.")
	}
	evicted, blocked := t.disruption(then)

	var p page
	p.section("Autoscalers found", d.found)
	p.section("The takeover will", d.steps)
	p.section("Pods that would be evicted", evicted)
	p.section("What would hold up a retirement", blocked)
	p.section("Take note", d.warnings)
	return p.String()
}

// description gathers the sections that several parts of a takeover add to.
type description struct{ found, steps, warnings lines }

func (t *Takeover) describeDeployments(d *description) {
	for _, c := range t.Candidates {
		switch {
		case c.Chosen && c.Replicas == 0:
			d.found.add("Deployment %s", c.describe())
			d.steps.add("Make sure that the pods of Deployment %s are gone.", c.Key())
		case c.Chosen:
			d.found.add("Deployment %s", c.describe())
			d.steps.add("Scale Deployment %s from %d to 0, and wait until its pods are gone.", c.Key(), c.Replicas)
		case c.Ignored:
			d.found.add("Deployment %s: left alone, as it is annotated %s", c.describe(), api.IgnoreAnnotation)
		default:
			d.found.add("Deployment %s: left alone", c.describe())
			if c.runs() {
				d.warnings.add("No pool is resized while %s runs. If it serves none of these pools, annotate it %s=true.",
					c.Key(), api.IgnoreAnnotation)
			}
		}
	}
}

func (t *Takeover) describeLeases(d *description) {
	for _, lease := range t.leases {
		d.found.add("Lease %s/%s, renewed by %s", lease.Namespace, drain.AutoscalerLease, lease.Holder)
		d.steps.add("Wait until Lease %s/%s has lapsed, and hold it.", lease.Namespace, drain.AutoscalerLease)
	}
}

func (t *Takeover) describeGroups(d *description) {
	for _, g := range t.groups {
		if g.Autoscale {
			d.found.add("The provider's own, for %s", g.pool.Provider.Key())
		}
		if api.NeverShrinks(g.GrowOnly) {
			d.warnings.add("Sluice will remove no node of pool %s. %s.", g.pool.Name, g.GrowOnly.Message)
		}
	}
	for _, c := range toDisable(t.groups) {
		d.steps.add("Set %s.", c)
	}
	d.steps.add("Let accepted resizes settle.")
	for _, g := range t.groups {
		if len(g.AutoscalerChose) > 0 {
			d.steps.add("Remove the old autoscaler's delete-machine annotation from %s.", shorten(g.AutoscalerChose))
		}
	}
	if len(t.tainted) > 0 {
		var names []string
		for _, n := range t.tainted {
			names = append(names, n.Name)
		}
		d.steps.add("Lift the old autoscaler's taints from %s.", shorten(names))
	}
}

func (t *Takeover) describePools(d *description) {
	for _, p := range t.survey.Pools {
		g := t.groupOf(p.Name)
		switch {
		case g == nil:
		case g.pool.Retire:
			d.steps.add("Set pool %s from %s to Active, and retire it.", p.Name, g.pool.PriorMode)
		default:
			d.steps.add("Set pool %s from %s to Active.", p.Name, g.pool.PriorMode)
		}
	}
}

// describeUnserved warns of what nothing will resize once the old autoscaler has stopped.
func (t *Takeover) describeUnserved(d *description) {
	var unserved []string
	pooled := map[string]bool{}
	for _, p := range t.survey.Pools {
		if t.groupOf(p.Name) == nil && p.Observes() {
			unserved = append(unserved, p.Name)
		}
		for _, n := range p.Nodes {
			pooled[n.Name] = true
		}
	}
	if len(unserved) > 0 {
		d.warnings.add("The old autoscaler stops for all pools. These stay in mode Observe: %s.", shorten(unserved))
	}
	if n := len(t.survey.Nodes) - len(pooled); n > 0 {
		d.warnings.add("Nodes in no Pool, whose groups nothing will resize: %d.", n)
	}
}

// passing are the reasons that keep a retiring node only until its turn.
var passing = []events.Code{events.CodeBudgetExhausted, events.CodeWaitingForRoom, events.CodeRetiring}

// disruption lists, by node, the pods of the nodes that retire or are drained at once.
func (t *Takeover) disruption(then events.Plan) (evicted, blocked lines) {
	kept := map[string][]events.Reason{}
	for _, k := range then.Kept {
		kept[k.Node] = slices.DeleteFunc(slices.Clone(k.Reasons), func(r events.Reason) bool {
			return slices.Contains(passing, r.Code)
		})
	}
	for _, p := range t.survey.Pools {
		g := t.groupOf(p.Name)
		for _, n := range p.Nodes {
			retires := g != nil && g.pool.Retire
			drains := slices.ContainsFunc(then.Drains, func(d events.Drain) bool { return d.Node == n.Name && !d.DryRun })
			if retires {
				for _, r := range kept[n.Name] {
					blocked.add("%s: %s, %s: %s", n.Name, cmp.Or(r.Object, "node"), r.Code, r.Message)
				}
			}
			if pods := t.movers(n); len(pods) > 0 && (drains || retires && len(kept[n.Name]) == 0) {
				evicted.add("%s: %s", n.Name, strings.Join(pods, ", "))
			}
		}
	}
	return evicted, blocked
}

// movers names a node's pods that would have to move, the old autoscaler's aside.
func (t *Takeover) movers(n *snapshot.Node) []string {
	var names []string
	for _, pod := range n.Pods {
		if t.moves(pod) {
			names = append(names, pod.Key())
		}
	}
	return names
}

func (t *Takeover) moves(pod *snapshot.Pod) bool {
	stops := slices.ContainsFunc(t.Candidates, func(c Candidate) bool { return c.Chosen && c.owns(pod.UID) })
	return !pod.DaemonOrMirror && !pod.Terminating && !stops
}
