package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/advise"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/reason"
)

// maxOptions bounds those that are shown for one Pool.
const maxOptions = 5

// Advice writes the saving, the comparison for each Pool, and the steps.
func Advice(w io.Writer, a advise.Advice) error {
	p := &page{}
	p.text(adviceSummary(a))
	for _, pool := range a.Pools {
		p.poolAdvice(pool, a.Currency)
	}
	if a.Forecast == nil {
		p.notes("Mind", a.Notes)
		return p.flush(w)
	}
	p.line("\nThe moves, as the planner played them in the whole cluster")
	p.sizes(a.Forecast)
	p.notes("Mind", adviceNotes(a))
	p.line("\n1. Create at the provider, with no nodes, a minimum of 0, and the provider's own autoscaling off:")
	for _, g := range a.Create {
		p.text("   " + describeGroup(g))
	}
	p.line("2. Apply these Pools, which `sluice advise --manifests` prints alone. Sluice then adds nodes, and empties the old ones.")
	if err := p.manifests(a.Manifests); err != nil {
		return err
	}
	p.line("...\n3. Once an old pool is empty, delete its Pool, and then its group at the provider.")
	return p.flush(w)
}

// AdviceManifests writes the Pools to apply, with the rest of the steps as comments.
func AdviceManifests(w io.Writer, a advise.Advice) error {
	p := &page{}
	notes := []string{adviceSummary(a)}
	if len(a.Create) > 0 {
		notes = append(notes, "First create at the provider, with no nodes, a minimum of 0, and the provider's own autoscaling off:")
	}
	for _, g := range a.Create {
		notes = append(notes, "  "+describeGroup(g))
	}
	for _, pool := range a.Pools {
		if pool.Verdict == advise.Move && len(pool.Immovable) > 0 {
			notes = append(notes, fmt.Sprintf("Mind: pool %s keeps %s.", pool.Name, reason.Count(len(pool.Immovable), "node")))
		}
	}
	for _, note := range adviceNotes(a) {
		notes = append(notes, "Mind: "+note+".")
	}
	writeNotes(&p.out, "# ", notes)
	if err := p.manifests(a.Manifests); err != nil {
		return err
	}
	return p.flush(w)
}

func adviceSummary(a advise.Advice) string {
	if a.SavingPerHour == nil {
		return "No move to other flavors is advised."
	}
	text := "Other flavors would hold the pods for " + perMonth(a.SavingPerHour, a.Currency) + " a month less."
	if a.PackingPerHour > 0 {
		text += " About " + perMonth(&a.PackingPerHour, a.Currency) + " of that comes from packing them tighter."
	}
	return text
}

func adviceNotes(a advise.Advice) []string {
	if a.Forecast == nil {
		return nil
	}
	const always = "this goes by requests: flavors differ in speed, network and guarantees, and --exclude leaves some out"
	return slices.Concat([]string{always}, a.Notes, a.Forecast.Notes)
}

func (p *page) poolAdvice(pool *advise.Pool, currency string) {
	p.line("")
	p.text(fmt.Sprintf("Pool %s: %s: %s.", pool.Name, strings.ToLower(string(pool.Verdict)), pool.Message))
	if len(pool.Options) > 0 {
		present := strconv.Itoa(pool.Nodes) + " x " + cmp.Or(pool.Flavor, "its own")
		rows := [][]string{
			{"NODES", "A MONTH", ""},
			{present, perMonth(pool.PerHour, currency), "as it settles by itself"},
		}
		for i, o := range pool.Options[:min(len(pool.Options), maxOptions)] {
			var parts []string
			for _, f := range o.Flavors {
				parts = append(parts, fmt.Sprintf("%d x %s", f.Nodes, f.Name))
			}
			remark := ""
			switch {
			case o.Present:
				remark = "packed anew"
			case i == 0 && pool.Verdict == advise.Move:
				remark = "advised"
			}
			rows = append(rows, []string{strings.Join(parts, " + "), perMonth(&o.PerHour, currency), remark})
		}
		p.table("  ", rows)
	}
	if len(pool.Immovable) > 0 {
		p.line("  Cannot move (%d). The sums include the nodes that stay.", len(pool.Immovable))
		p.reasons(pool.Immovable)
	}
}

func describeGroup(g advise.Group) string {
	kind := "OVHcloud node pool"
	switch g.Provider.Cloud() {
	case api.CloudMagnum:
		kind = "Magnum node group"
	case api.CloudClusterAPI:
		ref := g.Provider.ClusterAPI.Defaulted()
		kind = "in namespace " + ref.Namespace + " the " + ref.Kind
	}
	text := fmt.Sprintf("%s %s: flavor %s, at most %s", kind, g.Pool, g.Flavor, reason.Count(g.MaxNodes, "node"))
	if g.Zone != "" {
		text += ", zone " + g.Zone
	}
	if len(g.Labels) > 0 {
		text += ", labels " + labels.Set(g.Labels).String()
	}
	for _, t := range g.Taints {
		text += fmt.Sprintf(", taint %s=%s:%s", t.Key, t.Value, t.Effect)
	}
	return text
}

func (p *page) manifests(pools []*api.Pool) error {
	for _, pool := range pools {
		document, err := encode(FormatYAML, pool)
		if err != nil {
			return err
		}
		p.line("---")
		for line := range strings.Lines(string(document)) {
			p.line("%s", display.Escape(strings.TrimSuffix(line, "\n")))
		}
	}
	return nil
}
