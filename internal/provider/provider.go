// Package provider is what Sluice needs from a cloud: read one group, and set
// its size. Each cloud is a package below this one that passes the suite in
// providertest.
package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// Provider reaches the groups of one cluster in one cloud. It is safe for
// concurrent use, and never sleeps: it returns a [ThrottledError] instead.
type Provider interface {
	// Read returns the group that ref names, with all of its members. The answer
	// comes from the cloud on every call, but the cloud itself may lag.
	// It wraps ErrNotFound if there is no such group.
	Read(ctx context.Context, ref api.ProviderRef) (Group, error)

	// Verify checks that the configured cloud cluster is the one that these Nodes
	// belong to. It wraps ErrWrongCluster if that cannot be shown.
	Verify(ctx context.Context, nodes []Node) error

	// Resize sends exactly one request, never repeated, for a group that Read
	// has just returned. Success means accepted, not applied. After any error
	// other than a RefusedError, a NotSentError or ErrStale, the request may still land.
	// It sends nothing, and returns a RefusedError, for a blocked group or a
	// resize request that fails [ResizeRequest.Check].
	Resize(ctx context.Context, group Group, request ResizeRequest) (Receipt, error)

	// Settle is how long after sending a request every read shows its effect, if
	// it has one: request delay, plus read lag, plus clock skew.
	Settle() time.Duration
}

// Tuner is a Provider whose groups have settings that a takeover must change.
type Tuner interface {
	// Tune sends exactly one request, which leaves alone all that t does not set, for
	// a group that Read has just returned. Success means accepted, not applied.
	// A minimum above the group's size grows the group to it.
	Tune(ctx context.Context, group Group, t Tuning) error
}

// Tuning is a change of a group's settings. Nil fields stay as they are.
type Tuning struct {
	Autoscale *bool
	Min       *int
}

// MemberFinder is a Provider whose cloud lists no members. Read leaves Members empty,
// and is always followed by FindMembers.
type MemberFinder interface {
	// FindMembers completes a group that Read has returned, by asking the cloud about
	// the machines behind these Nodes, which are all that the cluster has, and about
	// those with these IDs, whose Nodes may be gone.
	FindMembers(ctx context.Context, group Group, nodes []Node, machines []string) (Group, error)
}

// GroupVerifier is a Provider whose groups may belong to different clusters.
type GroupVerifier interface {
	// VerifyGroup is called in place of Verify, with a group that Read has returned.
	VerifyGroup(ctx context.Context, group Group, nodes []Node) error
}

// Tidier is a Provider that leaves annotations of its own on a group for an operation.
type Tidier interface {
	// Tidy removes the annotations of the operations with these keys, which have closed.
	Tidy(ctx context.Context, group Group, keys []string) error
}

// LeftoverClearer is a Provider on whose machines the Cluster Autoscaler can leave annotations.
type LeftoverClearer interface {
	// ClearLeftovers removes them from the machines in [Group.AutoscalerChose], and touches nobody else's.
	ClearLeftovers(ctx context.Context, group Group) error
}

// Lister is a Provider that can name its groups.
type Lister interface {
	// List returns the groups of workers of the cluster that these Nodes belong to, and of
	// no other. It wraps ErrWrongCluster if that cluster cannot be found. It writes nothing.
	List(ctx context.Context, nodes []Node) ([]Listed, error)
}

// Listed is a group with the settings that the cloud keeps for the Cluster Autoscaler.
type Listed struct {
	Ref api.ProviderRef
	// Name is what people call it.
	Name string
	// IDs are what the Cluster Autoscaler calls it: its own ID, and others that --nodes takes.
	IDs       []string
	Size, Min int
	// Max is nil if the cloud has no upper bound.
	Max *int
	// ScaleDown is as the cloud has it, and may be invalid.
	ScaleDown api.ScaleDown
	// IgnoreDaemonSets is likewise. It is empty if the group does not say.
	IgnoreDaemonSets string
	// Notes say what else an operator should know before adopting it.
	Notes []string
}

// Group is one resizable group as the cloud reports it.
type Group struct {
	// ID is the cloud's identifier, which changes if the group is made anew.
	ID string
	// Size is the desired number of machines.
	Size int
	// Min and Max are the cloud's own bounds.
	Min, Max int
	// AdvisoryBounds says that the cloud takes a size outside them as it is, and neither refuses nor clamps it.
	AdvisoryBounds bool
	// Autoscale says that the cloud's own autoscaler manages the group, which is then Blocked.
	Autoscale bool
	// Blocked, if set, says why Sluice must not write to the group.
	Blocked *api.Reason
	// Failure, if set, says why the group as a whole cannot build machines now.
	Failure *api.Reason
	// FailedBuilds, unless zero, limits Failure to that many of the machines that are no Members.
	FailedBuilds int
	// GrowOnly, if set, says why no machine may be removed from the group now.
	GrowOnly *api.Reason
	// Remark, if set, explains something that an operator would not expect, such as a raised Min.
	Remark *api.Reason
	// Busy says that the cloud is still working on a resize, and must not be sent
	// another. An open operation is then not given up for lost.
	Busy bool
	// Shrinking says that the cloud may yet remove machines that look alive.
	Shrinking bool
	// RemembersRemovals says that a machine which a resize has listed for removal may be deleted by any later one.
	RemembersRemovals bool
	// OneResizePerCluster says that resizes of two groups can undo each other.
	OneResizePerCluster bool
	// BilledMonthly says that each machine is paid for by the calendar month.
	BilledMonthly bool
	// HealsAfter, unless zero, is how long a Node is not Ready before the cloud replaces its machine unasked.
	HealsAfter time.Duration
	// AnnotatedBy are the keys of the operations whose annotations a Tidier has left on the group.
	AnnotatedBy []string
	// AutoscalerChose are the live machines that the Cluster Autoscaler has annotated to go next.
	AutoscalerChose []string
	// ChangesAt, if set, is when the answer will change by itself.
	ChangesAt time.Time
	// Version is what a cloud with conditional writes needs to make Resize one.
	Version string
	// Template describes the node that the group would build next. Allocatable
	// errs on the small side.
	Template api.NodeTemplate
	// TemplateUnread, if set, says why Template lacks the node's size for the moment. See [Group.MissTemplate].
	TemplateUnread *api.Reason
	// Unschedulable says that new nodes arrive cordoned.
	Unschedulable bool
	Members       []Member
	// LeftoverNodes are Nodes whose machine the cloud has deleted for certain, and that nothing else may delete.
	LeftoverNodes []Node
	// Building lists the machines that the cloud is still at work on, and that may rightly
	// take long. They need not be Members yet.
	Building []Member
}

// RetryAfter is how soon a group is read again when a part that a resize does not depend on has failed.
const RetryAfter = time.Minute

// MissTemplate records that the size of a new node could not be read now. The rest of the read stands.
func (g *Group) MissTemplate(err error, now time.Time) {
	g.TemplateUnread = &api.Reason{Code: events.CodeNoTemplate, Message: "the size of a new node is unknown: " + err.Error()}
	g.ChangesAt = api.Earliest(g.ChangesAt, now.Add(RetryAfter))
}

// Surplus counts the members beyond the size that are not being deleted.
func (g Group) Surplus() int {
	live := 0
	for _, m := range g.Members {
		if m.State != Deleting {
			live++
		}
	}
	return max(0, live-g.Size)
}

// Admits reports whether the group may be resized to this size. Where bounds are
// enforced, a cloud that clamps would make up the difference with bystanders.
func (g Group) Admits(size int) bool {
	if g.AdvisoryBounds {
		return size >= min(g.Min, g.Size) && size <= max(g.Max, g.Size)
	}
	return size >= g.Min && size <= g.Max
}

// Member is one machine of a group.
type Member struct {
	// ID names the machine in a [ResizeRequest].
	ID string
	// ProviderID is the spec.providerID of its Node, or empty while unknown.
	ProviderID string
	// Name is the name of its Node, or empty if the cloud does not tell.
	Name    string
	State   State
	Created time.Time
	// Outdated says that the group would no longer build a machine like it.
	Outdated bool
	// Drift says how its image, version or flavor differs from the group's, or is empty.
	Drift string
	// Failure says what went wrong with a Failed machine.
	Failure *api.Reason
}

// State is where a machine stands in its life.
type State int

// The states of a machine.
const (
	// Running covers every state that is not clearly one of the others, unknown ones too.
	Running State = iota
	// Creating machines are being built for the first time.
	Creating
	// Failed machines could not be built, and never ran a pod.
	Failed
	// Deleting machines no longer count toward the group's size.
	Deleting
)

// Node identifies a Kubernetes Node.
type Node struct {
	Name       string
	ProviderID string
	// SystemUUID may stand in for a missing ProviderID. A MemberIndex ignores it.
	SystemUUID string
	// Namespace is that of its Machine under Cluster API. It tells a Lister where to look.
	Namespace string
}

// NodeOf returns the identity of n.
func NodeOf(n *corev1.Node) Node { return Node{Name: n.Name, ProviderID: n.Spec.ProviderID} }

// machineNamespace is where Cluster API notes, on a Node, the namespace of its Machine.
const machineNamespace = "cluster.x-k8s.io/cluster-namespace"

// NodesOf returns all that a provider may want to know of Nodes.
func NodesOf(nodes []*corev1.Node) []Node {
	all := make([]Node, len(nodes))
	for i, n := range nodes {
		all[i] = NodeOf(n)
		all[i].SystemUUID = n.Status.NodeInfo.SystemUUID
		all[i].Namespace = n.Annotations[machineNamespace]
	}
	return all
}

// ResizeRequest is one resize: a grow, or a shrink by exactly the machines in Remove.
type ResizeRequest struct {
	// Key identifies the operation.
	Key      string
	From, To int
	// Remove are member IDs.
	Remove []string
}

// Check reports why p must not be sent to g, or nil if it may.
func (p ResizeRequest) Check(g Group) error {
	// The machines that a half-failed shrink was to remove have already left the size.
	uncounted := 0
	if g.RemembersRemovals {
		uncounted = g.Surplus()
	}
	switch {
	case g.Blocked != nil:
		return errors.New(g.Blocked.Message)
	case g.GrowOnly != nil && len(p.Remove) > 0:
		return errors.New(g.GrowOnly.Message)
	case p.From != g.Size:
		return fmt.Errorf("it starts from size %d, but the group has %d", p.From, g.Size)
	case len(p.Remove) == 0 && p.To <= p.From:
		return fmt.Errorf("going from %d to %d lists no machine to remove and does not grow", p.From, p.To)
	case !g.Admits(p.To):
		return fmt.Errorf("size %d is outside the provider's bounds of %d to %d", p.To, g.Min, g.Max)
	case len(p.Remove) > 0 && (p.To > p.From || p.To != p.From+uncounted-len(p.Remove)):
		return fmt.Errorf("going from %d to %d does not match %d machines to remove", p.From, p.To, len(p.Remove))
	case len(p.Remove) == 0:
		return nil
	}
	live := make(map[string]bool, len(g.Members))
	for _, m := range g.Members {
		live[m.ID] = m.State != Deleting
	}
	for _, id := range p.Remove {
		if !live[id] {
			return fmt.Errorf("machine %q is listed twice, is being deleted, or is not a member", id)
		}
		live[id] = false
	}
	return nil
}

// Receipt is the cloud's acknowledgement of a request.
type Receipt struct {
	// RequestID is what the cloud's support asks for.
	RequestID string
}
