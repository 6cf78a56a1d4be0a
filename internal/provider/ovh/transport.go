package ovh

import (
	"context"
	"net/http"
	"time"

	"sluice.dev/sluice/internal/provider/cloudhttp"
)

const (
	maxReplyBytes = 8 << 20
	idleTimeout   = 30 * time.Second
)

// exchange is the transport of one call. It sits below go-ovh and oauth2, so
// that their own requests too obey our context and pass the gate.
type exchange struct {
	ctx     context.Context
	client  *client
	secrets cloudhttp.Redactor
}

func (x exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	return x.client.gate.Send(x.ctx, req, func(resp *http.Response, body []byte) *cloudhttp.StatusError {
		return newStatusError(resp, body, x.secrets)
	})
}
