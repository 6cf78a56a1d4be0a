package sink

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"sluice.dev/sluice/internal/retryafter"
)

// ErrRefused is an answer that a repeat would only get again.
var ErrRefused = errors.New("the sink refused the event")

// transient lists the statuses below 500 that a repeat may not get. A Broker answers 404
// until it is ready, and a new token or RoleBinding takes a moment to count.
var transient = []int{
	http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusRequestTimeout, http.StatusConflict,
	http.StatusTooManyRequests,
}

// aboutOneEvent lists the statuses that other events may not get. A Broker passes on the failure of any one subscriber.
var aboutOneEvent = []int{http.StatusConflict, http.StatusInternalServerError, http.StatusBadGateway, http.StatusGatewayTimeout}

// statusError is an answer other than 2xx.
type statusError struct {
	status     int
	text       []byte
	retryAfter string
}

func (e *statusError) Error() string { return fmt.Sprintf("status %d: %q", e.status, e.text) }

func errorOf(response *http.Response, text []byte) error {
	err := &statusError{status: response.StatusCode, text: text, retryAfter: response.Header.Get("Retry-After")}
	if err.status < 500 && !slices.Contains(transient, err.status) {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return err
}

// MayTakeOthers reports whether a failed delivery leaves hope for other events.
func MayTakeOthers(err error) bool {
	if answer, ok := errors.AsType[*statusError](err); ok {
		return answer.retryAfter == "" && slices.Contains(aboutOneEvent, answer.status)
	}
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

// RetryAt returns the time that the sink has named in Retry-After, or zero.
func RetryAt(err error, now time.Time) time.Time {
	answer, ok := errors.AsType[*statusError](err)
	if !ok || errors.Is(err, ErrRefused) {
		return time.Time{}
	}
	pause, named := retryafter.Parse(answer.retryAfter, now)
	if !named {
		return time.Time{}
	}
	return now.Add(min(pause, longestPause))
}

// longestPause bounds a Retry-After. No event is kept for longer.
const longestPause = 24 * time.Hour
