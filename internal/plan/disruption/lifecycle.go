package disruption

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// These are the rules of the causes for which a node is replaced, with the new node first.

// expirySpread is the share of expireAfter by which a node may expire early, so that those born together do not.
const expirySpread = 0.03

// ReplacementOf returns the cause for which a node of a pool is to be replaced now, or the zero Cause.
// next is when one may come to apply, or zero.
func ReplacementOf(v *state.View, n *state.Node) (cause *Cause, next time.Time) {
	cause = findCause(func(c *Cause) bool {
		if c.replacesFrom == nil {
			return false
		}
		from, ever := c.replacesFrom(v, n)
		if ever && v.Now.Before(from) {
			next = api.Earliest(next, from)
		}
		return ever && !v.Now.Before(from)
	})
	return cause, next
}

// MayReplace reports whether anything at all could make a node be replaced. Most nodes of most clusters need no closer look.
func MayReplace(n *state.Node) bool {
	p := n.Pool
	return p != nil && (n.ReplaceRequested || p.ExpireAfter > 0 || len(p.Repairs) > 0 || p.Spec.ReplaceDrifted)
}

func requestedFrom(_ *state.View, n *state.Node) (time.Time, bool) {
	return time.Time{}, n.ReplaceRequested
}

// expiresAt lets even a very short life last until the node has had a moment to take pods.
func expiresAt(v *state.View, n *state.Node) (time.Time, bool) {
	life := n.Pool.ExpireAfter
	if life == 0 || n.Starting || n.Created.IsZero() {
		return time.Time{}, false
	}
	digest := sha256.Sum256([]byte(n.UID))
	early := expirySpread * float64(binary.BigEndian.Uint32(digest[:])) / math.MaxUint32
	at := n.Created.Add(life - time.Duration(early*float64(life))).Truncate(time.Second)
	if n.Ready {
		at = state.Latest(at, n.ReadySince.Add(v.Timing.Gather))
	}
	return at, true
}

func explainExpiry(_ *state.View, n *state.Node) string {
	return fmt.Sprintf("the node was created at %s, and pool %s has expireAfter %s",
		display.Time(n.Created), n.Pool.Name, n.Pool.Spec.ExpireAfter)
}

// Fault is a node condition that a Pool repairs.
type Fault struct {
	snapshot.Condition
	// DueAt is when it has lasted for long enough.
	DueAt time.Time
}

// FaultOf returns the condition of a node that is due first under some rules, or nil. One that is starting has none.
func FaultOf(n *state.Node, rules []pool.Repair) (first *Fault) {
	if n.Starting {
		return nil
	}
	for _, rule := range rules {
		for _, c := range n.Conditions {
			due := c.Since.Add(rule.After)
			if c.Type == rule.Condition && c.Status == rule.Status && (first == nil || due.Before(first.DueAt)) {
				first = &Fault{Condition: c, DueAt: due}
			}
		}
	}
	return first
}

// Sick reports whether a node shows a condition that its own Pool repairs. No pod is moved there by choice.
func Sick(n *state.Node) bool { return n.Pool != nil && FaultOf(n, n.Pool.Repairs) != nil }

// SoundDestinations returns a new list of the nodes in service that are not sick.
func SoundDestinations(v *state.View) []*fit.Node {
	return slices.DeleteFunc(slices.Clone(v.Destinations()), func(n *fit.Node) bool { return Sick(v.Node(n.Name)) })
}

func repairFrom(_ *state.View, n *state.Node) (time.Time, bool) {
	if fault := FaultOf(n, n.Pool.Repairs); fault != nil {
		return fault.DueAt, true
	}
	return time.Time{}, false
}

func explainRepair(_ *state.View, n *state.Node) string {
	fault := FaultOf(n, n.Pool.Repairs)
	return fmt.Sprintf("the node's condition %s has been %s since %s", fault.Type, fault.Status, display.Time(fault.Since))
}

// DriftOf says how a node differs from what its provider would build, if its Pool replaces such nodes. Or it is empty.
func DriftOf(n *state.Node) string {
	g := n.Pool.Record
	if !n.Pool.Spec.ReplaceDrifted || n.Starting {
		return ""
	}
	if how := g.DriftOf(n.Name); how != "" {
		return how
	}
	wanted := g.Reading.Template.Labels
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		value, labelled := n.Labels[key]
		// Kubernetes' own labels are mostly the provider's guess, and differ from node to node.
		domain, _, _ := strings.Cut(key, "/")
		guessed := strings.HasSuffix(domain, "kubernetes.io") || strings.HasSuffix(domain, "k8s.io") || strings.HasPrefix(key, "topology.")
		isFlavor := key == corev1.LabelInstanceTypeStable && labelled
		if (!guessed || isFlavor) && (!labelled || value != wanted[key]) {
			return fmt.Sprintf("it lacks the label %s=%s", key, wanted[key])
		}
	}
	return ""
}

func driftedFrom(_ *state.View, n *state.Node) (time.Time, bool) {
	return time.Time{}, DriftOf(n) != ""
}

func explainDrift(_ *state.View, n *state.Node) string {
	return "the provider would no longer build the node alike: " + DriftOf(n)
}

// noLongerDue is the withdrawal of a cause that replaces a node.
func noLongerDue(from func(*state.View, *state.Node) (time.Time, bool), message string) func(*state.View, *state.Node) *state.Block {
	return func(v *state.View, n *state.Node) *state.Block {
		at, ever := from(v, n)
		return withdrawnIf(!ever || v.Now.Before(at), reason.Node(n.Name), "%s", message)
	}
}

// successorsNoBetter stops repairs and the replacement of drifted nodes, once new nodes have shown the same fault.
func successorsNoBetter(s *subject) *state.Block {
	if s.cause.Code != events.CodeRepair && s.cause.Code != events.CodeDrifted {
		return nil
	}
	return s.BackingOff(s.pool.Object, s.FailureOf(api.ReplacementHelps, s.pool.Object))
}
