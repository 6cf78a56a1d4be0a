package memcluster_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/sandbox/memcluster"
)

func TestInMemoryClusterKeepsThePromises(t *testing.T) {
	checkPromises(t, startMemory(t, memcluster.Options{}).Config())
}

func TestRealControlPlaneKeepsThePromises(t *testing.T) { checkPromises(t, startReal(t)) }

func checkPromises(t *testing.T, config *rest.Config) {
	runKubelet(t, config)
	for name, promise := range map[string]func(*world){
		"stale writes conflict":                  staleWritesConflict,
		"one racing writer wins":                 oneRacingWriterWins,
		"status is kept apart":                   statusIsKeptApart,
		"patches merge and honour a version":     patchesMerge,
		"a watch resumes through its selector":   watchResumes,
		"pages show one moment":                  pagesShowOneMoment,
		"bad requests are refused":               badRequestsAreRefused,
		"bound pods are deleted gracefully":      deletionIsGraceful,
		"finalizers hold an object":              finalizersHold,
		"eviction honours UID and budgets":       evictionIsGuarded,
		"pods that fit nowhere are marked":       misfitsAreMarked,
		"a Deployment scales and replaces a pod": deploymentFollows,
	} {
		t.Run(name, func(t *testing.T) { promise(newWorld(t, config)) })
	}
}

// custom creates an object of one of Sluice's kinds, with a spec and a status.
func (w *world) custom(kind string) (dynamic.ResourceInterface, *unstructured.Unstructured) {
	gvr := schema.GroupVersionResource{Group: "sluice.dev", Version: "v1alpha1", Resource: strings.ToLower(kind) + "s"}
	client := dynamic.NewForConfigOrDie(w.config).Resource(gvr)
	o := &unstructured.Unstructured{
		Object: map[string]any{"apiVersion": "sluice.dev/v1alpha1", "kind": kind, "spec": "first", "status": "first"},
	}
	o.SetName(w.ns)
	return client, must(client.Create(w.ctx, o, create))(w)
}

func withContent(o *unstructured.Unstructured, content string) *unstructured.Unstructured {
	o = o.DeepCopy()
	o.Object["spec"], o.Object["status"] = content, content
	return o
}

func staleWritesConflict(w *world) {
	ledgers, first := w.custom("Ledger")
	equal(w, "version after a no-op",
		must(ledgers.Update(w.ctx, first, update))(w).GetResourceVersion(), first.GetResourceVersion())
	second := must(ledgers.Update(w.ctx, withContent(first, "second"), update))(w)
	w.refused("stale update", apierrors.IsConflict, errOf(ledgers.Update(w.ctx, withContent(first, "third"), update)))
	stale := metav1.NewRVDeletionPrecondition(first.GetResourceVersion())
	w.refused("stale delete", apierrors.IsConflict, ledgers.Delete(w.ctx, w.ns, *stale))

	other := second.DeepCopy()
	other.SetUID("other")
	w.refused("another UID", apierrors.IsConflict, errOf(ledgers.Update(w.ctx, other, update)))
	second.SetResourceVersion("")
	w.refused("update without a version", apierrors.IsInvalid, errOf(ledgers.Update(w.ctx, second, update)))
	w.refused("second create", apierrors.IsAlreadyExists, errOf(ledgers.Create(w.ctx, second, create)))
	w.ok(ledgers.Delete(w.ctx, w.ns, metav1.DeleteOptions{}))
	w.refused("get after delete", apierrors.IsNotFound, errOf(ledgers.Get(w.ctx, w.ns, get)))
}

func oneRacingWriterWins(w *world) {
	ledgers, first := w.custom("Ledger")
	var wins, conflicts atomic.Int32
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if _, err := ledgers.Update(w.ctx, withContent(first, fmt.Sprint(i)), update); err == nil {
				wins.Add(1)
			} else if apierrors.IsConflict(err) {
				conflicts.Add(1)
			}
		})
	}
	wg.Wait()
	equal(w, "wins and conflicts", [2]int32{wins.Load(), conflicts.Load()}, [2]int32{1, 7})
}

func statusIsKeptApart(w *world) {
	describe := func(o *unstructured.Unstructured) string {
		return fmt.Sprintf("%v %v %d", o.Object["spec"], o.Object["status"], o.GetGeneration())
	}
	pools, pool := w.custom("Pool")
	equal(w, "created", describe(pool), "first <nil> 1")
	pool = must(pools.UpdateStatus(w.ctx, withContent(pool, "second"), update))(w)
	equal(w, "after a status update", describe(pool), "first second 1")
	pool = must(pools.Update(w.ctx, withContent(pool, "third"), update))(w)
	equal(w, "after an update", describe(pool), "third second 2")

	ledgers, ledger := w.custom("Ledger")
	equal(w, "a Ledger", describe(ledger), "first first 1")
	w.refused("a Ledger's status", apierrors.IsNotFound, errOf(ledgers.UpdateStatus(w.ctx, ledger, update)))

	node := w.node("a")
	node.Spec.Unschedulable, node.Status = true, corev1.NodeStatus{}
	node = must(w.CoreV1().Nodes().Update(w.ctx, node, update))(w)
	equal(w, "a Node's spec and status", fmt.Sprint(node.Spec.Unschedulable, node.Status.Allocatable.Cpu()), "true 4")
}

func patchesMerge(w *world) {
	node := w.node("a")
	apply := func(kind types.PatchType, body string, subresource ...string) (*corev1.Node, error) {
		return w.CoreV1().Nodes().Patch(w.ctx, node.Name, kind, []byte(body), patch, subresource...)
	}
	taint := fmt.Sprintf(`{"metadata":{"resourceVersion":%q},"spec":{"taints":[{"key":"a","effect":"NoSchedule"}]}}`,
		node.ResourceVersion)
	equal(w, "taints", len(must(apply(types.MergePatchType, taint))(w).Spec.Taints), 1)
	w.refused("stale merge patch", apierrors.IsConflict, errOf(apply(types.MergePatchType, taint)))
	w.refused("stale strategic patch", apierrors.IsConflict, errOf(apply(types.StrategicMergePatchType, taint)))
	w.refused("patch with another UID", apierrors.IsInvalid, errOf(apply(types.MergePatchType, `{"metadata":{"uid":"other"}}`)))
	w.refused("failed test", apierrors.IsInvalid,
		errOf(apply(types.JSONPatchType, `[{"op":"test","path":"/metadata/uid","value":"other"}]`)))
	w.refused("bad taint", apierrors.IsInvalid,
		errOf(apply(types.MergePatchType, `{"spec":{"taints":[{"key":"a","value":"a b","effect":"NoSchedule"}]}}`)))
	condition := `{"status":{"conditions":[{"type":"DiskPressure","status":"False"}]}}`
	equal(w, "merged conditions", len(must(apply(types.StrategicMergePatchType, condition, "status"))(w).Status.Conditions), 2)
	equal(w, "replaced conditions", len(must(apply(types.MergePatchType, condition, "status"))(w).Status.Conditions), 1)
}

func watchResumes(w *world) {
	nodes := w.CoreV1().Nodes()
	a := w.node("a")
	b := w.node("b")
	for _, labels := range []string{`{"x":"y"}`, `{"world":null}`, `{"x":"z"}`, fmt.Sprintf(`{"world":%q}`, w.ns)} {
		must(nodes.Patch(w.ctx, a.Name, types.MergePatchType, []byte(`{"metadata":{"labels":`+labels+`}}`), patch))(w)
	}
	watcher := must(nodes.Watch(w.ctx, metav1.ListOptions{
		ResourceVersion: a.ResourceVersion, LabelSelector: "world=" + w.ns, TimeoutSeconds: new(int64(60)),
	}))(w)
	defer watcher.Stop()
	w.ok(nodes.Delete(w.ctx, b.Name, metav1.DeleteOptions{}))
	versions := map[string]bool{}
	for _, want := range []string{"ADDED b", "MODIFIED a", "DELETED a", "ADDED a", "DELETED b"} {
		event := <-watcher.ResultChan()
		node, ok := event.Object.(*corev1.Node)
		if !ok {
			w.Fatalf("got %v, want %s", event, want)
		}
		equal(w, "event", string(event.Type)+" "+strings.TrimPrefix(node.Name, w.ns+"-"), want)
		versions[node.ResourceVersion] = true
	}
	equal(w, "distinct versions", len(versions), 5)
}

func pagesShowOneMoment(w *world) {
	w.node("a")
	w.node("b")
	c := w.node("c")
	opts := metav1.ListOptions{LabelSelector: "world=" + w.ns, Limit: 2}
	first := must(w.CoreV1().Nodes().List(w.ctx, opts))(w)
	equal(w, "first page", len(first.Items), 2)
	w.ok(w.CoreV1().Nodes().Delete(w.ctx, c.Name, metav1.DeleteOptions{}))
	d := w.node("d")
	opts.Continue = first.Continue
	second := must(w.CoreV1().Nodes().List(w.ctx, opts))(w)
	equal(w, "second page", len(second.Items), 1)
	equal(w, "its node, version and token", [3]string{
		second.Items[0].Name, second.ResourceVersion, second.Continue,
	}, [3]string{c.Name, first.ResourceVersion, ""})

	w.pod("here", func(pod *corev1.Pod) { pod.Spec.NodeName = d.Name })
	w.pod("there", func(pod *corev1.Pod) { pod.Spec.NodeName = c.Name })
	pods := metadata.NewForConfigOrDie(w.config).Resource(corev1.SchemeGroupVersion.WithResource("pods"))
	here := must(pods.List(w.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + d.Name}))(w)
	equal(w, "pods on the node", len(here.Items), 1)
	equal(w, "their name", here.Items[0].Name, "here")
}

func badRequestsAreRefused(w *world) {
	w.refused("unknown field", apierrors.IsBadRequest,
		errOf(w.pods.List(w.ctx, metav1.ListOptions{FieldSelector: "spec.colour=red"})))
	w.refused("bad selector", apierrors.IsBadRequest, errOf(w.pods.List(w.ctx, metav1.ListOptions{LabelSelector: "a in ("})))
	w.refused("unknown resource", apierrors.IsNotFound, w.CoreV1().RESTClient().Get().Resource("widgets").Do(w.ctx).Error())
	w.refused("broken JSON", apierrors.IsBadRequest,
		w.CoreV1().RESTClient().Post().Resource("nodes").SetHeader("Content-Type",
			"application/json").Body([]byte("{")).Do(w.ctx).Error())
	w.refused("bad name", apierrors.IsInvalid,
		errOf(w.CoreV1().Nodes().Create(w.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "A b"}}, create)))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: w.template().Spec}
	w.refused("missing namespace", apierrors.IsNotFound, errOf(w.CoreV1().Pods("absent").Create(w.ctx, pod, create)))
}

func deletionIsGraceful(w *world) {
	w.pod("unbound")
	w.ok(w.pods.Delete(w.ctx, "unbound", metav1.DeleteOptions{}))
	w.refused("an unbound pod goes at once", apierrors.IsNotFound, errOf(w.pods.Get(w.ctx, "unbound", get)))

	node := w.node("a")
	w.pod("prompt", func(pod *corev1.Pod) { pod.Annotations = nil })
	for _, name := range []string{"held", "orphan"} {
		w.pod(name)
	}
	for _, name := range []string{"prompt", "held", "orphan"} {
		w.awaitPod(name, "running", isRunning)
	}
	w.refused("another UID", apierrors.IsConflict, w.pods.Delete(w.ctx, "held", *metav1.NewPreconditionDeleteOptions("other")))
	w.ok(w.pods.Delete(w.ctx, "held", metav1.DeleteOptions{}))
	w.ok(w.pods.Delete(w.ctx, "prompt", metav1.DeleteOptions{}))
	w.awaitGone("prompt")
	w.ok(w.pods.Delete(w.ctx, "held", *metav1.NewDeleteOptions(60)))
	held := must(w.pods.Get(w.ctx, "held", get))(w)
	equal(w, "terminating, and grace", fmt.Sprint(held.DeletionTimestamp != nil, *held.DeletionGracePeriodSeconds), "true 30")
	w.ok(w.pods.Delete(w.ctx, "held", *metav1.NewDeleteOptions(0)))
	w.refused("a forced deletion", apierrors.IsNotFound, errOf(w.pods.Get(w.ctx, "held", get)))

	w.ok(w.CoreV1().Nodes().Delete(w.ctx, node.Name, metav1.DeleteOptions{}))
	w.awaitGone("orphan")
}

func finalizersHold(w *world) {
	nodes := w.CoreV1().Nodes()
	node := w.node("a", func(node *corev1.Node) { node.Finalizers = []string{"example.com/hold"} })
	w.ok(nodes.Delete(w.ctx, node.Name, metav1.DeleteOptions{}))
	node = must(nodes.Get(w.ctx, node.Name, get))(w)
	equal(w, "marked", node.DeletionTimestamp != nil, true)
	node.Finalizers = nil
	must(nodes.Update(w.ctx, node, update))(w)
	w.refused("without its finalizer", apierrors.IsNotFound, errOf(nodes.Get(w.ctx, node.Name, get)))
}

func evictionIsGuarded(w *world) {
	w.node("a")
	a, b := w.pod("a"), w.pod("b")
	pending := w.pod("pending", func(pod *corev1.Pod) { pod.Spec.NodeName = "unregistered" })
	w.awaitPod("a", "running", isRunning)
	w.refused("another UID", apierrors.IsConflict, w.evict("a", "other"))
	w.refused("no such pod", apierrors.IsNotFound, w.evict("absent", "other"))

	w.budget("one", new(intstr.FromInt32(1)), nil)
	w.awaitBudget("one", 2, 1)
	w.ok(w.evict("a", a.UID))
	equal(w, "evicted pod is terminating", must(w.pods.Get(w.ctx, "a", get))(w).DeletionTimestamp != nil, true)
	w.refused("budget spent", func(err error) bool {
		return apierrors.IsTooManyRequests(err) && apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
	}, w.evict("b", b.UID))
	w.ok(w.evict("a", a.UID))
	w.ok(w.evict("pending", pending.UID))

	w.budget("two", new(intstr.FromInt32(0)), nil)
	w.refused("two budgets", apierrors.IsInternalError, w.evict("b", b.UID))
}

func misfitsAreMarked(w *world) {
	w.node("cordoned", func(node *corev1.Node) { node.Spec.Unschedulable = true })
	w.node("full", func(node *corev1.Node) { node.Status.Capacity["pods"] = resource.MustParse("0") })
	tainted := w.node("tainted", func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: "ci", Effect: corev1.TaintEffectNoSchedule}}
	})
	tolerant := func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Key: "ci", Operator: corev1.TolerationOpExists}}
	}
	w.pod("fits", tolerant)
	equal(w, "node", w.awaitPod("fits", "running", isRunning).Spec.NodeName, tainted.Name)

	w.pod("intolerant")
	w.pod("large", tolerant, func(pod *corev1.Pod) {
		pod.Spec.InitContainers = []corev1.Container{{Name: "init", Image: "init", Resources: cpus("3100m")}}
	})
	w.pod("choosy", tolerant, func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
				{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "ssd", Operator: corev1.NodeSelectorOpExists}}},
			}},
		}}
	})
	for _, name := range []string{"intolerant", "large", "choosy"} {
		w.awaitPod(name, "unschedulable", isUnschedulable)
	}
	w.node("new", func(node *corev1.Node) {
		node.Labels["ssd"], node.Status.Capacity["cpu"] = "true", resource.MustParse("5100m")
	})
	for _, name := range []string{"intolerant", "large", "choosy"} {
		equal(w, name+" still marked", isUnschedulable(w.awaitPod(name, "running", isRunning)), false)
	}
}

func deploymentFollows(w *world) {
	w.node("a")
	deployment, deployments := w.deployment(2), w.AppsV1().Deployments(w.ns)
	awaitReplicas := func(n int32) (active []corev1.Pod) {
		w.Helper()
		w.eventually(fmt.Sprint(n, " replicas run"), func() bool {
			active = nil
			for _, pod := range must(w.pods.List(w.ctx, metav1.ListOptions{}))(w).Items {
				if pod.DeletionTimestamp == nil && isRunning(&pod) {
					active = append(active, pod)
				}
			}
			d := must(deployments.Get(w.ctx, "web", get))(w)
			return len(active) == int(n) && d.Status.ObservedGeneration == d.Generation &&
				d.Status.Replicas == n && d.Status.ReadyReplicas == n
		})
		return active
	}
	awaitReplicas(2)
	w.ok(w.AppsV1().RESTClient().Patch(types.MergePatchType).Namespace(w.ns).Resource("deployments").Name("web").
		SubResource("scale").Body([]byte(`{"spec":{"replicas":3}}`)).Do(w.ctx).Error())
	target := awaitReplicas(3)[0]
	set := must(w.AppsV1().ReplicaSets(w.ns).Get(w.ctx, metav1.GetControllerOf(&target).Name, get))(w)
	equal(w, "the owner's owner", metav1.GetControllerOf(set).UID, deployment.UID)

	w.budget("half", nil, new(intstr.FromString("50%")))
	w.awaitBudget("half", 3, 2)
	w.ok(w.evict(target.Name, target.UID))
	awaitReplicas(3)

	scale := must(deployments.GetScale(w.ctx, "web", get))(w)
	scale.ResourceVersion, scale.Spec.Replicas = deployment.ResourceVersion, 1
	w.refused("stale scale", apierrors.IsConflict, errOf(deployments.UpdateScale(w.ctx, "web", scale, update)))
	scale.ResourceVersion = ""
	must(deployments.UpdateScale(w.ctx, "web", scale, update))(w)
	last := awaitReplicas(1)[0]
	w.ok(deployments.Delete(w.ctx, "web", metav1.DeleteOptions{}))
	w.awaitPod(last.Name, "collected", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}
