package advise

import (
	"fmt"
	"regexp"
	"strings"

	"sluice.dev/sluice/internal/pool"
)

// names are those of Pools and of their groups.
type names map[string]bool

func newNames(pools []*pool.Pool) names {
	taken := names{}
	for _, p := range pools {
		taken[p.Name], taken[p.Key[strings.LastIndex(p.Key, "/")+1:]] = true, true
	}
	return taken
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// take returns a new name that every provider accepts.
func (n names) take(parts ...string) string {
	base := notInName.ReplaceAllString(strings.ToLower(strings.Join(parts, "-")), "-")
	base = strings.Trim(base[:min(len(base), 50)], "-")
	name := base
	for i := 2; n[name]; i++ {
		name = fmt.Sprintf("%s-%d", base, i)
	}
	n[name] = true
	return name
}
