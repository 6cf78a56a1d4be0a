package pool

import (
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/internal/api"
)

// openings follows a window from one moment to another by its own wake-ups, and
// checks at every quarter of an hour between them that nothing was slept through.
func openings(t *testing.T, spec api.Window, from, to string) string {
	t.Helper()
	w, err := parseWindow(spec)
	if err != nil {
		t.Fatal(err)
	}
	now, _ := time.Parse(time.DateTime, from)
	end, _ := time.Parse(time.DateTime, to)
	var spans []string
	for now.Before(end) {
		open, until := w.at(now)
		for between := now; between.Before(until); between = between.Add(15 * time.Minute) {
			if is, _ := w.at(between); is != open {
				t.Errorf("at %s it is open: %t, but no wake-up was due before %s", between, is, until)
			}
		}
		if open {
			spans = append(spans, now.UTC().Format("02 15:04")+"-"+until.UTC().Format("15:04"))
		}
		now = until
	}
	return strings.Join(spans, ", ")
}

func TestWindowsFollowTheLocalClockThroughItsChanges(t *testing.T) {
	for name, c := range map[string]struct {
		api.Window
		from, to, want string
	}{
		"office hours move in UTC": {
			api.Window{Cron: "0 7 * * 1-5", Duration: "10h", TimeZone: "Europe/Paris"},
			"2026-03-27 00:00:00", "2026-03-31 00:00:00", "27 06:00-16:00, 30 05:00-15:00",
		},
		"a time that is skipped opens all the same": {
			api.Window{Cron: "30 2 * * *", Duration: "1h", TimeZone: "Europe/Paris"},
			"2026-03-28 00:00:00", "2026-03-31 00:00:00", "28 01:30-02:30, 29 01:30-02:30, 30 00:30-01:30",
		},
		"a time that comes twice opens once": {
			api.Window{Cron: "30 2 * * *", Duration: "15m", TimeZone: "Europe/Paris"},
			"2026-10-24 00:00:00", "2026-10-27 00:00:00", "24 00:30-00:45, 25 00:30-00:45, 26 01:30-01:45",
		},
		"every hour includes the one that is repeated": {
			api.Window{Cron: "0 * * * *", Duration: "15m", TimeZone: "Europe/Paris"},
			"2026-10-24 23:30:00", "2026-10-25 02:30:00", "25 00:00-00:15, 25 01:00-01:15, 25 02:00-02:15",
		},
		"the length is elapsed time": {
			api.Window{Cron: "0 22 * * 6", Duration: "8h", TimeZone: "America/New_York"},
			"2026-10-31 00:00:00", "2026-11-02 00:00:00", "01 02:00-10:00",
		},
		"a midnight that is skipped": {
			api.Window{Cron: "@daily", Duration: "1h", TimeZone: "America/Santiago"},
			"2026-09-05 00:00:00", "2026-09-08 00:00:00", "05 04:00-05:00, 06 04:00-05:00, 07 03:00-04:00",
		},
		"either field names a day": {
			api.Window{Cron: "0 0 7 * 5", Duration: "1h"},
			"2026-01-05 00:00:00", "2026-01-12 00:00:00", "07 00:00-01:00, 09 00:00-01:00",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := openings(t, c.Window, c.from, c.to); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
