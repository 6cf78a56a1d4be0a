package chart

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// These types hold the fields of Knative's that the chart may use. Its CRDs let
// unknown keys through in several places, and [Specs] does not.

// Reference names an object.
type Reference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name,omitempty"`
}

// Destination is where events go.
type Destination struct {
	Ref      Reference `json:"ref"`
	Audience string    `json:"audience,omitempty"`
}

// Delivery says how an event is retried.
type Delivery struct {
	Retry         int    `json:"retry"`
	BackoffPolicy string `json:"backoffPolicy"`
	BackoffDelay  string `json:"backoffDelay"`
	Timeout       string `json:"timeout"`
}

// Broker is the spec of one.
type Broker struct {
	Delivery Delivery `json:"delivery"`
}

// Trigger is the spec of one.
type Trigger struct {
	Broker     string      `json:"broker"`
	Filters    []Filter    `json:"filters"`
	Subscriber Destination `json:"subscriber"`
	Delivery   Delivery    `json:"delivery"`
}

// APIServerSource is the spec of one.
type APIServerSource struct {
	Mode               string                `json:"mode"`
	ServiceAccountName string                `json:"serviceAccountName"`
	NamespaceSelector  *metav1.LabelSelector `json:"namespaceSelector"`
	Resources          []Reference           `json:"resources"`
	Sink               Destination           `json:"sink"`
}

// PingSource is the spec of one.
type PingSource struct {
	Schedule string      `json:"schedule"`
	Sink     Destination `json:"sink"`
}

// SinkBinding is the spec of one.
type SinkBinding struct {
	Subject Reference   `json:"subject"`
	Sink    Destination `json:"sink"`
}

// EventType is the spec of one.
type EventType struct {
	Type        string    `json:"type"`
	Source      string    `json:"source"`
	Schema      string    `json:"schema"`
	Description string    `json:"description"`
	Reference   Reference `json:"reference"`
}

// Specs returns the specs of one kind by name. A key that T lacks is an error.
func Specs[T any](objects Objects, kind string) (map[string]T, error) {
	specs := map[string]T{}
	for _, o := range objects.Of(kind) {
		var spec T
		fields, _, err := unstructured.NestedMap(o.Object, "spec")
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields, &spec, true)
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", kind, o.GetName(), err)
		}
		specs[o.GetName()] = spec
	}
	return specs, nil
}

// Filter is an expression of the CloudEvents Subscriptions API.
type Filter struct {
	Exact  map[string]string `json:"exact,omitempty"`
	Prefix map[string]string `json:"prefix,omitempty"`
	All    []Filter          `json:"all,omitempty"`
	Any    []Filter          `json:"any,omitempty"`
}

// Valid reports that each level has exactly one dialect, and no empty value.
// Knative skips a filter that it cannot build, which lets everything through.
func (f Filter) Valid() bool {
	for _, attributes := range []map[string]string{f.Exact, f.Prefix} {
		for _, value := range attributes {
			if value == "" {
				return false
			}
		}
	}
	return len(f.Exact)+len(f.Prefix)+min(len(f.All), 1)+min(len(f.Any), 1) == 1 &&
		!slices.ContainsFunc(slices.Concat(f.All, f.Any), func(f Filter) bool { return !f.Valid() })
}

func (f Filter) matches(event http.Header) bool {
	for name, value := range f.Exact {
		if event.Get("Ce-"+name) != value {
			return false
		}
	}
	for name, value := range f.Prefix {
		if !strings.HasPrefix(event.Get("Ce-"+name), value) {
			return false
		}
	}
	return !slices.ContainsFunc(f.All, func(f Filter) bool { return !f.matches(event) }) &&
		(len(f.Any) == 0 || slices.ContainsFunc(f.Any, func(f Filter) bool { return f.matches(event) }))
}

// Route returns the names of the Triggers that take an event in binary mode.
func Route(triggers map[string]Trigger, event http.Header) []string {
	var names []string
	for name, trigger := range triggers {
		if (Filter{All: trigger.Filters}).matches(event) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
