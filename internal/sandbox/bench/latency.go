package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// openStill opens a cloud whose machines come only when deliver says so.
func (t *turn) openStill(ctx context.Context) error {
	if err := t.open(ctx, ovhsim.Timings{}, api.ScaleDown{}); err != nil {
		return err
	}
	return t.watchPods(ctx, func(old, _ *corev1.Pod) {
		if old == nil {
			t.shownAt.Store(new(time.Now()))
		}
	})
}

// addLargePod creates a pod of which a node holds only one.
func (t *turn) addLargePod(ctx context.Context) error { return t.addPod(ctx, "3", "1Gi") }

// timeResize returns the seconds from the start of cause to the next resize, and
// then lets the cluster come to rest.
func (t *turn) timeResize(ctx context.Context, cause func() error) (float64, error) {
	size, began := t.size(), time.Now()
	if err := cause(); err != nil {
		return 0, err
	}
	at, err := t.awaitSize(ctx, size+1)
	if err != nil {
		return 0, err
	}
	return at.Sub(began).Seconds(), t.deliver(ctx)
}

// deliver registers the nodes that were requested, and leaves none of them with capacity.
func (t *turn) deliver(ctx context.Context) error {
	if err := t.cloud.Step(ctx); err != nil {
		return err
	}
	for t.made < t.size()-t.layout.full {
		if err := t.addLargePod(ctx); err != nil {
			return err
		}
	}
	if err := t.cloud.Step(ctx); err != nil {
		return err
	}
	return t.await(ctx, "the pods are bound and the resize is confirmed", func() bool {
		return t.count(bound) == t.made && (t.contender != Sluice || t.settled(ctx))
	})
}

func (t *turn) timePod(ctx context.Context) (float64, error) {
	return t.timeResize(ctx, func() error { return t.addLargePod(ctx) })
}

// warmUp makes one resize that is not counted.
func (t *turn) warmUp(ctx context.Context) error {
	_, err := t.timePod(ctx)
	return err
}

// repeat takes n samples, after pauses that are spread evenly over the contender's period.
func (t *turn) repeat(ctx context.Context, n int, sample func() (float64, error)) ([]float64, error) {
	samples := make([]float64, n)
	for i := range samples {
		err := sleep(ctx, 300*time.Millisecond+t.contender.period()*time.Duration(2*i+1)/time.Duration(2*n))
		if err == nil {
			samples[i], err = sample()
		}
		if err != nil {
			return nil, err
		}
	}
	return samples, nil
}

func podToResize(ctx context.Context, t *turn) error {
	if err := t.openStill(ctx); err != nil {
		return err
	}
	if err := t.launchReady(ctx); err != nil {
		return err
	}
	// The pods that have just filled the cluster would pass for a burst, and the first sample be gathered with it.
	if err := sleep(ctx, 3*time.Second); err != nil {
		return err
	}
	if err := t.warmUp(ctx); err != nil {
		return err
	}
	var floors []float64
	samples, err := t.repeat(ctx, t.contender.samples(15, 5), func() (float64, error) {
		began := time.Now()
		took, err := t.timePod(ctx)
		if at := t.shownAt.Load(); at != nil && at.After(began) {
			floors = append(floors, at.Sub(began).Seconds())
		}
		return took, err
	})
	if err != nil {
		return err
	}
	t.record(fmt.Sprint("pod-", t.layout.full), "", samples...)
	t.setFloor(fmt.Sprint("pod-", t.layout.full), floors...)
	if t.contender == Sluice && t.layout.full >= 1000 {
		used, err := t.usage()
		if err != nil {
			return err
		}
		t.record(fmt.Sprint("memory-", t.layout.full), "", used.memory)
	}
	return nil
}

// startToResize starts the contender for a pod that is unschedulable already.
func startToResize(ctx context.Context, t *turn) error {
	if err := t.openStill(ctx); err != nil {
		return err
	}
	samples := make([]float64, 1+t.contender.samples(7, 2))
	floors := make([]float64, len(samples))
	for i := range samples {
		t.killAll()
		if err := errors.Join(t.forgetPeer(ctx), t.addLargePod(ctx)); err != nil {
			return err
		}
		err := t.await(ctx, "the pod is unschedulable", func() bool { return t.count(unschedulable) == 1 })
		if err == nil {
			floors[i], err = t.timeListing(ctx)
		}
		if err == nil {
			err = sleep(ctx, 200*time.Millisecond)
		}
		if err == nil {
			samples[i], err = t.timeResize(ctx, t.launch)
		}
		if err != nil {
			return err
		}
	}
	// The first start reads the program from disk, and is Sluice's install.
	t.record(fmt.Sprint("start-", t.layout.full), "", samples[1:]...)
	t.setFloor(fmt.Sprint("start-", t.layout.full), floors[1:]...)
	return nil
}

// failover kills the one of two replicas that made the last resize, and creates a pod at once.
func failover(ctx context.Context, t *turn) error {
	if err := t.openStill(ctx); err != nil {
		return err
	}
	t.flags = []string{"--leader-elect=true"}
	samples := make([]float64, t.contender.samples(3, 1))
	for i := range samples {
		t.killAll()
		active, err := t.launchActive(ctx)
		if err != nil {
			return err
		}
		samples[i], err = t.timeResize(ctx, func() error {
			active.kill()
			if t.contender != Sluice {
				if err := t.startStandby(ctx); err != nil {
					return err
				}
			}
			return t.addLargePod(ctx)
		})
		if err != nil {
			return err
		}
	}
	t.record("failover", "", samples...)
	return nil
}

// launchActive returns the replica that has just made a resize.
func (t *turn) launchActive(ctx context.Context) (active *process, err error) {
	if t.contender == Sluice {
		if _, _, err := t.launchReplicas(ctx, 2); err != nil {
			return nil, err
		}
		if err := t.warmUp(ctx); err != nil {
			return nil, err
		}
		living := t.living()
		i := slices.IndexFunc(living, func(p *process) bool { return strings.Contains(p.Log(), "resize sent") })
		if i < 0 {
			return nil, errors.New("no replica has logged the resize")
		}
		return living[i], sleep(ctx, time.Second)
	}
	if err := t.forgetPeer(ctx); err != nil {
		return nil, err
	}
	active, err = t.startPeer()
	if err != nil {
		return nil, err
	}
	if err := t.warmUp(ctx); err != nil {
		return nil, err
	}
	return active, sleep(ctx, time.Second)
}

// startStandby starts the peer's second replica. A peer's identity is its host's name,
// so on one machine it would take the dead leader's lease for its own.
func (t *turn) startStandby(ctx context.Context) error {
	_, err := t.core.CoordinationV1().Leases(metav1.NamespaceSystem).Patch(ctx, "cluster-autoscaler",
		types.MergePatchType, []byte(`{"spec":{"holderIdentity":"another-host"}}`), metav1.PatchOptions{})
	if err == nil {
		_, err = t.startPeer()
	}
	return err
}
