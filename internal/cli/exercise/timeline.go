package exercise

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/doctor"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

var stateNames = map[provider.State]string{
	provider.Creating: "Creating", provider.Running: "Running", provider.Failed: "Failed", provider.Deleting: "Deleting",
}

// request is one resize, as reads have shown it.
type request struct {
	sent time.Time
	// shown is the time of the read since which every one has shown its effect, or zero.
	shown time.Time
	// missed is the time of the last read that did not.
	missed time.Time
	// wentBack says that a read did not show it after another had.
	wentBack bool
}

func (r *request) read(shows bool, at time.Time) {
	switch {
	case r.sent.IsZero():
	case shows && r.shown.IsZero():
		r.shown = at
	case !shows:
		r.wentBack = r.wentBack || !r.shown.IsZero()
		r.shown, r.missed = time.Time{}, at
	}
}

func (r *request) pending() bool { return !r.sent.IsZero() && r.shown.IsZero() }

// timeline is what one run has seen. A zero time is a thing that it has not.
type timeline struct {
	// resumed says that the node was requested before this run, and resumedRemoval that its removal was too.
	resumed, resumedRemoval bool
	// template is what the cloud said beforehand of its next node, and others how many machines it had.
	template api.NodeTemplate
	others   int

	grow, shrink request
	// machine is the ID of the new one, and node its Node as last seen.
	machine string
	node    *snapshot.Node
	states  []string

	ready, machineGone, nodeGone time.Time
	// lost counts the earlier machines that the last read lacked.
	lost        int
	failedReads int
}

func (t *timeline) awaitsRead() bool {
	return t.grow.pending() && t.shrink.sent.IsZero() || t.shrink.pending()
}

// read takes in one answer of the cloud, and returns what is new in it.
func (t *timeline) read(e *api.Exercise, group provider.Group, nodes []*snapshot.Node, at time.Time) (news []string) {
	var added []provider.Member
	added, t.lost = ledger.SinceExercise(e, group.Members)
	machine := t.findMachine(e, added, nodes)
	if machine != nil && !slices.Contains(t.states, stateNames[machine.State]) {
		t.states = append(t.states, stateNames[machine.State])
		news = append(news, "the new machine is "+stateNames[machine.State])
	}
	if t.node != nil && t.node.Ready && t.ready.IsZero() {
		t.ready = at
		news = append(news, "node "+t.node.Name+" is Ready")
	}
	if e.Node == "" {
		t.grow.read(group.Size > e.From, at)
	}
	if t.shrink.sent.IsZero() {
		return news
	}
	t.shrink.read(machine == nil || machine.State == provider.Deleting, at)
	if machine != nil {
		t.machineGone = time.Time{}
	} else if t.machineGone.IsZero() {
		t.machineGone = at
		news = append(news, "the machine is gone")
	}
	return news
}

// findMachine returns the exercise's among the new ones, or nil, and notes its Node.
func (t *timeline) findMachine(e *api.Exercise, added []provider.Member, nodes []*snapshot.Node) *provider.Member {
	if e.Node == "" {
		t.machine, t.node = "", nil
		if len(added) == 1 {
			t.machine = added[0].ID
		}
	}
	index := provider.IndexMembers(added)
	for _, n := range nodes {
		m := index.Find(engine.Identity(n))
		if m != nil && (m.ID == t.machine || n.UID == e.NodeUID) {
			t.machine, t.node = m.ID, n
		}
	}
	// A run that begins after the Node has gone knows the machine only as the new one.
	if t.machine == "" && len(added) == 1 && added[0].State == provider.Deleting {
		t.machine = added[0].ID
	}
	i := slices.IndexFunc(added, func(m provider.Member) bool { return m.ID == t.machine })
	if i < 0 {
		return nil
	}
	return &added[i]
}

// report sets each thing that was seen beside what Sluice assumes of it.
func (t *timeline) report(settle, provision time.Duration) doctor.Report {
	findings := []doctor.Finding{
		t.grow.judge("add", "reads showed the new size", t.resumed, settle),
		timed("boot", "the Node was Ready", t.grow.sent, t.ready, t.resumed, provision),
		t.judgeSize(),
		t.shrink.judge("remove", "reads showed the deletion", t.resumedRemoval, settle),
		timed("machine", "the machine was gone", t.shrink.sent, t.machineGone, t.resumedRemoval, provision),
		timed("node", "the Node was gone", t.shrink.sent, t.nodeGone, t.resumedRemoval, provision),
		t.judgeStates(),
		t.judgeOthers(),
	}
	if t.failedReads > 0 {
		findings = append(findings, doctor.Finding{
			Check: "reads", Result: doctor.Warn, Message: reason.Count(t.failedReads, "read") + " failed, so the times may be too long",
		})
	}
	r := doctor.Report{Findings: findings}
	for _, f := range findings {
		if f.Result == doctor.Fail {
			r.Failures++
		}
	}
	return r
}

// judge fails only if a read has proved the lag too long: a slow poll is no fault of the cloud's.
func (r *request) judge(check, what string, earlier bool, settle time.Duration) doctor.Finding {
	if r.wentBack {
		what += ", then the old state again, and for good"
	}
	f := timed(check, what, r.sent, r.shown, earlier, settle)
	switch {
	case r.missed.Sub(r.sent) > settle:
		f.Result, f.Fix = doctor.Fail, "raise the provider's SLUICE_*_SETTLE well above the lag, for the replicas too"
	case f.Result == doctor.Fail:
		f.Result, f.Fix = doctor.Warn, "the limit fell between two reads, so this proves nothing: try again"
	}
	return f
}

// timed judges the time from a request to its effect. If the request may be older than this run, that is unknown.
func timed(check, what string, sent, seen time.Time, earlier bool, assumed time.Duration) doctor.Finding {
	switch {
	case sent.IsZero() || seen.IsZero():
		return doctor.Finding{Check: check, Result: doctor.Skip, Message: "not seen: " + what}
	case earlier:
		return doctor.Finding{Check: check, Result: doctor.Skip, Message: what + ", but an earlier run began that, so it has no time"}
	}
	took := max(0, seen.Sub(sent)).Round(100 * time.Millisecond)
	f := doctor.Finding{Check: check, Result: doctor.OK}
	f.Message = fmt.Sprintf("%s %s after the request; Sluice assumes at most %s", what, took, assumed)
	if took > assumed {
		f.Result, f.Fix = doctor.Fail, "raise SLUICE_PROVISION_TIMEOUT"
	}
	return f
}

func (t *timeline) judgeSize() doctor.Finding {
	assumed := snapshot.ResourcesOf(t.template.Allocatable)
	if t.ready.IsZero() || t.node == nil || assumed.CPU == 0 {
		return doctor.Finding{Check: "size", Result: doctor.Skip, Message: "no Node was Ready, or the cloud gives no size for one"}
	}
	got := t.node.Allocatable
	f := doctor.Finding{Check: "size", Result: doctor.OK}
	f.Message = fmt.Sprintf("the Node offers %dm of CPU and %d MiB; from its flavor, Sluice assumes at least %dm and %d MiB",
		got.CPU, got.Memory>>20, assumed.CPU, assumed.Memory>>20)
	if got.CPU < assumed.CPU || got.Memory < assumed.Memory {
		f.Result, f.Fix = doctor.Warn, "Sluice learns this from its nodes; to be sure, set the Pool's spec.template.allocatable"
	}
	return f
}

func (t *timeline) judgeStates() doctor.Finding {
	if len(t.states) == 0 {
		return doctor.Finding{Check: "states", Result: doctor.Skip, Message: "no new machine was seen"}
	}
	f := doctor.Finding{Check: "states", Result: doctor.OK}
	f.Message = "the machine was " + strings.Join(t.states, ", ") + "; Sluice assumes Creating, Running, Deleting, and needs to see none"
	if slices.Contains(t.states, stateNames[provider.Failed]) {
		f.Result, f.Fix = doctor.Fail, "see why at the cloud: a quota is the usual cause"
	}
	return f
}

func (t *timeline) judgeOthers() doctor.Finding {
	f := doctor.Finding{Check: "others", Result: doctor.OK}
	f.Message = fmt.Sprintf("%d of the pool's %d earlier machines are gone; Sluice assumes that only the named one goes", t.lost, t.others)
	if t.lost > 0 {
		f.Result, f.Fix = doctor.Fail, "find out from the cloud's log who removed them, before you let Sluice remove nodes"
	}
	return f
}
