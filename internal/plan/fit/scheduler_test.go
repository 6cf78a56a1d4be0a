package fit_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	nodev1client "k8s.io/client-go/kubernetes/typed/node/v1"
	resourcev1client "k8s.io/client-go/kubernetes/typed/resource/v1"
	storagev1client "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/deploy"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/controlplane"
)

// extender is shown the nodes that pass the scheduler's filters, and then those
// on which preemption would help. It refuses them all, so nothing is bound or evicted.
type extender struct {
	mu   sync.Mutex
	seen map[types.UID]verdicts
}

func (e *extender) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call struct {
		Pod                   metav1.PartialObjectMetadata
		NodeNames             []string
		NodeNameToMetaVictims map[string]json.RawMessage
	}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.seen[call.Pod.UID] == nil {
		e.seen[call.Pod.UID] = verdicts{}
	}
	refused := map[string]string{}
	for _, node := range call.NodeNames {
		e.seen[call.Pod.UID][node], refused[node] = fits, "only asking"
	}
	for node := range call.NodeNameToMetaVictims {
		e.seen[call.Pod.UID][node] = preempts
	}
	_ = json.NewEncoder(w).Encode(struct{ FailedAndUnresolvableNodes map[string]string }{refused})
}

const schedulerConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 1000, burst: 2000}
leaderElection: {leaderElect: false}
percentageOfNodesToScore: 100
podInitialBackoffSeconds: 60
podMaxBackoffSeconds: 60
extenders:
- {urlPrefix: %q, filterVerb: filter, preemptVerb: preempt, nodeCacheCapable: true, httpTimeout: 30s}
`

// scheduler is a real control plane that holds one world at a time.
type scheduler struct {
	t *testing.T
	extender
	client  *kube.Client
	core    *corev1client.CoreV1Client
	storage *storagev1client.StorageV1Client
	devices *resourcev1client.ResourceV1Client
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startScheduler(t *testing.T) *scheduler {
	s := &scheduler{t: t, extender: extender{seen: map[types.UID]verdicts{}}}
	server := httptest.NewServer(&s.extender)
	t.Cleanup(server.Close)
	dir := t.TempDir()
	file := filepath.Join(dir, "scheduler.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, schedulerConfig, filepath.Join(dir, "kubeconfig"), server.URL), 0o600))
	plane := controlplane.ForTest(t, controlplane.Options{
		WorkDir: dir, NoControllerManager: true, SchedulerFlags: []string{"--config=" + file},
		// No controller would lift this plugin's finalizers.
		APIServerFlags: []string{"--disable-admission-plugins=StorageObjectInUseProtection"},
	})
	must(t, plane.InstallCRDs(t.Context(), deploy.CRDs()))
	config := plane.Config()
	config.WarningHandler = rest.NoWarnings{}
	var err error
	s.client, err = kube.NewClient(config)
	must(t, err)
	s.core, s.storage = corev1client.NewForConfigOrDie(config), storagev1client.NewForConfigOrDie(config)
	s.devices = resourcev1client.NewForConfigOrDie(config)

	lasting := fixtures()
	for name := range priorities {
		spec := prioritized(&corev1.Pod{}, name).Spec
		lasting = append(lasting, &schedulingv1.PriorityClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Value: *spec.Priority, PreemptionPolicy: spec.PreemptionPolicy,
		})
	}
	each(s, lasting, s.create)
	_, err = nodev1client.NewForConfigOrDie(config).RuntimeClasses().Create(t.Context(), &nodev1.RuntimeClass{
		ObjectMeta: metav1.ObjectMeta{Name: "sandboxed"}, Handler: "sandboxed", Overhead: &nodev1.Overhead{PodFixed: overhead},
	}, metav1.CreateOptions{})
	must(t, err)
	return s
}

func each[T any](s *scheduler, list []T, do func(T) error) {
	s.t.Helper()
	var g errgroup.Group
	g.SetLimit(8)
	for _, item := range list {
		g.Go(func() error { return do(item) })
	}
	must(s.t, g.Wait())
}

func (s *scheduler) create(obj kube.Object) error {
	ctx, kind := s.t.Context(), kube.KindOf(obj)
	if n, ok := obj.(*storagev1.CSINode); ok { // our own client is strict, and an older server knows no status here
		_, err := s.storage.CSINodes().Create(ctx, n, metav1.CreateOptions{})
		return err
	}
	made := kind.New()
	if err := s.client.Create(ctx, kind, obj, made); err != nil {
		return err
	}
	if v, ok := obj.(*corev1.PersistentVolume); ok {
		made.(*corev1.PersistentVolume).Status = v.Status
		return s.client.UpdateStatus(ctx, kind, made, kind.New())
	}
	if c, ok := obj.(*resourcev1.ResourceClaim); ok && c.Status.Allocation != nil {
		made.(*resourcev1.ResourceClaim).Status = c.Status
		return s.client.UpdateStatus(ctx, kind, made, kind.New())
	}
	return nil
}

var gate = []corev1.PodSchedulingGate{{Name: "example.com/wait"}}

func (s *scheduler) createOther(p *corev1.Pod) error {
	ctx, pods, sent := s.t.Context(), s.core.Pods(p.Namespace), p.DeepCopy()
	sent.DeletionTimestamp = nil
	if p.Spec.NodeName == "" {
		sent.Spec.SchedulingGates = gate // or the scheduler would withdraw the nomination
	}
	made, err := pods.Create(ctx, sent, metav1.CreateOptions{})
	switch {
	case err != nil:
	case p.DeletionTimestamp != nil:
		err = pods.Delete(ctx, p.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(3600))})
	case p.Status.Size() > (&corev1.PodStatus{}).Size():
		p.Status.DeepCopyInto(&sent.Status)
		sent.Status.QOSClass = made.Status.QOSClass
		made.Status = sent.Status
		_, err = pods.UpdateStatus(ctx, made, metav1.UpdateOptions{})
	}
	return err
}

// createSubject also plays the controllers that make the claims of ephemeral volumes, and resource claims from templates.
func (s *scheduler) createSubject(p *corev1.Pod, w *world) error {
	ctx, pods, sent := s.t.Context(), s.core.Pods(p.Namespace), p.DeepCopy()
	claims, statuses := claimsFor(p, w)
	if len(claims) > 0 {
		sent.Spec.SchedulingGates = gate
	}
	made, err := pods.Create(ctx, sent, metav1.CreateOptions{})
	if err != nil || len(claims) == 0 {
		return err
	}
	for _, claim := range claims {
		claim.SetNamespace(p.Namespace)
		claim.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(made, corev1.SchemeGroupVersion.WithKind("Pod"))})
		if err := s.create(claim); err != nil {
			return err
		}
	}
	if len(statuses) > 0 {
		made.Status.ResourceClaimStatuses = statuses
		if _, err := pods.UpdateStatus(ctx, made, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	_, err = pods.Patch(ctx, p.Name, types.MergePatchType, []byte(`{"spec":{"schedulingGates":null}}`), metav1.PatchOptions{})
	return err
}

func claimsFor(p *corev1.Pod, w *world) (claims []kube.Object, statuses []corev1.PodResourceClaimStatus) {
	for _, v := range p.Spec.Volumes {
		if v.Ephemeral != nil {
			claims = append(claims, &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Name: p.Name + "-" + v.Name}, Spec: v.Ephemeral.VolumeClaimTemplate.Spec,
			})
		}
	}
	for _, t := range w.templates {
		// A template has the name of its entry in a pod.
		if slices.ContainsFunc(p.Spec.ResourceClaims, func(c corev1.PodResourceClaim) bool { return c.Name == t.Name }) {
			claims = append(claims, &resourcev1.ResourceClaim{
				ObjectMeta: metav1.ObjectMeta{Name: t.Name, Annotations: set(resourcev1.PodResourceClaimAnnotation, t.Name)}, Spec: t.Spec.Spec,
			})
			statuses = append(statuses, corev1.PodResourceClaimStatus{Name: t.Name, ResourceClaimName: &t.Name})
		}
	}
	return claims, statuses
}

// ask creates a world, and returns the scheduler's verdicts and messages by pod.
// The pause lets its caches catch up before the subjects arrive.
func (s *scheduler) ask(w *world, pause time.Duration) (map[string]verdicts, map[string]string) {
	each(s, w.surroundings(), s.create)
	each(s, w.others, s.createOther)
	time.Sleep(pause)
	each(s, w.subjects, func(p *corev1.Pod) error { return s.createSubject(p, w) })

	all, messages := map[string]verdicts{}, map[string]string{}
	for deadline := time.Now().Add(time.Minute); len(all) < len(w.subjects); time.Sleep(10 * time.Millisecond) {
		list, err := s.core.Pods("").List(s.t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName="})
		must(s.t, err)
		for _, p := range list.Items {
			// The condition is written after both of the extender's calls.
			for _, c := range p.Status.Conditions {
				if c.Type == corev1.PodScheduled && c.Reason != corev1.PodReasonSchedulingGated {
					all[p.Name], messages[p.Name] = s.verdictsOf(p.UID, w), c.Reason+": "+c.Message
				}
			}
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("the scheduler has judged %d of %d pods", len(all), len(w.subjects))
		}
	}
	return all, messages
}

func (e *extender) verdictsOf(pod types.UID, w *world) verdicts {
	e.mu.Lock()
	defer e.mu.Unlock()
	all := verdicts{}
	for _, n := range w.nodes {
		all[n.Name] = e.seen[pod][n.Name]
		if all[n.Name] == "" {
			all[n.Name] = misfit
		}
	}
	return all
}

// clear deletes the world. Waiting pods go first, or each deletion would have them tried again.
func (s *scheduler) clear() {
	ctx, now, all := s.t.Context(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{}
	namespaces := []string{"shop", "lab", "default"}
	for _, which := range []metav1.ListOptions{{FieldSelector: "spec.nodeName="}, all} {
		each(s, namespaces, func(ns string) error { return s.core.Pods(ns).DeleteCollection(ctx, now, which) })
	}
	each(s, namespaces, func(ns string) error { return s.core.PersistentVolumeClaims(ns).DeleteCollection(ctx, now, all) })
	each(s, namespaces, func(ns string) error { return s.devices.ResourceClaims(ns).DeleteCollection(ctx, now, all) })
	each(s, namespaces, func(ns string) error { return s.devices.ResourceClaimTemplates(ns).DeleteCollection(ctx, now, all) })
	must(s.t, s.devices.ResourceSlices().DeleteCollection(ctx, now, all))
	must(s.t, s.core.PersistentVolumes().DeleteCollection(ctx, now, all))
	must(s.t, s.storage.CSINodes().DeleteCollection(ctx, now, all))
	must(s.t, s.core.Nodes().DeleteCollection(ctx, now, all))
}
