package handover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/snapshot"
)

// maxNames bounds a list within a line.
const maxNames = 10

func shorten(names []string) string { return display.Some(names, maxNames) }

// page gathers text for a terminal. Every line is escaped.
type page struct{ strings.Builder }

func (p *page) section(title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	p.WriteString(title + "\n")
	for _, line := range lines {
		p.WriteString("  " + display.Escape(line) + "\n")
	}
	p.WriteString("\n")
}

// lines is a list that is built with formats.
type lines []string

func (l *lines) add(format string, args ...any) { *l = append(*l, fmt.Sprintf(format, args...)) }

// Progress says in a line where a record that is under way stands.
func (d *Driver) Progress(spec *api.HandoverSpec) string {
	return cmp.Or(progress(d.place(spec)), string(spec.Phase))
}

func progress(phases []phase, i int) string {
	if i < 0 {
		return ""
	}
	return fmt.Sprintf("[%d/%d] %s", i+1, len(phases), phases[i].title)
}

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
		if t.groupOf(p.Name) == nil && p.Spec.Mode == api.ModeObserve {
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

// DescribeRelease returns, for a person, what a release would do now. It fails if
// the release would need a cloud that cannot be reached.
func (d *Driver) DescribeRelease(ctx context.Context) (string, error) {
	if d.private != nil {
		return d.describePrivateRelease(ctx)
	}
	record := &api.HandoverSpec{}
	var warnings lines
	h, err := d.Read(ctx)
	switch {
	case err != nil:
		return "", err
	case h == nil:
		warnings.add("No takeover is recorded, so no autoscaler is restored.")
	case h.Spec.Releasing():
		warnings.add("This resumes a release that has reached %s.", d.Progress(&h.Spec))
		fallthrough
	default:
		record = &h.Spec
	}
	steps, err := d.releaseSteps(ctx, record, &warnings)
	if err != nil {
		return "", err
	}
	if len(steps) == 0 {
		steps.add("Find nothing to change.")
	}
	var p page
	p.section("The release will", steps)
	p.section("Take note", warnings)
	return p.String(), nil
}

// LeftUndone is for a release whose record has gone since it was last seen as given.
// Another caller may have finished it, or a person deleted it. It returns, for a
// person, what the release has not done, or nothing.
func (d *Driver) LeftUndone(ctx context.Context, last *api.HandoverSpec) (string, error) {
	if d.private != nil {
		return "", nil
	}
	steps, err := d.releaseSteps(ctx, last, &lines{})
	var p page
	p.section("Left to do by hand", steps)
	return p.String(), err
}

// releaseSteps lists what a release has yet to change.
func (d *Driver) releaseSteps(ctx context.Context, record *api.HandoverSpec, warnings *lines) (lines, error) {
	var steps lines
	if err := d.describeStandDown(ctx, record, &steps); err != nil {
		return nil, err
	}
	groups, err := d.readGroups(ctx, record, func(p *api.HandoverPool) bool { return p.PriorAutoscale || p.PriorMin > 0 })
	if err != nil {
		return nil, err
	}
	for _, g := range groups {
		if g.gone {
			warnings.add("The group %s was deleted or made anew, so its settings are not restored.", g.pool.Provider.Key())
		}
	}
	for _, c := range slices.Concat(toRaise(groups), toEnable(groups)) {
		if least := c.to.Min; least != nil && *least > c.Size {
			steps.add("Set %s, which grows it from %d to %d.", c, c.Size, *least)
		} else {
			steps.add("Set %s.", c)
		}
	}
	candidates, err := d.candidates(ctx, record.Autoscalers)
	if err != nil {
		return nil, err
	}
	for _, c := range candidates {
		i := indexOf(record.Autoscalers, c.Key())
		switch {
		case c.deployment == nil:
			warnings.add("Deployment %s no longer exists: install it again.", c.Key())
		case c.Replicas > 0:
		case i >= 0 && record.Autoscalers[i].Replicas > 0:
			steps.add("Scale Deployment %s from 0 to %d.", c.Key(), record.Autoscalers[i].Replicas)
		case !c.Ignored:
			warnings.add("Deployment %s stays at 0, as it was found: scale it up by hand.", c.Key())
		}
	}
	return steps, nil
}

// describeStandDown lists what Sluice has to undo of its own.
func (d *Driver) describeStandDown(ctx context.Context, record *api.HandoverSpec, steps *lines) error {
	pools, err := d.poolsInForce(ctx)
	if err != nil {
		return err
	}
	for _, p := range slices.DeleteFunc(pools, isReleased) {
		line := fmt.Sprintf("Set pool %s from %s to Observe", p.Name, cmp.Or(p.Spec.Mode, api.ModeActive))
		if p.Spec.Retire {
			line += ", and stop retiring it"
		}
		i := slices.IndexFunc(record.Pools, func(r api.HandoverPool) bool { return r.Name == p.Name })
		if i >= 0 && record.Pools[i].PriorMode != api.ModeObserve {
			line += fmt.Sprintf(" (it was %s before the takeover)", record.Pools[i].PriorMode)
		}
		steps.add("%s.", line)
	}
	return d.describeCleanup(ctx, steps)
}

// describeCleanup lists the resizes, drains, taints and temporary PDBs that a release ends.
func (d *Driver) describeCleanup(ctx context.Context, steps *lines) error {
	l, err := d.readLedger(ctx)
	if err != nil {
		return err
	}
	var drains, tainted, pdbs []string
	for _, g := range l.Groups {
		for _, removal := range g.Removals {
			if removal.Cancellable() {
				drains = append(drains, removal.Node)
			}
		}
		if op := g.Operation; op != nil {
			steps.add("Wait for the resize of pool %s from %d to %d, which was already sent.", g.Pool, op.From, op.To)
		}
	}
	nodes, err := d.edited(ctx, liftOurs(l))
	if err != nil {
		return err
	}
	for _, n := range nodes {
		tainted = append(tainted, n.Name)
	}
	temporary, err := d.temporaryPDBs(ctx)
	for _, b := range temporary {
		pdbs = append(pdbs, b.Namespace+"/"+b.Name)
	}
	each := func(action string, names []string) {
		if len(names) > 0 {
			steps.add("%s %s.", action, shorten(names))
		}
	}
	each("Call off the drain of", drains)
	each("Lift Sluice's taints from", tainted)
	each("Delete the temporary disruption budgets", pdbs)
	return err
}
