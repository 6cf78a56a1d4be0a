package ovhsim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

// An operation applies one kind of write, with the lock held. It changes
// nothing when it refuses.
type operation func(*write) reply

func decodeStrictly[T any](body string) (T, error) {
	var v *T
	decoder := json.NewDecoder(bytes.NewBufferString(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&v); err != nil {
		return *new(T), fmt.Errorf("invalid JSON received: %w", err)
	}
	if v == nil || !json.Valid([]byte(body)) {
		return *new(T), errors.New("invalid JSON received: expected one object")
	}
	return *v, nil
}

func valueOr[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}

func (s *Sim) updatePool(w *write) reply {
	p := s.poolWithID(w.poolID)
	if p == nil || p.deleting {
		return notFound("node pool", w.poolID)
	}
	body, err := decodeStrictly[updateBody](w.Body)
	if err == nil {
		err = body.Template.validate()
	}
	if err != nil {
		return refuse(http.StatusBadRequest, err.Error())
	}
	b := s.cfg.Behaviour
	next := p.PoolSpec
	body.applyTo(&next)
	if body.DesiredNodes != nil || body.MinNodes != nil || body.MaxNodes != nil {
		if body.MaxNodes != nil && next.Max < next.Desired {
			return refuse(http.StatusBadRequest, fmt.Sprintf("maxNodes %d is below desiredNodes %d", next.Max, next.Desired))
		}
		if err := b.bound(&next); err != nil {
			return refuse(http.StatusBadRequest, err.Error())
		}
	}

	toRemove, problem := s.resolve(p, body.NodesToRemove)
	for _, m := range toRemove {
		w.RemovedNames = append(w.RemovedNames, m.Name)
	}
	decrease := p.Desired - next.Desired
	var misfit string
	if n := len(body.NodesToRemove); n > 0 && n != decrease {
		misfit = fmt.Sprintf("%d nodes are listed, but the size goes from %d to %d", n, p.Desired, next.Desired)
	}
	w.Flaw = cmp.Or(problem, misfit)
	w.Outdated = w.Flaw != ""
	switch {
	case problem != "" && b.BadRemovalStatus != 0:
		return refuse(b.BadRemovalStatus, problem)
	case misfit != "" && b.MisfitStatus != 0:
		return refuse(b.MisfitStatus, misfit)
	case p.failure == QuotaRefused && decrease < 0 && next.Desired > p.failAbove:
		w.Injected = true
		return refuse(http.StatusForbidden, "the project's quota does not allow more instances")
	}
	if b.SpareSurplusNodes {
		toRemove = toRemove[:min(len(toRemove), max(decrease, 0))]
	}

	p.PoolSpec = next
	body.configure(p)
	s.resize(p, next.Desired, toRemove, ByClient)
	return s.updateReply(p)
}

func (s *Sim) updateReply(p *pool) reply {
	switch s.cfg.Behaviour.PutReply {
	case ReplyNull:
		return reply{status: http.StatusOK, body: []byte("null")}
	case ReplyPool:
		return ok(s.poolBody(p))
	default:
		return reply{status: http.StatusOK}
	}
}

// bound refuses or clamps a size outside the pool's limits.
func (b Behaviour) bound(p *PoolSpec) error {
	low, high := p.Min, p.ceiling()
	if low < 0 || low > high {
		return fmt.Errorf("minNodes %d is outside 0..%d", low, high)
	}
	size := min(max(p.Desired, low), high)
	if p.Desired < 0 || size != p.Desired && !b.ClampSize {
		return fmt.Errorf("desiredNodes %d is outside %d..%d", p.Desired, low, high)
	}
	p.Desired = size
	return nil
}

func (s *Sim) deleteNode(w *write) reply {
	m := s.machineWithID(w.nodeID)
	if m == nil {
		w.Outdated, w.Flaw = true, fmt.Sprintf("node %q is unknown", w.nodeID)
		return notFound("node", w.nodeID)
	}
	b, p, toRemove := s.cfg.Behaviour, m.pool, []*machine{m}
	if m.removal != nil {
		w.Outdated, w.Flaw = true, fmt.Sprintf("node %q is already DELETING", m.ID)
		switch b.RepeatedDelete {
		case DeleteIgnored:
			return reply{status: http.StatusOK}
		case DeleteRefused:
			return refuse(http.StatusConflict, w.Flaw)
		}
		toRemove = nil
	}
	if p.Desired == 0 || p.Desired <= p.Min && !b.DeleteIgnoresMin {
		return refuse(http.StatusBadRequest, fmt.Sprintf("the pool is at its minimum of %d nodes", p.Min))
	}
	if toRemove != nil {
		w.RemovedNames = []string{m.Name}
	}
	s.resize(p, p.Desired-1, toRemove, ByClient)
	return reply{status: http.StatusOK}
}

func (s *Sim) createPool(w *write) reply {
	body, err := decodeStrictly[createBody](w.Body)
	if err == nil {
		err = body.Template.validate()
	}
	if err != nil {
		return refuse(http.StatusBadRequest, err.Error())
	}
	if len(body.AvailabilityZones) > 1 {
		return refuse(http.StatusBadRequest, "a pool has one availability zone at most")
	}
	spec := PoolSpec{
		Name: body.Name, Flavor: body.FlavorName, Max: defaultMaxNodes,
		AntiAffinity: body.AntiAffinity, MonthlyBilled: body.MonthlyBilled,
	}
	if spec.Name == "" {
		spec.Name = "nodepool-" + s.newID()[:8]
	}
	if len(body.AvailabilityZones) == 1 {
		spec.Zone = body.AvailabilityZones[0]
	}
	body.applyTo(&spec)
	if err := s.cfg.Behaviour.bound(&spec); err != nil {
		return refuse(http.StatusBadRequest, err.Error())
	}
	p, err := s.newPool(spec)
	if err != nil {
		return refuse(http.StatusBadRequest, err.Error())
	}
	body.configure(p)
	s.fill(p)
	w.poolID, w.Pool = p.id, p.Name
	return ok(s.poolBody(p))
}

func (s *Sim) deletePool(w *write) reply {
	p := s.poolWithID(w.poolID)
	if p == nil {
		return notFound("node pool", w.poolID)
	}
	p.deleting = true
	s.resize(p, 0, nil, ByClient)
	return reply{status: http.StatusOK}
}

// land applies a write to the state as it is now, however long ago it was sent.
func (s *Sim) land(w *write) reply {
	w.Before = s.sizeOf(w.poolID)
	r := w.apply(w)
	w.After = s.sizeOf(w.poolID)
	w.LandedAt, w.Applied, w.Refusal = s.cfg.Clock.Now(), r.status == http.StatusOK, r.message
	s.publish()
	return r
}

// landHeld lands the held writes that are due, in order of arrival.
func (s *Sim) landHeld(due func(*write) bool) []*write {
	var landed []*write
	s.held = slices.DeleteFunc(s.held, func(w *write) bool {
		if !due(w) {
			return false
		}
		s.land(w)
		landed = append(landed, w)
		return true
	})
	return landed
}

func (s *Sim) sizeOf(poolID string) int {
	if p := s.poolWithID(poolID); p != nil {
		return p.Desired
	}
	return 0
}
