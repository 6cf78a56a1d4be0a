package bill

import (
	"math"
	"slices"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/usage"
)

// Month is the calendar month so far, in UTC.
type Month struct {
	From time.Time `json:"from"`
	// Hours is how much of it is on record, and MissingHours how much is not. Those are in no sum.
	Hours        float64 `json:"hours"`
	MissingHours float64 `json:"missingHours"`
	Use
	// Projected is the whole month: what is on record, and at the present prices all other hours and those that had no price.
	Projected *float64 `json:"projected"`
	// Saved is what the nodes that Sluice has removed this month would have cost, until others were added.
	Saved *float64 `json:"saved"`
}

// Use is some nodes over some time.
type Use struct {
	NodeHours float64 `json:"nodeHours"`
	// UnpricedNodeHours are those of them that Cost leaves out. It is nil if that is all.
	UnpricedNodeHours float64  `json:"unpricedNodeHours"`
	Cost              *float64 `json:"cost"`
}

// Trial compares, for all the time on record that Pools were in mode Observe, what they held with what Sluice would have.
type Trial struct {
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`
	Hours float64   `json:"hours"`
	// MissingHours is the time between From and To that is not on record.
	MissingHours float64 `json:"missingHours"`
	Comparison
	Pools []TrialPool `json:"pools"`
}

// Comparison is the two sides of a trial.
type Comparison struct {
	Held      Use `json:"held"`
	WouldHold Use `json:"wouldHold"`
	// Saving is below zero if Sluice would have paid more, and nil without prices.
	Saving *float64 `json:"saving"`
}

// TrialPool is one Pool's part in a trial.
type TrialPool struct {
	Name string `json:"name"`
	Comparison
}

// Period is a stretch of the past. The time between two periods is not on record.
type Period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Hours is how much of it is on record.
	Hours float64 `json:"hours"`
	// Pools leaves out those that had no node.
	Pools []PeriodPool `json:"pools"`
}

// PeriodPool is a Pool's average over a period.
type PeriodPool struct {
	Name  string  `json:"name"`
	Nodes float64 `json:"nodes"`
	// PerHour is nil if it had no price.
	PerHour *float64 `json:"perHour"`
}

// AddPast fills in the month, the trial and the timeline from a History's record, which may be nil.
func (b *Bill) AddPast(u *api.Usage) {
	if u == nil || b.Currency != "" && u.Currency != "" && b.Currency != u.Currency {
		return
	}
	periods := slices.DeleteFunc(usage.Until(u, b.At), func(p api.UsagePeriod) bool { return p.To.After(b.At) })
	for _, p := range periods {
		b.Timeline = append(b.Timeline, averageOf(p))
	}
	b.Month = b.monthOf(periods)
	b.Trial = trialOf(periods)
}

func averageOf(p api.UsagePeriod) Period {
	period := Period{From: p.From.UTC(), To: p.To.UTC(), Hours: p.Hours.Float(), Pools: []PeriodPool{}}
	for _, pool := range p.Pools {
		var held Use
		held.add(pool.Held)
		average := PeriodPool{Name: pool.Name, Nodes: math.Round(held.NodeHours/period.Hours*1e6) / 1e6}
		if held.Cost != nil {
			average.PerHour = new(math.Round(pool.Held.Cost.Float()/period.Hours*1e6) / 1e6)
		}
		if held.NodeHours > 0 {
			period.Pools = append(period.Pools, average)
		}
	}
	return period
}

func (u *Use) add(stored api.NodeUsage) {
	u.NodeHours += stored.Hours.Float()
	u.UnpricedNodeHours += stored.Unpriced.Float()
	if stored.Hours != stored.Unpriced {
		u.Cost = plus(u.Cost, stored.Cost.Float())
	}
}

// monthOf returns nil if nothing of the month is on record.
func (b *Bill) monthOf(periods []api.UsagePeriod) *Month {
	m := &Month{From: usage.MonthOf(b.At)}
	first := slices.IndexFunc(periods, func(p api.UsagePeriod) bool { return !p.From.Time.Before(m.From) })
	if first < 0 {
		return nil
	}
	sum := usage.Join(periods[first:]...)
	m.Hours = sum.Hours.Float()
	m.MissingHours = missing(m.From, b.At, m.Hours)
	for _, p := range sum.Pools {
		m.add(p.Held)
	}
	if m.NodeHours == 0 && b.PerHour != nil {
		m.Cost = new(0.0)
	}
	if m.Cost != nil {
		m.Saved = new(sum.Saved.Float())
	}
	if b.PerHour != nil {
		m.Projected = plus(m.Cost, *b.PerHour*(m.allHours()-m.Hours)+b.pricedSince(sum.Pools))
	}
	return m
}

func (m *Month) allHours() float64 { return m.From.AddDate(0, 1, 0).Sub(m.From).Hours() }

// pricedSince returns what the node-hours without a price come to, for the Pools that have one now.
func (b *Bill) pricedSince(past []api.PoolUsage) (amount float64) {
	for _, used := range past {
		i := slices.IndexFunc(b.Pools, func(p Pool) bool { return p.Name == used.Name })
		if i >= 0 && b.Pools[i].PricePerHour != nil {
			amount += used.Held.Unpriced.Float() * *b.Pools[i].PricePerHour
		}
	}
	return amount
}

// trialOf returns nil if no Pool was in mode Observe.
func trialOf(periods []api.UsagePeriod) *Trial {
	observed := func(p api.UsagePeriod) bool { return p.TrialHours != "" }
	first := slices.IndexFunc(periods, observed)
	if first < 0 {
		return nil
	}
	for !observed(periods[len(periods)-1]) {
		periods = periods[:len(periods)-1]
	}
	sum := usage.Join(periods[first:]...)
	t := &Trial{From: sum.From.UTC(), To: sum.To.UTC(), Hours: sum.TrialHours.Float(), Pools: []TrialPool{}}
	t.MissingHours = missing(t.From, t.To, sum.Hours.Float())
	for _, p := range sum.Pools {
		if p.Observed.Hours == "" && p.WouldHold.Hours == "" {
			continue
		}
		entry := TrialPool{Name: p.Name}
		entry.add(p)
		t.add(p)
		t.Pools = append(t.Pools, entry)
	}
	return t
}

func (c *Comparison) add(p api.PoolUsage) {
	c.Held.add(p.Observed)
	c.WouldHold.add(p.WouldHold)
	if c.Held.Cost != nil || c.WouldHold.Cost != nil {
		c.Held.Cost, c.WouldHold.Cost = plus(c.Held.Cost, 0), plus(c.WouldHold.Cost, 0) // one side may have had no node
		c.Saving = new(round(*c.Held.Cost - *c.WouldHold.Cost))
	}
}

// missing returns the hours between two times that are not among those recorded, to the second.
func missing(from, to time.Time, recorded float64) float64 {
	gap := to.Sub(from) - time.Duration(recorded*float64(time.Hour))
	return max(0, gap.Round(time.Second).Hours())
}
