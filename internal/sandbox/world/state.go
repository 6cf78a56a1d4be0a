package world

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// poolLabel is where OVHcloud puts the name of a Node's pool.
const poolLabel = "nodepool"

// State is the world as the cluster and the cloud have it. None of it comes from a replica.
type State struct {
	Pools       []api.Pool
	Deployments []appsv1.Deployment
	Nodes       []Node
	// Pods counts every pod, those that are starting or terminating too.
	Pods int
	// Unschedulable are the pods for which the scheduler found no node.
	Unschedulable []events.Ref
	// Unfinished counts the Ledger's open operations and removals.
	Unfinished int

	CloudPools []ovhsim.Pool
	Machines   []ovhsim.Machine
	Writes     []ovhsim.Write
}

// Node is a registered Node.
type Node struct {
	Name, Pool string
	// Running counts its pods that are running and not terminating.
	Running             int
	Requested, Draining bool
}

// Look reads the state.
func (w *World) Look(ctx context.Context) (State, error) {
	var (
		pools       api.PoolList
		deployments appsv1.DeploymentList
		nodes       corev1.NodeList
		pods        corev1.PodList
		ledger      api.Ledger
		all         metav1.ListOptions
	)
	err := w.custom.Get(ctx, kube.Ledgers, "", api.LedgerName, &ledger)
	if apierrors.IsNotFound(err) {
		err = nil // no pass has run yet
	}
	if !w.opts.Bare {
		err = errors.Join(err, w.custom.List(ctx, kube.Pools, all, &pools))
	}
	err = errors.Join(err, w.custom.List(ctx, kube.Deployments, all, &deployments),
		w.custom.List(ctx, kube.Nodes, all, &nodes), w.custom.List(ctx, kube.Pods, all, &pods))
	if err != nil {
		return State{}, fmt.Errorf("read the cluster: %w", err)
	}
	s := State{
		Pools: pools.Items, Deployments: deployments.Items, Pods: len(pods.Items),
		Unfinished: int(ledger.Status.Operations + ledger.Status.Removals),
		CloudPools: w.Cloud.Pools(), Machines: w.Cloud.Machines(""), Writes: w.Cloud.Writes(),
	}
	running := map[string]int{}
	for i := range pods.Items {
		switch p := &pods.Items[i]; {
		case p.DeletionTimestamp != nil:
		case p.Status.Phase == corev1.PodRunning:
			running[p.Spec.NodeName]++
		case p.Spec.NodeName == "" && slices.ContainsFunc(p.Status.Conditions, unschedulable):
			s.Unschedulable = append(s.Unschedulable, events.Ref{Namespace: p.Namespace, Name: p.Name})
		}
	}
	for _, n := range nodes.Items {
		s.Nodes = append(s.Nodes, Node{
			Name: n.Name, Pool: n.Labels[poolLabel], Running: running[n.Name],
			Requested: n.Annotations[api.RemoveAnnotation] == "true",
			Draining:  slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == api.DrainTaint }),
		})
	}
	return s, nil
}

func unschedulable(c corev1.PodCondition) bool {
	return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
}

// Await returns the first state that satisfies done. If none comes, its error shows the last one.
func (w *World) Await(ctx context.Context, what string, done func(State) bool) (State, error) {
	var last State
	err := wait.PollUntilContextTimeout(ctx, pollInterval, patience, true, func(ctx context.Context) (bool, error) {
		s, err := w.Look(ctx)
		if err != nil {
			return false, err
		}
		last = s
		return done(s), nil
	})
	if err != nil {
		return last, fmt.Errorf("wait for %s: %w\n%s", what, err, last)
	}
	return last, nil
}

// Running counts the pods that run on registered Nodes.
func (s State) Running() int {
	n := 0
	for _, node := range s.Nodes {
		n += node.Running
	}
	return n
}

// Steady reports whether exactly this many pods exist, all running, and no
// machine is on its way in or out.
func (s State) Steady(pods int) bool {
	ordered := 0
	for _, p := range s.CloudPools {
		ordered += p.Desired
	}
	return s.Pods == pods && s.Running() == pods && s.Unfinished == 0 && len(s.Nodes) == ordered && len(s.Machines) == ordered
}

// EditedSince reports whether someone has changed the demand or asked for a removal.
// It can tell only while Sluice itself is idle.
func (s State) EditedSince(old State) bool {
	return s.Pods != old.Pods || !slices.Equal(s.Nodes, old.Nodes) || !maps.Equal(s.generations(), old.generations())
}

func (s State) generations() map[string]int64 {
	generations := map[string]int64{}
	for _, p := range s.Pools {
		generations[string(p.UID)] = p.Generation
	}
	for _, d := range s.Deployments {
		generations[string(d.UID)] = d.Generation
	}
	return generations
}

// String shows the state as tables.
func (s State) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE POOL\tFLAVOR\tORDERED\tSTATUS")
	for _, p := range s.CloudPools {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", p.Name, p.Flavor, p.Desired, p.Status)
	}
	fmt.Fprintln(table, "\nMACHINE\tSTATUS\tPODS\tNODE")
	for _, m := range s.Machines {
		node := Node{}
		if i := slices.IndexFunc(s.Nodes, func(n Node) bool { return n.Name == m.Name }); i >= 0 {
			node = s.Nodes[i]
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", m.Name, m.Status, node.Running, node.condition())
	}
	fmt.Fprintln(table, "\nDEPLOYMENT\tREADY")
	for _, d := range s.Deployments {
		fmt.Fprintf(table, "%s\t%d/%d\n", display.Escape(d.Namespace+"/"+d.Name), d.Status.ReadyReplicas, *d.Spec.Replicas)
	}
	_ = table.Flush() // writes to memory
	fmt.Fprintf(&text, "\nUnschedulable pods: %d\nResize requests that the cloud received: %d\n",
		len(s.Unschedulable), len(s.Writes))
	const shown = 5
	for _, write := range s.Writes[max(0, len(s.Writes)-shown):] {
		fmt.Fprintf(&text, "  %s  %s\n", write.Time.Format("15:04:05"), Effect(write))
	}
	return text.String()
}

func (n Node) condition() string {
	switch {
	case n.Name == "":
		return "not registered"
	case n.Draining:
		return "draining"
	case n.Requested:
		return "removal requested"
	}
	return "in service"
}

// Effect says in one line what the cloud made of a resize request.
func Effect(w ovhsim.Write) string {
	text := fmt.Sprintf("%s %d -> %d", w.Pool, w.Before, w.After)
	if len(w.RemovedNames) > 0 {
		text += ", removing " + strings.Join(w.RemovedNames, ", ")
	}
	if w.Outdated {
		text += " (outdated: " + w.Flaw + ")"
	}
	if w.Refusal != "" {
		text += " (refused: " + w.Refusal + ")"
	}
	return display.Escape(text)
}
