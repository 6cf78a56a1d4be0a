package ovh

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"sluice.dev/sluice/internal/provider/cloudhttp"
)

const (
	codeInvalidSignature  = "INVALID_SIGNATURE"
	codeQueryTimeOut      = "QUERY_TIME_OUT"
	codeInvalidKey        = "INVALID_KEY"
	codeInvalidCredential = "INVALID_CREDENTIAL"
)

// newStatusError reads the API's two error shapes, and OAuth2's. go-ovh's own
// error drops errorCode, which alone tells a bad signature from a bad request.
func newStatusError(resp *http.Response, body []byte, r cloudhttp.Redactor) *cloudhttp.StatusError {
	var b struct {
		Message   string `json:"message"`
		ErrorCode string `json:"errorCode"`
		OAuth2    string `json:"error"`
		Details   struct {
			ByIAM            string `json:"unauthorizedActionsByIAM"`
			ByAuthentication string `json:"unauthorizedActionsByAuthentication"`
		} `json:"details"`
	}
	_ = json.Unmarshal(body, &b) // what does not decode is shown as text
	text := fmt.Sprintf("status %d", resp.StatusCode)
	if message := r.Clean(cmp.Or(b.Message, b.OAuth2, string(body))); message != "" {
		text += ": " + message
	}
	if permissions := r.Clean(b.Details.ByIAM + " " + b.Details.ByAuthentication); permissions != "" {
		text += " (missing IAM permission: " + permissions + ")"
	}
	if id := r.Clean(resp.Header.Get(headerQueryID)); id != "" {
		text += " (request " + id + ")"
	}
	code := cmp.Or(b.ErrorCode, b.OAuth2)
	badCredentials := resp.StatusCode == http.StatusBadRequest && slices.Contains([]string{
		codeInvalidSignature, codeQueryTimeOut, codeInvalidKey, codeInvalidCredential,
		"invalid_client", "unauthorized_client", "invalid_grant", "invalid_scope",
	}, code)
	return &cloudhttp.StatusError{Status: resp.StatusCode, Code: code, Text: text, BadCredentials: badCredentials}
}

// authError means that a call was never made, for want of a token or the time.
type authError struct{ cause error }

func (e *authError) Error() string { return e.cause.Error() }

func (e *authError) Unwrap() error { return e.cause }

// statusOf returns the reply to the call that failed with err, or a zero one.
// The token endpoint's reply does not count: its 404 says nothing about a pool.
func statusOf(err error) cloudhttp.StatusError {
	if _, ok := errors.AsType[*authError](err); ok {
		return cloudhttp.StatusError{}
	}
	if e, ok := errors.AsType[*cloudhttp.StatusError](err); ok {
		return *e
	}
	return cloudhttp.StatusError{}
}

// lacksPermission reports whether the credentials were good, but may not make this call.
func lacksPermission(err error) bool {
	e := statusOf(err)
	return e.Status == http.StatusForbidden && e.Code != codeInvalidKey && e.Code != codeInvalidCredential
}
