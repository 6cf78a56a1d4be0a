package kube

import (
	"reflect"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"sluice.dev/sluice/internal/api"
)

func TestQuickJSONReadsWhatClientGoDoes(t *testing.T) {
	const ledger = `{"apiVersion":"sluice.dev/v1alpha1","kind":"Ledger","metadata":{"name":"sluice","creationTimestamp":null},
"spec":{"schema":1,"Schema":9,"newer":[1],"wakeAt":"2026-01-05T09:00:00.000001Z","groups":[{"key":"ovh/a","size":3,"operation":{"bystanders":"AQIDBA=="},
"reading":{"at":null,"max":7,"template":{"allocatable":{"cpu":"1500m"}}},"warning":{"code":"Drift","message":"\u003c"}}]}}`
	for name, text := range map[string]string{
		"an object":       ledger,
		"a Status":        `{"apiVersion":"v1","kind":"Status","status":"Failure","code":409}`,
		"another kind":    `{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"}}`,
		"an unknown kind": `{"apiVersion":"example.com/v1","kind":"Thing"}`,
		"no kind":         `{"spec":{"schema":1}}`,
		"a wrong type":    `{"apiVersion":"sluice.dev/v1alpha1","kind":"Ledger","spec":{"schema":"1"}}`,
		"half a reply":    ledger[:200],
		"an event":        `{"type":"ADDED","object":` + ledger + `}`,
	} {
		targets := []func() runtime.Object{func() runtime.Object { return nil }, func() runtime.Object { return &api.Ledger{} }}
		if name == "an event" {
			targets = append(targets, func() runtime.Object { return &metav1.WatchEvent{} })
		}
		for _, into := range targets {
			quick := wire.json.(quickJSON)
			got, _, gotErr := quick.Decode([]byte(text), nil, into())
			want, _, wantErr := quick.Serializer.Decode([]byte(text), nil, into())
			if (gotErr == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
				t.Errorf("%s into %T:\n got %+v, %v\nwant %+v, %v", name, into(), got, gotErr, want, wantErr)
			}
		}
	}
}
