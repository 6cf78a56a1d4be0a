package source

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
	"slices"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/google/uuid"
	"golang.org/x/net/http/httpguts"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/events"
)

const eventSource = "/sluice/source"

// errRefused marks an answer that a repeat would only get again.
var errRefused = errors.New("the sink refused the event")

// sink posts binary-mode CloudEvents to one URL.
type sink struct {
	url    string
	client *http.Client
	clock  clock.PassiveClock
	// template holds the attributes that all events share.
	template event.Event
}

func newSink(c Config) (*sink, error) {
	// The value stays out of the errors, as a URL may hold a password.
	if c.Sink == "" {
		return nil, errors.New("K_SINK is not set: it is the URL that events go to, such as http://127.0.0.1:8080")
	}
	if u, err := url.Parse(c.Sink); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("K_SINK is not an http or https URL")
	}
	template, err := templateFor(c.Overrides)
	if err != nil {
		return nil, fmt.Errorf("K_CE_OVERRIDES: %w", err)
	}
	if c.Transport == nil {
		if c.Transport, err = transportFor(c.CACerts); err != nil {
			return nil, fmt.Errorf("K_CA_CERTS: %w", err)
		}
	}
	return &sink{url: c.Sink, clock: c.Clock, template: template, client: &http.Client{
		Transport: c.Transport,
		Timeout:   cmp.Or(c.Timeout, time.Minute),
		// Following a redirect could turn the POST into a GET that looks delivered.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func templateFor(overrides string) (event.Event, error) {
	e := event.New()
	e.SetSource(eventSource)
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
	if !roots.AppendCertsFromPEM([]byte(caCerts)) {
		return nil, errors.New("it holds no PEM certificate")
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return transport, nil
}

// send makes one attempt to deliver notes of one type as one event.
func (s *sink) send(ctx context.Context, batch []note) (events.Outcome, error) {
	e, err := s.eventFor(batch)
	if err != nil {
		return "", err
	}
	request, err := cehttp.NewHTTPRequestFromEvent(ctx, s.url, e)
	if err != nil {
		return "", err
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

	status := response.StatusCode
	if status/100 == 2 {
		return events.Outcome(response.Header.Get(events.OutcomeHeader)), nil
	}
	err = fmt.Errorf("status %d: %q", status, bytes.TrimSpace(text))
	// A Broker answers 404 until it is ready.
	if status < 500 && !slices.Contains([]int{http.StatusNotFound, http.StatusRequestTimeout, http.StatusTooManyRequests}, status) {
		err = fmt.Errorf("%w: %w", errRefused, err)
	}
	return "", err
}

func (s *sink) eventFor(batch []note) (event.Event, error) {
	e := s.template.Clone()
	e.SetID(uuid.NewString())
	e.SetTime(s.clock.Now())
	e.SetType(batch[0].eventType)
	if e.Type() != events.TypeTick {
		ref := batch[0].change.Ref
		e.SetSubject(strings.TrimPrefix(ref.Namespace+"/"+ref.Name, "/"))
		if e.Type() == events.TypeDeploymentChange {
			err := e.SetData(event.ApplicationJSON, events.DeploymentChange(batch[0].change))
			return e, err
		}
		err := e.SetData(event.ApplicationJSON, ref)
		return e, err
	}
	var tick events.Tick
	for _, n := range batch {
		if n.change.Kind != "" {
			tick.Changed = append(tick.Changed, n.change)
		}
	}
	slices.SortFunc(tick.Changed, func(a, b events.Change) int { return cmp.Compare(a.Kind, b.Kind) })
	err := e.SetData(event.ApplicationJSON, tick)
	return e, err
}
