package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const (
	patience = 3 * time.Minute
	// boot is the time from a scale-up to its Nodes, in rows where the cloud runs by itself.
	boot = 1500 * time.Millisecond
)

// turn is one contender doing one row.
type turn struct {
	*world
	options   Options
	contender Contender
	run       time.Time
	figures   []Figure

	stage
}

// stage is what one attempt at a row sets up, and clear removes.
type stage struct {
	cloud    *ovhsim.Sim
	door     *door
	endpoint string
	// flags are added to the tuned peer's, common to both peers', and env to Sluice's.
	flags, common, env []string
	processes          []*process
	cleanups           []func()

	mu sync.Mutex
	// pods are those of the namespace work, as a watch has them.
	pods map[string]*corev1.Pod
	// shownAt is when that watch last showed a new pod.
	shownAt atomic.Pointer[time.Time]
	// made counts the pods that addPod has created.
	made int
}

func (t *turn) play(ctx context.Context, r row) error {
	err := r.run(ctx, t)
	if err == nil && t.contender == Sluice {
		if harm := t.cloud.Violations(); len(harm) > 0 && r.name != "endurance" {
			err = errors.New(strings.Join(harm, "; "))
		}
	}
	if err != nil {
		for _, p := range t.processes[max(0, len(t.processes)-2):] {
			err = fmt.Errorf("%w\n%s", err, p.Tail())
		}
	}
	t.clear()
	if err != nil || r.spoils {
		return err
	}
	return t.reset(ctx)
}

func (t *turn) clear() {
	t.killAll()
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	t.stage = stage{}
}

// open serves a new cloud, and gives Sluice a Pool for each of its pools.
func (t *turn) open(ctx context.Context, timings ovhsim.Timings, scaleDown api.ScaleDown) (err error) {
	t.door = &door{Kubernetes: ovhsim.NewKubernetes(t.core), inside: t.founders}
	t.cloud, err = t.newCloud(ctx, t.door, timings, t.contender != Sluice)
	if err != nil {
		return err
	}
	t.door.inside = nil
	var handler http.Handler = t.cloud
	if t.contender != Sluice {
		handler = withoutPoolOptions(handler)
	}
	server := httptest.NewServer(handler)
	t.endpoint, t.cleanups = server.URL+"/1.0", append(t.cleanups, server.Close)
	if t.contender != Sluice {
		return nil
	}
	for _, spec := range t.layout.pools() {
		pool := &api.Pool{ObjectMeta: metav1.ObjectMeta{Name: spec.Name}, Spec: api.PoolSpec{
			Provider: api.ProviderRef{OVH: &api.OVHRef{NodePool: spec.Name}},
			MinNodes: int32(spec.Min), MaxNodes: new(int32(spec.Max)), ScaleDown: scaleDown,
		}}
		describeOffer(pool)
		if err := t.custom.Create(ctx, kube.Pools, pool, &api.Pool{}); err != nil {
			return err
		}
	}
	return nil
}

// runCloud has machines come and go by themselves. If the door holds Nodes, those
// that are due together are shown to the scheduler at one moment.
func (t *turn) runCloud(ctx context.Context) {
	t.cleanups = append(t.cleanups, background(ctx, func(ctx context.Context) {
		for sleep(ctx, 100*time.Millisecond) == nil {
			// The next step takes up the work of one that failed.
			before := len(t.door.waiting)
			_ = t.cloud.Step(ctx)
			if before > 0 && before == len(t.door.waiting) {
				_ = t.plane.HoldScheduler(func() error { return t.door.admit(ctx) })
			}
		}
	}))
}

// watchPods keeps t.pods current, and tells changed of each change. Listing them
// again and again would take the CPU from what is measured.
func (t *turn) watchPods(ctx context.Context, changed func(old, pod *corev1.Pod)) error {
	list, err := t.core.CoreV1().Pods(work).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	w, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion,
		&cache.ListWatch{WatchFuncWithContext: t.core.CoreV1().Pods(work).Watch})
	if err != nil {
		return err
	}
	t.pods = map[string]*corev1.Pod{}
	t.cleanups = append(t.cleanups, background(ctx, func(context.Context) {
		for event := range w.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				continue
			}
			t.mu.Lock()
			old := t.pods[pod.Name]
			t.pods[pod.Name] = pod
			if event.Type == watch.Deleted {
				delete(t.pods, pod.Name)
			}
			t.mu.Unlock()
			if changed != nil && event.Type != watch.Deleted {
				changed(old, pod)
			}
		}
	}), w.Stop)
	return nil
}

func (t *turn) count(is func(*corev1.Pod) bool) (n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, pod := range t.pods {
		if is(pod) {
			n++
		}
	}
	return n
}

func (t *turn) addPod(ctx context.Context, cpu, memory string) error {
	t.made++
	_, err := t.core.CoreV1().Pods(work).Create(ctx, newPod(fmt.Sprintf("pod-%05d", t.made), cpu, memory), metav1.CreateOptions{})
	return err
}

// addDeployment creates one with no replica.
func (t *turn) addDeployment(ctx context.Context, name, cpu, memory string) error {
	pod := newPod("", cpu, memory)
	pod.Labels["app"] = name
	_, err := t.core.AppsV1().Deployments(work).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
		},
	}, metav1.CreateOptions{})
	return err
}

func (t *turn) scale(ctx context.Context, name string, replicas int) error {
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	_, err := t.core.AppsV1().Deployments(work).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (t *turn) size() int {
	pool, _ := t.cloud.Pool(general)
	return pool.Desired
}

// await fails as soon as a process ends that was not killed.
func (t *turn) await(ctx context.Context, what string, cond func() bool) error {
	for deadline := time.Now().Add(patience); !cond(); {
		for _, p := range t.processes {
			if p.Gone() && !p.killed.Load() {
				return fmt.Errorf("%s ended by itself (%s)", p.Name, p.State())
			}
		}
		if time.Now().After(deadline) {
			if t.contender != Sluice && t.cloud.Calls() == 0 {
				return errors.New("the peer sent no request: " +
					"unless it leaves /auth/time unsigned, it deadlocks on a consumer key")
			}
			return fmt.Errorf("waited %s until %s", patience, what)
		}
		if err := sleep(ctx, 25*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// awaitSize returns when the request arrived that first took the pool to this size.
func (t *turn) awaitSize(ctx context.Context, size int) (at time.Time, err error) {
	err = t.await(ctx, fmt.Sprintf("the pool has %d nodes", size), func() bool {
		writes := t.cloud.Writes()
		i := slices.IndexFunc(writes, func(w ovhsim.Write) bool { return w.Applied && w.After >= size })
		if i >= 0 {
			at = writes[i].Time
		}
		return i >= 0
	})
	return at, err
}

// record notes the median of the samples.
func (t *turn) record(measure, note string, samples ...float64) {
	f := Figure{
		Measure: measure, Contender: t.contender, Value: median(samples), Samples: samples,
		Note: note, Load: loadAverage(), Run: t.run,
	}
	t.figures = append(t.figures, f)
	fmt.Fprintf(t.options.Progress, "%s, %s: %s at load %.1f. %s\n",
		measure, t.contender, measureNamed(measure).describe(f), f.Load, note)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
