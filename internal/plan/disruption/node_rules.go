package disruption

import (
	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

func noPool(s *subject) *state.Block {
	switch pools := s.node.SelectedBy; len(pools) {
	case 0:
		return state.Blockf(events.CodeNoPool, "", "no Pool selects this node")
	case 1:
		return nil
	default:
		return state.Blockf(events.CodeAmbiguousPool, reason.Pool(pools[1].Name),
			"both pool %s and pool %s select this node", pools[0].Name, pools[1].Name)
	}
}

func notAMember(s *subject) *state.Block {
	if !s.pool.Record.IsNonMember(s.node.Name) {
		return nil
	}
	return state.Blockf(events.CodeNotAMember, s.pool.Object, "the provider does not list this node in %s", s.pool.Key)
}

func beingDeleted(s *subject) *state.Block {
	if !s.node.Deleting {
		return nil
	}
	return state.Blockf(events.CodeNotAMember, reason.Node(s.node.Name), "someone is deleting the Node")
}

func scaleDownDisabled(s *subject) *state.Block {
	if s.node.Pinned == "" {
		return nil
	}
	return state.Blockf(events.CodeScaleDownDisabled, reason.Node(s.node.Name), "the node is annotated %s", s.node.Pinned)
}

func capacityMissing(s *subject) *state.Block {
	if s.node.Outlook() != state.AwaitsCapacity {
		return nil
	}
	if cause := CauseFor(s.node.Replacing()); cause.AddsFirst() {
		return state.Blockf(events.CodeAwaitingReplacement, s.pool.Object,
			"the node goes once its successor is Ready: %s", cause.explain(s.View, s.node))
	}
	return state.Blockf(events.CodeWaitingForRoom, s.pool.Object,
		"pool %s is retiring, and capacity for this node's pods is not there yet", s.pool.Name)
}

func soleWayToVolume(s *subject) *state.Block { return SoleWayToVolume(s.View, s.node) }

// SoleWayToVolume is the blocker of that name. It is asked again with each further
// node that goes, since a volume that several reach is lost with the last of them.
func SoleWayToVolume(v *state.View, n *state.Node) *state.Block {
	return dataOnNode(v.VolumeLostWith(n))
}

// hostVolume keeps the node on whose disk a pod has its claimed volume, whatever becomes of the pod.
func hostVolume(s *subject) *state.Block {
	for _, pod := range s.pods() {
		if pod.Mounts == nil || pod.DaemonOrMirror {
			continue
		}
		if volume := s.HostVolumeOf(pod); volume != nil {
			return dataOnNode(volume)
		}
	}
	return nil
}

func dataOnNode(volume *state.ClaimedVolume) *state.Block {
	if volume == nil {
		return nil
	}
	return state.Blockf(events.CodeLocalVolume, volume.Object(),
		"the node is the only way to volume %s of claim %s", volume.Name, volume.Claim).
		WaivedBy("move the data, or give it up with the annotation " + api.AllowDataLossAnnotation + "=true on either, " +
			"and remove the pods that use it")
}

// drainBackingOff leaves a node alone after a drain that failed. One that has
// become empty since has nothing left to fail on.
func drainBackingOff(s *subject) *state.Block {
	if len(s.Record.Expectations) == 0 {
		return nil
	}
	object := reason.Node(s.node.Name)
	for _, kind := range []api.ExpectationKind{api.PodsStayAway, api.DrainEnds} {
		last := s.FailureOf(kind, object)
		if !last.Active(s.Now) || last.Reason.Code != events.CodeDrainStalled && s.PodsLeft(s.node) == 0 {
			continue
		}
		return state.Blockf(last.Reason.Code, object, "its last drain failed, and the next is at %s at the earliest: %s",
			display.Time(last.Until.Time), last.Reason.Message).EndingAt(last.Until.Time)
	}
	return nil
}

func atMinimum(s *subject) *state.Block {
	if s.node.Spare() > 0 || s.node.Replacing() != "" {
		return nil
	}
	return s.pool.AtMin()
}

// belowMinimum is atMinimum for a node that its pool's target no longer counts.
func belowMinimum(s *subject) *state.Block {
	if s.node.Spare() >= 0 {
		return nil
	}
	return s.pool.AtMin()
}

// paidFor keeps a node that is merely unneeded until its month is nearly over. It costs
// nothing until then, and can take the pods of nodes that do.
func paidFor(s *subject) *state.Block {
	if !s.pool.BilledMonthly() || !s.cause.Timed || s.pool.Surplus() > 0 {
		return nil
	}
	// Its delay starts in time to end with the month.
	delay := s.pool.ScaleDown.After
	until := s.node.PaidUntil(s.Now, delay)
	if !until.After(s.Now) {
		return nil
	}
	return state.Blockf(events.CodePaidFor, s.pool.Object,
		"pool %s is billed monthly, so the node stays until %s; to remove it sooner, annotate it %s=true",
		s.pool.Name, display.Time(until.Add(delay)), api.RemoveAnnotation).EndingAt(until)
}

// causeWithdrawn lets the drain of an annotated node go on, whatever it started for.
func causeWithdrawn(s *subject) *state.Block {
	if s.cause.withdrawn == nil || s.node.RemoveRequested {
		return nil
	}
	return s.cause.withdrawn(s.View, s.node)
}
