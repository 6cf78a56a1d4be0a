package cloudhttp

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

const maxCloudText = 200

// A Redactor lists the secrets that must not be shown.
type Redactor []string

// Clean makes text from outside fit for a log line or a status.
func (r Redactor) Clean(text string) string {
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
	text = strings.TrimSpace(text)
	if len(text) > maxCloudText {
		text = strings.ToValidUTF8(text[:maxCloudText], "") + "..."
	}
	return text
}

// Wrap cleans the text of an error from a library, which may quote the reply.
func (r Redactor) Wrap(err error) error {
	if e, ok := errors.AsType[*StatusError](err); ok {
		return e
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	return &cleanedError{text: r.Clean(err.Error()), cause: err}
}

type cleanedError struct {
	text  string
	cause error
}

func (e *cleanedError) Error() string { return e.text }

func (e *cleanedError) Unwrap() error { return e.cause }
