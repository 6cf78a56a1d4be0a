package cloudhttp

import (
	"fmt"
	"strings"
	"time"
)

// ParseDuration reads the text of a variable, and leaves into alone if that is empty. It
// allows the trailing newline of a Secret, which envconfig would refuse.
func ParseDuration(variable, text string, into *time.Duration) (err error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil
	}
	*into, err = time.ParseDuration(text)
	if err != nil || *into <= 0 {
		return fmt.Errorf("%s must be a positive duration such as 30s, not %.40q", variable, text)
	}
	return nil
}
