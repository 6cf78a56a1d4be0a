package engine

import "time"

// Settings are the engine's timings. Every replica of an install must have the
// same. The tags are read by envconfig, under the prefix SLUICE.
type Settings struct {
	// AttemptLifetime is how long a claim permits its one request.
	AttemptLifetime time.Duration `split_words:"true" default:"15s"`
	// Poll is the shortest gap between two reads of a group that is changing.
	Poll time.Duration `default:"5s"`
	// Refresh is how old a reading of an idle group may get.
	Refresh time.Duration `default:"10m"`
	// ProvisionTimeout is how long an ordered or starting node counts as room.
	ProvisionTimeout time.Duration `split_words:"true" default:"15m"`
	// Backoff is the first pause after a pool fails. It doubles up to six times that.
	Backoff time.Duration `default:"5m"`
	// TaintDelay is how long a taint stands before the node's pods are trusted to be all.
	TaintDelay time.Duration `split_words:"true" default:"5s"`
	// Gather is how long a drained node waits for others to share its payload.
	Gather time.Duration `default:"10s"`
	// DrainTimeout is how long a drain may go without progress, beyond its pods' grace periods.
	DrainTimeout time.Duration `split_words:"true" default:"5m"`
	// PassTimeout bounds one pass.
	PassTimeout time.Duration `split_words:"true" default:"25s"`
}

// DefaultSettings returns the settings that the tags above give.
func DefaultSettings() Settings {
	return Settings{
		AttemptLifetime: 15 * time.Second, Poll: 5 * time.Second, Refresh: 10 * time.Minute,
		ProvisionTimeout: 15 * time.Minute, Backoff: 5 * time.Minute, TaintDelay: 5 * time.Second,
		Gather: 10 * time.Second, DrainTimeout: 5 * time.Minute, PassTimeout: 25 * time.Second,
	}
}
