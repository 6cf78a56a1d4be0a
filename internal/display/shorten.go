package display

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"sluice.dev/sluice/events"
)

const (
	// MaxPlanBytes bounds a plan that someone has asked for, as compact JSON.
	MaxPlanBytes = 4 << 20
	// MaxDecisionBytes bounds the plan in a decision event. Brokers commonly take 1 MB.
	MaxDecisionBytes = 512 << 10
	// noteBytes is kept free for what a plan says that it has left out.
	noteBytes = 4 << 10
)

// Shorten returns a plan whose JSON takes at most limit bytes, and that says what it leaves out.
// First, pods with the same reasons share them. Then the longest lists lose their ends.
// Resizes are always whole: they name the machines that are deleted.
func Shorten(plan events.Plan, limit int) events.Plan {
	if fits(plan, limit) {
		return plan
	}
	limit -= noteBytes
	plan.Stuck = shareReasons(plan.Stuck)
	plan.Waiting = shareReasons(plan.Waiting)
	short := plan
	longest := 0
	for _, l := range listsOf(&plan) {
		longest = max(longest, l.length)
	}
	for most := longest; most > 0 && !fits(short, limit); {
		most = most * 2 / 3
		short = plan
		var notes []events.Reason
		for _, l := range listsOf(&short) {
			if l.length > most {
				l.keep(most)
				message := fmt.Sprintf("%s lists %d of its %d entries, to keep the plan small", l.name, most, l.length)
				notes = append(notes, events.Reason{Code: events.CodeLeftOut, Message: message})
			}
		}
		short.CutShort = append(slices.Clip(short.CutShort), notes...)
	}
	return short
}

// list is one of a plan's lists, whatever its type.
type list struct {
	name   string
	length int
	size   func(i int) int
	keep   func(entries int)
}

func listOf[T any](name string, entries *[]T) list {
	return list{
		name:   name,
		length: len(*entries),
		size:   func(i int) int { return sizeOf((*entries)[i]) + len(",") },
		keep:   func(n int) { *entries = (*entries)[:n:n] },
	}
}

func listsOf(p *events.Plan) []list {
	return []list{
		listOf("drains", &p.Drains), listOf("draining", &p.Draining), listOf("calledOff", &p.CalledOff),
		listOf("unneeded", &p.Unneeded), listOf("replacements", &p.Replacements), listOf("kept", &p.Kept),
		listOf("stuck", &p.Stuck), listOf("waiting", &p.Waiting), listOf("ahead", &p.Ahead), listOf("pools", &p.Pools),
		listOf("poolGroups", &p.PoolGroups), listOf("unmet", &p.Unmet), listOf("warnings", &p.Warnings),
		listOf("cutShort", &p.CutShort),
	}
}

// fits measures entry by entry, so that it never holds a plan that is too large.
func fits(plan events.Plan, limit int) bool {
	for _, l := range listsOf(&plan) {
		for i := 0; i < l.length && limit >= 0; i++ {
			limit -= l.size(i)
		}
		l.keep(0)
	}
	return sizeOf(plan) <= limit
}

func sizeOf[T any](value T) int {
	text, _ := JSON(value) // what cannot be encoded fails when it is written
	return len(text)
}

// shareReasons leaves all of their reasons to the first of the pods that have the same ones.
// These come first, so that they are the last to be left out.
func shareReasons(pods []events.Stuck) []events.Stuck {
	firsts, others := []events.Stuck{}, []events.Stuck{}
	for _, alike := range Alike(pods, Whole) {
		firsts = append(firsts, alike[0])
		for _, pod := range alike[1:] {
			if len(pod.Reasons) > 1 {
				pod.Reasons = pod.Reasons[:1]
				pod.SameAs = alike[0].Pod
			}
			others = append(others, pod)
		}
	}
	return append(firsts, others...)
}

// Alike groups the pods whose reasons have the same keys, in the order in which they first appear.
func Alike(pods []events.Stuck, key func(events.Reason) string) [][]events.Stuck {
	// The planner gives the pods of one shape the same slice, so each is looked at once.
	type slice struct {
		first  *events.Reason
		length int
	}
	var groups [][]events.Stuck
	bySlice, byDigest := map[slice]int{}, map[[sha256.Size]byte]int{}
	for _, pod := range pods {
		shared := slice{length: len(pod.Reasons)}
		if shared.length > 0 {
			shared.first = &pod.Reasons[0]
		}
		i, seen := bySlice[shared]
		if !seen {
			var keys []byte
			for _, r := range pod.Reasons {
				keys = append(keys, key(r)...)
			}
			digest := sha256.Sum256(keys)
			i, seen = byDigest[digest]
			if !seen {
				i = len(groups)
				groups = append(groups, nil)
			}
			bySlice[shared], byDigest[digest] = i, i
		}
		groups[i] = append(groups[i], pod)
	}
	return groups
}

// Whole is the key for [Alike] by which pods are alike only if their reasons are equal.
func Whole(r events.Reason) string { return fmt.Sprintf("%q", r) }
