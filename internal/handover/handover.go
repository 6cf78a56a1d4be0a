// Package handover takes a cluster over from another autoscaler, and gives it back.
//
// All progress is in one object, the Handover, which is written only by
// compare-and-swap. What a change overwrites is recorded there before the change
// is made. [Driver.Step] advances it and never waits, so a command and any number
// of replicas may call it side by side, and each can finish what another began.
package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/provider"
)

// Driver begins and advances handovers. It holds no state, unless it is private.
type Driver struct {
	Client    *kube.Client
	Providers map[api.Cloud]provider.Provider
	Clock     clock.PassiveClock
	Timings   ledger.Timings
	// Lifetime is how long a read of the Handover permits changes.
	Lifetime time.Duration
	// BatchLife is how long a read of the Ledger permits a replica's taints and evictions.
	BatchLife time.Duration
	// WhatIf plans for the cluster with these clouds, and with objects laid over it.
	WhatIf func(context.Context, map[api.Cloud]provider.Provider, []kube.Object) (events.Plan, error)

	// private stands in for the cluster's record. See [Driver.WithoutRestoring].
	private *api.Handover
}

// phase is one stage. Its function returns nil once the stage's work is seen to be done.
type phase struct {
	name  api.HandoverPhase
	title string
	run   func(*step, context.Context) error
}

// pending is the error of a phase that must be looked at again.
type pending struct {
	// what must not change from one look to the next, because it is stored.
	what string
	// fix is added when time runs out.
	fix string
	// until, if set, is the end of a wait whose length is known.
	until time.Time
}

func (p *pending) Error() string { return "waiting for " + p.what }

// halt is the error of a phase that needs a person.
type halt struct{ error }

func haltf(format string, args ...any) error { return halt{fmt.Errorf(format, args...)} }

// errOvertaken means that someone else has written the Handover meanwhile.
var errOvertaken = errors.New("the Handover changed meanwhile")

func (d *Driver) now() time.Time { return api.At(d.Clock.Now()).Time }

// Read returns the Handover from the API server, or nil if there is none.
func (d *Driver) Read(ctx context.Context) (*api.Handover, error) {
	if d.private != nil {
		return d.private.DeepCopy(), nil
	}
	h := &api.Handover{}
	err := d.Client.Get(ctx, kube.Handovers, "", api.HandoverName, h)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read the Handover: %w", err)
	case h.Spec.Schema > api.HandoverSchema:
		return nil, fmt.Errorf("the Handover has schema %d, but this binary knows only %d: upgrade Sluice",
			h.Spec.Schema, api.HandoverSchema)
	case h.Spec.Schema > 1 && !h.Spec.Intact:
		return nil, fmt.Errorf("read the Handover: its fields of schema %d are hidden: %w", h.Spec.Schema, kube.ErrOldCRD)
	}
	return h, nil
}

// swap stores h if nobody has written since it was read, or creates it if it is new.
func (d *Driver) swap(ctx context.Context, h *api.Handover) (*api.Handover, error) {
	h.Spec.Schema, h.Spec.Intact = api.HandoverSchema, true
	if d.private != nil {
		h.DeepCopyInto(d.private)
		return d.Read(ctx)
	}
	stored := &api.Handover{}
	var err error
	if h.ResourceVersion == "" {
		err = kube.Explain(kube.Handovers, d.Client.Create(ctx, kube.Handovers, h, stored))
	} else {
		err = d.Client.Update(ctx, kube.Handovers, h, stored)
		if apierrors.IsNotFound(err) {
			return nil, errOvertaken
		}
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return nil, errOvertaken
	case err != nil:
		return nil, fmt.Errorf("write the Handover: %w", err)
	}
	return stored, nil
}

// begin edits the record as it is now, or a blank one. It may have moved on
// while a person was reading the plan.
func (d *Driver) begin(ctx context.Context, edit func(*api.HandoverSpec) error) (h *api.Handover, err error) {
	err = retry.OnError(retry.DefaultRetry, func(err error) bool { return errors.Is(err, errOvertaken) }, func() error {
		h, err = d.Read(ctx)
		if err != nil {
			return err
		}
		if h == nil {
			h = &api.Handover{ObjectMeta: metav1.ObjectMeta{Name: api.HandoverName}}
		}
		if err := edit(&h.Spec); err != nil {
			return err
		}
		h, err = d.swap(ctx, h)
		return err
	})
	return h, err
}

// enter starts a phase, with its time limit.
func enter(spec *api.HandoverSpec, name api.HandoverPhase, now time.Time) {
	spec.Phase = name
	spec.Since = api.At(now)
	spec.Halted = false
	spec.Message = ""
	spec.Deadline = api.At(time.Time{})
	if spec.UnderWay() {
		extend(spec, now)
	}
}

// extend gives the phase its whole time limit, counted from t at the earliest.
func extend(spec *api.HandoverSpec, t time.Time) {
	spec.Deadline = api.At(latest(spec.Deadline.Time, t.Add(spec.Timeout.Duration)))
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// place returns the phases of the record's direction, and the index of its own or -1.
func place(spec *api.HandoverSpec) ([]phase, int) {
	phases := takeoverPhases
	if spec.Releasing() {
		phases = releasePhases
	}
	return phases, slices.IndexFunc(phases, func(p phase) bool { return p.name == spec.Phase })
}

// step is one call of Step.
type step struct {
	*Driver
	// opened is a time before the Handover was read.
	opened time.Time
	stored *api.Handover
	// spec is the record with this step's edits.
	spec *api.HandoverSpec
}

// save writes the step's edits, if it has any.
func (s *step) save(ctx context.Context) error {
	if apiequality.Semantic.DeepEqual(&s.stored.Spec, s.spec) {
		return nil
	}
	stored, err := s.swap(ctx, &api.Handover{ObjectMeta: s.stored.ObjectMeta, Spec: *s.spec})
	if err == nil {
		s.stored = stored
	}
	return err
}

// Step does the work of the present phase, and enters the next if that is done.
// It returns the record as it then is, or nil if there is none. After an error
// it may be called again; once the phase is out of time, the record halts instead.
func (d *Driver) Step(ctx context.Context) (*api.Handover, error) {
	// A caller that stalls must not act on a record that a release has since replaced.
	permit, cancel := context.WithTimeout(ctx, d.Lifetime)
	defer cancel()
	opened := d.now()
	h, err := d.Read(permit)
	if err != nil || h == nil || h.Spec.Halted || !h.Spec.UnderWay() {
		return h, err
	}
	phases, i := d.place(&h.Spec)
	if i < 0 {
		return nil, fmt.Errorf("the Handover is in the unknown phase %q: upgrade Sluice", h.Spec.Phase)
	}
	s := &step{Driver: d, opened: opened, stored: h, spec: h.Spec.DeepCopy()}
	if s.spec.Releasing() {
		err = s.guardRelease(permit)
	} else {
		err = s.guardTakeover(permit)
	}
	if err == nil {
		err = phases[i].run(s, permit)
	}
	switch {
	case err != nil:
		err = s.stay(ctx, err)
	case i+1 < len(phases):
		enter(s.spec, phases[i+1].name, d.now())
		err = s.save(ctx)
	case s.spec.Releasing():
		return nil, s.forget(ctx)
	default:
		s.finishTakeover()
		err = s.save(ctx)
	}
	if errors.Is(err, errOvertaken) {
		return d.Read(ctx)
	}
	return s.stored, err
}

// stay records why the phase is not done. A failure is not recorded before time
// is up: another caller may have the permission, or the network, that this one lacks.
func (s *step) stay(ctx context.Context, cause error) error {
	wait, waiting := errors.AsType[*pending](cause)
	_, halted := errors.AsType[halt](cause)
	if waiting && !wait.until.IsZero() {
		extend(s.spec, wait.until)
	}
	late := !s.now().Before(s.spec.Deadline.Time)
	switch {
	case errors.Is(cause, errOvertaken):
		return cause
	case halted:
		s.spec.Halted = true
		s.spec.Message = display.Message(cause.Error())
	case late && waiting:
		s.spec.Halted = true
		s.spec.Message = display.Message(fmt.Sprintf("timed out after %s %s", s.spec.Timeout.Duration, cause))
		if wait.fix != "" {
			s.spec.Message += ": " + wait.fix
		}
	case late:
		s.spec.Halted = true
		s.spec.Message = display.Message(fmt.Sprintf("timed out after %s: %s", s.spec.Timeout.Duration, cause))
	case waiting:
		s.spec.Message = display.Message(cause.Error())
	default:
		return cause
	}
	return s.save(ctx)
}

// awaitTime is pending until t.
func (s *step) awaitTime(t time.Time, what string) error {
	// What the step has read must be from after t too, so its start counts.
	if s.opened.Before(t) {
		return &pending{what: fmt.Sprintf("%s, until %s", what, t.UTC().Format(time.RFC3339)), until: t}
	}
	return nil
}

// NeedsStep reports whether a step should be scheduled. Past the deadline one more
// is due, which halts the record; a caller that cannot write it would poll for ever.
func NeedsStep(spec *api.HandoverSpec, now time.Time) bool {
	return spec.UnderWay() && !spec.Halted && now.Before(spec.Deadline.Time)
}

// Denied reports whether Step failed for lack of a permission or a setting, which
// calling it again will not cure.
func Denied(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || errors.Is(err, errNotConfigured) ||
		errors.Is(err, kube.ErrOldCRD) || errors.Is(err, provider.ErrUnauthorized) || errors.Is(err, provider.ErrWrongCluster)
}
