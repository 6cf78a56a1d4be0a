//go:build knative && linux

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http/httputil"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/sandbox/chart"
)

// This file stands in for Serving's gateway, such as Kourier, which is a project of its own.

const (
	// functionHost is the address that Serving gives the chart's Service.
	functionHost = "sluice." + chart.Namespace + serviceSuffix
	// revisionSuffix makes a host name for the pods of a revision.
	revisionSuffix = ".revision.invalid"
	queueProxyPort = 8012
)

var (
	ingresses = schema.GroupVersionResource{Group: "networking.internal.knative.dev", Version: "v1alpha1", Resource: "ingresses"}
	// functionPods selects the pods of the chart's Service.
	functionPods = labels.Set{"serving.knative.dev/service": "sluice"}
)

// ingress is what Serving asks of a gateway.
type ingress struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Rules []struct {
			HTTP struct {
				Paths []struct {
					Splits []struct {
						ServiceName   string            `json:"serviceName"`
						AppendHeaders map[string]string `json:"appendHeaders"`
					} `json:"splits"`
				} `json:"paths"`
			} `json:"http"`
		} `json:"rules"`
	} `json:"spec"`
}

func (s *services) ingress(ctx context.Context) (i ingress, err error) {
	stored, err := s.objects.Resource(ingresses).Namespace(chart.Namespace).Get(ctx, "sluice", metav1.GetOptions{})
	if err != nil {
		return i, err
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &i)
	return i, err
}

// admitIngress calls each version of the function's Ingress ready, until ctx ends.
func (s *services) admitIngress(ctx context.Context) {
	const address = `{"ingress":[{"domainInternal":"gateway.invalid"}]}`
	const ready = `{"status":{"observedGeneration":%d,"conditions":[{"type":"Ready","status":"True","lastTransitionTime":%q}],` +
		`"privateLoadBalancer":` + address + `,"publicLoadBalancer":` + address + `}}`
	for admitted := int64(0); ctx.Err() == nil; time.Sleep(5 * pollInterval) {
		i, err := s.ingress(ctx)
		if err == nil && i.Generation != admitted {
			_, err = s.objects.Resource(ingresses).Namespace(chart.Namespace).Patch(ctx, i.Name, types.MergePatchType,
				fmt.Appendf(nil, ready, i.Generation, time.Now().Format(time.RFC3339)), metav1.PatchOptions{}, "status")
		}
		if err == nil {
			admitted = i.Generation
		} else if !apierrors.IsNotFound(err) && ctx.Err() == nil {
			s.w.t.Log("the Ingress is not admitted:", err)
		}
	}
}

// route sends a request for the function where its Ingress says: to the activator, or to a pod.
func (s *services) route(r *httputil.ProxyRequest) {
	if r.In.Host != functionHost {
		return
	}
	i, err := s.ingress(r.In.Context())
	if err != nil {
		return // and the dial fails
	}
	split := i.Spec.Rules[0].HTTP.Paths[0].Splits[0]
	for name, value := range split.AppendHeaders {
		r.Out.Header.Set(name, value)
	}
	r.Out.URL.Host = split.ServiceName + "." + chart.Namespace
	// The activator passes this on. Behind a proxy, it takes the place of the pod that the activator has chosen.
	r.Out.Host = split.ServiceName + revisionSuffix
}

// dialRevision connects to the newest queue-proxy that listens.
func (s *services) dialRevision(name string) (net.Conn, error) {
	for _, p := range slices.Backward(s.pods(chart.Namespace, labels.Set{"serving.knative.dev/revision": name})) {
		if conn, err := p.network.dial(queueProxyPort); err == nil {
			return conn, nil
		}
	}
	return nil, fmt.Errorf("no pod of %s listens", name)
}
