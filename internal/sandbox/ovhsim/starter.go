package ovhsim

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

// Start says how Nodes come up, in wall time. Each registers at a random moment
// within Spread, with the not-ready taint, and loses that from Least to Most later.
type Start struct{ Spread, Least, Most time.Duration }

// Starter is a [Kubernetes] whose new Nodes come up as those of a real cloud do.
type Starter struct {
	clientset
	start   Start
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// booting holds the Nodes that have yet to register.
	booting map[string]corev1.Node
}

// NewStarter returns one that must be stopped.
func NewStarter(client kubernetes.Interface, start Start) *Starter {
	ctx, cancel := context.WithCancel(context.Background())
	return &Starter{clientset: clientset{client}, start: start, ctx: ctx, cancel: cancel, booting: map[string]corev1.Node{}}
}

// Stop leaves the Nodes as they are.
func (s *Starter) Stop() {
	s.cancel()
	s.running.Wait()
}

// CreateNode returns at once. A Node that cannot be created is missing from later lists, so the cloud makes it again.
func (s *Starter) CreateNode(_ context.Context, node *corev1.Node) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.booting[node.Name] = *node
	s.running.Go(func() { s.boot(node.DeepCopy()) })
	return nil
}

// ListNodes shows the cloud its booting machines' Nodes too, or it would take them for lost.
func (s *Starter) ListNodes(ctx context.Context) ([]corev1.Node, error) {
	s.mu.Lock()
	booting := slices.Collect(maps.Values(s.booting))
	s.mu.Unlock()
	nodes, err := s.clientset.ListNodes(ctx)
	return append(booting, nodes...), err
}

func (s *Starter) boot(node *corev1.Node) {
	notReady := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
	node.Spec.Taints = append(node.Spec.Taints, notReady)
	s.wait(0, s.start.Spread)
	err := s.clientset.CreateNode(s.ctx, node)
	s.mu.Lock()
	delete(s.booting, node.Name)
	s.mu.Unlock()
	if err != nil {
		return
	}
	s.wait(s.start.Least, s.start.Most)
	// If this fails the Node never starts, which whoever waits for it will report.
	_ = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current, err := s.client.CoreV1().Nodes().Get(s.ctx, node.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		current.Spec.Taints = slices.DeleteFunc(current.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&notReady) })
		return s.UpdateNode(s.ctx, current)
	})
}

func (s *Starter) wait(least, most time.Duration) {
	select {
	case <-s.ctx.Done():
	case <-time.After(least + rand.N(most-least+1)):
	}
}
