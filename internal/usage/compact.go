package usage

import (
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/internal/api"
)

// Bounds of the record.
const (
	MaxPeriods = 300
	MaxDays    = 93
	// maxBytes leaves room within etcd's limit for the History's removals.
	maxBytes = 300 << 10
	// periodBytes and poolBytes are about the most that a period and an entry of it take in JSON, names aside.
	periodBytes, poolBytes = 200, 250
)

// compact brings the periods within their bounds. The older they are, the longer they get.
func compact(periods []api.UsagePeriod, now time.Time) []api.UsagePeriod {
	periods = slices.DeleteFunc(periods, func(p api.UsagePeriod) bool { return now.Sub(p.To.Time) > MaxDays*24*time.Hour })
	for len(periods) > MaxPeriods || bytesOf(periods) > maxBytes {
		i := shortestPair(periods, now)
		if i < 0 {
			periods = periods[1:]
			continue
		}
		periods = slices.Replace(periods, i, i+2, Join(periods[i], periods[i+1]))
	}
	return periods
}

func bytesOf(periods []api.UsagePeriod) (n int) {
	for _, period := range periods {
		n += periodBytes
		for _, p := range period.Pools {
			n += poolBytes + len(p.Name)
		}
	}
	return n
}

// shortestPair returns the first of the two neighbours within one month that are shortest for their age, or -1.
func shortestPair(periods []api.UsagePeriod, now time.Time) int {
	best, least := -1, 0.0
	for i := range len(periods) - 1 {
		from, to := periods[i].From.Time, periods[i+1].To.Time
		blur := to.Sub(from).Hours() / (now.Sub(to).Hours() + 24)
		if MonthOf(from).Equal(MonthOf(periods[i+1].From.Time)) && (best < 0 || blur < least) {
			best, least = i, blur
		}
	}
	return best
}

// Join sums up periods, of which there must be at least one, oldest first.
func Join(periods ...api.UsagePeriod) api.UsagePeriod {
	sum := api.UsagePeriod{From: periods[0].From, To: periods[len(periods)-1].To}
	for _, period := range periods {
		sum.Hours = plus(sum.Hours, period.Hours)
		sum.TrialHours = plus(sum.TrialHours, period.TrialHours)
		sum.Saved = plus(sum.Saved, period.Saved)
		for _, p := range period.Pools {
			i, found := slices.BinarySearchFunc(sum.Pools, p, func(a, b api.PoolUsage) int { return strings.Compare(a.Name, b.Name) })
			if !found {
				sum.Pools = slices.Insert(sum.Pools, i, api.PoolUsage{Name: p.Name})
			}
			add(&sum.Pools[i].Held, p.Held)
			add(&sum.Pools[i].Observed, p.Observed)
			add(&sum.Pools[i].WouldHold, p.WouldHold)
		}
	}
	return sum
}

func add(sum *api.NodeUsage, u api.NodeUsage) {
	sum.Hours = plus(sum.Hours, u.Hours)
	sum.Unpriced = plus(sum.Unpriced, u.Unpriced)
	sum.Cost = plus(sum.Cost, u.Cost)
}

func plus(a, b api.Decimal) api.Decimal { return amount(a.Float() + b.Float()) }
