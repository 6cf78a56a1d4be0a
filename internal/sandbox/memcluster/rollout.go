package memcluster

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// syncDeployment takes one step of a rollout, within maxSurge and maxUnavailable. Unlike the real
// controller it keeps no revision history, and does not scale in proportion while it rolls out.
func (s *store) syncDeployment(d *appsv1.Deployment, sets []*appsv1.ReplicaSet) error {
	wanted, err := replicaSetFor(d)
	if err != nil {
		return err
	}
	slices.SortFunc(sets, func(a, b *appsv1.ReplicaSet) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	isCurrent := func(set *appsv1.ReplicaSet) bool { return set.Name == wanted.Name }
	current, old := wanted, slices.DeleteFunc(slices.Clone(sets), isCurrent)
	current.Spec.Replicas = new(int32(0))
	if i := slices.IndexFunc(sets, isCurrent); i >= 0 {
		current = sets[i]
	}

	switch {
	case !d.Spec.Paused:
		err = s.rollOut(d, current, old)
	case len(sets) == 1: // a paused Deployment still scales
		err = s.scale(sets[0], *d.Spec.Replicas)
	}
	if err != nil {
		return err
	}

	d = new(*d)
	d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, UpdatedReplicas: current.Status.Replicas}
	for _, set := range sets {
		d.Status.Replicas += set.Status.Replicas
		d.Status.ReadyReplicas += set.Status.ReadyReplicas
		d.Status.AvailableReplicas += set.Status.AvailableReplicas
	}
	d.Status.UnavailableReplicas = max(0, *d.Spec.Replicas-d.Status.AvailableReplicas)
	_, err = s.updateStatus(deployments, d)
	return err
}

func (s *store) rollOut(d *appsv1.Deployment, current *appsv1.ReplicaSet, old []*appsv1.ReplicaSet) error {
	replicas := *d.Spec.Replicas
	surge, unavailable := rolloutBounds(d)
	var oldPods, oldAvailable int32
	for _, set := range old {
		oldPods += *set.Spec.Replicas
		oldAvailable += min(*set.Spec.Replicas, set.Status.AvailableReplicas)
	}
	size := min(replicas, max(*current.Spec.Replicas, replicas+surge-oldPods))
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType && len(old) > 0 {
		size = 0
	}
	if err := s.scale(current, size); err != nil {
		return err
	}

	// spare is how many old pods may go, and spareAvailable how many of those may be available.
	available := min(size, current.Status.AvailableReplicas)
	spare := max(0, oldPods+available-(replicas-unavailable))
	spareAvailable := max(0, oldAvailable+available-(replicas-unavailable))
	for _, set := range old {
		has := *set.Spec.Replicas
		unready := max(0, has-set.Status.AvailableReplicas)
		going := min(has, spare, unready+spareAvailable)
		spare -= going
		spareAvailable -= max(0, going-unready)
		var err error
		if has == 0 && !s.hasPods(set) {
			err = s.remove(replicaSets, set)
		} else {
			err = s.scale(set, has-going)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rolloutBounds resolves maxSurge and maxUnavailable.
func rolloutBounds(d *appsv1.Deployment) (surge, unavailable int32) {
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return 0, *d.Spec.Replicas
	}
	resolve := func(value *intstr.IntOrString, roundUp bool) int32 {
		// A value that does not parse is zero.
		pods, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(value, new(intstr.FromString("25%"))), int(*d.Spec.Replicas), roundUp)
		return int32(pods)
	}
	rolling := ptr.Deref(d.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	surge, unavailable = resolve(rolling.MaxSurge, true), resolve(rolling.MaxUnavailable, false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	return surge, unavailable
}

// scale creates a ReplicaSet that is not stored yet.
func (s *store) scale(set *appsv1.ReplicaSet, replicas int32) error {
	if set.UID != "" && *set.Spec.Replicas == replicas {
		return nil
	}
	set = set.DeepCopy()
	set.Spec.Replicas = &replicas
	write := s.update
	if set.UID == "" {
		write = s.create
	}
	_, err := write(replicaSets, set)
	return err
}

// hasPods counts those that are terminating too.
func (s *store) hasPods(set *appsv1.ReplicaSet) bool {
	for _, e := range s.objects[pods] {
		if controller, _ := s.controllerOf(e.object, replicaSets); controller != nil && controller.GetUID() == set.UID {
			return true
		}
	}
	return false
}
