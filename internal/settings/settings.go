// Package settings reads the environment variables of the sluice command, but for those of the
// providers. Each function reads one group of them, makes no request, and names a bad variable in its error.
package settings

import (
	"errors"
	"fmt"
	"time"

	"github.com/kelseyhightower/envconfig"

	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/source"
)

// prefix begins the names of Sluice's own variables. Their fields must not have
// an envconfig tag, or envconfig would also read the name without the prefix.
const prefix = "SLUICE"

// platformSettings are the variables that Knative sets. They have no prefix.
//
// +settings - Sending events
type platformSettings struct {
	// Service is set by Knative Serving. No caller then counts as local.
	Service string `envconfig:"K_SERVICE"`
	// Sink is the URL that `sluice source` posts to, and `sluice serve` its own events. A SinkBinding sets it, and the next two.
	Sink string `envconfig:"K_SINK"`
	// Overrides holds extensions for every event, as `{"extensions":{"cluster":"prod"}}`.
	Overrides string `envconfig:"K_CE_OVERRIDES"`
	// CACerts holds PEM certificates to trust for the sink, beside the system's.
	CACerts string `envconfig:"K_CA_CERTS"`
}

// load reads one group of settings. Its error names the variable.
func load[T any](prefix string) (T, error) {
	var settings T
	err := envconfig.Process(prefix, &settings)
	if bad, ok := errors.AsType[*envconfig.ParseError](err); ok {
		err = fmt.Errorf("%s is %.60q: %w", bad.KeyName, bad.Value, bad.Err)
	}
	return settings, err
}

type period time.Duration

func (p *period) Decode(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("want a positive duration such as 30s")
	}
	*p = period(d)
	return nil
}

// Engine returns the timings of a pass.
func Engine() (engine.Settings, error) {
	s, err := load[engine.Settings](prefix)
	if err != nil {
		return s, err
	}
	return s, s.Validate()
}

// sourceSettings are those of `sluice source` alone.
//
// +settings SLUICE Sending events
type sourceSettings struct {
	// Resync is the longest time without a tick.
	Resync period `default:"5m"`
	// TickGap is the least time between two ticks for changes that can wait, such as a pod's end.
	TickGap period `split_words:"true" default:"2s"`
	// SendTimeout bounds one request of the source. Keep it above SLUICE_PASS_TIMEOUT.
	SendTimeout period `split_words:"true" default:"1m"`
}

// Source returns the settings of the event source. The caller adds its clients and its log.
func Source() (source.Config, error) {
	own, err := load[sourceSettings](prefix)
	if err != nil {
		return source.Config{}, err
	}
	to, err := Sink()
	return source.Config{
		Sink: to.URL, Overrides: to.Overrides, CACerts: to.CACerts, TokenFile: to.TokenFile,
		Resync: time.Duration(own.Resync), Timeout: time.Duration(own.SendTimeout), DeferredGap: time.Duration(own.TickGap),
	}, err
}
