package magnum

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/cloudhttp"
)

func newStatusError(resp *http.Response, body []byte, r cloudhttp.Redactor) *cloudhttp.StatusError {
	text := fmt.Sprintf("status %d", resp.StatusCode)
	code, message := faultOf(body)
	if message := r.Clean(cmp.Or(message, string(body))); message != "" {
		text += ": " + message
	}
	if id := r.Clean(resp.Header.Get(headerRequestID)); id != "" {
		text += " (request " + id + ")"
	}
	return &cloudhttp.StatusError{Status: resp.StatusCode, Code: code, Text: text}
}

// faultOf reads Magnum's shape of error, and that of Keystone and Nova, whose
// only key is a code. It is empty for any other.
func faultOf(body []byte) (code, message string) {
	var magnum struct {
		Errors []struct{ Detail, Title string }
	}
	if json.Unmarshal(body, &magnum) == nil && len(magnum.Errors) > 0 {
		return "", cmp.Or(magnum.Errors[0].Detail, magnum.Errors[0].Title)
	}
	var other map[string]struct{ Message string }
	if json.Unmarshal(body, &other) == nil && len(other) == 1 {
		for code, fault := range other {
			return code, fault.Message
		}
	}
	return "", ""
}

// authError means that a call was never made, for want of a token.
type authError struct{ cause error }

func (e *authError) Error() string { return "authenticate to Keystone: " + e.cause.Error() }

// Unwrap counts a 404 as a refusal: it is Keystone's answer to an unknown trust or credential.
func (e *authError) Unwrap() []error {
	if statusOf(e.cause) == http.StatusNotFound {
		return []error{e.cause, provider.ErrUnauthorized}
	}
	return []error{e.cause}
}

// statusOf returns the status of the call that failed with err, or 0.
// Keystone's reply does not count: its 404 says nothing about a group.
func statusOf(err error) int {
	if _, ok := errors.AsType[*authError](err); ok {
		return 0
	}
	if e, ok := errors.AsType[*cloudhttp.StatusError](err); ok {
		return e.Status
	}
	return 0
}
