package events_test

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestManualListsExactlyTheReasonCodes(t *testing.T) {
	find := func(path, pattern string) []string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var codes []string
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			codes = append(codes, string(match[1]))
		}
		slices.Sort(codes)
		return codes
	}
	defined, listed := find("codes.go", `Code = "(\w+)"`), find("../docs/reasons.md", "(?m)^\\| `(\\w+)` \\|")
	if len(defined) == 0 || !slices.Equal(defined, listed) {
		t.Errorf("defined: %q\nlisted:  %q", defined, listed)
	}
}
