package faults

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// These invariants hold what the sink has seen to the script, and to the cloud's own record. They read no Ledger.

const (
	// longestWait is how long an event may take once nothing sets it back: the longest pause between tries, and a dead replica's claim.
	longestWait = 2*time.Minute + 30*time.Second + 5*time.Second
	// lead is how long before or after its resize request a decision may come.
	lead = 3 * time.Minute
)

// told is an event, with every request that has carried its ID.
type told struct {
	*post
	posts []*post
	time  time.Time
	data  payload
}

// payload has the fields of all types that the judge reads.
type payload struct {
	Pool      string          `json:"pool"`
	From      int             `json:"from"`
	To        int             `json:"to"`
	Node      string          `json:"node"`
	Machine   string          `json:"machine"`
	Failures  int             `json:"failures"`
	Requested bool            `json:"requested"`
	DryRun    bool            `json:"dryRun"`
	Reasons   []events.Reason `json:"reasons"`
}

func (e *told) kind() string {
	return strings.TrimSuffix(strings.TrimPrefix(e.attribute("Type"), "dev.sluice."), ".v1")
}

func (e *told) String() string {
	return fmt.Sprintf("%s %s of %s", e.kind(), e.attribute("Subject"), clockTime(e.time))
}

func clockTime(t time.Time) string { return t.UTC().Format("15:04:05.000") }

// gist words an event as the script does.
func (e *told) gist() string {
	pool, why := e.attribute("Pool"), e.attribute("Reason")
	switch kind := e.kind(); {
	case kind == "pool.resized" && e.data.DryRun:
		return fmt.Sprintf("would resize %s from %d to %d", pool, e.data.From, e.data.To)
	case kind == "pool.resized":
		return resizedGist(pool, e.data.From, e.data.To)
	case kind == "node.removed" && e.data.DryRun:
		return "would remove a node of " + pool
	case kind == "node.removed":
		return removedGist(pool, e.data.Node, e.data.Machine)
	case kind == "node.blocked":
		return fmt.Sprintf("node of %s blocked by %s, requested %t", pool, why, e.data.Requested)
	case kind == "pool.failed":
		return fmt.Sprintf("failure %d of %s: %s", e.data.Failures, pool, why)
	case kind == "pod.stuck":
		return fmt.Sprintf("stuck at %s: %s", pool, why)
	case kind == "pod.unstuck":
		return "unstuck at " + pool
	default:
		return kind
	}
}

func resizedGist(pool string, from, to int) string {
	return fmt.Sprintf("resized %s from %d to %d", pool, from, to)
}

func removedGist(pool, node, machine string) string {
	return fmt.Sprintf("removed %s of %s, machine %s", node, pool, machine)
}

// judgeSink is for the end of the day.
func (d *day) judgeSink() {
	var transitions, decisions []*told
	for _, e := range d.toldByID() {
		d.judgeSchema(e)
		d.judgeCause(e)
		if e.kind() == "decision" {
			decisions = append(decisions, e)
			continue
		}
		transitions = append(transitions, e)
		d.judgeAttributes(e)
		d.judgeDelivery(e)
	}
	d.judgeTransitions(transitions)
	d.judgeStuckSubjects(transitions)
	d.judgeDecisions(decisions, transitions)
	d.judgePauses()
}

// toldByID returns the events in the order in which the sink first saw them.
func (d *day) toldByID() (all []*told) {
	byID := map[string]*told{}
	for _, p := range d.receiver.posts {
		e := byID[p.attribute("Id")]
		if e == nil {
			e = &told{post: p}
			var err error
			e.time, err = time.Parse(time.RFC3339Nano, p.attribute("Time"))
			d.must(err)
			d.must(json.Unmarshal(p.body, &e.data))
			byID[p.attribute("Id")], all = e, append(all, e)
		}
		e.posts = append(e.posts, p)
		if !bytes.Equal(p.body, e.body) || !maps.EqualFunc(p.Header, e.Header, slices.Equal) {
			d.violate("one ID", "%s was repeated with other content: %v %s", e, p.Header, p.body)
		}
	}
	return all
}

func (d *day) judgeSchema(e *told) {
	var schema jsonschema.Schema
	d.must(schema.UnmarshalJSON(events.Schema(e.attribute("Type"))))
	resolved, err := schema.Resolve(nil)
	if err == nil {
		var data any // as the validator wants it
		d.must(json.Unmarshal(e.body, &data))
		err = resolved.Validate(data)
	}
	if err != nil || e.attribute("Dataschema") != schema.ID || e.attribute("Source") != "/sluice/serve" {
		d.violate("well formed", "%s has the attributes %v, and the data %s: %v", e, e.Header, e.body, err)
	}
}

func (d *day) judgeCause(e *told) {
	cause := e.attribute("Causationid")
	if !d.receiver.causes[cause] || !strings.HasPrefix(e.attribute("Traceparent"), traceOf(cause)) {
		d.violate("well formed", "%s names no event of the source's with its trace: %v", e, e.Header)
	}
}

// judgeAttributes wants what a Trigger filters on to agree with the data.
func (d *day) judgeAttributes(e *told) {
	want := map[string]string{"Dryrun": fmt.Sprint(e.data.DryRun)}
	switch about, _, _ := strings.Cut(e.kind(), "."); about {
	case "pool":
		want["Subject"], want["Pool"] = "pool/"+e.data.Pool, e.data.Pool
	case "node":
		want["Subject"], want["Pool"] = "node/"+e.data.Node, e.data.Pool
	case "paused", "resumed":
		want["Subject"], want["Pool"], want["Reason"] = "cluster", "", ""
	}
	if len(e.data.Reasons) > 0 {
		want["Reason"] = string(e.data.Reasons[0].Code)
	} else if !slices.Contains([]string{"pod.unstuck", "paused", "resumed"}, e.kind()) {
		d.violate("well formed", "%s gives no reason: %s", e, e.body)
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if got := e.attribute(name); got != want[name] {
			d.violate("well formed", "%s has the attribute %s %q, want %q", e, name, got, want[name])
		}
	}
	if e.kind() == "node.blocked" && e.data.Node != d.guarded {
		d.violate("told", "%s is not about the guarded node, %s", e, d.guarded)
	}
}

// judgeDelivery wants an event to be taken in good time, and repeated only after a setback.
func (d *day) judgeDelivery(e *told) {
	first := slices.IndexFunc(e.posts, func(p *post) bool { return p.taken })
	if first < 0 {
		d.violate("delivered", "the sink never took %s", e)
		return
	}
	taken, free := e.posts[first].at, e.time
	for _, at := range d.receiver.setbacks {
		if at.Before(taken) && at.After(free) {
			free = at
		}
	}
	for _, pause := range d.receiver.pauses {
		if pause.given.Before(taken) && pause.until.After(free) {
			free = pause.until
		}
	}
	if wait := taken.Sub(free); wait > longestWait || len(d.receiver.setbacks) == 0 && wait > time.Second {
		d.violate("delivered", "%s was taken at %s, though nothing had stood in its way for %s", e, clockTime(taken), wait)
	}
	for i := 1; i < len(e.posts); i++ {
		last, again := e.posts[i-1], e.posts[i]
		between := func(at time.Time) bool { return at.After(last.at) && at.Before(again.at) }
		if last.taken && !slices.ContainsFunc(d.receiver.setbacks, between) {
			d.violate("quiet", "%s was sent again at %s, for no reason", e, clockTime(again.at))
		}
	}
}

// judgeTransitions compares the events of each scene with what has happened in it. One that has two IDs is there twice.
func (d *day) judgeTransitions(transitions []*told) {
	got, want := make([][]string, len(script)), make([][]string, len(script))
	happened := func(at time.Time, gist string) { want[sceneAt(at)] = append(want[sceneAt(at)], gist) }
	for _, w := range d.resized() {
		happened(w.Time, resizedGist(w.Pool, w.Before, w.After))
	}
	for _, r := range d.ovh.Removals() {
		happened(r.Time, removedGist(r.Machine.Pool, r.Machine.Name, r.Machine.ID))
	}
	for _, e := range transitions {
		got[sceneAt(e.time)] = append(got[sceneAt(e.time)], e.gist())
	}
	for i, sc := range script {
		want[i] = append(want[i], sc.tells...)
		slices.Sort(got[i])
		slices.Sort(want[i])
		if !slices.Equal(got[i], want[i]) {
			d.violate("told", "%s, %s: the sink was told\n%q, want\n%q", sc.at, sc.what, got[i], want[i])
		}
	}
}

// judgeStuckSubjects wants each set of stuck pods to end under its subject, and no sooner than the sink has its beginning.
func (d *day) judgeStuckSubjects(transitions []*told) {
	stuck := map[string]bool{}
	for _, e := range transitions {
		subject := e.attribute("Subject")
		switch e.kind() {
		case "pod.stuck":
			stuck[subject] = true
		case "pod.unstuck":
			if !stuck[subject] {
				d.violate("told", "%s ends what has not begun", e)
			}
			delete(stuck, subject)
		}
	}
	if len(stuck) > 0 {
		d.violate("told", "at the end of the day, the sink has these for stuck: %v", stuck)
	}
}

// judgeDecisions allows one only around a resize request, or with what a Pool in mode Observe would newly do.
func (d *day) judgeDecisions(decisions, transitions []*told) {
	dryRuns := slices.DeleteFunc(slices.Clone(transitions), func(e *told) bool { return !e.data.DryRun })
	for _, e := range decisions {
		near := func(at time.Time) bool { return e.posts[len(e.posts)-1].at.Sub(at).Abs() < lead }
		if i := slices.IndexFunc(dryRuns, func(dryRun *told) bool { return near(dryRun.time) }); i >= 0 {
			dryRuns = slices.Delete(dryRuns, i, i+1)
		} else if !slices.ContainsFunc(d.ovh.Writes(), func(w ovhsim.Write) bool { return near(w.Time) }) {
			d.violate("quiet", "%s came while nothing changed: %s", e, e.body)
		}
	}
	if len(decisions) == 0 {
		d.violate("told", "the sink has had no decision all day")
	}
}

// judgePauses wants every replica to heed a Retry-After, once the one that got it has had the time to store it.
func (d *day) judgePauses() {
	for _, pause := range d.receiver.pauses {
		for _, p := range d.receiver.posts {
			if !pause.lost && p.at.After(pause.given.Add(recordTime)) && p.at.Before(pause.until) {
				d.violate("Retry-After", "p%d posted %s at %s, though at %s p%d was told to wait until %s", p.from.id, p.attribute("Type"),
					clockTime(p.at), clockTime(pause.given), pause.to.from.id, clockTime(pause.until))
			}
		}
	}
}
