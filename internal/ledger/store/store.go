// Package store reads the cluster's Ledger, and writes it by compare-and-swap. What is
// written is decided in package ledger.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
)

var (
	// ErrConflict means that another replica wrote first. Read and plan again.
	ErrConflict = errors.New("the Ledger changed meanwhile")
	// ErrMissing means that the cluster has no Ledger.
	ErrMissing = errors.New("there is no Ledger")
)

// Store reads and writes the cluster's Ledger. It never uses a cache.
type Store struct {
	Client *kube.Client
}

// Read returns the Ledger, or ErrMissing.
func (s Store) Read(ctx context.Context) (*api.Ledger, error) {
	l := &api.Ledger{}
	switch err := s.Client.Get(ctx, kube.Ledgers, "", api.LedgerName, l); {
	case apierrors.IsNotFound(err):
		return nil, ErrMissing
	case err != nil:
		return nil, fmt.Errorf("read the Ledger: %w", err)
	case l.Spec.Schema > 1 && !l.Spec.Intact:
		return nil, fmt.Errorf("read the Ledger: its fields of schema %d are hidden: %w", l.Spec.Schema, kube.ErrOldCRD)
	}
	return l, ledger.CheckSchema(l)
}

// Swap stores l if nobody has written since it was read, or creates it if it is
// new. Only a nil error means that this write is the one that counts: after any
// other, it may or may not have been stored.
func (s Store) Swap(ctx context.Context, l *api.Ledger, now time.Time) (*api.Ledger, error) {
	ledger.SetSchema(&l.Spec)
	ledger.Summarize(l, now)
	l.ManagedFields = []metav1.ManagedFieldsEntry{{}} // asks the server not to keep them
	stored := &api.Ledger{}
	var err error
	if l.ResourceVersion == "" {
		err = kube.Explain(kube.Ledgers, s.Client.Create(ctx, kube.Ledgers, l, stored))
	} else if err = s.Client.Update(ctx, kube.Ledgers, l, stored); apierrors.IsNotFound(err) {
		return nil, ErrConflict
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return nil, ErrConflict
	case err != nil:
		return nil, fmt.Errorf("write the Ledger: %w", err)
	}
	return stored, nil
}
