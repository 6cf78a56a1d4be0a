package pool

import (
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/api"
)

const (
	// maxWindowText bounds what a pod's annotation costs to read.
	maxWindowText = 300
	// The search for a common opening ends after this long, or this many steps.
	overlapHorizon  = 5 * 366 * 24 * time.Hour
	maxOverlapSteps = 1000
)

// PodWindow is when a pod may be evicted.
type PodWindow struct{ window }

// ParsePodWindow reads the value of a pod's annotation.
func ParsePodWindow(text string) (PodWindow, error) {
	if len(text) > maxWindowText {
		return PodWindow{}, fmt.Errorf("it is longer than %d characters", maxWindowText)
	}
	var spec api.Window
	if yaml.UnmarshalStrict([]byte(text), &spec) != nil {
		return PodWindow{}, errors.New("it is not YAML with the keys cron, duration and timeZone")
	}
	if spec.Cron == "" {
		return PodWindow{}, errors.New("cron: is required")
	}
	w, err := parseWindow(spec)
	return PodWindow{w}, err
}

// OpenThrough reports whether the window is open from one time to another.
func (w PodWindow) OpenThrough(from, to time.Time) bool {
	open, until := w.at(from)
	for open && !until.After(to) { // openings may overlap
		open, until = w.at(until)
	}
	return open
}

// CommonOpening returns the first time from now on at which all the windows are open.
// If it finds none, it returns how far it has searched.
func CommonOpening(windows []PodWindow, now time.Time) (at time.Time, found bool) {
	at = now
	horizon := now.Add(overlapHorizon)
	for range maxOverlapSteps {
		latest := at
		for _, w := range windows {
			open, opens := w.at(at)
			switch {
			case open:
			case opens.IsZero() || opens.After(horizon):
				return horizon, false
			case opens.After(latest):
				latest = opens
			}
		}
		if latest.Equal(at) {
			return at, true
		}
		at = latest
	}
	return at, false
}
