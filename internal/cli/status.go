package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/cli/needs"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/publish/history"
)

// Status prints what needs a person, and what is under way. With watch, it does so again at each change, until a signal.
// The selector narrows the pinned nodes and the blocked removals.
func (e Env) Status(ctx context.Context, in Inputs, nodes labels.Selector, watch bool, format render.Format) error {
	var last *inspect.Status
	return e.follow(ctx, in, watch, func(v inspect.View) error {
		next := v.Status(v.Paused)
		next.Offline, next.Attention = in.Offline || v.Scene.Uninstalled, v.Attention(nodes)
		next.FixesCommand = e.fixesCommand(in, nodes, !next.Offline)
		e.aimCommands(next.Needs)
		if last != nil {
			last.At = next.At // the time alone is no change
			if reflect.DeepEqual(*last, next) {
				return nil
			}
			fmt.Fprint(e.Out, separators[format])
		}
		last = &next
		return render.Write(e.Out, format, next, render.Status)
	})
}

// Fixes prints the manifests that would free the pinned nodes that a selector picks.
func (e Env) Fixes(ctx context.Context, in Inputs, nodes labels.Selector) error {
	v, _, err := e.view(ctx, in)
	if err != nil {
		return err
	}
	pinned := needs.In(v.Scene, v.Output, nodes)
	e.aimCommands(pinned)
	return render.Fixes(e.Out, pinned)
}

// Nodes prints those that a selector picks. With watch, it goes on to print those that change, until a signal.
func (e Env) Nodes(ctx context.Context, in Inputs, selector labels.Selector, watch bool, format render.Format) error {
	var last *inspect.Nodes
	return e.follow(ctx, in, watch, func(v inspect.View) error {
		next := v.Nodes(selector)
		shown := next
		if last != nil {
			shown = next.Since(*last)
			if len(shown.Items) == 0 {
				return nil
			}
			fmt.Fprint(e.Out, separators[format])
		} else if len(next.Items) == 0 {
			fmt.Fprintln(e.Err, "No nodes found.")
		}
		last = &next
		return render.Nodes(e.Out, format, shown, wantsColor(isTerminal(e.Out)))
	})
}

// Explain prints why an object is as it is.
func (e Env) Explain(ctx context.Context, in Inputs, object inspect.Object, format render.Format) error {
	v, client, err := e.view(ctx, in)
	if err != nil {
		return err
	}
	record := v.Scene.Dumped.History.Removals
	if client != nil && (object.Kind == kube.Pods || object.Kind == kube.Nodes) {
		record, err = removals(ctx, client)
		if err != nil {
			return err
		}
	}
	explanation, err := v.Explain(ctx, client, object, record)
	if err != nil {
		return err
	}
	return render.Write(e.Out, format, explanation, render.Explanation)
}

// History prints the removals that a filter picks.
func (e Env) History(ctx context.Context, in Inputs, filter inspect.HistoryFilter, format render.Format) error {
	record, ledger, err := e.records(ctx, in)
	if err != nil {
		return err
	}
	for i, name := range filter.Nodes {
		filter.Nodes[i] = strings.TrimPrefix(name, "node/") // as kubectl get -o name prints it
	}
	h := inspect.HistoryOf(record, ledger, filter, cmp.Or(in.At, time.Now()))
	if len(h.Removals) == 0 {
		fmt.Fprintf(e.Err, "No removals found, among the %d that Sluice remembers.\n", len(record))
	}
	return render.History(e.Out, format, h)
}

// records reads the History and the Ledger, and of a live cluster nothing else.
func (e Env) records(ctx context.Context, in Inputs) (record []api.Removal, ledger api.LedgerSpec, err error) {
	if in.Offline {
		scene, err := e.scene(ctx, in)
		if err != nil {
			return nil, ledger, err
		}
		return scene.Dumped.History.Removals, scene.Dumped.Ledger, nil
	}
	if len(in.Files) > 0 {
		return nil, ledger, errors.New("files change no history: add --offline to read it from them")
	}
	client, err := e.Client()
	if err != nil {
		return nil, ledger, err
	}
	record, err = removals(ctx, client)
	if err != nil {
		return nil, ledger, err
	}
	ledger, err = inspect.ReadLedger(ctx, client)
	return record, ledger, err
}

func removals(ctx context.Context, client *kube.Client) ([]api.Removal, error) {
	h, err := history.Read(ctx, client)
	if err != nil {
		return nil, err
	}
	return h.Spec.Removals, nil
}
