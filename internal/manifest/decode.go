package manifest

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

// kubernetesDecoding lets a key repeat, as kubectl does. It refuses the quantities that the API
// server would, and those that would take minutes to compute with.
var kubernetesDecoding = json.JoinOptions(
	jsontext.AllowDuplicateNames(true),
	json.WithUnmarshalers(json.UnmarshalFunc(func(value []byte, into *resource.Quantity) (err error) {
		*into, err = api.ParseAmount(value)
		return err
	})),
)

func unmarshal[T any](doc []byte, into *T) error {
	return explain(json.Unmarshal(doc, into, kubernetesDecoding))
}

// typeOf takes nil for a document without members.
func typeOf(doc []byte) (meta metav1.TypeMeta, err error) {
	if doc != nil {
		err = unmarshal(doc, &meta)
	}
	return meta, err
}

// decode is strict with Sluice's own kinds.
func decode(doc []byte, kind *kube.Kind, into kube.Object) error {
	if kind.GroupVersion == api.GroupVersion {
		return explain(json.Unmarshal(doc, into, api.Decoding, json.RejectUnknownMembers(true)))
	}
	return explain(json.Unmarshal(doc, into, kubernetesDecoding))
}

// unknownField returns an error that names the first field which a kind does not have, or nil.
func unknownField(doc []byte, kind *kube.Kind) error {
	return explain(json.Unmarshal(doc, kind.New(), kubernetesDecoding, json.RejectUnknownMembers(true)))
}

// explain turns a decoder's error into a sentence that names the field.
func explain(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if ok && errors.Is(err, jsontext.ErrDuplicateName) {
		return fmt.Errorf("duplicate field %q", fieldPath(syntax.JSONPointer))
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("unknown field %q", fieldPath(wrong.JSONPointer))
	case errors.Is(err, api.ErrAmount):
		return fmt.Errorf("%s: %w", fieldPath(wrong.JSONPointer), wrong.Err)
	}
	return fmt.Errorf("%s: must be %s", fieldPath(wrong.JSONPointer), describeType(wrong.GoType))
}

// fieldPath writes a pointer as Kubernetes does: spec.containers[0].name.
func fieldPath(pointer jsontext.Pointer) string {
	var path strings.Builder
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			path.WriteString("[" + token + "]")
		} else {
			fmt.Fprintf(&path, ".%.320s", token)
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}

func describeType(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t.Name() {
	case "Time", "MicroTime":
		return "a time such as 2026-01-05T09:00:00Z"
	case "IntOrString":
		return "a whole number or a string"
	case "Duration":
		return "a duration with the units s, m, h, d or w, such as 10m or 1d12h"
	}
	switch t.Kind() {
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Int, reflect.Int32, reflect.Int64:
		return "a whole number of at most 9 digits, without quotes"
	case reflect.String:
		return "a string: put it in quotes"
	case reflect.Slice:
		return "a list"
	}
	return "a mapping"
}
