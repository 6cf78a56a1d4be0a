package snapshot

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// SelectorIndex finds the objects whose selector picks a pod, without trying each.
type SelectorIndex[T any] struct {
	objects   []T
	selectors []labels.Selector
	// filed holds each object's position under the labels of which its pods must have one.
	filed map[filing][]int
}

// filing is a label in a namespace. Without a value it stands for any, and without a key for every pod.
type filing struct{ namespace, key, value string }

// IndexSelectors takes the namespace and the selector of each object from selectorOf.
func IndexSelectors[T any](objects []T, selectorOf func(T) (namespace string, pods labels.Selector)) *SelectorIndex[T] {
	x := &SelectorIndex[T]{objects: objects, filed: map[filing][]int{}}
	choices := make([][][]filing, len(objects))
	shared := map[filing]int{}
	for i, object := range objects {
		namespace, selector := selectorOf(object)
		x.selectors = append(x.selectors, selector)
		choices[i] = filingsOf(namespace, selector)
		for _, f := range slices.Concat(choices[i]...) {
			shared[f]++
		}
	}
	// Many selectors have a label in common, such as that of their Helm release. Each is filed under its rarest.
	crowd := func(filings []filing) (sum int) {
		for _, f := range filings {
			sum += shared[f]
		}
		return sum
	}
	for i := range objects {
		for _, f := range slices.MinFunc(choices[i], func(a, b []filing) int { return crowd(a) - crowd(b) }) {
			x.filed[f] = append(x.filed[f], i)
		}
	}
	return x
}

// filingsOf returns the ways to file a selector: one for each requirement that needs a label, or else that for every pod.
func filingsOf(namespace string, selector labels.Selector) (choices [][]filing) {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		switch r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			var filings []filing
			for _, value := range r.ValuesUnsorted() {
				filings = append(filings, filing{namespace, r.Key(), value})
			}
			choices = append(choices, filings)
		case selection.Exists:
			choices = append(choices, []filing{{namespace, r.Key(), ""}})
		default:
		}
	}
	if len(choices) == 0 {
		return [][]filing{{{namespace: namespace}}}
	}
	return choices
}

// Picking returns the objects whose selector picks a pod, in their first order.
func (x *SelectorIndex[T]) Picking(pod *Pod) (picking []T) {
	positions := slices.Clone(x.filed[filing{namespace: pod.Namespace}])
	for key, value := range pod.Labels.Set {
		positions = append(positions, x.filed[filing{pod.Namespace, key, value}]...)
		positions = append(positions, x.filed[filing{pod.Namespace, key, ""}]...)
	}
	slices.Sort(positions)
	for _, i := range slices.Compact(positions) {
		if x.selectors[i].Matches(pod.Labels.Set) {
			picking = append(picking, x.objects[i])
		}
	}
	return picking
}
