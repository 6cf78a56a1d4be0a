package events_test

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// statedLimit is a figure on the page, with the package and the name of its constant.
var statedLimit = regexp.MustCompile(`([0-9,]+)(?: ([KMG]iB))?<!-- (\S+)\.(\w+) -->`)

// constantsOf returns those of a package that are whole numbers and refer to no other.
func constantsOf(t *testing.T, dir string) map[string]int64 {
	paths, err := filepath.Glob(filepath.Join("..", dir, "*.go"))
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]int64{}
	files := token.NewFileSet()
	for _, path := range paths {
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || strings.HasSuffix(path, "_test.go") {
				continue
			}
			for i, expression := range spec.Values {
				result, err := types.Eval(files, nil, token.NoPos, types.ExprString(expression))
				if err != nil || result.Value == nil {
					continue
				}
				if value, whole := constant.Int64Val(constant.ToInt(result.Value)); whole {
					values[spec.Names[i].Name] = value
				}
			}
		}
	}
	return values
}

func TestManualStatesTheLimitsOfTheCode(t *testing.T) {
	page, err := os.ReadFile("../docs/reference/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	crd, err := os.ReadFile("../deploy/crds/sluice.dev_pools.yaml")
	if err != nil {
		t.Fatal(err)
	}
	units := map[string]int64{"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
	stated := map[string]bool{}
	for _, match := range statedLimit.FindAllStringSubmatch(string(page), -1) {
		figure, _ := strconv.ParseInt(strings.ReplaceAll(match[1], ",", ""), 10, 64)
		dir, name := match[3], match[4]
		stated[dir+"."+name] = true
		if dir == "crd" {
			if !strings.Contains(string(crd), name+": "+match[1]+"\n") {
				t.Errorf("the Pool's CRD has no %s of %d", name, figure)
			}
		} else if value := constantsOf(t, dir)[name]; value != figure*units[match[2]] {
			t.Errorf("the page has %s, and the constant is %d", match[0], value)
		}
	}

	// All that these packages call a maximum is a limit on input or output.
	for _, dir := range []string{"functions", "internal/server", "internal/manifest", "internal/display", "internal/api"} {
		for name := range constantsOf(t, dir) {
			if strings.HasPrefix(strings.ToLower(name), "max") && !stated[dir+"."+name] {
				t.Errorf("docs/reference/limits.md does not state %s.%s", dir, name)
			}
		}
	}
}
