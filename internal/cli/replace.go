package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/server"
	"sluice.dev/sluice/internal/snapshot"
)

// ReplaceOptions are the arguments and flags of sluice replace.
type ReplaceOptions struct {
	Nodes                []string
	Pool                 string
	Wait, DryRun, Cancel bool
	// Timeout bounds the wait. Zero is never.
	Timeout time.Duration
}

// Replace asks for nodes to be replaced, and shows where each stands. It annotates none unless every name is right.
func (e Env) Replace(ctx context.Context, o ReplaceOptions) error {
	i, err := e.inspector()
	if err != nil {
		return err
	}
	client := i.config.Client
	loaded, err := cluster.Load(ctx, client)
	if err != nil {
		return err
	}
	nodes, err := o.choose(pool.NewSurvey(loaded.Snapshot()))
	if err != nil {
		return err
	}
	if o.DryRun {
		return i.previewReplacement(ctx, nodes)
	}
	for done, n := range nodes {
		if err := requestReplacement(ctx, client, n, !o.Cancel); err != nil {
			return fmt.Errorf("%w; %d of %d nodes are done, and the command may be repeated", err, done, len(nodes))
		}
	}
	if o.Cancel {
		fmt.Fprintln(e.Out, "The request is withdrawn. Nodes that were already sent for deletion still go.")
		return nil
	}

	progress, err := i.replacementProgress(ctx, i.read, nodes)
	if err != nil {
		return err
	}
	if err := render.Replacing(e.Out, progress); err != nil || !o.Wait {
		return err
	}
	return i.awaitReplacement(ctx, nodes, progress, o.Timeout)
}

// choose returns the nodes that the options name.
func (o ReplaceOptions) choose(survey *pool.Survey) (nodes []*snapshot.Node, err error) {
	if o.Pool != "" {
		i := slices.IndexFunc(survey.Pools, func(p *pool.Pool) bool { return p.Name == o.Pool })
		switch {
		case i < 0:
			return nil, fmt.Errorf("there is no Pool %q", o.Pool)
		case len(survey.Pools[i].Nodes) == 0:
			return nil, fmt.Errorf("pool %s has no nodes", o.Pool)
		}
		return survey.Pools[i].Nodes, nil
	}
	for _, arg := range o.Nodes {
		name := strings.TrimPrefix(arg, "node/") // as kubectl get -o name prints it
		n := survey.Node(name)
		switch {
		case n == nil:
			return nil, fmt.Errorf("there is no Node %q", name)
		case !o.Cancel && !slices.ContainsFunc(survey.Pools, func(p *pool.Pool) bool { return slices.Contains(p.Nodes, n) }):
			return nil, fmt.Errorf("no Pool selects node %s, so Sluice cannot replace it", name)
		case !slices.Contains(nodes, n):
			nodes = append(nodes, n)
		}
	}
	return nodes, nil
}

// requestReplacement sets the annotation or removes it. The UID keeps the patch from a later Node of that name.
func requestReplacement(ctx context.Context, client *kube.Client, n *snapshot.Node, wanted bool) error {
	var patch struct {
		Metadata struct {
			UID         types.UID          `json:"uid"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	var value *string
	if wanted {
		value = new("true")
	}
	patch.Metadata.UID = n.UID
	patch.Metadata.Annotations = map[string]*string{api.ReplaceAnnotation: value}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	if err := client.Patch(ctx, kube.Nodes, "", n.Name, body, &corev1.Node{}); err != nil {
		return fmt.Errorf("annotate node %s: %w", n.Name, err)
	}
	return nil
}

func (i inspector) previewReplacement(ctx context.Context, nodes []*snapshot.Node) error {
	var overlay []kube.Object
	for _, n := range nodes {
		node := &corev1.Node{}
		if err := i.config.Client.Get(ctx, kube.Nodes, "", n.Name, node); err != nil {
			return fmt.Errorf("read node %s: %w", n.Name, err)
		}
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, api.ReplaceAnnotation, "true")
		overlay = append(overlay, node)
	}
	progress, err := i.replacementProgress(ctx, i.whatIf(slices.Values(overlay), time.Time{}), nodes)
	if err != nil {
		return err
	}
	fmt.Fprintln(i.Out, "Dry run: no node is annotated.")
	return render.Replacing(i.Out, progress)
}

func (i inspector) replacementProgress(ctx context.Context, read inspect.Reader, nodes []*snapshot.Node) (inspect.Progress, error) {
	view, err := inspect.Look(ctx, i.config.Client, read)
	if err != nil {
		return inspect.Progress{}, err
	}
	live, err := kube.All[*corev1.Node](ctx, i.config.Client, kube.Nodes)
	return view.Progress(nodes, live), err
}

// awaitReplacement prints each change, and outlasts an outage.
func (i inspector) awaitReplacement(ctx context.Context, nodes []*snapshot.Node, last inspect.Progress, timeout time.Duration) error {
	ctx, stop := server.UntilSignal(ctx)
	defer stop()
	if timeout > 0 {
		ctx, stop = context.WithTimeout(ctx, timeout)
		defer stop()
	}
	read := i.watchReader(engine.Start(ctx, i.config))
	failing := false
	for last.Left() > 0 && parallel.Sleep(ctx, watchPeriod) == nil {
		next, err := i.replacementProgress(ctx, read, nodes)
		if err != nil && !failing && ctx.Err() == nil {
			fmt.Fprintln(i.Err, "sluice: trying again:", display.Escape(err.Error()))
		}
		failing = err != nil
		if failing {
			continue
		}
		if err := render.ReplacingSince(i.Out, last, next); err != nil {
			return err
		}
		last = next
		if name := last.Withdrawn(); name != "" {
			return errors.New("the request for node " + name + " was withdrawn")
		}
	}
	if left := last.Left(); left > 0 {
		return fmt.Errorf("stopped waiting with %d of %d nodes left; their replacement goes on", left, len(nodes))
	}
	return nil
}
