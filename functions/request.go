package functions

import (
	"bytes"
	"errors"
	"fmt"
	"io"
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
)

var errTooLarge = fmt.Errorf("the body is larger than the limit of %d MiB", MaxBody>>20)

// readEvent returns a valid CloudEvent, or the status and cause of its refusal.
func readEvent(w http.ResponseWriter, r *http.Request) (*event.Event, int, error) {
	if r.ContentLength > MaxBody {
		// A client that is still writing would see a reset connection, not the answer.
		if r.Header.Get("Expect") == "" {
			_, _ = io.Copy(io.Discard, http.MaxBytesReader(w, r.Body, MaxBody))
		}
		return nil, http.StatusRequestEntityTooLarge, errTooLarge
	}
	// A declared length is only a claim, so it reserves little.
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 64<<10)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, MaxBody)); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return nil, http.StatusRequestEntityTooLarge, errTooLarge
		}
		return nil, http.StatusBadRequest, fmt.Errorf("read the body: %w", err)
	}

	media, _, _ := strings.Cut(strings.ToLower(r.Header.Get("Content-Type")), ";")
	media = strings.TrimSpace(media)
	structured := media == event.ApplicationCloudEventsJSON
	switch {
	case structured:
	case strings.HasPrefix(media, "application/cloudevents-batch"):
		return nil, http.StatusUnsupportedMediaType, errors.New("batches are not supported: send one event in each request")
	case strings.HasPrefix(media, "application/cloudevents"):
		return nil, http.StatusUnsupportedMediaType, fmt.Errorf("the only event format is %s", event.ApplicationCloudEventsJSON)
	default:
		// With no attribute in the headers the body must hold them all, whatever
		// its content type says. That lets `curl -d @event.json` work.
		structured = !hasAttributes(r.Header)
	}
	e, err := parseEvent(r, body.Bytes(), structured)
	if err != nil {
		return nil, http.StatusBadRequest, err
	}
	return e, 0, nil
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
