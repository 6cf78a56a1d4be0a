// Package usage keeps and reads the record of what the Pools have held and cost. It does no I/O.
//
// A sample says how the Pools stand, and holds until the next. The time between the two becomes
// a period of sums. Old periods are joined, which keeps the record small and its sums exact.
package usage

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/internal/api"
)

const (
	// ConfirmAfter is when a sample is stored though nothing has changed. Without that,
	// a cluster at rest could not be told from one that Sluice did not watch.
	ConfirmAfter = time.Hour
	// holdsFor is how long a sample is believed. What follows is a gap.
	holdsFor = 2 * ConfirmAfter
)

// Same reports whether two samples differ only in their times.
func Same(a, b *api.UsageSample) bool {
	return a.Replacing == b.Replacing && slices.Equal(a.Pools, b.Pools)
}

// Record adds a sample to a History, and reports whether that has changed it.
// A sample that another replica's has overtaken changes nothing.
func Record(h *api.HistorySpec, sample api.UsageSample, currency string) (changed bool) {
	u := h.Usage
	// Sums in two currencies cannot be added.
	if u == nil || currency != "" && u.Currency != "" && currency != u.Currency {
		h.Usage = &api.Usage{Currency: currency, Latest: sample}
		return true
	}
	age := sample.At.Sub(u.Latest.At.Time)
	if age <= 0 || age < ConfirmAfter && Same(&u.Latest, &sample) {
		return false
	}
	u.Periods = compact(Until(u, sample.At.Time), sample.At.Time)
	u.Fewer = fewerAfter(u, &sample, h.Removals)
	u.SavingPerHour = api.DecimalOf(savingOf(u.Fewer))
	u.Currency = cmp.Or(currency, u.Currency)
	u.Latest = sample
	return true
}

// Until returns the periods of a record, with those from its latest sample until now.
func Until(u *api.Usage, now time.Time) []api.UsagePeriod {
	periods := slices.Clone(u.Periods)
	from := u.Latest.At.Time
	end := api.Earliest(now, from.Add(holdsFor))
	saving := max(0, u.SavingPerHour.Float())
	for from.Before(end) {
		to := api.Earliest(end, MonthOf(from).AddDate(0, 1, 0))
		periods = append(periods, periodOf(&u.Latest, saving, from, to))
		from, saving = to, 0 // each month starts its savings anew
	}
	return periods
}

// MonthOf returns the start of the calendar month around t, in UTC.
func MonthOf(t time.Time) time.Time {
	year, month, _ := t.UTC().Date()
	return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
}

func periodOf(sample *api.UsageSample, savingPerHour float64, from, to time.Time) api.UsagePeriod {
	hours := to.Sub(from).Hours()
	period := api.UsagePeriod{From: api.At(from), To: api.At(to), Hours: amount(hours), Saved: amount(savingPerHour * hours)}
	for _, p := range sample.Pools {
		used := api.PoolUsage{Name: p.Name, Held: nodeUsage(p.Nodes, hours, p.Price)}
		if p.Observed {
			period.TrialHours = period.Hours
			used.Observed, used.WouldHold = used.Held, nodeUsage(p.WouldHold, hours, p.Price)
		}
		if p.Nodes+p.WouldHold > 0 {
			period.Pools = append(period.Pools, used)
		}
	}
	return period
}

func nodeUsage(nodes int, hours float64, price api.Decimal) api.NodeUsage {
	hours *= float64(nodes)
	if price == "" {
		return api.NodeUsage{Hours: amount(hours), Unpriced: amount(hours)}
	}
	return api.NodeUsage{Hours: amount(hours), Cost: amount(hours * price.Float())}
}

// amount leaves out a zero.
func amount(v float64) api.Decimal {
	if v == 0 {
		return ""
	}
	return api.DecimalOf(v)
}
