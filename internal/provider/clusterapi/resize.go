package clusterapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/cloudhttp"
)

const (
	// maxConflicts bounds how often a write is tried against a controller's status updates.
	maxConflicts = 5
	parallelism  = 8
)

// handle is what a Group's Version holds: which object was read, and in what state.
type handle struct {
	Ref             api.ClusterAPIRef
	APIVersion      string
	Cluster         string
	UID             types.UID
	Generation      int64
	ResourceVersion string
}

func (v *view) handle() handle {
	o := v.object
	return handle{v.ref, v.version, o.Spec.ClusterName, o.UID, o.Generation, o.ResourceVersion}
}

func (h handle) String() string {
	text, _ := json.Marshal(h) // it is only strings and a number
	return string(text)
}

func handleOf(g provider.Group) (h handle, err error) {
	// Without a resourceVersion the write would be unconditional.
	if json.Unmarshal([]byte(g.Version), &h) != nil || h.ResourceVersion == "" {
		return h, errors.New("the group was not read from Cluster API")
	}
	return h, nil
}

// Resize changes the size at most once, and only if the group's spec is still
// the one that was read. A shrink first annotates the Machines to remove, and waits for the
// MachineSet controller's cache to show that.
func (p *Provider) Resize(ctx context.Context, group provider.Group, request provider.ResizeRequest) (provider.Receipt, error) {
	h, err := handleOf(group)
	if err == nil {
		err = request.Check(group)
	}
	if err != nil {
		return provider.Receipt{}, &provider.RefusedError{Err: err}
	}
	if len(request.Remove) == 0 {
		err = p.scale(ctx, h, request)
	} else {
		err = p.shrink(ctx, h, request)
	}
	if err != nil {
		err = fmt.Errorf("resize %s to %d: %w", title(h.Ref), request.To, err)
	}
	if rejected(err) {
		err = &provider.RefusedError{Err: err}
	}
	return provider.Receipt{}, err
}

// rejected reports that the server has turned a request down, and would again.
func rejected(err error) bool {
	status, ok := statusOf(err)
	return ok && status.Code/100 == 4 && status.Code != http.StatusConflict && status.Code != http.StatusRequestTimeout
}

func stale(format string, args ...any) error {
	return fmt.Errorf("%w: %s", provider.ErrStale, fmt.Sprintf(format, args...))
}

func (p *Provider) shrink(ctx context.Context, h handle, request provider.ResizeRequest) error {
	v, err := p.recheck(ctx, h, request, false)
	if err != nil {
		return &provider.NotSentError{Err: err}
	}
	toRemove := slices.DeleteFunc(slices.Clone(v.machines), func(m *machine) bool {
		return !slices.Contains(request.Remove, m.Name)
	})
	// An earlier attempt's request may still be on its way, and must find its annotations.
	repeat := slices.Contains(v.group().AnnotatedBy, request.Key)

	sent := false
	err = p.setAnnotations(ctx, v, toRemove, request.Key, true)
	if err == nil {
		err = parallel.Sleep(ctx, p.config.MarkDelay)
	}
	if err == nil {
		v, err = p.recheck(ctx, h, request, true)
	}
	if err == nil {
		sent, err = true, p.scale(ctx, v.handle(), request)
	}
	if err != nil && !repeat && (!sent || rejected(err) || errors.Is(err, provider.ErrStale)) {
		// Annotations that this fails to remove show in the next Read, and are tidied then.
		_ = p.tidy(ctx, h.Ref, []string{request.Key})
	}
	return err
}

// recheck reads the group again, and returns ErrStale unless the resize request would
// still do what it was meant to. With annotated, each Machine to remove must bear ours.
func (p *Provider) recheck(ctx context.Context, h handle, request provider.ResizeRequest, annotated bool) (*view, error) {
	v, err := p.look(ctx, h.Ref)
	switch {
	case errors.Is(err, provider.ErrNotFound):
		return nil, stale("it is gone")
	case err != nil:
		return nil, err
	case v.object.UID != h.UID || v.object.Generation != h.Generation:
		return nil, stale("its spec was edited")
	}
	if err := request.Check(v.group()); err != nil {
		return nil, stale("%v", err)
	}
	for _, m := range v.machines {
		key, ours := m.operationKey()
		switch chosen := slices.Contains(request.Remove, m.Name); {
		case m.deleting() || len(request.Remove) == 0:
		case ours && (key != request.Key || !chosen):
			return nil, stale("Machine %s bears the annotation of another operation", m.Name)
		case annotated && chosen && !ours:
			return nil, stale("Machine %s has lost its annotation", m.Name)
		}
	}
	return v, nil
}

// scale writes the size. Controllers write the status all the time, and that
// also fails the precondition, so a conflict that changes nothing is tried again.
func (p *Provider) scale(ctx context.Context, h handle, request provider.ResizeRequest) error {
	to := routeOf(h.APIVersion, h.Ref.Namespace, h.Ref.Kind, h.Ref.Name)
	to.subresource = "scale"
	for range maxConflicts {
		// Spelled out, because the Scale type leaves out a size of zero.
		body := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"replicas":%d}}`, h.ResourceVersion, request.To)
		err := cloudhttp.Attempt(ctx, func(ctx context.Context) error { return p.client.patch(ctx, to, body) })
		if !apierrors.IsConflict(err) {
			return err
		}
		v, err := p.recheck(ctx, h, request, true)
		if err != nil {
			return err
		}
		h = v.handle()
	}
	return stale("it was written to %d times in a row", maxConflicts)
}

// Tidy implements [provider.Tidier]. It leaves the annotations while the MachineSet
// owes a removal: a drained Machine is the best one for it to take.
func (p *Provider) Tidy(ctx context.Context, group provider.Group, keys []string) error {
	h, err := handleOf(group)
	if err != nil {
		return err
	}
	return p.tidy(ctx, h.Ref, keys)
}

func (p *Provider) tidy(ctx context.Context, ref api.ClusterAPIRef, keys []string) error {
	v, err := p.look(ctx, ref)
	if err != nil || v.shrinking() {
		return err
	}
	for _, key := range keys {
		err = errors.Join(err, p.setAnnotations(ctx, v, v.machines, key, false))
	}
	return err
}

// ClearLeftovers implements [provider.LeftoverClearer]. Like Tidy, it waits while the MachineSet owes a removal.
func (p *Provider) ClearLeftovers(ctx context.Context, group provider.Group) error {
	h, err := handleOf(group)
	if err != nil {
		return err
	}
	v, err := p.look(ctx, h.Ref)
	if err != nil {
		return err
	}
	if v.shrinking() {
		return stale("%s has yet to remove a Machine", title(h.Ref))
	}
	for _, m := range v.machines {
		if !m.chosenByAutoscaler() {
			continue
		}
		if err := p.setAnnotation(ctx, v.route(KindMachine, m.Name), *m, m.Annotations[deleteAnnotation], false); err != nil {
			return fmt.Errorf("remove the annotation %s from Machine %s: %w", deleteAnnotation, m.Name, err)
		}
	}
	return nil
}

// setAnnotations puts the annotation of an operation on these Machines, or takes it off those that have it.
func (p *Provider) setAnnotations(ctx context.Context, v *view, machines []*machine, key string, on bool) error {
	var writes errgroup.Group
	writes.SetLimit(parallelism)
	for _, m := range machines {
		writes.Go(func() error {
			if err := p.setAnnotation(ctx, v.route(KindMachine, m.Name), *m, annotationPrefix+key, on); err != nil {
				return fmt.Errorf("annotate Machine %s: %w", m.Name, err)
			}
			return nil
		})
	}
	return writes.Wait()
}

// setAnnotation writes under a precondition, so that it never replaces or removes another's annotation.
func (p *Provider) setAnnotation(ctx context.Context, at route, m machine, text string, on bool) error {
	value := []byte("null")
	if on {
		value, _ = json.Marshal(text) // a string always encodes
	}
	for range maxConflicts {
		switch has := m.Annotations[deleteAnnotation] == text; {
		case has == on, m.deleting():
			return nil
		case on && m.has(deleteAnnotation):
			return stale("it has another annotation")
		}
		err := p.client.patch(ctx, at, fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"annotations":{%q:%s}}}`,
			m.ResourceVersion, deleteAnnotation, value))
		if apierrors.IsConflict(err) {
			m, err = get[machine](ctx, p.client, at)
			if err == nil {
				continue
			}
		}
		if apierrors.IsNotFound(err) {
			return nil // the check after the annotations misses the Machine
		}
		return err
	}
	return stale("it was written to %d times in a row", maxConflicts)
}
