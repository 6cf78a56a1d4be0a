package magnum

import (
	"net/http"
	"time"

	"sluice.dev/sluice/internal/provider/cloudhttp"
)

const (
	// A page of a thousand servers takes a few MiB.
	maxReplyBytes = 32 << 20
	// Apache, which fronts most OpenStack APIs, closes an idle connection after 5 s.
	// A write sent at that moment would be lost, and could not be repeated.
	idleTimeout = 4 * time.Second
)

// transport sits below gophercloud, so that every request passes the gate.
type transport struct {
	gate    cloudhttp.Gate
	secrets cloudhttp.Redactor
}

func newTransport(cfg Config, secrets cloudhttp.Redactor) *transport {
	if cfg.Transport == nil {
		network := cloudhttp.NewTransport(idleTimeout)
		network.TLSClientConfig, cfg.Transport = cfg.Credentials.TLS.Clone(), network
	}
	return &transport{secrets: secrets, gate: cloudhttp.Gate{
		Network: cfg.Transport, Timeout: cfg.Timeout, MaxReplyBytes: maxReplyBytes, Pause: cloudhttp.Pause{Clock: cfg.Clock},
	}}
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.gate.Send(req.Context(), req, func(resp *http.Response, body []byte) *cloudhttp.StatusError {
		return newStatusError(resp, body, append(cloudhttp.Redactor{req.Header.Get("X-Auth-Token")}, t.secrets...))
	})
}
