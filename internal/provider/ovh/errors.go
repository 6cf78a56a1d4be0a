package ovh

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"sluice.dev/sluice/internal/provider"
)

const (
	maxCloudText = 200

	codeInvalidSignature  = "INVALID_SIGNATURE"
	codeQueryTimeOut      = "QUERY_TIME_OUT"
	codeInvalidKey        = "INVALID_KEY"
	codeInvalidCredential = "INVALID_CREDENTIAL"
)

// statusError is a reply other than 2xx or 429.
type statusError struct {
	status int
	code   string // for branching only; never shown
	text   string
}

// newStatusError reads the API's two error shapes, and OAuth2's. go-ovh's own
// error drops errorCode, which alone tells a bad signature from a bad request.
func newStatusError(resp *http.Response, body []byte, r redactor) *statusError {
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
	if message := r.clean(cmp.Or(b.Message, b.OAuth2, string(body))); message != "" {
		text += ": " + message
	}
	if rights := r.clean(b.Details.ByIAM + " " + b.Details.ByAuthentication); rights != "" {
		text += " (missing IAM right: " + rights + ")"
	}
	if id := r.clean(resp.Header.Get(headerQueryID)); id != "" {
		text += " (request " + id + ")"
	}
	return &statusError{status: resp.StatusCode, code: cmp.Or(b.ErrorCode, b.OAuth2), text: text}
}

func (e *statusError) Error() string {
	if e.Unwrap() != nil {
		return provider.ErrUnauthorized.Error() + ": " + e.text
	}
	return e.text
}

func (e *statusError) Unwrap() error {
	if e.status == http.StatusUnauthorized || e.status == http.StatusForbidden {
		return provider.ErrUnauthorized
	}
	if e.status == http.StatusBadRequest && slices.Contains([]string{
		codeInvalidSignature, codeQueryTimeOut, codeInvalidKey, codeInvalidCredential,
		"invalid_client", "unauthorized_client", "invalid_grant", "invalid_scope",
	}, e.code) {
		return provider.ErrUnauthorized
	}
	return nil
}

// loginError means that a call was never made, for want of a token or the time.
type loginError struct{ cause error }

func (e *loginError) Error() string { return e.cause.Error() }

func (e *loginError) Unwrap() error { return e.cause }

// statusOf returns the reply to the call that failed with err, or a zero one.
// A login's reply does not count: its 404 says nothing about a pool.
func statusOf(err error) statusError {
	if _, ok := errors.AsType[*loginError](err); ok {
		return statusError{}
	}
	if e, ok := errors.AsType[*statusError](err); ok {
		return *e
	}
	return statusError{}
}

// lacksRight reports whether the login was good, but may not make this call.
func lacksRight(err error) bool {
	e := statusOf(err)
	return e.status == http.StatusForbidden && e.code != codeInvalidKey && e.code != codeInvalidCredential
}

// A redactor lists the secrets that must not be shown.
type redactor []string

// clean makes text from outside fit for a log line or a status.
func (r redactor) clean(text string) string {
	text = strings.Map(func(c rune) rune {
		switch {
		case unicode.IsSpace(c):
			return ' '
		case !unicode.IsPrint(c):
			return -1
		}
		return c
	}, text)
	// Longest first, since one secret may contain another; and before the cut, which could split one.
	for _, secret := range slices.SortedFunc(slices.Values(r), func(a, b string) int { return len(b) - len(a) }) {
		if secret != "" {
			text = strings.NewReplacer(secret, "***", url.QueryEscape(secret), "***").Replace(text)
		}
	}
	if text = strings.TrimSpace(text); len(text) > maxCloudText {
		text = strings.ToValidUTF8(text[:maxCloudText], "") + "..."
	}
	return text
}

// wrap cleans the text of an error from a library, which may quote the reply.
func (r redactor) wrap(err error) error {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	return &cleanedError{text: r.clean(err.Error()), cause: err}
}

type cleanedError struct {
	text  string
	cause error
}

func (e *cleanedError) Error() string { return e.text }

func (e *cleanedError) Unwrap() error { return e.cause }
