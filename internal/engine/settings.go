package engine

import (
	"fmt"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/provider"
)

// Settings are the engine's timings and switches. Every replica of an install must have the
// same. The tags are read by envconfig, under the prefix SLUICE.
//
// +settings SLUICE Planning and timings
type Settings struct {
	// AttemptLifetime is how long a replica has to send a resize request that it has recorded in the Ledger.
	AttemptLifetime time.Duration `split_words:"true" default:"15s"`
	// Poll is the shortest gap between two reads of a group that is changing.
	Poll time.Duration `default:"5s"`
	// Refresh is how old a reading of an idle group may get. At least SLUICE_POLL.
	Refresh time.Duration `default:"10m"`
	// ProvisionTimeout is how long a requested or starting node counts as capacity.
	ProvisionTimeout time.Duration `split_words:"true" default:"15m"`
	// BuildTimeout replaces SLUICE_PROVISION_TIMEOUT while the provider reports a machine as building. 0 turns that off.
	BuildTimeout time.Duration `split_words:"true" default:"3h"`
	// AheadTimeout is how long a workload's missing replicas count as demand while none is created. `0s` counts only pods that exist.
	AheadTimeout time.Duration `split_words:"true" default:"2m"`
	// Backoff is the first pause after a pool or a drain fails. It grows with each failure. At least SLUICE_POLL.
	Backoff time.Duration `default:"5m"`
	// TaintDelay is how long a drain waits after tainting a node, in case the scheduler still binds a pod there.
	TaintDelay time.Duration `split_words:"true" default:"5s"`
	// Gather is how long a drained node, or a burst of pods, waits for others to share its resize request.
	Gather time.Duration `default:"10s"`
	// DrainTimeout is how long a drain may go without progress, beyond its pods' grace periods.
	// At least SLUICE_POLL plus the longer of SLUICE_TAINT_DELAY and SLUICE_GATHER.
	DrainTimeout time.Duration `split_words:"true" default:"5m"`
	// PassTimeout bounds one pass.
	PassTimeout time.Duration `split_words:"true" default:"25s"`
	// Steer nominates waiting pods to the nodes that are added for them. In the chart, use the value steer.
	Steer bool `default:"false"`
}

// DefaultSettings returns the settings that the tags above give.
func DefaultSettings() Settings {
	return Settings{
		AttemptLifetime: 15 * time.Second, Poll: 5 * time.Second, Refresh: 10 * time.Minute,
		ProvisionTimeout: 15 * time.Minute, AheadTimeout: 2 * time.Minute, Backoff: 5 * time.Minute, TaintDelay: 5 * time.Second,
		Gather: 10 * time.Second, DrainTimeout: 5 * time.Minute, PassTimeout: 25 * time.Second, BuildTimeout: 3 * time.Hour,
	}
}

// Validate names the variable of the first setting that cannot work.
func (s Settings) Validate() error {
	for _, setting := range []struct {
		name         string
		value, least time.Duration
	}{
		{"ATTEMPT_LIFETIME", s.AttemptLifetime, 100 * time.Millisecond},
		{"POLL", s.Poll, 10 * time.Millisecond},
		{"REFRESH", s.Refresh, s.Poll},
		{"PROVISION_TIMEOUT", s.ProvisionTimeout, time.Second},
		{"BUILD_TIMEOUT", s.BuildTimeout, 0},
		{"AHEAD_TIMEOUT", s.AheadTimeout, 0},
		{"BACKOFF", s.Backoff, s.Poll},
		{"TAINT_DELAY", s.TaintDelay, 0},
		{"GATHER", s.Gather, 0},
		{"DRAIN_TIMEOUT", s.DrainTimeout, max(s.TaintDelay, s.Gather) + s.Poll},
		{"PASS_TIMEOUT", s.PassTimeout, time.Second},
	} {
		if setting.value < setting.least {
			return fmt.Errorf("SLUICE_%s is %s, but must be at least %s", setting.name, setting.value, setting.least)
		}
	}
	return nil
}

func (s Settings) timing() plan.Timing {
	return plan.Timing{
		ProvisionTimeout: s.ProvisionTimeout, AheadTimeout: s.AheadTimeout, Steer: s.Steer,
		TaintDelay: s.TaintDelay, Gather: s.Gather, DrainTimeout: s.DrainTimeout, Backoff: s.Backoff,
	}
}

func (s Settings) ledgerTimings(providers map[api.Cloud]provider.Provider) ledger.Timings {
	common := ledger.Rules{
		Lifetime: s.AttemptLifetime, Poll: s.Poll, Refresh: s.Refresh, Backoff: s.Backoff,
		ProvisionTimeout: s.ProvisionTimeout, BuildTimeout: s.BuildTimeout,
	}
	settle := map[api.Cloud]time.Duration{}
	for cloud, p := range providers {
		settle[cloud] = p.Settle()
	}
	return ledger.Timings{Common: common, Settle: settle}
}
