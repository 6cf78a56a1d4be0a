package publish

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/reason"
)

// dryRunPrefix starts the message of an Event about what a Pool in mode Observe would do.
const dryRunPrefix = "(dry run: mode Observe) "

func (r roundReport) reportNotes(ctx context.Context) {
	for _, n := range r.Notes {
		level, eventType := slog.LevelInfo, corev1.EventTypeNormal
		if n.Warning {
			level, eventType = slog.LevelWarn, corev1.EventTypeWarning
			r.metrics.Warned(n.Pool, n.Event)
		}
		r.log.LogAttrs(ctx, level, n.Message, slog.String("pool", n.Pool), slog.String("event", n.Event),
			slog.String("key", n.Key))
		r.recordEvent(r.poolRef(n.Pool), eventType, n.Event, withKey(n.Message, n.Key))
	}
}

// reportRequests lists each resize request, and tells the pods that nodes are added for.
func (r roundReport) reportRequests(requests []Request) {
	var grown []string
	for _, request := range requests {
		resize := r.reportRequest(request)
		if len(request.Nodes) == 0 && request.Attempt.Number == 1 {
			message := fmt.Sprintf("pool %s grows from %d to %d", resize.Pool, resize.From, resize.To)
			grown = append(grown, withKey(message, resize.Key))
		}
	}
	if len(grown) == 0 {
		return
	}
	for _, pod := range r.Decision.Triggers {
		r.recordEvent(podRef(pod), corev1.EventTypeNormal, "TriggeredScaleUp", strings.Join(grown, "; "))
	}
}

func (r roundReport) reportRequest(request Request) events.Resize {
	sent, repeated := request.Attempt.Request, request.Attempt.Number > 1
	resize := events.Resize{
		Pool: request.Group.Pool, From: sent.From, To: sent.To, Remove: request.Nodes, Key: sent.Key, Reasons: []events.Reason{},
	}
	planned := slices.IndexFunc(r.Decision.Plan.Resizes, func(planned events.Resize) bool { return planned.Pool == resize.Pool })
	if planned >= 0 && !repeated {
		resize.Reasons = r.Decision.Plan.Resizes[planned].Reasons
	}
	r.addResize(resize)

	event := "ScaledUpGroup"
	message := fmt.Sprintf("resizing from %d to %d", resize.From, resize.To)
	if len(request.Nodes) > 0 {
		event = shrinkEvent(request.Group)
		message += " by removing " + strings.Join(request.Nodes, ", ")
	}
	if repeated {
		message += fmt.Sprintf(", attempt %d", request.Attempt.Number)
	} else if len(request.Nodes) == 0 {
		message += ": " + reason.Sentence(resize.Reasons)
	}
	r.recordEvent(r.poolRef(resize.Pool), corev1.EventTypeNormal, event, withKey(message, resize.Key))
	return resize
}

// reportUnsentResizes lists the dry runs, and growth that newly waits for its turn.
func (r roundReport) reportUnsentResizes() {
	for _, resize := range r.Decision.Plan.Resizes {
		if resize.DryRun {
			r.addResize(resize)
			message := fmt.Sprintf("%sresizing from %d to %d: %s", dryRunPrefix, resize.From, resize.To, reason.Sentence(resize.Reasons))
			r.recordEvent(r.poolRef(resize.Pool), corev1.EventTypeNormal, "ScaledUpGroup", message)
			continue
		}
		g := r.Decision.Ledger.Group(r.poolNamed(resize.Pool).Key)
		if g.Unsent() <= 0 || g.Target == r.targetBefore(g.Key) {
			continue
		}
		r.addResize(resize)
		if other := r.Timings.For(g).WaitsFor(r.Decision.Ledger, g, r.PlannedAt); other != nil {
			message := "growth waits for the resize of pool " + other.Pool + ": this provider takes one at a time per cluster"
			r.recordEvent(r.poolRef(g.Pool), corev1.EventTypeNormal, string(events.CodeSettling), message)
		}
	}
}

func (r *Round) targetBefore(group string) int {
	if g := r.Before.Spec.Group(group); g != nil {
		return g.Target
	}
	return 0
}

// addResize puts a resize in the reply, in place of what an earlier round said of the same one.
func (r *Report) addResize(resize events.Resize) {
	r.decided.Resizes = slices.DeleteFunc(r.decided.Resizes, func(old events.Resize) bool {
		return old.Pool == resize.Pool && (old.Key == "" || old.Key == resize.Key)
	})
	r.decided.Resizes = append(r.decided.Resizes, resize)
}

// shrinkEvent is what the Cluster Autoscaler calls the removal of the machines that a group has sent for deletion.
func shrinkEvent(g *api.Group) string {
	reason := "DeleteUnregistered"
	for _, removal := range g.Removals {
		switch {
		case removal.Phase != api.PhaseSent || removal.UID == "":
		case removal.Occupied:
			return "ScaleDown"
		default:
			reason = "ScaleDownEmpty"
		}
	}
	return reason
}

func (r roundReport) reportUnhealthy() {
	for _, pool := range r.Decision.Plan.Pools {
		i := slices.IndexFunc(pool.Reasons, func(why events.Reason) bool { return why.Code == events.CodeClusterUnhealthy })
		if i >= 0 {
			message := func() string { return pool.Reasons[i].Message }
			r.recordEventOnce(r.poolRef(pool.Name), corev1.EventTypeWarning, "ClusterUnhealthy", "", message)
		}
	}
}

func (r roundReport) reportDrains() {
	for _, d := range r.Decision.Plan.Drains {
		if listsNode(r.decided.Drains, d.Node) {
			continue
		}
		r.decided.Drains = append(r.decided.Drains, d)
		message := "removing the node: " + reason.Sentence(d.Reasons)
		if d.DryRun {
			message = dryRunPrefix + message
		} else {
			r.log.Info("drain started", "node", d.Node, "pool", d.Pool, "reason", d.Reasons[0].Code)
		}
		r.recordEvent(r.nodeRef(d.Node, d.Pool), corev1.EventTypeNormal, "ScaleDown", message)
	}
}

// reportCancellations lists the replacements and drains that were called off.
func (r roundReport) reportCancellations() {
	for _, replacement := range r.Decision.Plan.Replacements {
		if replacement.Phase != events.ReplacementCalledOff {
			continue
		}
		r.decided.Replacements = append(r.decided.Replacements, replacement)
		why := replacement.Reasons[0]
		r.log.Warn("replacement called off", "nodes", replacement.Remove, "reason", why.Code, "message", why.Message)
		message := "its replacement is called off: " + reason.Sentence(replacement.Reasons)
		for _, name := range replacement.Remove {
			if r.Survey.Node(name) != nil {
				r.recordEvent(r.nodeRef(name, ""), corev1.EventTypeWarning, "ScaleDownFailed", message)
			}
		}
	}
	for _, d := range r.Decision.Plan.CalledOff {
		r.decided.CalledOff = append(r.decided.CalledOff, d)
		r.log.Info("drain called off", "node", d.Node, "pool", d.Pool, "reason", d.Reasons[0].Code,
			"message", d.Reasons[0].Message)
		r.recordEvent(r.nodeRef(d.Node, d.Pool), corev1.EventTypeWarning, "ScaleDownFailed",
			"the node stays: "+reason.Sentence(d.Reasons))
	}
}

// reportDeadlines gives notice to each pod that a forced removal will hit.
func (r roundReport) reportDeadlines() {
	for _, deadline := range r.Decision.Deadlines {
		at := display.Time(deadline.At)
		message := func() string {
			return fmt.Sprintf("node %s is to be removed: from %s the pod is ended whatever protects it", deadline.Node.Name, at)
		}
		for _, pod := range deadline.Node.Pods {
			if !pod.DaemonOrMirror && !pod.Terminating {
				r.recordEventOnce(podRef(pod), corev1.EventTypeWarning, "RemovalDeadline", at, message)
			}
		}
	}
}

// reportWarnings puts each of the plan's warnings on its object, as a Kubernetes Event.
func (r roundReport) reportWarnings() {
	for _, w := range r.Decision.Plan.Warnings {
		r.recordEventOnce(objectRef(w.Object), corev1.EventTypeWarning, string(w.Code), w.Object, func() string {
			return w.Message
		})
	}
}

func withKey(message, key string) string {
	if key == "" {
		return message
	}
	return message + " (key " + key + ")"
}
