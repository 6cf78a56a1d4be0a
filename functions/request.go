package functions

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
)

// Limits on a request.
const (
	// MaxBody is the size of the largest body, in bytes.
	MaxBody = 4 << 20
	// MaxDepth is how deep JSON may nest. Kubernetes objects stay far below it.
	MaxDepth = 200
	// MaxValues is how many members and elements JSON may have. Decoded, each can take many times its size.
	MaxValues = 50_000
)

var (
	errBatch  = errors.New("batches are not supported: send one event in each request")
	errFormat = fmt.Errorf("the only event format is %s", event.ApplicationCloudEventsJSON)
)

// statusOf returns the status for a request that is at fault.
func statusOf(err error) int {
	switch {
	case errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errBatch), errors.Is(err, errFormat):
		return http.StatusUnsupportedMediaType
	}
	return http.StatusBadRequest
}

// decodeEvent returns a valid CloudEvent.
func decodeEvent(r *http.Request, body []byte) (*event.Event, error) {
	media, _, _ := strings.Cut(strings.ToLower(r.Header.Get("Content-Type")), ";")
	media = strings.TrimSpace(media)
	structured := media == event.ApplicationCloudEventsJSON
	switch {
	case structured:
	case strings.HasPrefix(media, "application/cloudevents-batch"):
		return nil, errBatch
	case strings.HasPrefix(media, "application/cloudevents"):
		return nil, errFormat
	default:
		// With no attribute in the headers the body must hold them all, whatever
		// its content type says. That lets `curl -d @event.json` work.
		structured = !hasAttributes(r.Header)
	}
	return parseEvent(r, body, structured)
}

func hasAttributes(h http.Header) bool {
	return h.Get("Ce-Specversion") != "" || h.Get("Ce-Type") != "" || h.Get("Ce-Id") != "" || h.Get("Ce-Source") != ""
}

func parseEvent(r *http.Request, body []byte, structured bool) (e *event.Event, err error) {
	// The SDK indexes past the end of some malformed input, such as a header
	// named "Ce-" or a data_base64 that is no string.
	defer func() {
		if recover() != nil {
			e, err = nil, errors.New("invalid CloudEvent: an attribute has an empty name or the wrong type")
		}
	}()
	if structured {
		e, err = parseStructured(body)
	} else {
		e, err = parseBinary(r, body)
	}
	if err == nil {
		err = e.Validate()
	}
	if err == nil {
		err = checkSpecVersion(e.SpecVersion())
	}
	if err != nil {
		return nil, fmt.Errorf("invalid CloudEvent: %w", err)
	}
	return e, nil
}

func parseBinary(r *http.Request, body []byte) (*event.Event, error) {
	if err := checkSpecVersion(r.Header.Get("Ce-Specversion")); err != nil {
		return nil, err
	}
	// The body is attached afterwards, as the SDK would copy it.
	e, err := binding.ToEvent(r.Context(), cehttp.NewMessage(r.Header, nil))
	if err != nil {
		return nil, err
	}
	e.DataEncoded = body
	return e, nil
}

func parseStructured(body []byte) (*event.Event, error) {
	if len(body) == 0 {
		return nil, errors.New("the request has neither Ce- headers nor a body")
	}
	// The SDK's parser is lenient: it takes trailing text, for one.
	if err := decodeJSON(body, &struct{}{}); err != nil {
		return nil, err
	}
	var e event.Event
	return &e, e.UnmarshalJSON(body)
}

func checkSpecVersion(version string) error {
	if version != event.CloudEventsVersionV1 {
		return fmt.Errorf("specversion must be %q, not %q", event.CloudEventsVersionV1, version)
	}
	return nil
}
