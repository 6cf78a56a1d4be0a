package api

import "strings"

// Switch is the reading of an annotation that is meant to be "true" or "false".
// Case and surrounding spaces do not matter.
type Switch uint8

// The readings of a switch.
const (
	SwitchUnset Switch = iota
	SwitchOn
	SwitchOff
	// SwitchUnclear is any other value, the empty one included.
	SwitchUnclear
)

// SwitchOf reads one of an object's annotations.
func SwitchOf(annotations map[string]string, key string) Switch {
	value, set := annotations[key]
	value = strings.TrimSpace(value)
	switch {
	case !set:
		return SwitchUnset
	case strings.EqualFold(value, "true"):
		return SwitchOn
	case strings.EqualFold(value, "false"):
		return SwitchOff
	}
	return SwitchUnclear
}

// Protects reads an annotation that holds Sluice back. An unclear value does so too.
func Protects(annotations map[string]string, key string) bool {
	s := SwitchOf(annotations, key)
	return s == SwitchOn || s == SwitchUnclear
}

// Permits reads an annotation that lets Sluice do something. An unclear value permits nothing.
func Permits(annotations map[string]string, key string) bool {
	return SwitchOf(annotations, key) == SwitchOn
}
