package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/sandbox/controlplane"
)

// Starting a control plane costs more than most tests do. So one that has the usual setup serves
// test after test, one at a time, for as long as deleting what a test has made leaves it as it was.

// disposable are the resources that a test may create without spoiling its control plane.
// Others, such as policies and CRDs, are in force for an unknown time after their deletion.
var disposable = []string{
	"deployments.apps", "replicasets.apps", "statefulsets.apps", "daemonsets.apps", "controllerrevisions.apps", "jobs.batch",
	"pods", "poddisruptionbudgets.policy", "nodes", "events", "leases.coordination.k8s.io",
	"pools.sluice.dev", "poolgroups.sluice.dev", "ledgers.sluice.dev", "histories.sluice.dev", "handovers.sluice.dev",
}

// reusablePlane is a control plane with the CRDs and the chart.
type reusablePlane struct {
	*controlplane.Plane
	release
	objects   metadata.Interface
	resources []schema.GroupVersionResource
	// pristine is what it held before its first test.
	pristine map[object]string
}

// object maps to its resourceVersion.
type object struct {
	resource        schema.GroupVersionResource
	namespace, name string
	uid             types.UID
}

var idlePlanes struct {
	sync.Mutex
	planes []*reusablePlane
}

// takeIdlePlane returns nil if there is none.
func takeIdlePlane() *reusablePlane {
	idlePlanes.Lock()
	defer idlePlanes.Unlock()
	if len(idlePlanes.planes) == 0 {
		return nil
	}
	p := idlePlanes.planes[0]
	idlePlanes.planes = idlePlanes.planes[1:]
	return p
}

func stopIdlePlanes() {
	for p := takeIdlePlane(); p != nil; p = takeIdlePlane() {
		_ = p.Stop() // fails only to remove a temporary directory
	}
}

// newReusablePlane notes what a control plane holds.
func (w *world) newReusablePlane() *reusablePlane {
	w.t.Helper()
	config := w.plane.Config()
	config.WarningHandlerWithContext = rest.NoWarnings{}
	p := &reusablePlane{Plane: w.plane, release: w.release, objects: metadata.NewForConfigOrDie(config)}
	w.await("discovery has the CRDs", func() bool {
		served, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerPreferredResources()
		w.check(err)
		stored := discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"watch"}}, served)
		resources, err := discovery.GroupVersionResources(stored)
		w.check(err)
		// That group shows the core group's Events once more.
		maps.DeleteFunc(resources, func(r schema.GroupVersionResource, _ struct{}) bool { return r.Group == "events.k8s.io" })
		p.resources = slices.Collect(maps.Keys(resources))
		return len(slices.DeleteFunc(slices.Clone(p.resources), isLasting)) == len(disposable)
	})
	var err error
	p.pristine, err = p.list(w.t.Context(), p.resources)
	w.check(err)
	return p
}

func isLasting(r schema.GroupVersionResource) bool {
	return !slices.Contains(disposable, r.GroupResource().String())
}

func (p *reusablePlane) list(ctx context.Context, resources []schema.GroupVersionResource) (map[object]string, error) {
	versions := map[object]string{}
	for _, resource := range resources {
		list, err := p.objects.Resource(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", resource.Resource, err)
		}
		for _, item := range list.Items {
			// The API server keeps writing these for itself.
			if !strings.HasPrefix(item.Name, "apiserver-") && resource.Group != "flowcontrol.apiserver.k8s.io" {
				versions[object{resource, item.Namespace, item.Name, item.UID}] = item.ResourceVersion
			}
		}
	}
	return versions, nil
}

// giveBack leaves the plane to the next test if it can be made pristine. It returns why not otherwise.
func (p *reusablePlane) giveBack() error {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	now, err := p.list(ctx, p.resources)
	if err != nil {
		return err
	}
	for o, version := range p.pristine {
		if now[o] != version {
			return fmt.Errorf("%s %s was changed", o.resource.Resource, o.name)
		}
	}
	for o := range now {
		if p.pristine[o] == "" && isLasting(o.resource) {
			return fmt.Errorf("%s %s was created", o.resource.Resource, o.name)
		}
	}
	if err := wait.PollUntilContextCancel(ctx, pollInterval, true, p.dispose); err != nil {
		return err
	}
	if err := p.ForgetRequests(); err != nil {
		return err
	}
	idlePlanes.Lock()
	defer idlePlanes.Unlock()
	idlePlanes.planes = append(idlePlanes.planes, p)
	return nil
}

// dispose deletes what a test has made, owners first, and reports whether it found nothing.
func (p *reusablePlane) dispose(ctx context.Context) (done bool, _ error) {
	made, err := p.list(ctx, slices.DeleteFunc(slices.Clone(p.resources), isLasting))
	if err != nil {
		return false, err
	}
	maps.DeleteFunc(made, func(o object, _ string) bool { return p.pristine[o] != "" })
	// A new start costs less than so many deletions.
	if len(made) > 1000 {
		return false, fmt.Errorf("it holds %d objects", len(made))
	}
	rank := func(o object) int { return slices.Index(disposable, o.resource.GroupResource().String()) }
	atOnce := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}
	for _, o := range slices.SortedFunc(maps.Keys(made), func(a, b object) int { return rank(a) - rank(b) }) {
		err := p.objects.Resource(o.resource).Namespace(o.namespace).Delete(ctx, o.name, atOnce)
		if err != nil && !apierrors.IsNotFound(err) {
			return false, err
		}
	}
	return len(made) == 0, nil
}
