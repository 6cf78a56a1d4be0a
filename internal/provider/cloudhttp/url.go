package cloudhttp

import (
	"net/url"
	"strings"
)

// IsBaseURL reports whether a setting is an HTTP address that paths can be added to, with no credentials in it.
func IsBaseURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" &&
		u.User == nil && !strings.ContainsAny(text, "?#")
}
