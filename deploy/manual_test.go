package deploy_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"sluice.dev/sluice/deploy"
	"sluice.dev/sluice/internal/sandbox/chart"
	"sluice.dev/sluice/internal/sandbox/controlplane"
	"sluice.dev/sluice/internal/sandbox/manual"
)

// foreignGroups are those whose CRDs are not in the repository.
var foreignGroups = []string{"helm.toolkit.fluxcd.io", "eventing.knative.dev", "autoscaling.x-k8s.io"}

func testManifestsOfTheManual(t *testing.T, plane *controlplane.Plane) {
	if err := plane.InstallCRDs(t.Context(), deploy.CRDs()); err != nil {
		t.Fatal(err)
	}
	validated := 0
	for _, page := range manual.Pages(t, "..") {
		for _, block := range page.Blocks() {
			if block.Language != "yaml" || !strings.Contains(block.Text, "apiVersion:") {
				continue
			}
			for _, o := range must(chart.Parse([]byte(block.Text)))(t) {
				if slices.Contains(foreignGroups, o.GroupVersionKind().Group) {
					continue
				}
				if o.GetKind() == "Pod" {
					o.SetNamespace("default")
				}
				validated++
				if err := plane.Validate(t.Context(), o); err != nil {
					t.Errorf("%s: %s %s: %v", page.Path, o.GetKind(), o.GetName(), err)
				}
			}
		}
	}
	if validated == 0 {
		t.Error("the manual has no manifest")
	}
}

func TestTheChartTakesTheValuesOfTheManual(t *testing.T) {
	helm, rendered := chart.ForTest(t), 0
	for _, page := range manual.ForOperators(t, "..") {
		for _, line := range page.Commands() {
			for _, args := range manual.Calls(line, "helm") {
				var values []string
				for i, arg := range args {
					if arg == "--set" {
						// A variable of the reader's stands for a word.
						values = append(values, os.Expand(args[i+1], strings.ToLower))
					}
				}
				if len(values) == 0 {
					continue
				}
				// That page's upgrade reuses the values of its install.
				if page.Path == "docs/guides/knative.md" {
					values = append(values, "shape=knative")
				}
				rendered++
				if _, err := helm.Render(values...); err != nil {
					t.Errorf("%s: %s: %v", page.Path, line, err)
				}
			}
		}
	}
	if rendered == 0 {
		t.Error("the manual sets no value")
	}
}
