package disruption

import (
	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
)

func poolOnHold(s *subject) *state.Block { return state.BlockFor(s.pool.Object, s.pool.Hold) }

func growOnlyMode(s *subject) *state.Block {
	if s.pool.Spec.Mode != api.ModeGrowOnly {
		return nil
	}
	return state.Blockf(events.CodeGrowOnly, s.pool.Object, "pool %s is in mode GrowOnly", s.pool.Name)
}

func unusableSetting(s *subject) *state.Block {
	return state.BlockFor(s.pool.Object, s.pool.KeepsNodes)
}

func providerOnlyGrows(s *subject) *state.Block {
	if s.MembersInDoubt(s.pool) {
		return nil // that passes, so it only puts off a start
	}
	return state.BlockFor(s.pool.Object, s.pool.Record.Reading.GrowOnly)
}

func clusterUnhealthy(s *subject) *state.Block { return state.BlockOf(s.Halts.Unhealthy) }

func otherAutoscaler(s *subject) *state.Block { return state.BlockOf(s.Contested(s.pool)) }

func shrinkBackingOff(s *subject) *state.Block {
	return s.BackingOff(s.pool.Object, s.pool.Record.ShrinkBackoff)
}

func observeMode(s *subject) *state.Block { return s.pool.NotActing() }

func membersInDoubt(s *subject) *state.Block {
	if !s.MembersInDoubt(s.pool) {
		return nil
	}
	return state.BlockFor(s.pool.Object, s.pool.Record.Reading.GrowOnly)
}

func providerOutage(s *subject) *state.Block { return state.BlockFor(s.pool.Object, s.pool.Outage()) }

func sizeInDoubt(s *subject) *state.Block {
	if !s.pool.SizeInDoubt() {
		return nil
	}
	return state.Blockf(events.CodeDrift, s.pool.Object, "the size of pool %s is in doubt", s.pool.Name)
}

func membershipUnchecked(s *subject) *state.Block {
	if !s.Unchecked[s.pool.Key] {
		return nil
	}
	return state.Blockf(events.CodeProviderUnavailable, s.pool.Object,
		"the provider has not yet confirmed that the node is a member")
}

func kindUnreadable(s *subject) *state.Block {
	if !s.cause.SavesMoney {
		return nil
	}
	return s.Unreadable()
}
