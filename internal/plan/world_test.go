package plan_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/pool"
)

var (
	start  = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	timing = plan.Timing{
		ProvisionTimeout: 15 * time.Minute, TaintDelay: 5 * time.Second, Gather: 10 * time.Second,
		AheadTimeout: 2 * time.Minute, DrainTimeout: 5 * time.Minute, Backoff: 5 * time.Minute,
	}
)

// world is a cluster made of API objects, which a test edits between plans.
// Unless told otherwise a node has 4 CPU and 16 GiB, and a pod has a ReplicaSet.
type world struct {
	t       testing.TB
	objects []kube.Object
	ledger  *api.LedgerSpec
	now     time.Time
	steer   bool
}

func newWorld(t testing.TB) *world {
	return &world{t: t, ledger: &api.LedgerSpec{Schema: api.LedgerSchema}, now: start}
}

func add[T kube.Object](w *world, obj T) T {
	w.objects = append(w.objects, obj)
	return obj
}

func (w *world) remove(obj kube.Object) {
	w.objects = slices.DeleteFunc(w.objects, func(o kube.Object) bool { return o == obj })
}

// resources parses "cpu", "cpu/memory", and further "name=amount" words.
func resources(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for word := range strings.FieldsSeq(text) {
		if name, amount, ok := strings.Cut(word, "="); ok {
			list[corev1.ResourceName(name)] = resource.MustParse(amount)
			continue
		}
		cpu, memory, both := strings.Cut(word, "/")
		if list[corev1.ResourceCPU] = resource.MustParse(cpu); both {
			list[corev1.ResourceMemory] = resource.MustParse(memory)
		}
	}
	return list
}

func (w *world) meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: types.UID("uid-" + name), CreationTimestamp: metav1.NewTime(w.now.Add(-24 * time.Hour)),
		Labels: map[string]string{}, Annotations: map[string]string{},
	}
}

// pool adds an empty Pool whose provider describes a node of 4 CPU and 16 GiB.
func (w *world) pool(name string) *api.Pool { return w.sizedPool(name, "4/16Gi") }

func (w *world) sizedPool(name, size string) *api.Pool {
	p := add(w, &api.Pool{ObjectMeta: w.meta("", name), Spec: api.PoolSpec{
		Provider: api.ProviderRef{OVH: &api.OVHRef{NodePool: name}}, MaxNodes: new(int32(1000)),
		ScaleDown: api.ScaleDown{Budgets: []api.Budget{{Nodes: intstr.FromString("100%")}}},
	}})
	w.ledger.Groups = append(w.ledger.Groups, api.Group{
		Key: p.Spec.Provider.Key(), Pool: name, Provider: p.Spec.Provider,
		Reading: api.Reading{At: api.At(w.now), Facts: api.Facts{
			Max: 100000, Template: api.NodeTemplate{Labels: map[string]string{}, Allocatable: resources(size + " pods=110")},
		}},
	})
	return p
}

func (w *world) group(pool string) *api.Group { return w.ledger.Group("ovh/" + pool) }

// node adds a day-old Ready node to a pool, and counts it in the pool's size.
func (w *world) node(pool, name string) *corev1.Node {
	w.group(pool).Size++
	return w.register(pool, name, w.now.Add(-24*time.Hour))
}

// register adds the Node of a machine that is already counted.
func (w *world) register(pool, name string, at time.Time) *corev1.Node {
	template := w.group(pool).Reading.Template
	n := add(w, &corev1.Node{ObjectMeta: w.meta("", name), Status: corev1.NodeStatus{
		Allocatable: template.Allocatable.DeepCopy(),
		Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}})
	n.CreationTimestamp = metav1.NewTime(at)
	n.Labels["nodepool"], n.Labels[corev1.LabelHostname] = pool, name
	maps.Copy(n.Labels, template.Labels)
	for _, t := range template.Taints {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	return n
}

func podSpec(requests string) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: resources(requests)}}}}
}

// running adds a pod on a node. Its app label is its name up to the first dash.
func (w *world) running(node, name, requests string) *corev1.Pod {
	app, _, _ := strings.Cut(name, "-")
	p := add(w, &corev1.Pod{ObjectMeta: w.meta("shop", name), Spec: podSpec(requests)})
	p.Labels["app"], p.Spec.NodeName = app, node
	p.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: app + "-1", Controller: new(true)}}
	return p
}

// pending adds an unschedulable pod.
func (w *world) pending(name, requests string) *corev1.Pod {
	p := w.running("", name, requests)
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	return p
}

func (w *world) pendingMany(app string, n int, requests string, edits ...func(*corev1.Pod)) []*corev1.Pod {
	var pods []*corev1.Pod
	for i := range n {
		pods = append(pods, w.pending(fmt.Sprintf("%s-%04d", app, i), requests))
		for _, edit := range edits {
			edit(pods[i])
		}
	}
	return pods
}

func selecting(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func (w *world) daemonSet(name, requests string) *appsv1.DaemonSet {
	return add(w, &appsv1.DaemonSet{ObjectMeta: w.meta("kube-system", name), Spec: appsv1.DaemonSetSpec{
		Template: corev1.PodTemplateSpec{Spec: podSpec(requests)},
	}})
}

func (w *world) budget(app string, allowed int32) *policyv1.PodDisruptionBudget {
	return add(w, &policyv1.PodDisruptionBudget{
		ObjectMeta: w.meta("shop", app), Spec: policyv1.PodDisruptionBudgetSpec{Selector: selecting(app)},
		Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	})
}

func (w *world) input() plan.Input {
	store := cluster.NewStore()
	for _, obj := range w.objects {
		store.Put(obj.DeepCopyObject().(kube.Object))
	}
	in := plan.Input{Survey: pool.NewSurveyUnder(store.Snapshot(), w.ledger), Ledger: w.ledger, Now: w.now, Timing: timing}
	in.Timing.Steer = w.steer
	return in
}

// plan makes a plan and commits it. Every plan is also checked to be
// repeatable, and to leave its input alone.
func (w *world) plan() outcome {
	w.t.Helper()
	before := w.ledger.DeepCopy()
	out, again := plan.Make(w.input()), plan.Make(w.input())
	if !reflect.DeepEqual(out.Plan, again.Plan) || !reflect.DeepEqual(out.Ledger, again.Ledger) {
		w.t.Fatalf("the same input gave two plans:\n%+v\n%+v", out.Plan, again.Plan)
	}
	if !reflect.DeepEqual(before, w.ledger) {
		w.t.Fatal("planning changed its input")
	}
	w.ledger = out.Ledger
	return outcome{w.t, out}
}

// confirm plays a cloud that has accepted all growth.
func (w *world) confirm() {
	for i := range w.ledger.Groups {
		if g := &w.ledger.Groups[i]; g.Unsent() > 0 {
			g.Size, g.GrewAt = g.Size+g.Unsent(), api.At(w.now)
		}
	}
}

// taint plays the drainer: draining nodes get their taint and label, and other nodes lose them.
func (w *world) taint() {
	for _, obj := range w.objects {
		n, ok := obj.(*corev1.Node)
		if !ok {
			continue
		}
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == api.DrainTaint })
		drain.SetExcluded(n, false)
		for _, g := range w.ledger.Groups {
			if v := g.Removal(n.Name); v != nil {
				drain.SetExcluded(n, true)
				n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: api.DrainTaint, Value: v.DrainID, Effect: corev1.TaintEffectNoSchedule})
			}
		}
	}
}

func (w *world) after(d time.Duration) *world {
	w.now = w.now.Add(d)
	return w
}

// outcome is a plan with checks that can be chained.
type outcome struct {
	t testing.TB
	plan.Output
}

func (o outcome) equal(what string, got, want []string) outcome {
	o.t.Helper()
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		o.t.Errorf("%s: got %q, want %q\nplan: %+v", what, got, want, o.Plan)
	}
	return o
}

// resizes takes entries like "general 2>5", or "general 3>2 n1" for a shrink.
func (o outcome) resizes(want ...string) outcome {
	o.t.Helper()
	var got []string
	for _, r := range o.Plan.Resizes {
		got = append(got, strings.Join(append([]string{fmt.Sprintf("%s %d>%d", r.Pool, r.From, r.To)}, r.Remove...), " "))
	}
	return o.equal("resizes", got, want)
}

func withCodes(name string, reasons []events.Reason) string {
	for _, r := range reasons {
		name += " " + string(r.Code)
	}
	return name
}

func drainsOf(drains []events.Drain) (list []string) {
	for _, d := range drains {
		list = append(list, withCodes(d.Node, d.Reasons))
	}
	return list
}

// drains, draining, calledOff and stuck take a name followed by its codes.
func (o outcome) drains(want ...string) outcome {
	o.t.Helper()
	return o.equal("drains", drainsOf(o.Plan.Drains), want)
}

func (o outcome) draining(want ...string) outcome {
	o.t.Helper()
	return o.equal("draining", drainsOf(o.Plan.Draining), want)
}

func (o outcome) calledOff(want ...string) outcome {
	o.t.Helper()
	return o.equal("called off", drainsOf(o.Plan.CalledOff), want)
}

func (o outcome) stuck(want ...string) outcome {
	o.t.Helper()
	var got []string
	for _, s := range o.Plan.Stuck {
		got = append(got, withCodes(strings.TrimPrefix(s.Pod, "shop/"), s.Reasons))
	}
	return o.equal("stuck", got, want)
}

func (o outcome) waiting(want ...string) outcome {
	o.t.Helper()
	var got []string
	for _, s := range o.Plan.Waiting {
		got = append(got, withCodes(strings.TrimPrefix(s.Pod, "shop/"), s.Reasons))
	}
	return o.equal("waiting", got, want)
}

// unmet takes entries like "NodesStart pool/general 2", with the number of failures.
func (o outcome) unmet(want ...string) outcome {
	o.t.Helper()
	var got []string
	for _, u := range o.Plan.Unmet {
		got = append(got, fmt.Sprint(u.Expected, " ", u.Reason.Object, " ", u.Failures))
	}
	return o.equal("unmet", got, want)
}

// mentions fails unless some message of the plan has this text.
func (o outcome) mentions(text string) outcome {
	o.t.Helper()
	if !strings.Contains(fmt.Sprint(o.Plan), text) {
		o.t.Errorf("the plan does not say %q\nplan: %+v", text, o.Plan)
	}
	return o
}

func (o outcome) unneeded(want ...string) outcome {
	o.t.Helper()
	var got []string
	for _, u := range o.Plan.Unneeded {
		got = append(got, u.Node)
	}
	return o.equal("unneeded", got, want)
}

func (o outcome) keeps(node string, code events.Code) outcome {
	o.t.Helper()
	i := slices.IndexFunc(o.Plan.Kept, func(k events.Kept) bool { return k.Node == node })
	if i < 0 || o.Plan.Kept[i].Reasons[0].Code != code {
		o.t.Errorf("node %s is not kept for %s\nplan: %+v", node, code, o.Plan)
	}
	return o
}

func (o outcome) wakesAt(want time.Time) outcome {
	o.t.Helper()
	if got := o.Plan.WakeAt; got == nil || !got.Equal(want) {
		o.t.Errorf("wakes at %v, want %v", got, want)
	}
	return o
}
