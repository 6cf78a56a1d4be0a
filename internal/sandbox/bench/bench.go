// Package bench measures real sluice processes on a real control plane and the
// OVHcloud simulator, and a Cluster Autoscaler on the same work.
//
// A row is a piece of work. Each contender does it in a turn of its own, and
// every time is taken where the request reaches the simulator.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// Options says what to measure.
type Options struct {
	// Sluice and Peer are paths of programs. Peer may be empty.
	Sluice, Peer string
	// Rows and Contenders default to all that can run.
	Rows, Contenders []string
	// Dir holds the results. Figures that this run does not take again are kept.
	Dir string
	// Idle is how long an idle contender is watched, and Endurance how long that row lasts.
	Idle, Endurance time.Duration
	// Progress gets a line for each figure.
	Progress io.Writer
}

// row is a piece of work. Neighbours with equal layouts share a cluster.
type row struct {
	name   string
	layout layout
	run    func(context.Context, *turn) error
	// alone leaves out the peer.
	alone bool
	// spoils says that the cluster cannot be put back as it was.
	spoils bool
}

var rows = []row{
	{name: "pod-10", layout: layout{full: 10}, run: podToResize},
	{name: "start-10", layout: layout{full: 10}, run: startToResize},
	{name: "failover", layout: layout{full: 10}, run: failover},
	{name: "events", layout: layout{full: 10}, run: eventRates, alone: true},
	{name: "backlog", layout: layout{full: 10}, run: backlog, alone: true, spoils: true},
	{name: "burst", layout: layout{full: 10, kubelets: true, stockRate: true}, run: burst, spoils: true},
	{name: "remove", layout: layout{full: 10, empty: 10}, run: removeEmpty, spoils: true},
	{name: "cost", layout: layout{market: true}, run: costTogether},
	{name: "cost-apart", layout: layout{market: true}, run: costApart},
	{name: "cost-running", layout: layout{market: true}, run: costRunning},
	{name: "cost-starting", layout: layout{market: true}, run: costStarting},
	{name: "cost-steered", layout: layout{market: true}, run: costSteered, alone: true},
	{name: "day", layout: layout{market: true, kubelets: true}, run: replayDay, spoils: true},
	{name: "pod-1000", layout: layout{full: 1000}, run: podToResize},
	{name: "start-1000", layout: layout{full: 1000}, run: startToResize},
	{name: "idle", layout: layout{full: 1000}, run: idle},
	{name: "pod-5000", layout: layout{full: 5000}, run: podToResize, alone: true},
	{name: "start-5000", layout: layout{full: 5000}, run: startToResize, alone: true},
	{name: "limit", layout: layout{full: 5000, dense: true}, run: atTheLimit, alone: true},
	{name: "endurance", layout: layout{full: 10, kubelets: true}, run: endure, alone: true, spoils: true},
}

// Rows returns the names that [Options.Rows] takes, in the order in which they run.
func Rows() []string {
	names := make([]string, len(rows))
	for i, r := range rows {
		names[i] = r.name
	}
	return names
}

// complete checks the options and fills in the defaults.
func (o *Options) complete() error {
	for _, name := range o.Rows {
		if !slices.Contains(Rows(), name) {
			return fmt.Errorf("no row is named %q: want some of %q", name, Rows())
		}
	}
	for _, name := range o.Contenders {
		if !slices.Contains(contenders, Contender(name)) {
			return fmt.Errorf("no contender is named %q: want some of %q", name, contenders)
		}
		if Contender(name) != Sluice && o.Peer == "" {
			return fmt.Errorf("the contender %q needs the path of a cluster-autoscaler", name)
		}
	}
	if o.Idle < time.Second || o.Endurance < time.Minute {
		return errors.New("the idle row needs a second or more, and the endurance row a minute or more")
	}
	for _, path := range []*string{&o.Sluice, &o.Peer} {
		if path == &o.Peer && o.Peer == "" {
			continue
		}
		found, err := exec.LookPath(*path)
		if err != nil {
			return err
		}
		*path, err = filepath.Abs(found)
		if err != nil {
			return err
		}
	}
	return nil
}

// takers returns who does a row.
func (o *Options) takers(r row) []Contender {
	if len(o.Rows) > 0 && !slices.Contains(o.Rows, r.name) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(contenders), func(c Contender) bool {
		return c != Sluice && (r.alone || o.Peer == "") || len(o.Contenders) > 0 && !slices.Contains(o.Contenders, string(c))
	})
}

// Run measures, and stores each turn's figures as it ends. A turn that fails
// stores none, and does not stop the others.
func Run(ctx context.Context, o Options) error {
	if err := o.complete(); err != nil {
		return err
	}
	if _, err := Load(o.Dir); err != nil {
		return err
	}
	if err := os.MkdirAll(o.Dir, 0o750); err != nil {
		return err
	}
	machine, err := describeMachine()
	if err != nil {
		return err
	}
	var (
		w     *world
		errs  []error
		began = time.Now().UTC().Truncate(time.Second)
	)
	defer func() { w.close() }()
	for _, r := range rows {
		for _, c := range o.takers(r) {
			if w == nil || w.layout != r.layout {
				w.close()
				w, err = newWorld(ctx, r.layout)
				if err != nil {
					return errors.Join(append(errs, fmt.Errorf("build the cluster for %s: %w", r.name, err))...)
				}
			}
			t := &turn{world: w, options: o, contender: c, run: began}
			err := t.play(ctx, r)
			if err == nil {
				err = store(o.Dir, machine, t.figures)
			}
			if err != nil {
				fmt.Fprintf(o.Progress, "%s, %s: %v\n", r.name, c, err)
				errs = append(errs, fmt.Errorf("the row %s failed for %s", r.name, c))
			}
			if ctx.Err() != nil {
				return errors.Join(errs...)
			}
			if err != nil || r.spoils {
				w.close()
				w = nil
			}
		}
	}
	return errors.Join(errs...)
}
