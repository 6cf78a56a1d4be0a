package memcluster

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
)

// create stores a new object and takes ownership of it.
func (s *store) create(r *resource, o object) (*entry, error) {
	if r.is(namespaced) {
		if _, err := s.get(namespaces, "", o.GetNamespace()); err != nil {
			return nil, err
		}
	}
	if o.GetResourceVersion() != "" {
		return nil, errors.New("resourceVersion should not be set on objects to be created")
	}
	if o.GetName() == "" && o.GetGenerateName() != "" {
		o.SetName(s.unusedName(r, o))
	}
	o.SetUID(s.newUID())
	o.SetCreationTimestamp(s.now())
	o.SetDeletionTimestamp(nil)
	o.SetDeletionGracePeriodSeconds(nil)
	if r.is(withGeneration) {
		o.SetGeneration(1)
	}
	// A Node registers with its status; every other kind starts without one.
	if r.is(withStatus) && r != nodes {
		copyStatus(o, r.newObject())
	}
	setDefaults(o)
	if s.mutate != nil {
		s.mutate(o)
	}
	if err := validate(r, o, nil); err != nil {
		return nil, err
	}
	if s.objects[r][keyOf(o)] != nil {
		return nil, apierrors.NewAlreadyExists(r.groupResource(), o.GetName())
	}
	return s.commit(r, watch.Added, o)
}

func (s *store) unusedName(r *resource, o object) string {
	const alphabet, maxPrefix = "bcdfghjklmnpqrstvwxz2456789", 58
	prefix := o.GetGenerateName()
	for {
		name := []byte(prefix[:min(len(prefix), maxPrefix)])
		for range 5 {
			name = append(name, alphabet[s.names.IntN(len(alphabet))])
		}
		if s.objects[r][objectKey(o.GetNamespace(), string(name))] == nil {
			return string(name)
		}
	}
}

// current returns the stored object, if o is a valid successor to it.
func (s *store) current(r *resource, o metav1.Object) (*entry, error) {
	old, err := s.get(r, o.GetNamespace(), o.GetName())
	if err != nil {
		return nil, err
	}
	if uid := o.GetUID(); uid != "" {
		if err := checkPreconditions(r, old.object, &metav1.Preconditions{UID: &uid}); err != nil {
			return nil, err
		}
	}
	switch version := o.GetResourceVersion(); {
	case version == "" && r.is(custom):
		return nil, invalid(r, o,
			field.Invalid(field.NewPath("metadata", "resourceVersion"), 0, "must be specified for an update"))
	case version != "" && version != old.object.GetResourceVersion():
		return nil, apierrors.NewConflict(r.groupResource(), o.GetName(),
			errors.New("the object has been modified; please apply your changes to the latest version and try again"))
	}
	return old, nil
}

// update replaces an object, all but its status, and takes ownership of o.
func (s *store) update(r *resource, o object) (*entry, error) {
	old, err := s.admitUpdate(r, o)
	if err != nil {
		return nil, err
	}
	return s.replace(r, old, o)
}

// dryRunUpdate returns what update would store.
func (s *store) dryRunUpdate(r *resource, o object) (*entry, error) {
	old, err := s.admitUpdate(r, o)
	if err != nil {
		return nil, err
	}
	return encode(r, o, old.object.GetResourceVersion())
}

// admitUpdate completes and validates o, and returns the object that it would replace.
func (s *store) admitUpdate(r *resource, o object) (*entry, error) {
	old, err := s.current(r, o)
	if err != nil {
		return nil, err
	}
	o.GetObjectKind().SetGroupVersionKind(r.gvk())
	o.SetUID(old.object.GetUID())
	o.SetCreationTimestamp(old.object.GetCreationTimestamp())
	o.SetDeletionTimestamp(old.object.GetDeletionTimestamp())
	o.SetDeletionGracePeriodSeconds(old.object.GetDeletionGracePeriodSeconds())
	o.SetGeneration(old.object.GetGeneration())
	if r.is(withStatus) {
		copyStatus(o, clone(old.object))
	}
	setDefaults(o)
	if r.is(withGeneration) && !sameSpec(o, old.object) {
		o.SetGeneration(o.GetGeneration() + 1)
	}
	return old, validate(r, o, old.object)
}

// updateStatus replaces only an object's status.
func (s *store) updateStatus(r *resource, o object) (*entry, error) {
	old, err := s.current(r, o)
	if err != nil {
		return nil, err
	}
	if reflect.DeepEqual(part(o, "Status").Interface(), part(old.object, "Status").Interface()) {
		return old, nil // as it is in most rounds of a controller
	}
	next := clone(old.object)
	copyStatus(next, o)
	return s.replace(r, old, next)
}

// replace writes next unless it changes nothing, and ends an object whose
// deletion no longer waits for anything.
func (s *store) replace(r *resource, old *entry, next object) (*entry, error) {
	if next.GetDeletionTimestamp() != nil &&
		ptr.Deref(next.GetDeletionGracePeriodSeconds(), 0) == 0 && len(next.GetFinalizers()) == 0 {
		return s.commit(r, watch.Deleted, next)
	}
	after, err := encode(r, next, s.nextVersion())
	if err != nil {
		return nil, err
	}
	version := func(e *entry) []byte { return []byte(`"resourceVersion":"` + e.object.GetResourceVersion() + `"`) }
	if bytes.Equal(bytes.Replace(after.json, version(after), version(old), 1), old.json) {
		return old, nil
	}
	return s.record(r, watch.Modified, after)
}

// delete removes an object, or marks it if a grace period or a finalizer holds it.
func (s *store) delete(r *resource, namespace, name string, opts metav1.DeleteOptions) (*entry, error) {
	old, err := s.get(r, namespace, name)
	if err != nil {
		return nil, err
	}
	if err := checkPreconditions(r, old.object, opts.Preconditions); err != nil {
		return nil, err
	}
	next, grace := clone(old.object), gracePeriod(old.object, opts.GracePeriodSeconds)
	requested := s.now().Time
	if deadline := next.GetDeletionTimestamp(); deadline != nil {
		// A second deletion can only shorten the grace period.
		earlier := ptr.Deref(next.GetDeletionGracePeriodSeconds(), 0)
		if grace >= earlier {
			return old, nil
		}
		requested = deadline.Add(-time.Duration(earlier) * time.Second)
	} else if grace == 0 && len(next.GetFinalizers()) == 0 && r != pods {
		return s.commit(r, watch.Deleted, next)
	} else if r.is(withGeneration) {
		next.SetGeneration(next.GetGeneration() + 1)
	}
	next.SetDeletionTimestamp(new(metav1.NewTime(requested.Add(time.Duration(grace) * time.Second))))
	next.SetDeletionGracePeriodSeconds(&grace)
	return s.replace(r, old, next)
}

// gracePeriod is zero except for a pod that a kubelet has yet to stop.
func gracePeriod(o object, requested *int64) int64 {
	pod, ok := o.(*corev1.Pod)
	if !ok || pod.Spec.NodeName == "" || isFinished(pod) {
		return 0
	}
	grace := ptr.Deref(requested, *pod.Spec.TerminationGracePeriodSeconds)
	if grace < 0 {
		return 1
	}
	return grace
}

func checkPreconditions(r *resource, o object, want *metav1.Preconditions) error {
	var err error
	switch {
	case want == nil:
	case want.UID != nil && *want.UID != o.GetUID():
		err = fmt.Errorf("the UID in the precondition (%s) is not the object's (%s)", *want.UID, o.GetUID())
	case want.ResourceVersion != nil && *want.ResourceVersion != o.GetResourceVersion():
		err = fmt.Errorf("the resourceVersion in the precondition (%s) is not the object's (%s)",
			*want.ResourceVersion, o.GetResourceVersion())
	}
	if err != nil {
		return apierrors.NewConflict(r.groupResource(), o.GetName(), err)
	}
	return nil
}
