package magnum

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

const maxCloudText = 300

// statusError is a reply other than 2xx or 429.
type statusError struct {
	status int
	text   string
}

func newStatusError(resp *http.Response, body []byte, r redactor) *statusError {
	text := fmt.Sprintf("status %d", resp.StatusCode)
	if message := r.clean(cmp.Or(messageOf(body), string(body))); message != "" {
		text += ": " + message
	}
	if id := r.clean(resp.Header.Get(headerRequestID)); id != "" {
		text += " (request " + id + ")"
	}
	return &statusError{status: resp.StatusCode, text: text}
}

// messageOf reads Magnum's shape of error, and that of Keystone and Nova, whose
// only key varies. It is empty for any other.
func messageOf(body []byte) string {
	var magnum struct {
		Errors []struct{ Detail, Title string }
	}
	if json.Unmarshal(body, &magnum) == nil && len(magnum.Errors) > 0 {
		return cmp.Or(magnum.Errors[0].Detail, magnum.Errors[0].Title)
	}
	var other map[string]struct{ Message string }
	if json.Unmarshal(body, &other) == nil && len(other) == 1 {
		for _, fault := range other {
			return fault.Message
		}
	}
	return ""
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
	return nil
}

// loginError means that a call was never made, for want of a token.
type loginError struct{ cause error }

func (e *loginError) Error() string { return "log in to Keystone: " + e.cause.Error() }

// Unwrap counts a 404 as a refusal: it is Keystone's answer to an unknown trust or credential.
func (e *loginError) Unwrap() []error {
	if statusOf(e.cause) == http.StatusNotFound {
		return []error{e.cause, provider.ErrUnauthorized}
	}
	return []error{e.cause}
}

// statusOf returns the status of the call that failed with err, or 0.
// A login's reply does not count: its 404 says nothing about a group.
func statusOf(err error) int {
	if _, ok := errors.AsType[*loginError](err); ok {
		return 0
	}
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.status
	}
	return 0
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
