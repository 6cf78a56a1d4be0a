package snapshot_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/snapshot"
)

func TestTheIndexFindsWhatTryingEverySelectorWould(t *testing.T) {
	type object struct {
		namespace string
		selector  labels.Selector
	}
	var objects []*object
	for _, namespace := range []string{"shop", "lab"} {
		objects = append(objects, &object{namespace, labels.Nothing()})
		for _, text := range []string{"", "a=x", "a=", "a in (x,y)", "a=x,b=y", "a notin (x)", "a", "!a", "b,a!=y", "a in (x,),c", "c=y,!b"} {
			selector, err := labels.Parse(text)
			if err != nil {
				t.Fatal(err)
			}
			objects = append(objects, &object{namespace, selector})
		}
	}
	index := snapshot.IndexSelectors(objects, func(o *object) (string, labels.Selector) { return o.namespace, o.selector })

	r := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		pod := &snapshot.Pod{Namespace: "shop", Labels: &snapshot.Labels{Set: labels.Set{}}}
		for range r.IntN(4) {
			pod.Labels.Set[[]string{"a", "b", "c"}[r.IntN(3)]] = []string{"", "x", "y"}[r.IntN(3)]
		}
		want := slices.DeleteFunc(slices.Clone(objects), func(o *object) bool {
			return o.namespace != pod.Namespace || !o.selector.Matches(pod.Labels.Set)
		})
		if got := index.Picking(pod); !slices.Equal(got, want) {
			t.Fatalf("labels %v: got %d selectors, want %d", pod.Labels.Set, len(got), len(want))
		}
	}
}
