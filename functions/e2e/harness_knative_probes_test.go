//go:build knative && linux

package e2e

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// probe reports a pod's IP, and then that it is ready once its readiness probes pass.
func (c *containers) probe(p *runningPod) {
	report := func(status string) bool {
		_, err := c.w.core.CoreV1().Pods(p.Namespace).Patch(p.ctx, p.Name, types.StrategicMergePatchType,
			[]byte(`{"status":`+status+`}`), metav1.PatchOptions{}, "status")
		return err == nil
	}
	for _, step := range []func() bool{
		func() bool { return report(fmt.Sprintf(`{"podIP":%q,"podIPs":[{"ip":%[1]q}]}`, p.ip)) },
		func() bool {
			return !slices.ContainsFunc(p.Spec.Containers, func(container corev1.Container) bool { return !p.passes(container) })
		},
		func() bool { return report(`{"conditions":[{"type":"Ready","status":"True"}]}`) },
	} {
		for p.ctx.Err() == nil && !step() {
			time.Sleep(5 * pollInterval)
		}
	}
}

// passes runs a container's readiness probe, if it has one.
func (p *runningPod) passes(container corev1.Container) bool {
	if container.ReadinessProbe == nil {
		return true
	}
	get := container.ReadinessProbe.HTTPGet
	port := get.Port.IntVal
	for _, named := range container.Ports {
		if named.Name == get.Port.String() {
			port = named.ContainerPort
		}
	}
	url := fmt.Sprintf("%s://pod/%s", cmp.Or(get.Scheme, corev1.URISchemeHTTP), strings.TrimPrefix(get.Path, "/"))
	request, err := http.NewRequestWithContext(p.ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	request.Header.Set("User-Agent", "kube-probe/1.34")
	for _, header := range get.HTTPHeaders {
		request.Header.Set(header.Name, header.Value)
	}
	response, err := (&http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, // as a kubelet's
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return p.network.dial(port) },
	}).RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode < http.StatusBadRequest
}
