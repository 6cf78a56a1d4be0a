// Package sink posts CloudEvents to the URL that a SinkBinding, or an operator, puts in K_SINK.
package sink

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"golang.org/x/net/http/httpguts"

	"sluice.dev/sluice/events"
)

// Config says where events go. Only URL is required.
type Config struct {
	// URL, Overrides and CACerts are the values of K_SINK, K_CE_OVERRIDES and K_CA_CERTS.
	URL, Overrides, CACerts string
	// TokenFile holds a bearer token. It is read for each request, since the kubelet renews it.
	TokenFile string
	// Transport replaces the one built from CACerts.
	Transport http.RoundTripper
	// Timeout bounds one request. The default is 1m.
	Timeout time.Duration
}

// Sink posts binary-mode CloudEvents to one URL.
type Sink struct {
	url, tokenFile string
	client         *http.Client
	// overrides has the extensions that every event gets.
	overrides event.Event
}

// New checks c, and makes no request.
func New(c Config) (*Sink, error) {
	// The value stays out of the errors, as a URL may hold a password.
	if c.URL == "" {
		return nil, errors.New("K_SINK is not set: it is the URL that events go to, such as http://127.0.0.1:8080")
	}
	u, err := url.Parse(c.URL)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("K_SINK is not an http or https URL")
	}
	overrides, err := parseOverrides(c.Overrides)
	if err != nil {
		return nil, fmt.Errorf("K_CE_OVERRIDES: %w", err)
	}
	if c.Transport == nil {
		c.Transport, err = transportFor(c.CACerts)
		if err != nil {
			return nil, fmt.Errorf("K_CA_CERTS: %w", err)
		}
	}
	if _, err := readToken(c.TokenFile); err != nil {
		return nil, err
	}
	return &Sink{url: c.URL, tokenFile: c.TokenFile, overrides: overrides, client: &http.Client{
		Transport: c.Transport,
		Timeout:   cmp.Or(c.Timeout, time.Minute),
		// Following a redirect could turn the POST into a GET that looks delivered.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func parseOverrides(overrides string) (event.Event, error) {
	e := event.New()
	if strings.TrimSpace(overrides) == "" {
		return e, nil
	}
	var parsed struct {
		Extensions map[string]string `json:"extensions"`
	}
	if err := json.Unmarshal([]byte(overrides), &parsed); err != nil {
		return e, fmt.Errorf(`want JSON such as {"extensions":{"cluster":"prod"}}: %w`, err)
	}
	for name, value := range parsed.Extensions {
		if err := e.Context.SetExtension(name, value); err != nil {
			return e, fmt.Errorf("extension %q: %w", name, err)
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return e, fmt.Errorf("extension %q: the value cannot go in a header", name)
		}
	}
	return e, nil
}

func transportFor(caCerts string) (http.RoundTripper, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if strings.TrimSpace(caCerts) == "" {
		return transport, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	found := roots.AppendCertsFromPEM([]byte(caCerts))
	if !found {
		return nil, errors.New("it holds no PEM certificate")
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return transport, nil
}

func readToken(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("SLUICE_TOKEN_FILE: %w", err)
	}
	token := strings.TrimSpace(string(data))
	if token == "" || !httpguts.ValidHeaderFieldValue(token) {
		return "", errors.New("SLUICE_TOKEN_FILE: the file does not hold a token on one line")
	}
	return token, nil
}

// Send makes one attempt to deliver an event.
func (s *Sink) Send(ctx context.Context, e event.Event) (events.Outcome, error) {
	e.Context = e.Context.Clone()
	for name, value := range s.overrides.Extensions() {
		e.SetExtension(name, value)
	}
	request, err := cehttp.NewHTTPRequestFromEvent(ctx, s.url, e)
	if err != nil {
		return "", err
	}
	token, err := readToken(s.tokenFile)
	if err != nil {
		return "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := s.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // without the URL, whose query may hold a token
	}
	if err != nil {
		return "", fmt.Errorf("post to K_SINK: %w", err)
	}
	defer response.Body.Close()
	// The status is the answer. The body is read for its cause, and so that the
	// connection can be used again.
	text, _ := io.ReadAll(io.LimitReader(response.Body, 512))
	_, _ = io.CopyN(io.Discard, response.Body, 1<<20)

	if response.StatusCode/100 == 2 {
		return events.Outcome(response.Header.Get(events.OutcomeHeader)), nil
	}
	if token != "" && bytes.Contains(text, []byte(token[:min(len(token), 16)])) {
		text = nil // the sink echoes the request
	}
	return "", errorOf(response, bytes.TrimSpace(text))
}

// Close ends the connections that are idle.
func (s *Sink) Close() { s.client.CloseIdleConnections() }
