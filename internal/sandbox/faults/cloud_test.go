package faults

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

// cloudStep is how often a cloud does what is due.
const cloudStep = 2 * time.Second

// cloud is a simulator, with its switches set by the seed. All that it tells is the truth, without lag.
type cloud interface {
	http.Handler
	Step(context.Context) error
	connect(http.RoundTripper, clock.PassiveClock) (provider.Provider, error)
	ref(pool string) api.ProviderRef
	// accepted is the status of a resize that is taken on.
	accepted() int
	// floor is the size below which a pool cannot be expected to shrink.
	floor(pool string) int

	size(pool string) int
	// machines maps the name of each to whether it is being deleted.
	machines(pool string) map[string]bool
	// condemned names the machines that still run, and that a request has doomed all the same.
	condemned() []string
	writes() []write
	removals() []removal

	// aim reads the pool and the size from a resize.
	aim(path string, body []byte) (pool string, size int, err error)
	// annotated names a machine that bears an annotation of Sluice's, or is empty.
	annotated() string
	// spoil makes a pool fail to deliver until mend.
	spoil(d dice, pool string) (damage, error)
	mend(d dice, pool string) error
	resize(pool string, size int) error
}

// damage says how far a pool's failure reaches: it may leave the pool short for good, or hit every pool.
type damage struct{ lasting, general bool }

// write is a resize that has reached the cloud.
type write struct {
	pool       string
	applied    bool
	before, to int
	toRemove   []string
}

func (w write) resize() string { return fmt.Sprint(w.pool, " to ", w.to, " without ", w.toRemove) }

type removal struct {
	machine string
	named   bool
	// healed says that the cloud has replaced a machine of its own accord, because its Node stayed unready.
	healed bool
}

var workers = map[string]string{"role": "worker"}

func labelsOf(pool string) map[string]string {
	return map[string]string{"role": workers["role"], "pool": pool}
}
