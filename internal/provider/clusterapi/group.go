package clusterapi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/reason"
)

// longestQuote bounds the cluster's own text in a reason, which the Ledger stores.
const longestQuote = 300

// group returns all but the template.
func (v *view) group() provider.Group {
	// A new blueprint changes the ID, so that nothing learnt from old nodes is kept.
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", v.model().blueprint()))
	g := provider.Group{
		ID: fmt.Sprintf("%s/%x", v.object.UID, digest[:6]), Size: v.object.size(), Version: v.handle().String(),
		Blocked: v.blocked(), AdvisoryBounds: true,
	}
	var invalid *api.Reason
	g.Min, g.Max, invalid = v.bounds()
	if g.Blocked == nil {
		g.Blocked = invalid
	}
	if v.ref.Kind == api.MachinePool {
		v.describePool(&g)
	} else {
		v.describeSets(&g)
	}
	return g
}

// describeSets fills in what comes of the MachineSets and their Machines.
func (v *view) describeSets(g *provider.Group) {
	g.Failure, g.GrowOnly = v.failure(), cmp.Or(v.ignoresAnnotations(), v.rollout(), v.doubt())
	if after := v.object.rolloutAfter(); after.After(v.now) {
		g.ChangesAt = after
	}
	var heldSet types.UID
	if model := v.model(); model != v.object {
		heldSet = model.UID
	}
	for _, m := range v.machines {
		member := v.member(m)
		member.Outdated = v.outdated(m) && m.controller().UID != heldSet
		g.Members = append(g.Members, member)
		if m.building() {
			g.Building = append(g.Building, member)
		}
		if m.chosenByAutoscaler() {
			g.AutoscalerChose = append(g.AutoscalerChose, m.Name)
		}
		if key, ours := m.operationKey(); ours && !m.deleting() && !slices.Contains(g.AnnotatedBy, key) {
			g.AnnotatedBy = append(g.AnnotatedBy, key)
		}
	}
	g.Busy = len(g.AnnotatedBy) > 0 && v.shrinking()
}

func (v *view) member(m *machine) provider.Member {
	member := provider.Member{ID: m.Name, ProviderID: m.Spec.ProviderID, Name: m.Status.NodeRef.Name, Created: m.Created}
	switch {
	case m.deleting():
		member.State = provider.Deleting
	case member.Name != "":
	case m.Status.failure() != "":
		member.State = provider.Failed
		member.Failure = reason.New(events.CodeNeverRegistered, "Machine %s has failed: %.*s",
			m.Name, longestQuote, m.Status.failure())
	default:
		// Current controllers never call a Machine failed. Its conditions are all there is to show once it is overdue.
		member.State = provider.Creating
		var causes []string
		for _, conditionType := range []string{"BootstrapConfigReady", "BootstrapReady", "InfrastructureReady", "NodeHealthy"} {
			if c, ok := m.Status.failing(conditionType); ok {
				causes = append(causes, c.Type+": "+c.text())
			}
		}
		if len(causes) > 0 {
			member.Failure = reason.New(events.CodeNeverRegistered, "Machine %s has no Node (%.*s)",
				m.Name, longestQuote, strings.Join(causes, "; "))
		}
	}
	return member
}

// live counts the Machines that are not being deleted.
func (v *view) live() int {
	n := 0
	for _, m := range v.machines {
		if !m.deleting() {
			n++
		}
	}
	return n
}

// shrinking reports that the size has been lowered, and the MachineSet has yet
// to choose what goes. To take an annotation off now would cost a bystander.
func (v *view) shrinking() bool { return v.live() > v.object.size() && len(v.active()) <= 1 }

// active returns the MachineSets that have or want Machines, by name.
func (v *view) active() []*scalable {
	var sets []*scalable
	for _, set := range v.sets {
		if set.size() > 0 || slices.ContainsFunc(v.machines, func(m *machine) bool { return m.controller().UID == set.UID }) {
			sets = append(sets, set)
		}
	}
	slices.SortFunc(sets, func(a, b *scalable) int { return strings.Compare(a.Name, b.Name) })
	return sets
}

// superseded compares templates itself. Cluster API's UpToDate condition comes
// later, and would leave a moment in which a rollout goes unnoticed.
func (v *view) superseded(set *scalable) bool {
	after := v.object.rolloutAfter()
	return set.blueprint() != v.object.blueprint() || set.Created.Before(after) && !v.now.Before(after)
}

func (v *view) outdated(m *machine) bool {
	if v.ref.Kind == api.MachineDeployment {
		return v.superseded(v.sets[m.controller().UID]) || m.has(inPlaceAnnotation)
	}
	// A Machine's references lead to its own copies of the templates, so only these compare.
	want := v.object.blueprint()
	return m.Spec.Version != want.Version || want.FailureDomain != "" && m.Spec.FailureDomain != want.FailureDomain
}

// ignoresAnnotations says why the controllers cannot be trusted to remove an annotated Machine. Up to
// release 1.8 it only ties with an unhealthy one. No object states the release, but 1.9 was
// the first to write status.v1beta2, and 1.11 the first to serve that version.
func (v *view) ignoresAnnotations() *api.Reason {
	recent := func(s status) bool { return len(s.V1Beta2.Conditions) > 0 }
	proven := v.trustMarks || v.version != "v1beta1" || recent(v.object.Status) || v.cluster != nil && recent(v.cluster.Status)
	for _, set := range v.sets {
		proven = proven || recent(set.Status)
	}
	for _, m := range v.machines {
		proven = proven || recent(m.Status)
	}
	if proven {
		return nil
	}
	return reason.New(events.CodeVictimsIgnored, "Cluster API seems older than 1.9, as it writes no status.v1beta2 for %s. "+
		"It might delete another Machine than the drained one, so the pool only grows: upgrade Cluster API", title(v.ref))
}

// rollout says why the MachineDeployment, not our annotations, would choose what goes.
func (v *view) rollout() *api.Reason {
	if v.ref.Kind != api.MachineDeployment {
		return nil
	}
	active := v.active()
	if len(active) > 1 || slices.ContainsFunc(active, v.superseded) || slices.ContainsFunc(v.machines, v.outdated) {
		return reason.New(events.CodeRollout, "%s is rolling out, and nothing is removed until that ends", title(v.ref))
	}
	return nil
}

// doubt says why lowering the size by one might not remove one annotated Machine.
//
// A MachineSet removes as many as it has beyond its size, counting those being
// deleted, and takes those first. So they cancel out, and absorb nothing, as long
// as the others number exactly the size.
func (v *view) doubt() *api.Reason {
	doubt := func(format string, args ...any) *api.Reason {
		return reason.New(events.CodeMembersInDoubt, format, args...)
	}
	for _, m := range v.machines {
		switch _, ours := m.operationKey(); {
		case m.deleting():
		case m.has(deleteAnnotation) && !ours:
			return doubt("someone else has annotated Machine %s with %s, so it might go in place of a drained one",
				m.Name, deleteAnnotation)
		case m.awaitsRemediation():
			return doubt("Machine %s is about to be remediated, so it might go in place of a drained one", m.Name)
		}
	}
	if len(v.orphans) > 0 {
		return doubt("Machine %s has no owner, and %s may adopt it", v.orphans[0].Name, title(v.ref))
	}
	size := v.object.size()
	if live := v.live(); live != size {
		return doubt("%s wants %d Machines and has %d that are not being deleted", title(v.ref), size, live)
	}
	for _, set := range v.active() {
		if set.size() != size {
			return doubt("%s wants %d Machines, but its MachineSet %s wants %d", title(v.ref), size, set.Name, set.size())
		}
	}
	return nil
}

func (v *view) blocked() *api.Reason {
	o, name := v.object, title(v.ref)
	switch owner := o.controller(); {
	case v.ref.Kind == api.MachineSet && owner.Kind == api.MachineDeployment:
		return reason.New(events.CodeUnsupportedGroup, "%s belongs to MachineDeployment %s: name that instead", name, owner.Name)
	case v.ref.Kind == api.MachineSet && o.Labels[deploymentLabel] != "":
		return reason.New(events.CodeUnsupportedGroup, "%s is labelled as part of MachineDeployment %s: name that instead",
			name, o.Labels[deploymentLabel])
	case o.sizedElsewhere():
		return reason.New(events.CodeProviderAutoscaling, "%s has the annotation %s, so something else sets its size",
			name, managedByAnnotation)
	case o.deleting():
		return reason.New(events.CodeProviderBusy, "%s is being deleted", name)
	case o.Spec.Replicas == nil:
		return reason.New(events.CodeProviderBusy, "%s has no spec.replicas", name)
	case o.has(pausedAnnotation):
		return reason.New(events.CodeProviderBusy, "%s is paused by the annotation %s", name, pausedAnnotation)
	case v.cluster == nil || v.cluster.deleting():
		return reason.New(events.CodeProviderBusy, "Cluster %s is being deleted or does not exist", o.Spec.ClusterName)
	case v.cluster.Spec.Paused || v.cluster.has(pausedAnnotation):
		return reason.New(events.CodeProviderBusy, "Cluster %s is paused", o.Spec.ClusterName)
	}
	if sized := v.sizedByTopology(); sized != nil {
		return sized
	}
	for _, set := range v.active() {
		if set.has(pausedAnnotation) {
			return reason.New(events.CodeProviderBusy, "MachineSet %s is paused by the annotation %s", set.Name, pausedAnnotation)
		}
	}
	return nil
}

func (v *view) sizedByTopology() *api.Reason {
	workers := v.cluster.Spec.Topology.Workers
	field, entries, name := "machineDeployments", workers.MachineDeployments, v.object.Labels[topologyEntryLabel]
	if v.ref.Kind == api.MachinePool {
		field, entries, name = "machinePools", workers.MachinePools, v.object.Labels[topologyPoolLabel]
	}
	_, owned := v.object.Labels[topologyLabel]
	if !owned || !slices.ContainsFunc(entries, func(e topologyEntry) bool { return e.Name == name && e.Replicas != nil }) {
		return nil
	}
	return reason.New(events.CodeProviderAutoscaling,
		"Cluster %s would undo a resize: remove replicas from %q in its spec.topology.workers.%s", v.cluster.Name, name, field)
}

// failure says why a MachineSet does not create the Machines that it lacks.
func (v *view) failure() *api.Reason {
	for _, set := range v.active() {
		if c, ok := set.Status.failing("MachinesCreated"); ok && !v.superseded(set) && len(v.machines) < v.object.size() {
			return reason.New(events.CodeResizeFailed, "MachineSet %s creates no Machine: %.*s", set.Name, longestQuote, c.text())
		}
	}
	return nil
}

// bounds are the Cluster Autoscaler's annotations. Nothing enforces them on /scale.
func (v *view) bounds() (least, most int, invalid *api.Reason) {
	bound := func(annotation string, absent int) int {
		text, ok := v.object.Annotations[annotation]
		if !ok {
			return absent
		}
		n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
		if err != nil {
			invalid = reason.New(events.CodeInvalidPool, "%s of %s is %.40q: want a whole number", annotation, title(v.ref), text)
			return absent
		}
		return int(n)
	}
	least, most = bound(minAnnotation, 0), bound(maxAnnotation, math.MaxInt32)
	switch {
	case invalid != nil:
	case most == 0:
		// That is how a group is hidden from the Cluster Autoscaler, and no instruction to empty it.
		invalid = reason.New(events.CodeInvalidPool, "%s of %s is 0, which turns autoscaling off", maxAnnotation, title(v.ref))
	case most < least:
		invalid = reason.New(events.CodeInvalidPool, "the annotations of %s put its maximum of %d below its minimum of %d",
			title(v.ref), most, least)
	default:
		return least, most, nil
	}
	return 0, math.MaxInt32, invalid
}
