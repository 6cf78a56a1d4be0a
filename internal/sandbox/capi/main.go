// Capi runs Cluster API's own MachineDeployment and MachineSet reconcilers
// against a kubeconfig, for tests. It listens on no port and serves no webhook.
// It is a module of its own, so that Sluice does not depend on Cluster API.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment"
	"sigs.k8s.io/cluster-api/core/reconcilers/machineset"
	"sigs.k8s.io/cluster-api/core/setup"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const name = "capi"

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: capi KUBECONFIG\nIt runs until its standard input is closed.")
		os.Exit(2)
	}
	// The pipe closes however the test that holds it ends.
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	if err := run(context.Background(), os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "capi:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, kubeconfig string) error {
	if kubeconfig == "" {
		return errors.New("the kubeconfig's path is empty")
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	ctrl.SetLogger(klog.Background())

	scheme := runtime.NewScheme()
	err = errors.Join(corev1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), clusterv1.AddToScheme(scheme))
	if err != nil {
		return err
	}
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:  scheme,
		Metrics: metrics.Options{BindAddress: "0"},
		Cache:   setup.ManagerCacheOptions(scheme, name, "", 10*time.Minute),
		Client:  setup.ManagerClientOptions(),
	})
	if err != nil {
		return err
	}
	// No Cluster has a kubeconfig Secret, so this connects to none.
	clusters, err := clustercache.SetupWithManager(ctx, manager, clustercache.Options{
		SecretClient: manager.GetAPIReader(),
		Cache:        setup.ClusterCacheCacheOptions(),
		Client:       setup.ClusterCacheClientOptions(name, 20, 30),
	}, controller.Options{})
	if err != nil {
		return err
	}
	sets := &machineset.Reconciler{Client: manager.GetClient(), APIReader: manager.GetAPIReader(), ClusterCache: clusters}
	deployments := &machinedeployment.Reconciler{Client: manager.GetClient(), APIReader: manager.GetAPIReader()}
	options := controller.Options{MaxConcurrentReconciles: 10}
	if err := errors.Join(sets.SetupWithManager(ctx, manager, options), deployments.SetupWithManager(ctx, manager, options)); err != nil {
		return err
	}
	return manager.Start(ctx)
}
