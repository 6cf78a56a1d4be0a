package cloudhttp

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// DurationFromEnv reads a variable, and leaves into alone if it is empty. It
// allows the trailing newline of a Secret, which envconfig would refuse.
func DurationFromEnv(name string, into *time.Duration) (err error) {
	if text := strings.TrimSpace(os.Getenv(name)); text != "" {
		*into, err = time.ParseDuration(text)
		if err != nil || *into <= 0 {
			return fmt.Errorf("%s must be a positive duration such as 30s, not %.40q", name, text)
		}
	}
	return nil
}
