package magnum

import "net/http"

// NewOver is New with a network of the caller's, which must not repeat requests.
// The login's TLS settings are then the caller's to apply.
func NewOver(network http.RoundTripper, cfg Config) (*Provider, error) {
	p, err := New(cfg)
	if err != nil {
		return nil, err
	}
	p.client.transport.gate.Network = network
	return p, nil
}
