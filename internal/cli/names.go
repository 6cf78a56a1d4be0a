package cli

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/publish/history"
	"sluice.dev/sluice/internal/snapshot"
)

// completionTimeout bounds how long a shell waits for names.
const completionTimeout = 5 * time.Second

// Lister finds names for a shell to complete. It leaves out what it cannot find,
// as a completion has nowhere to show an error.
type Lister func(ctx context.Context, client *kube.Client) []string

// Names runs a Lister on the cluster.
func (c Cluster) Names(ctx context.Context, list Lister) []string {
	client, err := c.Client()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	return list(ctx, client)
}

// OfKind lists all objects of a kind.
func OfKind(kind *kube.Kind) Lister {
	return func(ctx context.Context, client *kube.Client) (names []string) {
		_, _ = client.ListAll(ctx, kind, func(obj kube.Object) { names = append(names, obj.GetName()) })
		return names
	}
}

// NodesPastAndPresent lists the Nodes, and those that the History remembers.
func NodesPastAndPresent(ctx context.Context, client *kube.Client) []string {
	names := OfKind(kube.Nodes)(ctx, client)
	if h, err := history.Read(ctx, client); err == nil {
		for _, r := range h.Spec.Removals {
			names = append(names, r.Node)
		}
	}
	return names
}

// InNamespace lists the objects of a kind in a namespace.
func InNamespace(kind *kube.Kind, namespace string) Lister {
	return func(ctx context.Context, client *kube.Client) (names []string) {
		list := kind.NewList()
		_ = client.List(ctx, kind, metav1.ListOptions{FieldSelector: "metadata.namespace=" + namespace}, list)
		_ = meta.EachListItem(list, func(obj runtime.Object) error {
			names = append(names, obj.(kube.Object).GetName())
			return nil
		})
		return names
	}
}

// Autoscalers lists the Deployments that look like a Cluster Autoscaler, as namespace/name.
func Autoscalers(ctx context.Context, client *kube.Client) (names []string) {
	_, _ = client.ListAll(ctx, kube.Deployments, func(obj kube.Object) {
		if d := snapshot.DeploymentOf(obj.(*appsv1.Deployment)); d.Autoscaler {
			names = append(names, d.Namespace+"/"+d.Name)
		}
	})
	return names
}
