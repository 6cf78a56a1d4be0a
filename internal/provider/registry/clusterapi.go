package registry

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/clusterapi"
)

// probeTimeout bounds the question whether Cluster API is installed. Without an answer, it may be.
const probeTimeout = 5 * time.Second

// ClusterAPI returns the one provider that the event source watches too. Unless
// a setting names another, it takes this cluster for its own management cluster.
func ClusterAPI(own *rest.Config) (*clusterapi.Provider, error) {
	config, err := clusterapi.FromEnv(own)
	if err != nil {
		return nil, err
	}
	return clusterapi.New(config), nil
}

// Usable is FromEnv, less Cluster API if that would be this cluster's own and is not installed.
func Usable(ctx context.Context, own *rest.Config, client *kube.Client) (map[api.Cloud]provider.Provider, error) {
	providers, err := FromEnv(own)
	if err != nil {
		return nil, err
	}
	config, err := clusterapi.FromEnv(own)
	if err != nil {
		return nil, err
	}
	if config.Management != own {
		return providers, nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err = kube.Document[metav1.APIGroup](ctx, client, "/apis/"+clusterapi.Group)
	if apierrors.IsNotFound(err) {
		delete(providers, api.CloudClusterAPI)
	}
	return providers, nil
}
