//go:build knative && linux

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
)

const (
	// serviceRange puts every Service on loopback.
	serviceRange  = "127.96.0.0/16"
	serviceSuffix = ".svc.cluster.local"
	// autoscalerHost is where the activator sends its counts, by a WebSocket that takes no proxy.
	autoscalerHost = "autoscaler.knative-serving" + serviceSuffix
)

// services stands in for the pods' network, the cluster's DNS and kube-proxy. It is the pods'
// HTTP proxy, and knows no host but the cluster's pods and Services and the test's sinks.
type services struct {
	*containers
	objects dynamic.Interface
	proxy   http.Handler
	// sinks holds the loopback addresses of the test's own servers, by the host name that pods call.
	sinks sync.Map
}

// start lets every pod reach the proxy, and these loopback addresses of the test's.
func (s *services) start(addresses ...string) {
	var err error
	s.objects, err = dynamic.NewForConfig(s.w.plane.Config())
	s.w.check(err)
	s.proxy = &httputil.ReverseProxy{
		Rewrite:   s.route,
		ErrorLog:  log.New(io.Discard, "", 0), // the caller gets 502
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: s.dialHost},
	}
	proxy := s.w.listen(s.proxy)
	s.hosts = filepath.Join(s.w.dir, "hosts")
	s.w.check(os.WriteFile(s.hosts, []byte("127.0.0.1 localhost "+autoscalerHost+"\n"), 0o600))
	authority := filepath.Join(s.w.dir, "ca.crt")
	s.w.check(os.WriteFile(authority, s.w.plane.Config().CAData, 0o600))
	s.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.w.dir, "HTTP_PROXY=" + proxy, "SSL_CERT_FILE=" + authority}
	addresses = append(addresses, hostOf(proxy))
	s.connect = func(p *runningPod) error {
		for _, address := range addresses {
			if err := p.network.forward(p.ctx, address, func() (net.Conn, error) { return net.Dial("tcp4", address) }); err != nil {
				return err
			}
		}
		if p.Labels["app"] != "activator" {
			return nil
		}
		return p.network.forward(p.ctx, "127.0.0.1:8080", func() (net.Conn, error) { return s.dialService(p.ctx, autoscalerHost, 8080) })
	}
}

// postAsPod sends an event as any pod could, and returns the status.
func (s *services) postAsPod(url string, e event) int {
	request, answer := httptest.NewRequest(http.MethodPost, url, bytes.NewReader(e.body)), httptest.NewRecorder()
	request.Header = e.header
	s.proxy.ServeHTTP(answer, request)
	return answer.Code
}

func (s *services) dialHost(ctx context.Context, _, address string) (net.Conn, error) {
	host, number, _ := strings.Cut(address, ":")
	port, err := strconv.ParseInt(number, 10, 32)
	if err != nil {
		return nil, err
	}
	if sink, ok := s.sinks.Load(host); ok {
		return net.Dial("tcp4", sink.(string))
	}
	if revision, ok := strings.CutSuffix(host, revisionSuffix); ok {
		return s.dialRevision(revision)
	}
	if net.ParseIP(host) != nil {
		return s.dial(host, int32(port))
	}
	return s.dialService(ctx, host, int32(port))
}

// dialService connects to a ready endpoint.
func (s *services) dialService(ctx context.Context, host string, port int32) (net.Conn, error) {
	name, namespace, _ := strings.Cut(strings.TrimSuffix(host, serviceSuffix), ".")
	service, err := s.w.core.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return s.dialService(ctx, service.Spec.ExternalName, port)
	}
	list, err := s.w.core.DiscoveryV1().EndpointSlices(namespace).List(ctx,
		metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + name})
	if err != nil {
		return nil, err
	}
	for _, slice := range list.Items {
		target := slices.IndexFunc(slice.Ports, func(target discoveryv1.EndpointPort) bool {
			return slices.ContainsFunc(service.Spec.Ports,
				func(p corev1.ServicePort) bool { return p.Port == port && p.Name == *target.Name })
		})
		ready := slices.IndexFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return *e.Conditions.Ready })
		if target >= 0 && ready >= 0 {
			return s.dial(slice.Endpoints[ready].Addresses[0], *slice.Ports[target].Port)
		}
	}
	return nil, fmt.Errorf("%s has no ready endpoint for port %d", host, port)
}

// exposeWebhook serves a Service's cluster IP, which is what the API server dials.
func (s *services) exposeWebhook(namespace, name string) {
	s.w.t.Helper()
	service, err := s.w.core.CoreV1().Services(namespace).Get(s.w.t.Context(), name, metav1.GetOptions{})
	s.w.check(err)
	listener, err := net.Listen("tcp4", service.Spec.ClusterIP+":443")
	s.w.check(err)
	s.w.background(func(ctx context.Context) {
		relay(ctx, listener, func() (net.Conn, error) { return s.dialService(ctx, name+"."+namespace, 443) })
	})
}
