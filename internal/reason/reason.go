// Package reason words the reasons that Sluice gives: a code for programs, the object
// to look at, and a sentence for people.
package reason

import (
	"fmt"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/snapshot"
)

// New returns a reason in the form that the Ledger and a Pool's status keep.
func New(code events.Code, format string, args ...any) *api.Reason {
	return &api.Reason{Code: code, Message: display.Message(fmt.Sprintf(format, args...))}
}

// For returns a reason in the form that a plan shows. The object may be empty.
func For(code events.Code, object, format string, args ...any) events.Reason {
	return events.Reason{Code: code, Object: object, Message: display.Message(fmt.Sprintf(format, args...))}
}

// About turns a stored reason into one that a plan shows.
func About(object string, r api.Reason) events.Reason {
	return events.Reason{Code: r.Code, Object: object, Message: r.Message}
}

// Stored turns a plan's reason into one that can be stored.
func Stored(r events.Reason) api.Reason { return api.Reason{Code: r.Code, Message: r.Message} }

// Node names a node as the object of a reason.
func Node(name string) string { return "node/" + name }

// Pool names a Pool as the object of a reason.
func Pool(name string) string { return "pool/" + name }

// Pod names a pod as the object of a reason.
func Pod(pod *snapshot.Pod) string { return "pod/" + pod.Key() }

// Object names a namespaced object of any kind in a reason.
func Object(kind, namespace, name string) string {
	return strings.ToLower(kind) + "/" + namespace + "/" + name
}

// Split undoes those. The kind is in lower case, and the namespace may be empty.
func Split(object string) (kind, namespace, name string) {
	kind, key, _ := strings.Cut(object, "/")
	if namespace, name, namespaced := strings.Cut(key, "/"); namespaced {
		return kind, namespace, name
	}
	return kind, "", key
}

// PoolNamedBy returns the name of the Pool that a reason is about, or "".
func PoolNamedBy(r events.Reason) string {
	if kind, _, name := Split(r.Object); kind == "pool" {
		return name
	}
	return ""
}

// sentenceBytes leaves part of a message for what goes before and after its reasons.
const sentenceBytes = display.MaxMessage - 150

// Sentence joins the messages of as many reasons as fit in one, and counts the rest.
func Sentence(reasons []events.Reason) string {
	var parts []string
	length := 0
	for i, reason := range reasons {
		length += len(reason.Message) + len("; ")
		if i > 0 && length > sentenceBytes {
			parts = append(parts, fmt.Sprintf("and %d more: see sluice plan", len(reasons)-i))
			break
		}
		parts = append(parts, reason.Message)
	}
	return strings.Join(parts, "; ")
}

// Count writes "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
