package bench

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// unit follows a number.
type unit string

const (
	seconds    unit = " s"
	mebibytes  unit = " MiB"
	millicores unit = "m"
	percent    unit = "%"
	plain      unit = ""
)

// format keeps three digits, or all before the point.
func (u unit) format(v float64) string {
	if u == seconds && v < 1 {
		u, v = " ms", v*1000
	}
	if math.Abs(v) >= 100 {
		return fmt.Sprintf("%.0f%s", v, u)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64) // it was just formatted
	return strconv.FormatFloat(rounded, 'f', -1, 64) + string(u)
}

// target bounds Sluice's figure by factor times another figure, plus offset.
type target struct {
	text           string
	factor, offset float64
	// own names another measure of Sluice's as that figure. Otherwise it is the tuned peer's.
	own string
	// floor makes it a least value, and strict excludes the bound itself.
	floor, strict bool
}

func share(text string, divisor float64) target { return target{text: text, factor: 1 / divisor} }

func atMost(text string, limit float64) target { return target{text: text, offset: limit} }

func under(text string, limit float64) target { return target{text: text, offset: limit, strict: true} }

func fivefold(own string) target {
	return target{text: "at most 5 times that at 1,000", factor: 5, own: own}
}

// measure is a line of the tables.
type measure struct {
	name, title string
	unit        unit
	target      target
	// worst judges the largest sample, not the median.
	worst bool
}

// compared are the measures that the peer has too. Less is better in all.
var compared = []measure{
	{name: "pod-10", title: "Pod created to resize, 10 nodes", unit: seconds, target: target{text: "less", factor: 1, strict: true}},
	{name: "pod-1000", title: "Pod created to resize, 1,000 nodes", unit: seconds, target: share("a third", 3)},
	{name: "burst", title: "Deployment 0 to 1,000: the resize that covers it", unit: seconds, target: share("a quarter", 4)},
	{name: "burst-resizes", title: "Resizes for that burst", target: atMost("1", 1)},
	{name: "burst-cpu", title: "CPU spent on that burst", unit: seconds, target: target{text: "0.15 times", factor: 0.15}},
	{name: "start-10", title: "Process start to resize, 10 nodes", unit: seconds, target: share("half", 2)},
	{name: "start-1000", title: "Process start to resize, 1,000 nodes", unit: seconds, target: share("half", 2)},
	{
		name: "failover", title: "Resize after the active replica is killed",
		unit: seconds, target: under("under 1 s", 1), worst: true,
	},
	{name: "idle-memory", title: "Idle at 1,000 nodes: memory", unit: mebibytes, target: share("half", 2)},
	{name: "idle-cpu", title: "Idle at 1,000 nodes: CPU", unit: millicores, target: share("a fiftieth", 50)},
	{name: "idle-calls", title: "Idle at 1,000 nodes: cloud calls a minute", target: under("under 1", 1)},
	{
		name: "cost", title: "Cost of the mixed workload, nodes arriving together",
		target: atMost("10.5 or less", 10.5), worst: true,
	},
	{
		name: "cost-apart", title: "Cost of the mixed workload, nodes arriving one by one",
		target: atMost("9.6 or less", 9.6), worst: true,
	},
	{
		name: "cost-running", title: "The same, with the autoscaler running before the first pod",
		target: atMost("10.4 or less", 10.4), worst: true,
	},
	{name: "cost-running-rounds", title: "Rounds of scale-up for that", target: atMost("3 or fewer", 3), worst: true},
	{
		name: "cost-starting", title: "Cost of the mixed workload, nodes starting over 15 s",
		target: atMost("9.6 or less", 9.6), worst: true,
	},
	{name: "day-bill", title: "A day's arrivals and departures: the bill"},
	{name: "day-waited", title: "That day: minutes that pods waited"},
	{name: "day-evictions", title: "That day: evictions"},
	{name: "remove", title: "Resize requests to remove 10 empty nodes", target: atMost("1", 1)},
}

var tenThousand = target{text: "at least 10,000", offset: 10_000, floor: true}

// solo are the measures of Sluice alone.
var solo = []measure{
	{name: "probes-serial", title: "Health probes a second, one sender: the bare round trip"},
	{name: "events-serial", title: "Irrelevant events a second, one sender", target: tenThousand},
	{name: "events-concurrent", title: "Irrelevant events a second, 16 senders", target: tenThousand},
	{name: "passes-serial", title: "Events a second that each get a pass, one sender"},
	{name: "passes-concurrent", title: "Events a second that each get a pass, 16 senders"},
	{
		name: "backlog", title: "8,000 pending pods, one event at a time: the longest wait",
		unit: seconds, target: under("no growing backlog: under 1 s", 1),
	},
	{name: "pod-5000", title: "Pod created to resize, 5,000 nodes", unit: seconds, target: fivefold("pod-1000")},
	{name: "start-5000", title: "Process start to resize, 5,000 nodes", unit: seconds, target: fivefold("start-1000")},
	{name: "memory-1000", title: "Memory after those resizes, 1,000 nodes", unit: mebibytes},
	{name: "memory-5000", title: "Memory after those resizes, 5,000 nodes", unit: mebibytes, target: fivefold("memory-1000")},
	{name: "limit-pass", title: "A pass at 5,000 nodes and 150,000 pods", unit: seconds, target: under("under 250 ms", 0.25)},
	{name: "limit-memory", title: "A replica's memory there", unit: mebibytes, target: under("under 400 MiB", 400), worst: true},
	{
		name: "cost-steered", title: "Cost of the mixed workload, nodes starting over 15 s, steered",
		target: atMost("8.42 or less", 8.42), worst: true,
	},
	{name: "endurance-harm", title: "Under `kill -9`: nodes removed unnamed or undrained", target: atMost("0", 0)},
	{
		name: "endurance-memory", title: "Under `kill -9`: growth of the survivor's memory",
		unit: percent, target: under("flat: under 10%", 10),
	},
	{
		name: "endurance-goroutines", title: "Under `kill -9`: growth of its goroutines",
		unit: percent, target: under("flat: under 10%", 10),
	},
}

func measureNamed(name string) measure {
	all := slices.Concat(compared, solo)
	return all[slices.IndexFunc(all, func(m measure) bool { return m.name == name })]
}

// describe gives the median, and the range if there is one.
func (m measure) describe(f Figure) string {
	text := m.unit.format(f.Value)
	if len(f.Samples) > 1 {
		if least, most := m.unit.format(slices.Min(f.Samples)), m.unit.format(slices.Max(f.Samples)); least != most {
			text += fmt.Sprintf(" (%s to %s)", least, most)
		}
	}
	return text
}

const notMeasured = "not measured"

// verdict says whether Sluice meets the target. It never guesses a figure that is missing.
func (m measure) verdict(r Results) string {
	ours, ok := r.find(m.name, Sluice)
	if m.target.text == "" {
		return ""
	} else if !ok {
		return notMeasured
	}
	t, limit, remark := m.target, m.target.offset, ""
	if t.factor != 0 {
		other, ok := r.find(m.name, PeerTuned)
		if t.own != "" {
			other, ok = r.find(t.own, Sluice)
		}
		if !ok {
			return "nothing to compare with"
		}
		limit += t.factor * other.Value
		if !other.Run.Equal(ours.Run) {
			remark = ", across two runs"
		}
	}
	value := ours.Value
	if m.worst {
		value = slices.Max(append([]float64{value}, ours.Samples...))
	}
	if t.floor && value >= limit || !t.floor && (value < limit || value == limit && !t.strict) {
		return "met" + remark
	}
	if t.factor != 0 {
		remark = ": needs " + m.unit.format(limit) + remark
	}
	return "**missed**" + remark
}

// peerWins reports that a peer's figure is better than Sluice's.
func (m measure) peerWins(r Results) bool {
	ours, ok := r.find(m.name, Sluice)
	return ok && slices.ContainsFunc(r.Figures, func(f Figure) bool { return f.Measure == m.name && f.Value < ours.Value })
}
