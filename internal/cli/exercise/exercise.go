// Package exercise tests a real cloud: it has one node added and removed, and holds what the cloud
// did against what Sluice assumes. It only reads the cloud. The request goes into the Ledger, and the
// replicas carry it out under the rules of any resize and any drain.
package exercise

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/registry"
	"sluice.dev/sluice/internal/snapshot"
)

// ledgerTries is how often a write may lose the Ledger to the replicas.
var ledgerTries = wait.Backoff{Steps: 50, Duration: 10 * time.Millisecond, Jitter: 1}

// Config is what an exercise works with.
type Config struct {
	Client   *kube.Client
	Clouds   map[api.Cloud]provider.Provider
	Settings engine.Settings
	// Scene reads the cluster and the Ledger as they are now.
	Scene func(context.Context) (*engine.Scene, error)
	// Timeout is how long the exercise stays in force.
	Timeout time.Duration
	// Progress hears of each step.
	Progress func(string)
}

// Exercise is one that has been checked, and may begin.
type Exercise struct {
	Pool *pool.Pool
	// Record is what the Ledger has, or will have.
	Record api.Exercise
	// Resumed says that an earlier run has had the node added.
	Resumed bool
	// Supersedes says that an earlier run may have had one added, which can no longer be told from the others.
	Supersedes bool
	// Group is the cloud's as of the check, and Currency that of the Pool's price.
	Group    provider.Group
	Currency string

	config Config
	cloud  provider.Provider
}

// Prepare changes nothing. It refuses a Pool whose exercise might not be safe, or could not finish.
func Prepare(ctx context.Context, c Config, name string) (*Exercise, error) {
	scene, err := c.Scene(ctx)
	if err != nil {
		return nil, err
	}
	x := &Exercise{Pool: poolNamed(scene, name), Currency: scene.Survey.Currency, config: c}
	if x.Pool == nil {
		return nil, fmt.Errorf("there is no Pool %q", name)
	}
	if err := x.check(ctx, scene); err != nil {
		return nil, fmt.Errorf("pool %s is not exercised: %w", name, err)
	}
	return x, nil
}

func poolNamed(scene *engine.Scene, name string) *pool.Pool {
	i := slices.IndexFunc(scene.Survey.Pools, func(p *pool.Pool) bool { return p.Name == name })
	if i < 0 {
		return nil
	}
	return scene.Survey.Pools[i]
}

func (x *Exercise) check(ctx context.Context, scene *engine.Scene) (err error) {
	if x.Pool.Invalid != nil {
		return errors.New(x.Pool.Invalid.Message)
	}
	if x.Pool.Spec.Retire {
		return errors.New("it is retiring")
	}
	kind := x.Pool.Spec.Provider.Cloud()
	x.cloud = x.config.Clouds[kind]
	if x.cloud == nil {
		return fmt.Errorf("this command must read the cloud itself: set %s, with its credentials", registry.Of(kind).Enable)
	}
	g := scene.Ledger.Group(x.Pool.Key)
	if g == nil || !g.Known() {
		return errors.New("no replica has read its group yet, and it is the replicas that resize: run sluice doctor")
	}
	x.Group, err = x.readCloud(ctx, scene)
	if err != nil {
		return err
	}
	if err := provider.VerifyFor(ctx, x.cloud, x.Group, engine.Identities(scene.Survey.Nodes)); err != nil {
		return err
	}
	if err := x.checkAlone(ctx); err != nil {
		return err
	}
	x.Resumed = resumable(g, x.Group, scene)
	if x.Resumed {
		x.Record = *g.Exercise
		return x.rehearse(scene)
	}
	if err := x.checkAtRest(scene, g); err != nil {
		return err
	}
	x.Supersedes = g.Exercise != nil && g.Sequence != g.Exercise.Sequence && g.Size > g.Exercise.From
	x.Record = ledger.NewExercise(g, x.Group.Members, time.Now())
	return x.rehearse(scene)
}

// checkAlone looks for the autoscalers that a plan does not know of. Any of them might take the new node for its own.
func (x *Exercise) checkAlone(ctx context.Context) error {
	if blocked := x.Group.Blocked; blocked != nil {
		return errors.New(blocked.Message)
	}
	if x.Pool.Spec.Provider.HostsAutoscaler() {
		return nil // the group says whether that one is in charge
	}
	others, err := drain.OtherAutoscalers(ctx, x.config.Client, time.Now())
	if err != nil || len(others) == 0 {
		return err
	}
	return fmt.Errorf("a Cluster Autoscaler is renewing Lease %s/%s: stop it for the exercise", others[0].Namespace, drain.AutoscalerLease)
}

// resumable reports whether the group has an exercise that has added a node, which can still be told from the others.
func resumable(g *api.Group, cloud provider.Group, scene *engine.Scene) bool {
	e := g.Exercise
	switch {
	case e == nil || g.Sequence == e.Sequence:
		return false
	case e.Node != "":
		return g.Removal(e.Node) != nil || nodeOf(e, scene) != nil
	}
	return whyLost(e, g, cloud, scene.Now) == nil
}

// checkAtRest makes sure that exactly one machine will be new, and that no pod waits for it.
func (x *Exercise) checkAtRest(scene *engine.Scene, g *api.Group) error {
	members := provider.IndexMembers(x.Group.Members)
	ready := 0
	for _, n := range x.Pool.Nodes {
		if m := members.Find(engine.Identity(n)); m != nil && m.State == provider.Running && n.Ready {
			ready++
		}
	}
	if size := x.Group.Size; ready != size || len(x.Group.Members) != size || g.Size != size || x.Group.Busy {
		return fmt.Errorf("it is not at rest: the cloud has size %d and the Ledger %d, with %d machines and %d Ready Nodes",
			size, g.Size, len(x.Group.Members), ready)
	}
	for _, resize := range scene.Plan().Plan.Resizes {
		exercised := slices.ContainsFunc(resize.Reasons, func(r events.Reason) bool { return r.Code == events.CodeExercise })
		if resize.Pool == x.Pool.Name && resize.To > resize.From && !exercised {
			return errors.New("it needs more nodes, so the new one could not go again: see sluice plan")
		}
	}
	return nil
}

// rehearse asks the planner what the replicas would make of the request.
func (x *Exercise) rehearse(scene *engine.Scene) error {
	tried := *scene
	tried.Ledger = scene.Ledger.DeepCopy()
	if err := ledger.StartExercise(tried.Ledger, x.Pool.Pool, x.Record, scene.Now.Add(x.config.Timeout), scene.Now); err != nil {
		return err
	}
	ledger.AssumeUnblocked(tried.Ledger.Group(x.Pool.Key))
	out := tried.With(scene.Survey.Snapshot).Plan()
	switch {
	case out.Paused:
		return errors.New("the cluster is paused: run sluice resume")
	case out.ExerciseHeld != nil:
		return errors.New(out.ExerciseHeld.Message)
	}
	return nil
}

// Cancel forgets a Pool's exercise, and reports whether it had one. A node that was added stays, unless its deletion has been sent.
func Cancel(ctx context.Context, client *kube.Client, name string) (had bool, err error) {
	p := &api.Pool{}
	if err := client.Get(ctx, kube.Pools, "", name, p); err != nil {
		return false, err
	}
	err = edit(ctx, client, func(spec *api.LedgerSpec) (bool, error) {
		had = ledger.EndExercise(spec, p.Spec.Provider.Key(), time.Now())
		return had, nil
	})
	return had, err
}

func edit(ctx context.Context, client *kube.Client, change store.Edit) error {
	_, err := store.Store{Client: client}.Update(ctx, ledgerTries, time.Now(), change)
	return err
}

// readCloud also asks about these machines, whose Nodes may be gone.
func (x *Exercise) readCloud(ctx context.Context, scene *engine.Scene, machines ...string) (provider.Group, error) {
	ctx, cancel := context.WithTimeout(ctx, x.config.Settings.PassTimeout)
	defer cancel()
	return provider.ReadWhole(ctx, x.cloud, x.Pool.Spec.Provider, engine.Identities(scene.Survey.Nodes), machines)
}

// nodeOf returns the Node that an exercise has named, or nil.
func nodeOf(e *api.Exercise, scene *engine.Scene) *snapshot.Node {
	if n := scene.Survey.Node(e.Node); n != nil && n.UID == e.NodeUID {
		return n
	}
	return nil
}
