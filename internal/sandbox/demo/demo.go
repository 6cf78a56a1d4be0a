// Package demo plays a short story on an in-memory cluster and a simulated OVHcloud,
// prints what happens, and checks the outcome against the simulator's record.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/sandbox/world"
)

// The numbers of the story. Two pods fit on a node.
const (
	peakPods  = 20
	quietPods = 6
	leaving   = 6
	copies    = 2
)

// story tells what happens in one world.
type story struct {
	*world.World
	out io.Writer
	// decided is when an event last led to a decision.
	decided time.Time
	// told counts the resize requests printed so far.
	told int
	// asked are the nodes whose removal was requested, and spared all the others.
	asked, spared []string
}

// Run returns an error if the outcome is wrong.
func Run(ctx context.Context, out io.Writer, log *slog.Logger) (err error) {
	w, err := world.Start(ctx, world.Options{Boot: 200 * time.Millisecond, Log: log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	s := &story{World: w, out: out}
	if err := s.play(ctx); err != nil {
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		return err
	}
	return s.judge(ctx)
}

func (s *story) play(ctx context.Context) error {
	s.say("%d replicas of Sluice, an in-memory cluster, and a simulated OVHcloud.", world.Replicas)
	for _, act := range []func(context.Context) error{s.pendingPods, s.burst, s.race} {
		if err := act(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) pendingPods(ctx context.Context) error {
	state, err := s.Look(ctx)
	if err != nil {
		return err
	}
	s.say("\n1. Pending pods grow a pool")
	s.say("   Pool %s has %d node, with capacity for %d of shop/web's pods. %d are unschedulable.",
		world.General, len(state.Nodes), state.Running(), len(state.Unschedulable))
	if err := s.send(ctx, 0, world.Hint{Type: events.TypePodPending, Ref: state.Unschedulable[0]}); err != nil {
		return err
	}
	return s.settle(ctx, world.WebReplicas)
}

func (s *story) burst(ctx context.Context) error {
	s.say("\n2. One event adds nodes for a whole Deployment")
	const replica = 1
	// Any sooner, these pods would count as more of the first burst, and be gathered for a later scale-up.
	select {
	case <-time.After(time.Until(s.decided.Add(world.Gather))):
	case <-ctx.Done():
	}
	if err := s.Scale(ctx, world.Web, peakPods); err != nil {
		return err
	}
	// A replica adds nodes for the pods that have reached its cache, and for the rest in a later resize request.
	// A plan that is still ahead of the pods proves nothing: the Deployment's status may reach the cache before them.
	err := s.AwaitPlan(ctx, replica, "a plan for all the new pods", func(plan events.Plan) bool {
		return len(plan.Ahead) == 0 && slices.ContainsFunc(plan.Resizes, func(r events.Resize) bool { return r.To >= peakPods/2 })
	})
	if err != nil {
		return err
	}
	s.say("   shop/web is scaled from %d to %d, and its new pods find no capacity.", world.WebReplicas, peakPods)
	changed := world.Hint{Type: events.TypeDeploymentChange, Ref: events.Ref{Namespace: world.Namespace, Name: world.Web}}
	if err := s.send(ctx, replica, changed); err != nil {
		return err
	}
	return s.settle(ctx, peakPods)
}

func (s *story) race(ctx context.Context) error {
	s.say("\n3. Three replicas race to remove nodes")
	s.say("   shop/web drops to %d, and the %d oldest nodes are annotated sluice.dev/remove.", quietPods, leaving)
	s.say("   One outdated resize request would make the cloud delete the newest nodes as well.")
	if err := s.Scale(ctx, world.Web, quietPods); err != nil {
		return err
	}
	state, err := s.Await(ctx, "shop/web to shrink", func(state world.State) bool { return state.Steady(quietPods) })
	if err != nil {
		return err
	}
	var hints []world.Hint
	for i, m := range state.Machines {
		if i >= leaving {
			s.spared = append(s.spared, m.Name)
			continue
		}
		if err := s.RequestRemoval(ctx, m.Name); err != nil {
			return err
		}
		s.asked = append(s.asked, m.Name)
		hints = append(hints, world.Hint{Type: events.TypeNode, Ref: events.Ref{Name: m.Name}})
	}
	replies, err := s.Scatter(ctx, hints, copies, 1)
	if err != nil {
		return err
	}
	s.say("   events  %d x %s, each sent %d times to every replica, shuffled", len(hints), events.TypeNode, copies)
	for replica := range world.Replicas {
		s.say("   replies replica %d: %s", replica+1, tally(replies, replica))
	}
	return s.settle(ctx, quietPods)
}

// send posts an event that must lead to a decision.
func (s *story) send(ctx context.Context, replica int, h world.Hint) error {
	s.say("   event   %s about %s/%s, to replica %d", h.Type, h.Namespace, h.Name, replica+1)
	reply, err := s.Send(ctx, replica, h)
	if err != nil {
		return err
	}
	if reply.Status != http.StatusOK {
		return fmt.Errorf("want a decision, but the reply is %d %s %s", reply.Status, reply.Outcome, reply.Cause)
	}
	s.decided = time.Now()
	for _, resize := range reply.Plan.Resizes {
		for _, reason := range resize.Reasons {
			s.say("   reply   %d %s: %s %d -> %d, as %s",
				reply.Status, reply.Outcome, resize.Pool, resize.From, resize.To, display.Escape(reason.Message))
		}
	}
	return nil
}

// settle lets the event source carry the work to its end, and shows what the cloud got.
func (s *story) settle(ctx context.Context, pods int) error {
	state, err := s.FollowUntil(ctx, "the pool to settle", func(state world.State) bool {
		return state.Steady(pods) && !slices.ContainsFunc(state.Nodes, func(n world.Node) bool { return n.Requested })
	})
	if err != nil {
		return err
	}
	for _, write := range state.Writes[s.told:] {
		s.say("   cloud   %s %s", write.Method, display.Escape(write.Body))
		s.say("           %s", world.Effect(write))
	}
	s.told = len(state.Writes)
	s.say("   result  %d pods run on %d nodes", state.Running(), len(state.Nodes))
	return nil
}

func (s *story) say(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }

// tally counts one replica's replies by outcome.
func tally(replies []world.Reply, replica int) string {
	counts := map[events.Outcome]int{}
	for _, r := range replies {
		if r.Replica == replica {
			counts[r.Outcome]++
		}
	}
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
	}
	return strings.Join(parts, ", ")
}
