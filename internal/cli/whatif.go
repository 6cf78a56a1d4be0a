package cli

import (
	"errors"
	"fmt"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/whatif"
)

// ErrCheckFailed tells an answer that fails one of the [Checks] from a command that could not answer.
var ErrCheckFailed = errors.New("check failed")

// The values of Checks.Stuck.
const (
	AnyStuck = "any"
	NewStuck = "new"
)

// Checks say when a what-if fails. The zero value never does.
type Checks struct {
	Stuck string
	// RisePerHour is the most by which the bill may rise, or nil.
	RisePerHour *float64
}

// ParseChecks reads the flags. A sum without a unit is for a month.
func ParseChecks(stuck, rise string) (Checks, error) {
	checks := Checks{Stuck: stuck}
	if stuck != "" && stuck != AnyStuck && stuck != NewStuck {
		return checks, fmt.Errorf("--fail-on-stuck: %q is not %s or %s", stuck, AnyStuck, NewStuck)
	}
	if rise == "" {
		return checks, nil
	}
	figure, unit, _ := strings.Cut(rise, "/")
	hours := map[string]float64{"": display.HoursPerMonth, "month": display.HoursPerMonth, "hour": 1, "h": 1}[unit]
	sum, err := api.Decimal(figure).Value(0)
	if err != nil || figure == "" || hours == 0 {
		return checks, fmt.Errorf("--fail-on-rise: %q is not a sum such as 50/month or 0.07/hour", rise)
	}
	checks.RisePerHour = new(sum / hours)
	return checks, nil
}

// whatIf follows the files' change, if they make one.
func (s *subject) whatIf() render.WhatIf {
	answer := render.WhatIf{Files: s.files}
	if s.change != nil {
		answer.Forecast = whatif.Follow(s.With(s.Underneath).Input, s.Input, s.change)
	}
	return answer
}

// judge goes by the pods that are stuck now if there is no forecast.
func (c Checks) judge(forecast *whatif.Forecast, stuckNow []events.Stuck) error {
	if forecast == nil {
		forecast = &whatif.Forecast{RisePerHour: new(0.0)}
		for _, s := range stuckNow {
			forecast.StuckPods += max(1, s.Replicas)
		}
	}
	var failures []error
	failf := func(format string, args ...any) {
		failures = append(failures, fmt.Errorf("%w: %s", ErrCheckFailed, fmt.Sprintf(format, args...)))
	}
	switch {
	case c.Stuck == AnyStuck && forecast.StuckPods > 0:
		failf("%s would be stuck", reason.Count(forecast.StuckPods, "pod"))
	case c.Stuck == NewStuck && forecast.NewlyStuck > 0:
		failf("the files would leave %s stuck", reason.Count(forecast.NewlyStuck, "pod"))
	}
	monthly := func(perHour float64) string { return display.Money(perHour*display.HoursPerMonth, forecast.Currency) }
	switch unpriced := forecast.Unpriced(); {
	case c.RisePerHour == nil:
	case len(unpriced) > 0:
		failf("the rise is not known without a price for the pools %s: set spec.pricePerHour", display.Some(unpriced, 5))
	case forecast.RisePerHour != nil && *forecast.RisePerHour > *c.RisePerHour+1e-9:
		failf("the bill would rise by %s a month, which is more than %s", monthly(*forecast.RisePerHour), monthly(*c.RisePerHour))
	}
	return errors.Join(failures...)
}

// needFiles keeps a check from passing because it has been given nothing to look at.
func (c Checks) needFiles(in Inputs) error {
	if len(in.Files) == 0 && (c.Stuck == NewStuck || c.RisePerHour != nil) {
		return errors.New("--fail-on-rise and --fail-on-stuck=new judge a change: give it with -f")
	}
	return nil
}
