package engine

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// report takes what a committed round has decided into the pass's reply, the
// log and Kubernetes Events.
func (r *round) report(ctx context.Context) {
	for _, n := range r.notes {
		level := slog.LevelInfo
		if n.Warning {
			level = slog.LevelWarn
			r.Metrics.Warned(n.pool, n.Event)
		}
		r.Log.LogAttrs(ctx, level, n.Message, slog.String("pool", n.pool), slog.String("event", n.Event), slog.String("key", n.Key))
		r.announce(r.poolRef(n.pool), n.Warning, n.Event, withKey(n.Message, n.Key))
	}
	r.reportResizes()
	for _, pool := range r.out.Plan.Pools {
		if i := slices.IndexFunc(pool.Reasons, func(why events.Reason) bool { return why.Code == events.CodeClusterUnhealthy }); i >= 0 {
			r.announceOnce(r.poolRef(pool.Name), true, "ClusterUnhealthy", "", func() string { return pool.Reasons[i].Message })
		}
	}

	for _, d := range r.out.Plan.Drains {
		if lists(r.decided.Drains, d.Node) {
			continue
		}
		r.decided.Drains = append(r.decided.Drains, d)
		if !d.DryRun {
			r.Log.Info("drain started", "node", d.Node, "pool", d.Pool, "reason", d.Reasons[0].Code)
		}
		r.announce(r.nodeRef(d.Node, d.Pool), false, "ScaleDown", dryRun(d.DryRun)+"removing the node: "+sentence(d.Reasons))
	}
	for _, swap := range r.out.Plan.Replacements {
		if swap.Phase == events.ReplacementCalledOff {
			r.Log.Warn("replacement called off", "nodes", swap.Remove, "reason", swap.Reasons[0].Code, "message", swap.Reasons[0].Message)
			r.decided.Replacements = append(r.decided.Replacements, swap)
			for _, name := range swap.Remove {
				if r.view.Node(name) != nil {
					r.announce(r.nodeRef(name, ""), true, "ScaleDownFailed", "its replacement is called off: "+sentence(swap.Reasons))
				}
			}
		}
	}
	for _, d := range r.out.Plan.CalledOff {
		r.decided.CalledOff = append(r.decided.CalledOff, d)
		r.Log.Info("drain called off", "node", d.Node, "pool", d.Pool, "reason", d.Reasons[0].Code, "message", d.Reasons[0].Message)
		r.announce(r.nodeRef(d.Node, d.Pool), true, "ScaleDownFailed", "the node stays: "+sentence(d.Reasons))
	}
}

// reportResizes lists each payload that was claimed, and growth that newly waits for its turn.
func (r *round) reportResizes() {
	planned := func(pool string) []events.Reason {
		for _, resize := range r.out.Plan.Resizes {
			if resize.Pool == pool {
				return resize.Reasons
			}
		}
		return []events.Reason{}
	}
	add := func(resize events.Resize) {
		r.decided.Resizes = append(slices.DeleteFunc(r.decided.Resizes, func(old events.Resize) bool {
			return old.Pool == resize.Pool && (old.Key == "" || old.Key == resize.Key)
		}), resize)
	}
	var grown []string
	for _, c := range r.claims {
		resize := events.Resize{Pool: c.pool, From: c.Request.From, To: c.Request.To, Remove: c.nodes, Key: c.Request.Key, Reasons: []events.Reason{}}
		message := fmt.Sprintf("resizing from %d to %d", resize.From, resize.To)
		event := "ScaledUpGroup"
		if len(c.nodes) > 0 {
			event, message = shrinkEvent(r.out.Ledger.Group(c.key)), message+" by removing "+strings.Join(c.nodes, ", ")
		}
		if c.Attempt > 1 {
			message += fmt.Sprintf(", attempt %d", c.Attempt)
		} else if resize.Reasons = planned(c.pool); len(c.nodes) == 0 {
			message += ": " + sentence(resize.Reasons)
		}
		add(resize)
		r.announce(r.poolRef(c.pool), false, event, withKey(message, resize.Key))
		if len(c.nodes) == 0 && c.Attempt == 1 {
			grown = append(grown, withKey(fmt.Sprintf("pool %s grows from %d to %d", c.pool, resize.From, resize.To), resize.Key))
		}
	}
	if len(grown) > 0 {
		for _, pod := range r.out.Triggers {
			r.announce(podRef(pod), false, "TriggeredScaleUp", strings.Join(grown, "; "))
		}
	}
	for _, resize := range r.out.Plan.Resizes {
		if resize.DryRun {
			add(resize)
			r.announce(r.poolRef(resize.Pool), false, "ScaledUpGroup",
				fmt.Sprintf("%sresizing from %d to %d: %s", dryRun(true), resize.From, resize.To, sentence(resize.Reasons)))
			continue
		}
		g := r.out.Ledger.Group(r.poolNamed(resize.Pool).Key)
		if g.Unsent() <= 0 || g.Target == r.basis(g.Key).Target {
			continue
		}
		add(resize)
		if other := r.rules(g).WaitsFor(r.out.Ledger, g, r.at); other != nil {
			r.announce(r.poolRef(g.Pool), false, string(events.CodeSettling),
				"growth waits for the resize of pool "+other.Pool+": this provider takes one at a time per cluster")
		}
	}
}

// shrinkEvent is what the Cluster Autoscaler calls the removal of a group's named victims.
func shrinkEvent(g *api.Group) string {
	event := "DeleteUnregistered"
	for _, v := range g.Removals {
		switch {
		case v.Phase != api.PhaseSent || v.UID == "":
		case v.Occupied:
			return "ScaleDown"
		default:
			event = "ScaleDownEmpty"
		}
	}
	return event
}

// reportWarnings puts each of the plan's warnings on its object, as a Kubernetes Event.
func (r *round) reportWarnings() {
	for _, w := range r.out.Plan.Warnings {
		r.announceOnce(r.objectRef(w.Object), true, string(w.Code), w.Object, func() string { return w.Message })
	}
}

// reportStuck tells each stuck pod why. Only a change of codes is news: the
// messages hold times and counts that move.
func (r *round) reportStuck() {
	for _, stuck := range r.out.Plan.Stuck {
		namespace, name, _ := strings.Cut(stuck.Pod, "/")
		i, found := slices.BinarySearchFunc(r.view.Unbound, &snapshot.Pod{Namespace: namespace, Name: name}, snapshot.ComparePods)
		if !found || !r.view.Unbound[i].Unschedulable {
			continue
		}
		var gist strings.Builder
		for _, reason := range stuck.Reasons {
			gist.WriteString(reason.Object + string(reason.Code))
		}
		if !r.announceOnce(podRef(r.view.Unbound[i]), false, "NotTriggerScaleUp", gist.String(), func() string { return byPool(stuck.Reasons) }) {
			return
		}
	}
}

// byPool names the pool before each reason that does not name it itself.
func byPool(reasons []events.Reason) string {
	reasons = slices.Clone(reasons)
	for i, reason := range reasons {
		if pool, ok := strings.CutPrefix(reason.Object, "pool/"); ok && !strings.Contains(reason.Message, "pool "+pool) {
			reasons[i].Message = "pool " + pool + ": " + reason.Message
		}
	}
	return sentence(reasons)
}

func dryRun(is bool) string {
	if is {
		return "(not ordered: mode Observe) "
	}
	return ""
}

func withKey(message, key string) string {
	if key == "" {
		return message
	}
	return message + " (key " + key + ")"
}

func sentence(reasons []events.Reason) string {
	parts := make([]string, len(reasons))
	for i, reason := range reasons {
		parts[i] = reason.Message
	}
	return strings.Join(parts, "; ")
}
