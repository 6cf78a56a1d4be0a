// Package retryafter reads the HTTP header Retry-After.
package retryafter

import (
	"errors"
	"net/http"
	"strconv"
	"time"
)

// Parse returns the pause that the header asks for, if it is a number of seconds or a date.
func Parse(header string, now time.Time) (pause time.Duration, valid bool) {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second, true
	}
	if date, err := http.ParseTime(header); err == nil {
		return date.Sub(now), true
	}
	return 0, false
}
