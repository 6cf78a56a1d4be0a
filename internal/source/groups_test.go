package source

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider/clusterapi"
)

func (r *rig) Watch(ctx context.Context, namespace string, changed func(clusterapi.Change), _ func(string, error)) {
	r.namespaces.Store(namespace, changed)
	<-ctx.Done()
	r.namespaces.Delete(namespace)
}

func TestClusterAPIIsWatchedOnlyForTheGroupsThatPoolsName(t *testing.T) {
	started(t, func(r *rig) {
		pool := &api.Pool{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
		pool.Spec.Provider.ClusterAPI = &api.ClusterAPIRef{Namespace: "fleet", Name: "md"}
		r.change(kube.Pools, pool)
		r.expect(3*time.Second, "0s tick Pool:p@1")
		watch, ok := r.namespaces.Load("fleet")
		if !ok {
			r.Fatal("the Pool's namespace is not watched")
		}
		change := func(kind, name, deployment string) {
			watch.(func(clusterapi.Change))(clusterapi.Change{Kind: kind, Namespace: "fleet", Name: name, Deployment: deployment})
			synctest.Wait()
		}
		change("MachineDeployment", "other", "other")
		change("Machine", "other-1", "other")
		r.expect(time.Second)

		change("Machine", "md-1", "md")
		change("Machine", "md-2", "md")
		change("Machine", "md-3", "md")
		r.expect(3*time.Second, "0s deployment.change md-1@", "2s deployment.change md-3@")

		// These wait together, and share an event type.
		r.answer(202, time.Second)
		r.change(kube.Deployments, &appsv1.Deployment{ObjectMeta: inShop("first")})
		r.change(kube.Deployments, &appsv1.Deployment{ObjectMeta: inShop("web")})
		change("MachineDeployment", "md", "md")
		r.expect(5*time.Second, "0s deployment.change first@2", "1s deployment.change md@", "2s deployment.change web@3")

		r.remove(kube.Pools, pool)
		if _, ok := r.namespaces.Load("fleet"); ok {
			r.Error("the namespace is still watched")
		}
	})
}
