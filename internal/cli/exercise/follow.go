package exercise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/doctor"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// pickUp is how long the replicas get to send the first request. The source ticks at once, and a PingSource within a minute.
const pickUp = 3 * time.Minute

// stopped is an error after which another look would not help.
type stopped struct {
	error
	// forget says that no later run could finish the exercise either.
	forget bool
}

// follower is one run.
type follower struct {
	*Exercise
	seen timeline
	// group is the cloud's last answer, which it gave at readAt.
	group  provider.Group
	readAt time.Time
	began  time.Time
	// namedAt is the group's count of operations when this run first knew the node.
	namedAt int64
	// waitsFor is the last reason that was told.
	waitsFor string
}

// Run puts the exercise in force, and follows it until the node is gone. The report has what was seen, also after an error.
func (x *Exercise) Run(ctx context.Context) (doctor.Report, error) {
	now := time.Now()
	until := now.Add(x.config.Timeout)
	err := edit(ctx, x.config.Client, func(spec *api.LedgerSpec) (bool, error) {
		return true, ledger.StartExercise(spec, x.Pool.Pool, x.Record, until, now)
	})
	if err != nil {
		return doctor.Report{}, fmt.Errorf("pool %s is not exercised: %w", x.Pool.Name, err)
	}
	f := &follower{Exercise: x, group: x.Group, began: now, namedAt: -1}
	f.seen = timeline{resumed: x.Resumed, resumedRemoval: x.Record.Node != "", template: x.Group.Template, others: x.Record.From}
	err = f.follow(ctx, until)
	return f.seen.report(x.cloud.Settle(), x.config.Settings.ProvisionTimeout), err
}

func (f *follower) follow(ctx context.Context, until time.Time) error {
	again := fmt.Sprintf("run sluice doctor --exercise %s again to go on", f.Pool.Name)
	for {
		done, err := f.look(ctx)
		stop, isStop := errors.AsType[stopped](err)
		switch {
		case done:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("interrupted: the exercise stays in force until %s, and a node that it adds may stay; %s",
				display.Time(until), again)
		case isStop && stop.forget:
			_, err := Cancel(ctx, f.config.Client, f.Pool.Name)
			return errors.Join(stop, err)
		case !time.Now().Before(until):
			return fmt.Errorf("the time is up (%s), and any node that was added stays: %s", cmp.Or(f.waitsFor, "it was under way"), again)
		case isStop:
			return stop
		case err != nil:
			f.waiting(err.Error())
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Second, f.config.Settings.Poll)):
		}
	}
}

// look takes one step. Any error but a [stopped] may pass.
func (f *follower) look(ctx context.Context) (done bool, err error) {
	scene, err := f.config.Scene(ctx)
	if err != nil {
		return false, err
	}
	g, p := scene.Ledger.Group(f.Pool.Key), poolNamed(scene, f.Pool.Name)
	if g == nil || p == nil {
		return false, stopped{error: errors.New("the Pool was deleted, and any node that was added stays")}
	}
	ours := g.Exercise != nil && g.Exercise.Since.Equal(&f.Record.Since)
	if ours {
		f.Record = *g.Exercise
	}
	if f.Record.Node != "" && f.namedAt < 0 {
		f.namedAt = g.Sequence
	}
	f.noteRequests(scene, g)
	if err := f.observe(ctx, scene); err != nil {
		return false, err
	}

	switch {
	case !f.seen.shrink.sent.IsZero() && (g.Removal(f.Record.Node) != nil || nodeOf(&f.Record, scene) == nil):
		return f.gone(scene, g), nil // that is past recall, whatever becomes of the exercise
	case !ours:
		return false, stopped{error: fmt.Errorf("%w; any node that it added stays", ledger.ErrExerciseEnded)}
	case !f.Record.InForce(p.Pool):
		return false, stopped{error: errors.New("a pause, a release or an edit of the Pool has stopped the exercise, " +
			"and any node that was added stays: run the command again to go on")}
	case f.Record.Node == "":
		return false, f.awaitNode(ctx, scene, g, p.Nodes)
	}
	f.waiting(whyKept(scene.Plan().Plan, f.Record.Node))
	return false, nil
}

// noteRequests times them from when the cloud is known to have them, and by this machine's clock like all else.
func (f *follower) noteRequests(scene *engine.Scene, g *api.Group) {
	if g.Operation != nil && !g.Operation.Accepted {
		return
	}
	e := &f.Record
	if g.Sequence > e.Sequence && f.seen.grow.sent.IsZero() {
		f.seen.grow.sent = time.Now()
		f.config.Progress(fmt.Sprintf("size %d has been requested", e.From+1))
	}
	if e.Node == "" || !f.seen.shrink.sent.IsZero() {
		return
	}
	removal := g.Removal(e.Node)
	sent := removal != nil && (removal.Phase == api.PhaseSent || removal.Phase == api.PhaseRemoved)
	if sent || g.Sequence > f.namedAt && nodeOf(e, scene) == nil {
		f.seen.shrink.sent = time.Now()
		f.config.Progress("node " + e.Node + " is drained, and its deletion has been requested")
	}
}

// observe reads the cloud at every look while a request has yet to show, and otherwise as often as a replica would.
func (f *follower) observe(ctx context.Context, scene *engine.Scene) error {
	if !f.seen.awaitsRead() && time.Since(f.readAt) < f.config.Settings.Poll {
		return nil
	}
	var known []string
	if f.seen.machine != "" {
		known = []string{f.seen.machine}
	}
	f.readAt = time.Now()
	group, err := f.readCloud(ctx, scene, known...)
	if err != nil {
		f.seen.failedReads++
		return err
	}
	f.group = group
	for _, line := range f.seen.read(&f.Record, group, scene.Survey.Nodes, f.readAt) {
		f.config.Progress(line)
	}
	return nil
}

// awaitNode names the new node once it is Ready, and nothing but the exercise has changed the group.
func (f *follower) awaitNode(ctx context.Context, scene *engine.Scene, g *api.Group, selected []*snapshot.Node) error {
	e := &f.Record
	if g.Sequence == e.Sequence {
		return f.awaitRequest(scene, g)
	}
	if err := whyLost(e, g, f.group, scene.Now); err != nil {
		return stopped{error: err, forget: true}
	}
	node := f.seen.node
	switch {
	case node == nil || !node.Ready || g.Operation != nil || g.Size != e.From+1:
		f.waiting("")
		return nil
	case !slices.ContainsFunc(selected, func(n *snapshot.Node) bool { return n.UID == node.UID }):
		f.waiting("the Pool does not select node " + node.Name)
		return nil
	}
	live := &corev1.Node{}
	if err := f.config.Client.Get(ctx, kube.Nodes, "", node.Name, live); err != nil {
		return err
	}
	var named api.Exercise
	err := edit(ctx, f.config.Client, func(spec *api.LedgerSpec) (_ bool, err error) {
		// A replica that had yet to see the Node would take it for gone.
		key := kube.Nodes.Key()
		if kube.ParseVersion(spec.Seen[key]) < kube.ParseVersion(live.ResourceVersion) {
			ledger.RequireVersion(spec, key, live.ResourceVersion)
		}
		named, err = ledger.NameExercised(spec, g.Key, *e, node, time.Now())
		return true, err
	})
	if err == nil {
		f.Record, f.namedAt = named, g.Sequence
	}
	return err
}

func (f *follower) awaitRequest(scene *engine.Scene, g *api.Group) error {
	why := "no replica has acted: see sluice doctor"
	if held := scene.Plan().ExerciseHeld; held != nil {
		why = held.Message
		f.waiting(why)
	}
	switch {
	case g.Size != f.Record.From:
		return stopped{error: errors.New("someone else has resized the pool, so no node was added"), forget: true}
	case time.Since(f.began) > min(pickUp, f.config.Timeout/2):
		return stopped{error: errors.New("no node was added: " + why), forget: true}
	}
	return nil
}

// whyLost says why an exercise whose request has been sent will never know its node, or is nil.
func whyLost(e *api.Exercise, g *api.Group, cloud provider.Group, now time.Time) error {
	added, lost := ledger.SinceExercise(e, cloud.Members)
	quiet := g.Operation == nil && !now.Before(g.QuietUntil.Time)
	switch {
	case quiet && g.Size <= e.From && len(g.Removals) == 0:
		why := "see sluice status"
		if failure := cmp.Or(g.GrowBackoff, g.Outage); failure != nil {
			why = failure.Reason.Message
		}
		return errors.New("the cloud has not delivered a node: " + why)
	case len(g.Removals) > 0 && g.Target <= e.From:
		return nil // the replicas are removing a machine that failed
	case g.Sequence > e.Sequence+1 || max(g.Target, cloud.Size) > e.From+1 || len(added) > 1 || lost > 0:
		return fmt.Errorf("something else has changed the pool too (%s new, %d gone), so the exercise removes no node",
			reason.Count(len(added), "machine"), lost)
	}
	return nil
}

// gone also waits out the settle time, in which a read might go back.
func (f *follower) gone(scene *engine.Scene, g *api.Group) bool {
	if nodeOf(&f.Record, scene) == nil && f.seen.nodeGone.IsZero() {
		f.seen.nodeGone = time.Now()
		f.config.Progress("the Node is gone")
	}
	if removal := g.Removal(f.Record.Node); removal != nil && removal.Condemned {
		f.waiting("the cloud has yet to delete the node")
	}
	settled := f.readAt.Sub(f.seen.shrink.sent) >= f.cloud.Settle()
	return settled && !f.seen.nodeGone.IsZero() && !f.seen.machineGone.IsZero() && g.Removal(f.Record.Node) == nil && g.Exercise == nil
}

// whyKept is empty unless something holds up the node's drain.
func whyKept(plan events.Plan, node string) string {
	for _, kept := range plan.Kept {
		if kept.Node == node {
			return "node " + node + " stays for now: " + reason.Sentence(kept.Reasons)
		}
	}
	for _, d := range plan.Draining {
		if d.Node == node {
			return "node " + node + " is being drained: " + reason.Sentence(d.Reasons)
		}
	}
	return ""
}

func (f *follower) waiting(why string) {
	if why != "" && why != f.waitsFor {
		f.config.Progress(why)
	}
	f.waitsFor = why
}
