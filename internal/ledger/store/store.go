// Package store reads the cluster's Ledger, and writes it by compare-and-swap. What is
// written is decided in package ledger. A successful [Store.Commit] is the only source
// of a permit to send a request to a cloud.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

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
	err := s.Client.Get(ctx, kube.Ledgers, "", api.LedgerName, l)
	switch {
	case apierrors.IsNotFound(err):
		return nil, ErrMissing
	case err != nil:
		return nil, fmt.Errorf("read the Ledger: %w", err)
	case l.Spec.Schema > 1 && !l.Spec.Intact:
		return nil, fmt.Errorf("read the Ledger: its fields of schema %d are hidden: %w", l.Spec.Schema, kube.ErrOldCRD)
	}
	return l, ledger.CheckSchema(l)
}

// Create stores a new Ledger. It returns ErrConflict if the cluster has one.
func (s Store) Create(ctx context.Context, l *api.Ledger, now time.Time) (*api.Ledger, error) {
	ledger.PrepareWrite(l, now)
	stored := &api.Ledger{}
	err := s.Client.Create(ctx, kube.Ledgers, l, stored)
	if err != nil {
		return nil, writeError(kube.Explain(kube.Ledgers, err))
	}
	return stored, nil
}

// Permit allows one request to a cloud, started before its attempt expires.
// The zero Permit has expired, and only Commit makes another.
type Permit struct {
	group   string
	attempt ledger.Attempt
}

// Group is the key of the group to resize.
func (p Permit) Group() string { return p.group }

// Attempt is what may be sent, and until when.
func (p Permit) Attempt() ledger.Attempt { return p.attempt }

// Commit replaces old by next, unless someone has written since old was read. It returns
// what was stored, and a permit for each attempt that is new in it. After an error next may or may
// not have been stored, and nobody has those permits.
func (s Store) Commit(ctx context.Context, old, next *api.Ledger, now time.Time) (*api.Ledger, []Permit, error) {
	stored, err := s.swap(ctx, next, now)
	if err != nil {
		return nil, nil, err
	}
	return stored, newPermits(&old.Spec, &next.Spec), nil
}

func newPermits(old, next *api.LedgerSpec) []Permit {
	var permits []Permit
	for i := range next.Groups {
		g := &next.Groups[i]
		if g.Operation == nil {
			continue
		}
		attempt := ledger.LastAttempt(g.Operation)
		was := old.Group(g.Key)
		if was == nil || !attempt.IsLastOf(was.Operation) {
			permits = append(permits, Permit{group: g.Key, attempt: attempt})
		}
	}
	return permits
}

// Edit applies transitions of package ledger to a record, and reports whether it must be written.
type Edit func(*api.LedgerSpec) (write bool, err error)

// Update reads the Ledger, edits it and writes it. After a conflict it starts over, as often as
// tries allows. It returns the Ledger as it then is, or ErrMissing. It gives no permit.
func (s Store) Update(ctx context.Context, tries wait.Backoff, now time.Time, edit Edit) (*api.Ledger, error) {
	var l *api.Ledger
	conflict := func(err error) bool { return errors.Is(err, ErrConflict) }
	err := retry.OnError(tries, conflict, func() (err error) {
		l, err = s.updateOnce(ctx, now, edit)
		return err
	})
	return l, err
}

func (s Store) updateOnce(ctx context.Context, now time.Time, edit Edit) (*api.Ledger, error) {
	l, err := s.Read(ctx)
	if err != nil {
		return nil, err
	}
	write, err := edit(&l.Spec)
	if err != nil {
		return nil, err
	}
	if !write {
		return l, nil
	}
	return s.swap(ctx, l, now)
}

// swap stores l if nobody has written since it was read.
func (s Store) swap(ctx context.Context, l *api.Ledger, now time.Time) (*api.Ledger, error) {
	ledger.PrepareWrite(l, now)
	stored := &api.Ledger{}
	err := s.Client.Update(ctx, kube.Ledgers, l, stored)
	if apierrors.IsNotFound(err) {
		return nil, ErrConflict
	}
	if err != nil {
		return nil, writeError(err)
	}
	return stored, nil
}

func writeError(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return ErrConflict
	}
	return fmt.Errorf("write the Ledger: %w", err)
}
