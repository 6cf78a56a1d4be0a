package faults

import (
	"time"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/api"
)

// These invariants hold the Ledger to what is on the wire and in the cloud. They
// fail on the step that makes harm possible, which is far likelier than the harm.

// permit is the permission for one request.
type permit struct {
	ledger    types.UID
	pool, key string
	attempt   int
}

type poolSize struct {
	pool string
	size int
}

// judgeClaim looks for a resize's permission in the last write of the Ledger that its sender was told had succeeded.
func (s *sim) judgeClaim(c *call) {
	pool, size, err := s.cloud.aim(c.URL.Path, c.body)
	s.must(err)
	var told api.Ledger
	if p := c.from; p.written != nil {
		s.must(json.Unmarshal(p.written, &told))
	}
	for _, g := range told.Spec.Groups {
		if op := g.Operation; g.Pool == pool && op != nil && op.To == size && c.from.clock.Now().Before(op.Expiry.Time) {
			c.permit = (permit{told.UID, pool, op.Key, op.Attempt})
			if !c.from.spent[c.permit] {
				c.from.spent[c.permit] = true
				return
			}
		}
	}
	s.violate("claimed", "a replica sent %s with no unused, unexpired claim", c.body)
}

// takeOff follows each resize that is going to reach the cloud.
func (s *sim) takeOff(c *call) {
	for _, other := range s.flying {
		if other.permit.pool == c.permit.pool && other.permit.key != c.permit.key &&
			time.Since(s.meddled[c.permit.pool]) > settle+maxLag {
			s.violate("one at a time", "%s was sent while %s was on its way", c.body, other.body)
		}
	}
	s.flying = append(s.flying, c)
}

func (s *sim) noteSizes() {
	for _, p := range s.pools {
		s.had[poolSize{p.name, s.cloud.size(p.name)}] = time.Now()
	}
	if time.Since(s.began) > windowOpens {
		s.mostInWindow = max(s.mostInWindow, s.cloud.size(s.pools[0].name))
	}
}

// judgeSizes wants a pool's size in the Ledger never to go back in time. One that
// is blocked has whatever size was last read, and is sent nothing.
func (s *sim) judgeSizes(old *api.Ledger) {
	s.noteSizes()
	for _, g := range s.ledger.Spec.Groups {
		if old == nil || old.Spec.Group(g.Key) == nil {
			continue
		}
		was := old.Spec.Group(g.Key)
		if was.Size == g.Size {
			continue
		}
		if !was.Reading.At.IsZero() && was.Reading.Blocked == nil &&
			s.had[poolSize{g.Pool, g.Size}].Before(s.recorded[g.Pool]) && time.Since(s.meddled[g.Pool]) > settle {
			s.violate("confirmed", "the Ledger went from size %d to %d, which pool %s has not had since",
				was.Size, g.Size, g.Pool)
		}
		s.recorded[g.Pool] = time.Now()
	}
}
