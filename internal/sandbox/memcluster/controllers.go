package memcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Controller names one of the cluster's control loops.
type Controller string

const (
	// Scheduler binds pods, or marks them Unschedulable.
	Scheduler Controller = "scheduler"
	// Deployments keeps ReplicaSets, their pods, and the status of both.
	Deployments Controller = "deployments"
	// Budgets keeps the status of PodDisruptionBudgets.
	Budgets Controller = "budgets"
)

// resync lets what depends on the clock happen in a cluster that nobody writes to.
const resync = time.Second

var controllers = []struct {
	name Controller
	pass func(*store) error
}{
	{Deployments, (*store).syncWorkloads},
	{Scheduler, (*store).schedule},
	{Budgets, (*store).syncBudgets},
}

// Pause stops the named controllers, or all if none is named. When it returns
// they have made their last write.
func (c *Cluster) Pause(names ...Controller) { c.setPaused(names, true) }

// Resume restarts the named controllers, or all if none is named.
func (c *Cluster) Resume(names ...Controller) { c.setPaused(names, false) }

func (c *Cluster) setPaused(names []Controller, paused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, controller := range controllers {
		if len(names) == 0 || slices.Contains(names, controller.name) {
			c.paused[controller.name] = paused
		}
	}
	c.store.wake()
}

// Settle returns when the controllers that are not paused have nothing left to
// do, with any error that stands in their way. It does not wait for a kubelet.
func (c *Cluster) Settle(ctx context.Context) error {
	for ctx.Err() == nil {
		if wrote, _, err := c.round(); !wrote {
			return err
		}
	}
	return fmt.Errorf("settle the cluster: %w", ctx.Err())
}

// round gives each controller one pass. next is closed by the first later write.
func (c *Cluster) round() (wrote bool, next <-chan struct{}, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.store.version
	for _, controller := range controllers {
		if c.paused[controller.name] {
			continue
		}
		if failure := controller.pass(c.store); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", controller.name, failure))
		}
	}
	return c.store.version != before, c.store.changed, err
}

func (c *Cluster) runControllers(ctx context.Context) {
	for ctx.Err() == nil {
		started := time.Now()
		wrote, next, _ := c.round() // what failed is tried again, and Settle reports it
		// A round holds the lock and reads every pod. Resting in proportion
		// leaves a large cluster most of its time for requests.
		select {
		case <-time.After(3 * time.Since(started)):
		case <-ctx.Done():
		}
		if !wrote {
			select {
			case <-next:
			case <-time.After(resync):
			case <-ctx.Done():
			}
		}
	}
}

func isFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func isActive(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !isFinished(pod) }

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (s *store) setCondition(pod *corev1.Pod, condition corev1.PodCondition) {
	condition.LastTransitionTime = s.now()
	others := slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition.Type })
	pod.Status.Conditions = append(others, condition)
}
