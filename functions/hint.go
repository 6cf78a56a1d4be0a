package functions

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
)

// shortForm handles one of our own events, whose data is a bare reference.
func shortForm(kind *kube.Kind, e *event.Event) (*engine.Trigger, error) {
	ref, err := decodeData[events.Ref](e)
	if err != nil {
		return nil, err
	}
	return lookAt(kind, ref, true)
}

// lookAt asks for a pass that has seen the object, if it is relevant. A bad
// name is refused either way.
func lookAt(kind *kube.Kind, ref events.Ref, relevant bool) (*engine.Trigger, error) {
	hint, err := hintFor(kind, ref)
	if err != nil {
		return nil, fmt.Errorf("data: %w", err)
	}
	if !relevant {
		return nil, nil
	}
	return &engine.Trigger{Hints: []engine.Hint{hint}}, nil
}

// hintFor checks the names in ref, as they end up in a request's path.
func hintFor(kind *kube.Kind, ref events.Ref) (engine.Hint, error) {
	hint := engine.Hint{Kind: kind, Name: ref.Name, Version: kube.ParseVersion(ref.ResourceVersion)}
	if ref.Name == "" {
		return hint, errors.New("name is missing")
	}
	if !validName(kind, ref.Name) {
		return hint, fmt.Errorf("name %.300q is not a valid %s name", ref.Name, kind.Name)
	}
	if kind.Namespaced {
		hint.Namespace = cmp.Or(ref.Namespace, metav1.NamespaceDefault)
		if len(validation.IsDNS1123Label(hint.Namespace)) > 0 {
			return hint, fmt.Errorf("namespace %.300q is not a valid namespace name", ref.Namespace)
		}
	}
	return hint, nil
}

func validName(kind *kube.Kind, name string) bool {
	if kind == kube.PDBs {
		// The API server asks no more of a PDB's name than to fit in a path.
		return len(name) <= 1024 && name != "." && name != ".." && !strings.ContainsAny(name, "/%")
	}
	return len(validation.IsDNS1123Subdomain(name)) == 0
}
