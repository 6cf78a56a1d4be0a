package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/cli/report"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/kube"
)

// ReportOptions say what the page shows, and where it goes.
type ReportOptions struct {
	// Path is "-" for standard output.
	Path string
	// Title is empty for the name of the context.
	Title string
	// Nodes picks those that are drawn.
	Nodes labels.Selector
}

// Report writes one HTML page about the cluster.
func (e Env) Report(ctx context.Context, in Inputs, o ReportOptions) error {
	// Other commands take a format there.
	if slices.Contains([]string{"", "html", "json", "yaml", "text", "wide", "csv"}, o.Path) {
		return fmt.Errorf("--output: %q is not the name of a file such as report.html, or - for standard output", o.Path)
	}
	if _, err := os.Stat(filepath.Dir(o.Path)); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	v, _, err := e.view(ctx, in)
	if err != nil {
		return err
	}
	r := report.Report{Title: cmp.Or(o.Title, e.clusterName(in)), Status: v.Status(v.Paused), Nodes: v.Nodes(o.Nodes)}
	r.Snapshot, r.Status.Attention = v.Scene.Survey.Snapshot, v.Attention(labels.Everything())
	// The page is read elsewhere and later, when another context may be the current one.
	Cluster{Kubeconfig: e.Kubeconfig, Context: e.contextOf(in)}.aimCommands(r.Status.Needs)
	r.Bill = e.billOf(ctx, in, v.Scene, v.Output, r.Status.Needs, nil)

	if o.Path == "-" {
		return report.Write(e.Out, r)
	}
	var page bytes.Buffer
	if err := report.Write(&page, r); err != nil {
		return err
	}
	if err := os.WriteFile(o.Path, page.Bytes(), 0o666); err != nil {
		return err
	}
	_, err = fmt.Fprintf(e.Out, "Wrote %s. It names the cluster's nodes, namespaces and pods.\n", display.Escape(o.Path))
	return err
}

func (e Env) clusterName(in Inputs) string {
	if in.Offline {
		return "A cluster from files"
	}
	return cmp.Or(e.contextOf(in), "This cluster")
}

// contextOf names the one that was asked. It may be empty.
func (e Env) contextOf(in Inputs) string {
	if in.Offline {
		return e.Context
	}
	config, _ := kube.Loader(e.Kubeconfig, e.Context).RawConfig() // a pod has none
	return cmp.Or(e.Context, config.CurrentContext)
}
