package provider

import (
	"errors"
	"fmt"
	"time"

	"sluice.dev/sluice/events"
)

var (
	// ErrNotFound means that the group does not exist.
	ErrNotFound = errors.New("group not found")
	// ErrUnauthorized means that the credentials are wrong or lack a permission.
	ErrUnauthorized = errors.New("not authorized")
	// ErrStale means that a conditional write was turned down, because the group had
	// changed since it was read. Nothing was resized.
	ErrStale = errors.New("the group changed since it was read")
	// ErrWrongCluster means that the cloud cluster is not this Kubernetes cluster.
	ErrWrongCluster = errors.New("cluster identity not proven")
)

// ThrottledError means that the cloud turned the request away and wants no
// other for a while.
type ThrottledError struct {
	RetryAfter time.Duration
}

func (e *ThrottledError) Error() string {
	return fmt.Sprintf("rate limited for %s", e.RetryAfter)
}

// RefusedError means that a resize was rejected, and that repeating it will not help.
type RefusedError struct {
	Err error
}

func (e *RefusedError) Error() string { return "resize refused: " + e.Err.Error() }

func (e *RefusedError) Unwrap() error { return e.Err }

// NotSentError means that a request never left this process, and so cannot land.
type NotSentError struct {
	Err error
}

func (e *NotSentError) Error() string { return e.Err.Error() }

func (e *NotSentError) Unwrap() error { return e.Err }

// CodeOf returns the reason code of a provider's error.
func CodeOf(err error, otherwise events.Code) events.Code {
	var throttled *ThrottledError
	switch {
	case errors.As(err, &throttled):
		return events.CodeRateLimited
	case errors.Is(err, ErrUnauthorized):
		return events.CodeUnauthorized
	case errors.Is(err, ErrNotFound):
		return events.CodeGroupNotFound
	case errors.Is(err, ErrWrongCluster):
		return events.CodeWrongCluster
	}
	return otherwise
}
