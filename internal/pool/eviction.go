package pool

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// waivesNothing is what follows from an entry of safeToEvict that cannot be used.
const waivesNothing = "the entry waives nothing"

// Evicts says which pods do not keep a Pool's nodes.
type Evicts struct {
	EmptyDir, CustomControllers, RunningJobs bool
}

func (p *Pool) parseEviction() {
	evicts := func(field string, value, fallback api.Treatment) bool {
		switch value {
		case "":
			return fallback == api.Evict
		case api.Evict, api.Keep:
			return value == api.Evict
		}
		p.note(fmt.Errorf("spec.eviction.%s: %.40q is not Keep or Evict", field, value), "it counts as Keep")
		return false
	}
	spec := &p.Spec.Eviction
	p.Evicts = Evicts{
		EmptyDir:          evicts("emptyDir", spec.EmptyDir, api.Keep),
		CustomControllers: evicts("customControllers", spec.CustomControllers, api.Keep),
		RunningJobs:       evicts("runningJobs", spec.RunningJobs, api.Evict),
	}
	var mistakes []error
	p.Waivers, mistakes = parseWaivers(p.Spec.SafeToEvict)
	for _, err := range mistakes {
		p.note(err, waivesNothing)
	}
}

// Waivers are the entries of a safeToEvict that can be used. Every pod of a little-used node is looked up in them.
type Waivers struct {
	everywhere  []labels.Selector
	byNamespace map[string][]labels.Selector
}

type waiver struct {
	// namespaces is nil for all.
	namespaces []string
	selector   labels.Selector
}

// Cover reports whether one of them picks a pod.
func (ws Waivers) Cover(pod *snapshot.Pod) bool {
	picks := func(s labels.Selector) bool { return s.Matches(pod.Labels.Set) }
	return slices.ContainsFunc(ws.everywhere, picks) || slices.ContainsFunc(ws.byNamespace[pod.Namespace], picks)
}

func parseWaivers(specs []api.Waiver) (waivers Waivers, mistakes []error) {
	waivers.byNamespace = map[string][]labels.Selector{}
	for i, spec := range specs {
		w, err := parseWaiver(spec)
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("spec.safeToEvict[%d]: %w", i, err))
			continue
		}
		if w.namespaces == nil {
			waivers.everywhere = append(waivers.everywhere, w.selector)
		}
		for _, namespace := range w.namespaces {
			waivers.byNamespace[namespace] = append(waivers.byNamespace[namespace], w.selector)
		}
	}
	return waivers, mistakes
}

// parseWaiver refuses an empty list or selector. A template that lacked a value, or a
// misspelt key that the API server dropped, would otherwise waive more than was meant.
func parseWaiver(spec api.Waiver) (w waiver, err error) {
	w = waiver{namespaces: spec.Namespaces, selector: labels.Everything()}
	for _, name := range spec.Namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return w, fmt.Errorf("%.70q is not the name of a namespace", name)
		}
	}
	switch {
	case spec.Namespaces != nil && len(spec.Namespaces) == 0:
		return w, errors.New("namespaces is empty")
	case spec.Selector == nil && spec.Namespaces == nil:
		return w, errors.New("an entry needs namespaces or a selector")
	case spec.Selector == nil:
		return w, nil
	case len(spec.Selector.MatchLabels)+len(spec.Selector.MatchExpressions) == 0:
		return w, errors.New("its selector is empty")
	}
	w.selector, err = metav1.LabelSelectorAsSelector(spec.Selector)
	return w, inField("selector", err)
}
