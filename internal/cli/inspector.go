package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/server"
)

const (
	// watchPeriod is the gap between two looks of --watch.
	watchPeriod = time.Second
	// cloudPeriod is the gap between its reads of the cloud, while there is no Ledger.
	cloudPeriod = 30 * time.Second
)

// separators go between two answers of --watch.
var separators = map[render.Format]string{render.FormatText: "\n", render.FormatWide: "\n", render.FormatYAML: "---\n"}

// view looks at the cluster that the inputs name. It needs no cloud credentials. The client is nil for files or a trial.
func (e Env) view(ctx context.Context, in Inputs) (inspect.View, *kube.Client, error) {
	if in.Offline {
		return e.viewWithoutRecords(ctx, in)
	}
	i, err := e.inspector()
	if err != nil {
		return inspect.View{}, nil, err
	}
	read := i.whatIf(nil, in.At)
	if len(in.Files) > 0 {
		read = func(ctx context.Context, _ bool) (*engine.Scene, error) { return e.scene(ctx, in) }
	}
	v, err := inspect.Look(ctx, i.config.Client, read)
	// RBAC answers before the API server looks for a kind, so a read-only user is told Forbidden.
	if (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) && kube.LacksCRDs(ctx, i.config.Client) {
		return e.viewWithoutRecords(ctx, in)
	}
	return v, i.config.Client, err
}

func (e Env) viewWithoutRecords(ctx context.Context, in Inputs) (inspect.View, *kube.Client, error) {
	scene, err := e.scene(ctx, in)
	if err != nil {
		return inspect.View{}, nil, err
	}
	return inspect.Offline(scene), nil, nil
}

// follow shows a view, and with watch one more each second until a signal. Those are planned from caches,
// so that a look costs the API server a few small reads. It outlasts an outage.
func (e Env) follow(ctx context.Context, in Inputs, watch bool, show func(inspect.View) error) error {
	if watch && (in.Offline || len(in.Files) > 0 || !in.At.IsZero()) {
		return errors.New("--watch follows the live cluster, so it takes no -f, --offline or --at")
	}
	first, _, err := e.view(ctx, in)
	if err != nil {
		return err
	}
	if watch && first.Scene.Uninstalled {
		return errors.New("--watch follows what Sluice does, and it is not installed in this cluster")
	}
	if err := show(first); err != nil || !watch {
		return err
	}
	i, err := e.inspector()
	if err != nil {
		return err
	}
	ctx, stop := server.UntilSignal(ctx)
	defer stop()
	read := i.watchReader(engine.Start(ctx, i.config))
	failing := false
	for parallel.Sleep(ctx, watchPeriod) == nil {
		next, err := inspect.Look(ctx, i.config.Client, read)
		if err == nil {
			next.Paused, err = kube.Paused(ctx, i.config.Client) // the scene may be a cloudPeriod old
		}
		switch {
		case err != nil && !failing && ctx.Err() == nil:
			fmt.Fprintln(e.Err, "sluice: trying again:", display.Escape(err.Error()))
		case err == nil && failing:
			fmt.Fprintln(e.Err, "sluice: the cluster answers again")
		}
		failing = err != nil
		if failing {
			continue
		}
		if err := show(next); err != nil {
			return err
		}
	}
	return nil
}

// inspector plans by what the replicas last read from the cloud, as they would.
type inspector struct {
	Env
	config engine.Config
}

func (e Env) inspector() (inspector, error) {
	config, err := e.configWithoutProviders()
	return inspector{e, config}, err
}

func (i inspector) read(ctx context.Context, recorded bool) (*engine.Scene, error) {
	return i.whatIf(nil, time.Time{})(ctx, recorded)
}

// whatIf lays objects over the cluster. It asks the cloud only if no replica has.
func (i inspector) whatIf(overlay iter.Seq[kube.Object], at time.Time) inspect.Reader {
	return func(ctx context.Context, recorded bool) (*engine.Scene, error) {
		config := i.config
		if !recorded {
			providers, err := i.usableProviders(ctx, config.Client)
			if err != nil {
				config.Log.Warn("going on without the cloud", "error", err)
			}
			config.Providers = providers
		}
		return engine.LiveScene(ctx, config, overlay, at)
	}
}

// watchReader reads from caches. Until a replica has read the cloud it must do so itself, and does once in a cloudPeriod.
func (i inspector) watchReader(caches *engine.Engine) inspect.Reader {
	var (
		own *engine.Scene
		due time.Time
	)
	return func(ctx context.Context, recorded bool) (*engine.Scene, error) {
		if recorded {
			return caches.Scene(ctx)
		}
		if time.Now().After(due) {
			fresh, err := i.read(ctx, false)
			if err != nil {
				return nil, err
			}
			own, due = fresh, time.Now().Add(cloudPeriod)
		}
		return own, nil
	}
}
