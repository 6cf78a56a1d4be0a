package snapshot

import (
	"fmt"
	"strings"

	"sluice.dev/sluice/internal/api"
)

// Unclear tells of an object's annotations that are neither "true" nor "false", and how each was read.
type Unclear string

// protects reads an annotation that holds Sluice back, and notes an unclear value.
func (u *Unclear) protects(annotations map[string]string, key string) bool {
	u.note(annotations, key, "true")
	return api.Protects(annotations, key)
}

// permits reads an annotation that lets Sluice do something, and notes an unclear value.
func (u *Unclear) permits(annotations map[string]string, key string) bool {
	u.note(annotations, key, "false")
	return api.Permits(annotations, key)
}

// forbids reads an annotation that protects by being "false", and notes an unclear value.
func (u *Unclear) forbids(annotations map[string]string, key string) bool {
	u.note(annotations, key, "false")
	s := api.SwitchOf(annotations, key)
	return s == api.SwitchOff || s == api.SwitchUnclear
}

func (u *Unclear) note(annotations map[string]string, key, readAs string) {
	if api.SwitchOf(annotations, key) != api.SwitchUnclear {
		return
	}
	text := fmt.Sprintf("%s; the annotation %s is %.40q, and is read as %q", *u, key, annotations[key], readAs)
	*u = Unclear(strings.TrimPrefix(text, "; "))
}
