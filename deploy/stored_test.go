package deploy_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"sluice.dev/sluice/deploy"
	"sluice.dev/sluice/internal/api"
)

// storedFields lists what a cluster may hold from an earlier release. Lines are only ever added.
const storedFields = "testdata/stored-fields.txt"

type fieldSchema struct {
	Type, Format                string
	Enum, Required              []string
	Properties                  map[string]fieldSchema
	Items, AdditionalProperties *fieldSchema
}

// lines gives each field with its type, and each value of an enumeration.
func (s fieldSchema) lines(path string, required bool) []string {
	line := strings.Join(strings.Fields(path+" "+s.Type+" "+s.Format), " ")
	if required {
		line += " required"
	}
	lines := []string{line}
	for _, value := range s.Enum {
		lines = append(lines, path+" = "+value)
	}
	for name, field := range s.Properties {
		lines = append(lines, field.lines(path+"."+name, slices.Contains(s.Required, name))...)
	}
	for _, element := range []*fieldSchema{s.Items, s.AdditionalProperties} {
		if element != nil {
			lines = append(lines, element.lines(path+"[]", false)...)
		}
	}
	return lines
}

func presentFields(t *testing.T) []string {
	lines := []string{
		"Node taint " + api.DrainTaint, "Node taint " + api.RetireTaint,
		"Node taint " + api.UnneededTaint, "Node annotation " + api.RemoveAnnotation,
		"Namespace annotation " + api.PauseAnnotation, "Deployment annotation " + api.IgnoreAnnotation,
		"PodDisruptionBudget label " + api.TemporaryLabel,
		"Node taint " + api.CondemnedTaint, "Node annotation " + api.ReplaceAnnotation,
		"Pod annotation " + api.RestartAnnotation,
	}
	for version, kinds := range must(deploy.Schemas[fieldSchema]())(t) {
		for kind, schema := range kinds {
			lines = append(lines, schema.lines(kind+"/"+version, false)...)
		}
	}
	slices.Sort(lines)
	return lines
}

func TestWhatAnEarlierReleaseStoredStillOpens(t *testing.T) {
	stored, present := strings.Split(strings.TrimSpace(string(must(os.ReadFile(storedFields))(t))), "\n"), presentFields(t)
	for _, line := range stored {
		if !slices.Contains(present, line) && !slices.Contains(present, strings.TrimSuffix(line, " required")) {
			t.Errorf("gone or changed, though clusters may hold it: %s", line)
		}
	}
	for _, line := range present {
		if slices.Contains(stored, line) {
			continue
		}
		path, _, _ := strings.Cut(line, " ")
		parent := path[:max(0, strings.LastIndex(path, "."))] + " "
		if strings.HasSuffix(line, " required") &&
			slices.ContainsFunc(stored, func(old string) bool { return strings.HasPrefix(old, parent) }) {
			t.Errorf("required, though stored objects lack it: %s", line)
		} else {
			t.Errorf("add to %s: %s", storedFields, line)
		}
	}
}
