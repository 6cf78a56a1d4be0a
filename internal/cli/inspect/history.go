package inspect

import (
	"slices"
	"time"

	"sluice.dev/sluice/internal/api"
)

// History is some of the removals that Sluice remembers, oldest first.
type History struct {
	At       time.Time     `json:"at"`
	Removals []api.Removal `json:"removals"`
}

// HistoryFilter picks removals. Each field that is zero picks all.
type HistoryFilter struct {
	Nodes []string
	Pool  string
	Since time.Duration
}

// HistoryOf returns the removals of a record that a filter picks. The Ledger may be empty.
func HistoryOf(record []api.Removal, ledger api.LedgerSpec, f HistoryFilter, now time.Time) History {
	h, v := History{At: now.UTC(), Removals: []api.Removal{}}, View{Ledger: ledger}
	for _, r := range record {
		switch {
		case len(f.Nodes) > 0 && !slices.Contains(f.Nodes, r.Node):
		case f.Pool != "" && r.Pool != f.Pool:
		case f.Since > 0 && now.Sub(r.At.Time) > f.Since:
		case v.recorded():
			h.Removals = append(h.Removals, v.corrected(r))
		default:
			h.Removals = append(h.Removals, r)
		}
	}
	slices.SortStableFunc(h.Removals, func(a, b api.Removal) int { return a.At.Compare(b.At.Time) })
	return h
}
