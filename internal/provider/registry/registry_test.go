package registry

import (
	"reflect"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/api"
)

func TestEveryProviderThatAPoolCanNameHasAWholeRow(t *testing.T) {
	ref := reflect.TypeFor[api.ProviderRef]()
	if ref.NumField() != len(table) {
		t.Errorf("spec.provider has %d members, and the table %d rows", ref.NumField(), len(table))
	}
	for field := range ref.Fields() {
		entry := Of(api.Cloud(strings.ToLower(field.Name)))
		if entry.fromEnv == nil || entry.Enable == "" || entry.Cluster == "" || entry.Credentials == "" {
			t.Errorf("the row of %s is %+v", field.Name, entry)
		}
	}
}
