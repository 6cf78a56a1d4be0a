package render

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"sluice.dev/sluice/internal/bill"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/reason"
)

// maxShares bounds the namespaces, the workloads and the savings that a bill lists as text.
const maxShares = 15

// billPage is a page about one bill.
type billPage struct {
	page
	bill.Bill
}

// Bill writes a bill as text.
func Bill(w io.Writer, b bill.Bill) error {
	p := &billPage{Bill: b}
	p.total()
	p.month()
	p.trial()
	p.pools()
	p.caps()
	p.shares()
	p.possible()
	return p.flush(w)
}

// sum gives an amount with its currency, figure one without, and monthly what an hourly one comes to in a month.
func (p *billPage) sum(amount float64) string { return display.Money(amount, p.Currency) }

func figure(amount *float64) string {
	if amount == nil {
		return "-"
	}
	return display.Money(*amount, "")
}

func hourly(perHour *float64) string { return money(perHour, "") }

func monthly(perHour *float64) string {
	if perHour == nil {
		return "-"
	}
	return strconv.FormatFloat(*perHour*display.HoursPerMonth, 'f', 2, 64)
}

func percentOf(part, whole *float64) string {
	if part == nil || whole == nil || *whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100**part / *whole)
}

func (p *billPage) total() {
	switch {
	case len(p.Pools) == 0:
		p.text("There are no Pools, so no node has a price. `sluice discover` proposes some.")
		return
	case p.PerHour == nil:
		p.text("No Pool has a price, so the cost of " + reason.Count(p.UnpricedNodes, "node") + " is unknown. Set spec.pricePerHour.")
	case *p.PerHour == 0:
		p.text("The nodes that have a price cost nothing now.")
	default:
		p.text(fmt.Sprintf("The nodes cost %s an hour, or %s a month. No pod requests %s of that.",
			display.Hourly(*p.PerHour, p.Currency), p.sum(*p.PerHour*display.HoursPerMonth), percentOf(p.IdlePerHour, p.PerHour)))
	}
	if p.PerHour != nil && p.UnpricedNodes > 0 {
		p.text("That leaves out " + reason.Count(p.UnpricedNodes, "node") + " without a price: each needs a Pool with spec.pricePerHour.")
	}
	if p.PriceFailure != "" {
		p.text("The cloud's prices could not be read lately: " + p.PriceFailure)
	}
	p.priceNotes()
}

// priceNotes says what the sums take on trust. A stated price names no currency.
func (p *billPage) priceNotes() {
	var stated []string
	for _, pool := range p.Pools {
		if pool.PriceFrom == bill.FromPool {
			stated = append(stated, pool.Name)
		}
		if pool.PriceDoubt != "" {
			p.text("Warning: " + pool.PriceDoubt + ".")
		}
	}
	if len(stated) > 0 && p.Currency != "" {
		p.text("The prices that Pools state are taken to be in " + p.Currency + ", like the cloud's: " + display.Some(stated, maxNames) + ".")
	}
}

func (p *billPage) month() {
	m := p.Month
	if m == nil || m.Cost == nil {
		return
	}
	p.line("\n%s", m.From.Format("January 2006"))
	rows := [][]string{{"So far", p.sum(*m.Cost), m.Covers()}}
	if m.Projected != nil {
		rows = append(rows, []string{"Projected", p.sum(*m.Projected), m.Projects()})
	}
	rows = append(rows, []string{"Saved", p.sum(*m.Saved), "the price of the nodes that Sluice removed, until others were added"})
	p.table("  ", rows)
}

func (p *billPage) trial() {
	t := p.Trial
	if t == nil {
		return
	}
	p.line("\nTrial: %s in mode Observe, from %s to %s", display.Span(t.Hours), display.Time(t.From), display.Time(t.To))
	rows := [][]string{strings.Fields("POOL HELD PAID WOULD-HOLD WOULD-PAY")}
	average := func(u bill.Use) string { return fmt.Sprintf("%.1f nodes", u.NodeHours/t.Hours) }
	for _, pool := range t.Pools {
		rows = append(rows, []string{pool.Name, average(pool.Held), figure(pool.Held.Cost), average(pool.WouldHold), figure(pool.WouldHold.Cost)})
	}
	p.table("  ", rows)
	p.text("  " + p.verdict(t) + ".")
	for _, caveat := range t.Caveats() {
		p.text("  " + caveat)
	}
}

// trialHours is how long a trial must last before it is taken to stand for a month.
const trialHours = 24

func (p *billPage) verdict(t *bill.Trial) string {
	if t.Saving == nil {
		return fmt.Sprintf("Sluice would have used %.1f node-hours in place of %.1f", t.WouldHold.NodeHours, t.Held.NodeHours)
	}
	amount, way := math.Abs(*t.Saving), "less"
	switch {
	case amount == 0:
		return "Sluice would have paid the same"
	case *t.Saving < 0:
		way = "more"
	}
	text := fmt.Sprintf("Sluice would have paid %s %s (%s)", p.sum(amount), way, percentOf(&amount, t.Held.Cost))
	if t.Hours < trialHours {
		return text + "; it takes a day to say what that means for a month"
	}
	return text + ", or " + p.sum(amount/t.Hours*display.HoursPerMonth) + " a month at that rate"
}

func (p *billPage) pools() {
	var rows [][]string
	for _, pool := range p.Pools {
		price := hourly(pool.PricePerHour)
		if pool.PriceFrom == bill.FromList {
			price += " (list)"
		}
		rows = append(rows, []string{
			pool.Name, strconv.Itoa(pool.Nodes), price, hourly(pool.PerHour), monthly(pool.PerHour), percentOf(pool.IdlePerHour, pool.PerHour),
		})
	}
	p.section("Pools", "NAME NODES PRICE HOUR MONTH IDLE", rows)
}

func (p *billPage) caps() {
	var rows [][]string
	for _, c := range p.Caps {
		rows = append(rows, []string{c.Name, hourly(c.PerHour), hourly(&c.MaxPerHour), percentOf(c.PerHour, &c.MaxPerHour)})
	}
	p.section("Caps", "POOLGROUP HOUR MAX USED", rows)
}

func (p *billPage) shares() {
	if p.PerHour == nil || *p.PerHour == 0 {
		return
	}
	row := func(name, pods string, perHour float64) []string {
		return []string{name, pods, hourly(&perHour), monthly(&perHour), percentOf(&perHour, p.PerHour)}
	}
	// dearest lists the first of n entries, and sums up the rest.
	dearest := func(n int, entry func(i int) (name string, pods int, perHour float64)) [][]string {
		rows := [][]string{strings.Fields("NAME PODS HOUR MONTH SHARE")}
		restPods, rest := 0, 0.0
		for i := range n {
			name, pods, perHour := entry(i)
			if i < maxShares {
				rows = append(rows, row(name, strconv.Itoa(pods), perHour))
				continue
			}
			restPods += pods
			rest += perHour
		}
		if n > maxShares {
			rows = append(rows, row(fmt.Sprintf("(%d more)", n-maxShares), strconv.Itoa(restPods), rest))
		}
		return rows
	}

	rows := dearest(len(p.Namespaces), func(i int) (string, int, float64) {
		n := p.Namespaces[i]
		return n.Name, n.Pods, n.PerHour
	})
	if p.OtherPerHour > 0 {
		rows = append(rows, row("(not selected)", "-", p.OtherPerHour))
	}
	p.line("\nNamespaces (%d)", len(p.Namespaces))
	p.table("  ", append(rows, row("(idle)", "-", *p.IdlePerHour)))

	if len(p.Workloads) > 0 {
		p.heading("Workloads", len(p.Workloads))
		p.table("  ", dearest(len(p.Workloads), func(i int) (string, int, float64) {
			w := p.Workloads[i]
			return strings.ToLower(w.Kind) + "/" + w.Namespace + "/" + w.Name, w.Pods, w.PerHour
		}))
	}
}

func (p *billPage) possible() {
	p.heading("Possible savings", len(p.Possible))
	for _, s := range p.Possible[:min(len(p.Possible), maxShares)] {
		amount := "No price"
		if s.SavingPerHour != nil {
			amount = p.sum(*s.SavingPerHour*display.HoursPerMonth) + " a month"
		}
		p.text("  " + amount + ": " + s.Message)
		p.text("    " + display.Some(s.Objects, 5))
	}
	if more := len(p.Possible) - maxShares; more > 0 {
		p.line("  and %d more, which -o json lists", more)
	}
}
