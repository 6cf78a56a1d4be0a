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

func (r *rig) Watch(ctx context.Context, namespace, kind string, changed func(clusterapi.Change), _ func(error)) {
	r.namespaces.Store(scope{namespace, kind}, changed)
	<-ctx.Done()
	r.namespaces.Delete(scope{namespace, kind})
}

func TestClusterAPIIsWatchedOnlyForTheGroupsThatPoolsName(t *testing.T) {
	started(t, func(r *rig) {
		pool := &api.Pool{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
		pool.Spec.Provider.ClusterAPI = &api.ClusterAPIRef{Namespace: "fleet", Name: "md"}
		r.change(kube.Pools, pool)
		r.expect(3*time.Second, "0s tick Pool:p@1")
		watch, ok := r.namespaces.Load(scope{"fleet", "Machine"})
		if !ok {
			r.Fatal("the Pool's namespace is not watched")
		}
		if _, ok := r.namespaces.Load(scope{"fleet", api.MachinePool}); ok {
			r.Error("MachinePools are watched, though no Pool names one")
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
		if _, ok := r.namespaces.Load(scope{"fleet", "Machine"}); ok {
			r.Error("the namespace is still watched")
		}
	})
}

func TestMachinePoolIsWatchedOnceAPoolNamesOne(t *testing.T) {
	started(t, func(r *rig) {
		pool := &api.Pool{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
		pool.Spec.Provider.ClusterAPI = &api.ClusterAPIRef{Namespace: "fleet", Kind: api.MachinePool, Name: "mp"}
		r.change(kube.Pools, pool)
		r.expect(3*time.Second, "0s tick Pool:p@1")
		watch, ok := r.namespaces.Load(scope{"fleet", api.MachinePool})
		if !ok {
			r.Fatal("MachinePools are not watched")
		}
		for _, c := range []clusterapi.Change{
			{Kind: api.MachineSet, Namespace: "fleet", Name: "namesake", Set: "mp"},
			{Kind: api.MachinePool, Namespace: "fleet", Name: "other", Pool: "other"},
			{Kind: api.MachinePool, Namespace: "fleet", Name: "mp", Pool: "mp"},
		} {
			watch.(func(clusterapi.Change))(c)
			synctest.Wait()
		}
		r.expect(3*time.Second, "0s deployment.change mp@")
	})
}
