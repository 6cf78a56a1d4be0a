package pool

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone files

	cron "github.com/netresearch/go-cron"

	"sluice.dev/sluice/internal/api"
)

// window is a time that recurs. The zero window is always open.
type window struct {
	opens  *cron.SpecSchedule
	zone   *time.Location
	length time.Duration
}

// parseWindow's error begins with the name of the field.
func parseWindow(spec api.Window) (w window, err error) {
	if spec == (api.Window{}) {
		return w, nil
	}
	// Local would be that of whichever machine plans.
	w.zone, err = time.LoadLocation(spec.TimeZone)
	if err != nil || spec.TimeZone == "Local" {
		return w, fmt.Errorf("timeZone: %q must be a zone such as Europe/Paris or UTC", spec.TimeZone)
	}
	w.length, err = spec.Duration.Value(0)
	if err != nil {
		return w, inField("duration", err)
	}
	if w.length < time.Minute {
		return w, fmt.Errorf("duration: %q must be at least 1m", spec.Duration)
	}
	w.opens, err = parseCron(spec.Cron)
	if err != nil {
		return w, fmt.Errorf("cron: %q must have five fields, such as 0 7 * * 1-5: %w", spec.Cron, err)
	}
	return w, nil
}

// NextOpening returns the first time after t that a cron line names, in a time zone.
func NextOpening(line, zone string, t time.Time) (time.Time, error) {
	w, err := parseWindow(api.Window{Cron: line, TimeZone: zone, Duration: "1m"})
	if err != nil {
		return time.Time{}, err
	}
	next := w.next(t)
	if next.IsZero() {
		return next, errors.New("cron: that day is years away")
	}
	return next, nil
}

func parseCron(line string) (*cron.SpecSchedule, error) {
	line = strings.TrimSpace(line)
	if strings.Contains(line, "=") {
		return nil, errors.New("the zone belongs in timeZone")
	}
	// As in a CronJob, a day may match either of its two fields.
	parser := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom)
	schedule, err := parser.Parse(line)
	if err != nil {
		return nil, err
	}
	spec, fixed := schedule.(*cron.SpecSchedule)
	if !fixed {
		return nil, errors.New("it names no time of day")
	}
	if schedule.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("that day never comes")
	}
	return spec, nil
}

// at reports whether the window is open, and when that may change. Zero is never.
func (w window) at(now time.Time) (open bool, until time.Time) {
	if w.opens == nil {
		return true, time.Time{}
	}
	start := w.next(now.Add(-w.length))
	if start.IsZero() || start.After(now) {
		return false, start
	}
	return true, start.Add(w.length)
}

// everyHour has a bit for each hour of the day.
const everyHour = 1<<24 - 1

// next returns the first opening after t, or zero. A time of day opens once, even
// if the clocks skip or repeat it. The library would lose or double some of those,
// so it is asked about a calendar without changes.
func (w window) next(t time.Time) time.Time {
	if w.opens.Hour&everyHour == everyHour {
		return w.opens.Next(t.In(w.zone))
	}
	const day = 24 * time.Hour
	wall := t.UTC().Add(min(w.offset(t), w.offset(t.Add(-day))))
	for wall = w.opens.Next(wall); !wall.IsZero(); wall = w.opens.Next(wall) {
		// The earlier offset holds, unless only the later one gives this time of day.
		before, after := w.offset(wall.Add(-day)), w.offset(wall.Add(day))
		start := wall.Add(-before)
		if w.offset(start) != before && w.offset(wall.Add(-after)) == after {
			start = wall.Add(-after)
		}
		if start.After(t) {
			return start
		}
	}
	return time.Time{}
}

func (w window) offset(t time.Time) time.Duration {
	_, seconds := t.In(w.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// schedule is a minimum that holds during a window.
type schedule struct {
	window
	nodes int
}

// parseSchedule's error begins with the name of the field.
func parseSchedule(spec api.Schedule) (schedule, error) {
	w, err := parseWindow(spec.Window)
	switch {
	case err != nil:
	case w.opens == nil:
		err = errors.New("cron: is required")
	case spec.MinNodes < 0:
		err = inField("minNodes", errNegative)
	}
	return schedule{w, int(spec.MinNodes)}, err
}
