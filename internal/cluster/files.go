package cluster

import (
	"cmp"
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/manifest"
	"sluice.dev/sluice/internal/snapshot"
)

// Load lists the cluster once, without watching it.
func Load(ctx context.Context, client *kube.Client) (*Store, error) {
	s := NewStore()
	var mu sync.Mutex
	g, ctx := errgroup.WithContext(ctx)
	for kind, shelf := range s.shelves {
		g.Go(func() error {
			_, err := client.ListAll(ctx, kind, func(obj kube.Object) {
				mu.Lock()
				defer mu.Unlock()
				shelf.put(obj)
			})
			return err
		})
	}
	return s, g.Wait()
}

// Overlay adds objects from files. Manifests leave out what the cluster would
// fill in, so each is completed as if it had been applied a moment ago.
func (s *Store) Overlay(objects []kube.Object) {
	var unreported []*policyv1.PodDisruptionBudget
	for _, obj := range objects {
		switch o := obj.DeepCopyObject().(type) {
		case *corev1.Node:
			s.Put(appliedNode(o))
		case *corev1.Pod:
			s.Put(appliedPod(o))
		case *corev1.PersistentVolumeClaim:
			if o.UID == "" && o.Spec.VolumeName != "" {
				metav1.SetMetaDataAnnotation(&o.ObjectMeta, snapshot.BindCompleted, "yes")
			}
			s.Put(o)
		case *corev1.PersistentVolume:
			o.Status.Phase = cmp.Or(o.Status.Phase, corev1.VolumeAvailable)
			s.Put(o)
		case *policyv1.PodDisruptionBudget:
			if manifest.LacksStatus(o) {
				unreported = append(unreported, o)
				continue
			}
			o.Status.ObservedGeneration = cmp.Or(o.Status.ObservedGeneration, o.Generation)
			s.Put(o)
		default:
			s.Put(obj)
		}
	}
	s.putUnreported(unreported)
}

func appliedNode(n *corev1.Node) *corev1.Node {
	if n.UID == "" {
		n.UID = types.UID(n.Name)
	}
	if n.Status.Allocatable == nil {
		n.Status.Allocatable = n.Status.Capacity
	}
	if _, ok := n.Status.Allocatable[corev1.ResourcePods]; !ok && n.Status.Allocatable != nil {
		n.Status.Allocatable[corev1.ResourcePods] = *resource.NewQuantity(snapshot.DefaultPodSlots, resource.DecimalSI)
	}
	if len(n.Status.Conditions) == 0 {
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	}
	return n
}

// appliedPod makes a pod without a node demand: no scheduler will come to judge it.
func appliedPod(p *corev1.Pod) *corev1.Pod {
	if p.Spec.NodeName == "" && len(p.Spec.SchedulingGates) == 0 {
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
		})
	}
	return p
}
