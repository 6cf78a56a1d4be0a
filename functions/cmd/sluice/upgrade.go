package main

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

// upgradingEngine is not ready while the Ledger's CRD is too old for it. A rollout
// then stalls, and the replicas of the release before go on scaling the cluster.
type upgradingEngine struct {
	*engine.Shared
	config engine.Config
	// crdErr holds the last verdict on the CRD.
	crdErr atomic.Pointer[error]
}

// readyOnceCRDIsCurrent checks the CRD until it is not found to be old. A check that
// fails lets the replica through, since its writes to the Ledger are guarded too.
func readyOnceCRDIsCurrent(ctx context.Context, e *engine.Engine) *upgradingEngine {
	u := &upgradingEngine{Shared: engine.Share(e), config: e.Config}
	u.crdErr.Store(new(errors.New("the Ledger's CRD has not been checked yet")))
	go func() {
		_ = wait.PollUntilContextCancel(ctx, crdInterval, true, u.checkCRD) // fails only when the process stops
	}()
	return u
}

func (u *upgradingEngine) checkCRD(ctx context.Context) (done bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, crdInterval)
	defer cancel()
	err := kube.CheckLedgerCRD(ctx, u.config.Client)
	wasOld := errors.Is(*u.crdErr.Load(), kube.ErrOldCRD)
	switch {
	case errors.Is(err, kube.ErrOldCRD):
		u.crdErr.Store(&err)
		if !wasOld {
			u.config.Log.Error("not ready", "error", err)
		}
		return false, nil
	case err != nil && wasOld:
		return false, nil
	}
	u.crdErr.Store(new(error))
	return true, nil
}

// Ready implements the handler's engine.
func (u *upgradingEngine) Ready() error {
	return errors.Join(u.Shared.Ready(), *u.crdErr.Load())
}
