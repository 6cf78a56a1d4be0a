package manifest

import (
	"encoding/json"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/kube"
)

// FuzzRead wants an error that says where, or objects that read the same once written out again.
func FuzzRead(f *testing.F) {
	const deployment = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, labels: &l {app: web}}\nspec:\n" +
		"  selector: {matchLabels: *l}\n" +
		"  template:\n    metadata: {labels: {<<: *l}}\n    spec:\n      containers:\n      - {name: a, " +
		"resources: {requests: {cpu: 100m}}}\n"
	for _, text := range []string{
		poolYAML, deployment, poolYAML + "---\n" + pod + "...\n", list(item(poolYAML) + item(pod)), nodeJSON + "\n" + poolJSON + "}",
		`{"apiVersion":"v1","kind":"List","items":[` + nodeJSON + `]}`, "\xff\xfek\x00:\x00 \x001\x00",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := read(text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "standard input: ") {
				t.Errorf("the error does not name the input: %v", err)
			}
			return
		}
		written := []byte(`{"kind":"List"}`)
		for _, obj := range objects {
			if kube.KindOf(obj) == nil || obj.GetName() == "" {
				t.Fatalf("kept an object without a kind or name: %+v", obj)
			}
			one, err := json.Marshal(obj)
			if err != nil {
				t.Fatal(err)
			}
			written = append(append(written, one...), '\n')
		}
		if again, err := read(string(written)); err != nil || describe(again) != describe(objects) {
			t.Errorf("read %q, and from %s then %q, %v", describe(objects), written, describe(again), err)
		}
	})
}
