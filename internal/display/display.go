// Package display turns names, times and reasons into text that is safe to show to a person.
// Whatever Sluice prints, logs, stores or sends of the cluster's text passes through it.
package display

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"sluice.dev/sluice/events"
)

// Escape spells out the characters that could move a terminal's cursor, forge a
// line or reverse the text. Names and messages come from the cluster's users.
func Escape(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(text[:size])
		} else {
			quoted := strconv.Quote(text[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return b.String()
}

// ShellWord quotes text for a command that a person may paste, unless it is plain.
func ShellWord(text string) string {
	if text != "" && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789-._/:@=") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// MaxMessage bounds a reason's message, a Kubernetes Event's and a condition's.
const MaxMessage = 1024

// Message makes text that may quote the cluster fit to be stored or sent.
func Message(text string) string { return Clip(MaxMessage, Escape(Clip(MaxMessage, text))) }

// Reason gives the message of a reason, after its object.
func Reason(r events.Reason) string {
	if r.Object == "" {
		return r.Message
	}
	return r.Object + ": " + r.Message
}

// Time gives a time in UTC.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// When gives a time, and how far it is from now.
func When(t, now time.Time) string {
	if t.Before(now) {
		return Time(t) + " (" + now.Sub(t).Round(time.Second).String() + " ago)"
	}
	return Due(t, now)
}

// Due gives a time, and how long it is until then. One that has passed is due now.
func Due(t, now time.Time) string {
	if !t.After(now) {
		return Time(t) + " (now)"
	}
	return Time(t) + " (in " + max(t.Sub(now).Round(time.Second), time.Second).String() + ")"
}

// Codes joins the codes of some items, each once.
func Codes[T any](items []T, codeOf func(T) events.Code, separator string) string {
	var codes []string
	for _, item := range items {
		code := string(codeOf(item))
		if !slices.Contains(codes, code) {
			codes = append(codes, code)
		}
	}
	return strings.Join(codes, separator)
}

// Percent rounds a share, so that every command shows the same figure for it.
func Percent(share float64) int { return int(math.Round(100 * share)) }

// Some lists the first names, and counts the rest.
func Some(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Clip cuts text to at most limit bytes, and ends it with an ellipsis if it did.
func Clip(limit int, text string) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("...")], "") + "..."
}
