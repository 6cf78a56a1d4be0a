package memcluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// podBurst bounds one pass, so that a huge replica count cannot hold the lock for ever.
const podBurst = 500

// syncWorkloads carries Deployments down to pods.
func (s *store) syncWorkloads() error {
	sets, err := dependents[*appsv1.ReplicaSet](s, replicaSets, deployments)
	errs := []error{err}
	for _, d := range all[*appsv1.Deployment](s, deployments) {
		if err := s.syncDeployment(d, sets[d.UID]); err != nil {
			errs = append(errs, fmt.Errorf("sync Deployment %s: %w", keyOf(d), err))
		}
	}
	owned, err := dependents[*corev1.Pod](s, pods, replicaSets)
	errs = append(errs, err)
	for _, set := range all[*appsv1.ReplicaSet](s, replicaSets) {
		if err := s.syncReplicaSet(set, owned[set.UID]); err != nil {
			errs = append(errs, fmt.Errorf("sync ReplicaSet %s: %w", keyOf(set), err))
		}
	}
	return errors.Join(errs...)
}

// controllerOf returns the object that controls o, if it is an owner. dangling
// says that o names such a controller and it does not exist.
func (s *store) controllerOf(o object, owner *resource) (controller object, dangling bool) {
	ref := metav1.GetControllerOfNoCopy(o)
	if ref == nil || ref.Kind != owner.kind {
		return nil, false
	}
	e := s.objects[owner][objectKey(o.GetNamespace(), ref.Name)]
	if e == nil || e.object.GetUID() != ref.UID {
		return nil, true
	}
	return e.object, false
}

// dependents groups objects by their controller and, like the garbage
// collector, deletes those whose controller is gone.
func dependents[T object](s *store, r, owner *resource) (map[types.UID][]T, error) {
	groups := map[types.UID][]T{}
	var errs []error
	for _, e := range s.objects[r] {
		controller, dangling := s.controllerOf(e.object, owner)
		if controller != nil {
			groups[controller.GetUID()] = append(groups[controller.GetUID()], e.object.(T))
		} else if dangling && e.object.GetDeletionTimestamp() == nil {
			errs = append(errs, s.remove(r, e.object))
		}
	}
	return groups, errors.Join(errs...)
}

func (s *store) remove(r *resource, o object) error {
	_, err := s.delete(r, o.GetNamespace(), o.GetName(), metav1.DeleteOptions{})
	return err
}

func replicaSetFor(d *appsv1.Deployment) (*appsv1.ReplicaSet, error) {
	encoded, err := json.Marshal(d.Spec.Template)
	if err != nil {
		return nil, fmt.Errorf("hash the template: %w", err)
	}
	hash, spec := fmt.Sprintf("%08x", crc32.ChecksumIEEE(encoded)), d.Spec.DeepCopy()
	metav1.SetMetaDataLabel(&spec.Template.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, hash)
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: d.Name + "-" + hash, Labels: spec.Template.Labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d, deployments.gvk())},
		},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: spec.Replicas,
			Selector: metav1.AddLabelToSelector(spec.Selector, appsv1.DefaultDeploymentUniqueLabelKey, hash),
			Template: spec.Template,
		},
	}, nil
}

func (s *store) syncReplicaSet(set *appsv1.ReplicaSet, owned []*corev1.Pod) error {
	active := slices.DeleteFunc(owned, func(pod *corev1.Pod) bool { return !isActive(pod) })
	wanted := int(*set.Spec.Replicas)
	for range min(wanted-len(active), podBurst) {
		template := set.Spec.Template.DeepCopy()
		pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: set.Namespace, GenerateName: set.Name + "-",
			Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, replicaSets.gvk())},
		}}
		if _, err := s.create(pods, pod); err != nil {
			return err
		}
		active = append(active, pod)
	}
	if len(active) > wanted {
		slices.SortFunc(active, keepOrder)
		for _, pod := range active[wanted:] {
			if err := s.remove(pods, pod); err != nil {
				return err
			}
		}
		active = active[:wanted]
	}
	set = new(*set)
	set.Status = appsv1.ReplicaSetStatus{
		ObservedGeneration: set.Generation, Replicas: int32(len(active)), FullyLabeledReplicas: int32(len(active)),
	}
	for _, pod := range active {
		if isReady(pod) {
			set.Status.ReadyReplicas++
			set.Status.AvailableReplicas++
		}
	}
	_, err := s.updateStatus(replicaSets, set)
	return err
}

// keepOrder puts first the pods that a scale-down should keep: ready before
// bound before waiting, and old before new.
func keepOrder(a, b *corev1.Pod) int {
	progress := func(pod *corev1.Pod) int {
		switch {
		case isReady(pod):
			return 2
		case pod.Spec.NodeName != "":
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(progress(b), progress(a)),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}
