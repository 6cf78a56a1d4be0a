package plan_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
)

// moveToMagnum puts a pool, with the nodes that it has, in a cloud that bills from a machine's creation.
func (w *world) moveToMagnum(p *api.Pool) {
	g := w.group(p.Name)
	p.Spec.Provider = api.ProviderRef{Magnum: &api.MagnumRef{NodeGroup: p.Name}}
	g.Key, g.Provider = p.Spec.Provider.Key(), p.Spec.Provider
	for _, obj := range w.objects {
		if n, ok := obj.(*corev1.Node); ok && n.Labels["nodepool"] == p.Name {
			n.Labels["magnum.openstack.org/nodegroup"] = p.Name
		}
	}
}

func TestBillingIncrementFollowsTheClockOnOVHcloudOnly(t *testing.T) {
	for cloud, want := range map[api.Cloud]time.Duration{api.CloudOVH: 55 * time.Minute, api.CloudMagnum: 75 * time.Minute} {
		w := newWorld(t)
		p := w.pool("a")
		p.Spec.BillingIncrement = "1h"
		w.node("a", "n1").CreationTimestamp = metav1.NewTime(start.Add(20 * time.Minute))
		if cloud == api.CloudMagnum {
			w.moveToMagnum(p)
		}
		if got := w.after(40 * time.Minute).plan().Plan.Unneeded[0].RemovableAt.Sub(start); got != want {
			t.Errorf("%s: a node made 20 minutes past the hour may go %s past it, want %s", cloud, got, want)
		}
	}
}
