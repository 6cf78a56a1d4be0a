package functions

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// A body within these bytes and commas never waits. Nearly every Kubernetes object is.
	smallBody, smallValues = 32 << 10, 1000
	// largeBodies is how many larger ones are in memory at once.
	largeBodies = 2
	// largeBodyTimeout bounds the wait for a place among them, and then the reading.
	largeBodyTimeout = 5 * time.Second
)

var (
	errTooLarge   = fmt.Errorf("the body is larger than the limit of %d MiB", MaxBody>>20)
	errBodiesBusy = errors.New("too many large events are being read")
)

// largeBuffers keeps a stream of large bodies from making garbage faster than it is collected.
var largeBuffers = sync.Pool{New: func() any { return bytes.NewBuffer(make([]byte, 0, MaxBody+bytes.MinRead)) }}

// bodyReader bounds the memory that the bodies of all requests take together.
type bodyReader struct{ large chan struct{} }

func newBodyReader() bodyReader { return bodyReader{large: make(chan struct{}, largeBodies)} }

// read gives a request's body to use, which must not keep it.
func (b bodyReader) read(w http.ResponseWriter, r *http.Request, use func(body []byte) error) error {
	source := http.MaxBytesReader(w, r.Body, MaxBody)
	if r.ContentLength > MaxBody {
		// A client that is still writing would see a reset connection, not the answer.
		if r.Header.Get("Expect") == "" {
			_, _ = io.Copy(io.Discard, source)
		}
		return errTooLarge
	}
	// A declared length may be false, so it reserves little.
	reserved := int64(smallBody)
	if r.ContentLength >= 0 {
		reserved = min(r.ContentLength, smallBody)
	}
	body := bytes.NewBuffer(make([]byte, 0, reserved+1+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(source, smallBody+1)); err != nil {
		return unreadable(err)
	}
	if body.Len() <= smallBody && bytes.Count(body.Bytes(), []byte(",")) <= smallValues {
		return use(body.Bytes())
	}

	select {
	case b.large <- struct{}{}:
		defer func() { <-b.large }()
	case <-time.After(largeBodyTimeout):
		return errBodiesBusy
	case <-r.Context().Done():
		return errBodiesBusy
	}
	whole := largeBuffers.Get().(*bytes.Buffer)
	defer largeBuffers.Put(whole)
	whole.Reset()
	if err := readRest(w, whole, io.MultiReader(body, source)); err != nil {
		return unreadable(err)
	}
	return use(whole.Bytes())
}

// readRest cuts off a sender who keeps others waiting.
func readRest(w http.ResponseWriter, body *bytes.Buffer, source io.Reader) error {
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(largeBodyTimeout)) // fails only without a connection
	if _, err := body.ReadFrom(source); err != nil {
		return err
	}
	_ = connection.SetReadDeadline(time.Time{}) // or the server would take it for a hang-up
	return nil
}

func unreadable(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return errTooLarge
	}
	// The cause would name the pod's own address.
	return errors.New("the body did not arrive whole")
}
