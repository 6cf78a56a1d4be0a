package server

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
)

// crdInterval is how often an old CRD is looked at again, and how long a look may take.
const crdInterval = 2 * time.Second

// GatedEngine is not ready while the Ledger's CRD is too old for it. A rollout
// then stalls, and the replicas of the release before go on scaling the cluster.
type GatedEngine struct {
	*engine.Shared
	config engine.Config
	// crdErr holds the last verdict on the CRD.
	crdErr atomic.Pointer[error]
}

// GateOnCRD checks the CRD until it is not found to be old. A check that
// fails lets the replica through, since its writes to the Ledger are guarded too.
func GateOnCRD(ctx context.Context, e *engine.Engine) *GatedEngine {
	g := &GatedEngine{Shared: engine.Share(e), config: e.Config}
	g.crdErr.Store(new(errors.New("the Ledger's CRD has not been checked yet")))
	go func() {
		_ = wait.PollUntilContextCancel(ctx, crdInterval, true, g.checkCRD) // fails only when the process stops
	}()
	return g
}

func (g *GatedEngine) checkCRD(ctx context.Context) (done bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, crdInterval)
	defer cancel()
	err := kube.CheckLedgerCRD(ctx, g.config.Client)
	wasOld := errors.Is(*g.crdErr.Load(), kube.ErrOldCRD)
	switch {
	case errors.Is(err, kube.ErrOldCRD):
		g.crdErr.Store(&err)
		if !wasOld {
			g.config.Log.Error("not ready", "error", err)
		}
		return false, nil
	case err != nil && wasOld:
		return false, nil
	}
	g.crdErr.Store(new(error))
	return true, nil
}

// Ready implements the handler's engine.
func (g *GatedEngine) Ready() error {
	return errors.Join(g.Shared.Ready(), *g.crdErr.Load())
}
