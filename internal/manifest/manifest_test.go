package manifest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

const (
	poolYAML = "apiVersion: sluice.dev/v1alpha1\nkind: Pool\nmetadata: {name: general}\nspec:\n" +
		"  provider: {ovh: {nodePool: a}}\n  maxNodes: 3\n"
	pod      = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\n"
	nodeJSON = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n1"}}`
	poolJSON = `{"apiVersion":"sluice.dev/v1alpha1","kind":"Pool","metadata":{"name":"general","uid":"1"}`
)

func collect(files *Files, err error) ([]kube.Object, error) {
	if err != nil {
		return nil, err
	}
	return slices.Collect(files.All()), nil
}

func read(text string) ([]kube.Object, error) {
	return collect(Read([]string{"-"}, strings.NewReader(text), ""))
}

func describe(objects []kube.Object) string {
	var names []string
	for _, obj := range objects {
		names = append(names, obj.GetObjectKind().GroupVersionKind().Kind+":"+obj.GetNamespace()+"/"+obj.GetName())
	}
	return strings.Join(names, " ")
}

func item(object string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(object), "\n", "\n  ") + "\n"
}

func list(items string) string { return "apiVersion: v1\nitems:\n" + items + "kind: List\n" }

func TestReadsWhatPeopleHaveAtHand(t *testing.T) {
	const both = "Pool:/general Pod:default/web"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(poolYAML + "---\r\n" + pod)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, c := range map[string]struct{ text, want string }{
		"CR alone":            {strings.ReplaceAll("# note\n"+poolYAML+"---\n"+pod, "\n", "\r"), both},
		"JSON with a comment": {poolJSON + "} # note\n", "Pool:/general"},
		"what people type": {
			poolYAML + "  pricePerHour: 0,093\n  scaleDown: {after: 1d12h, utilization: 60%, minSaving: 0.2}\n", "Pool:/general",
		},
		"empty documents":  {"---\n# note\n---\n" + poolYAML + "--- # next\nnull\n---\n" + pod + "...\n---", both},
		"CRLF":             {strings.ReplaceAll(poolYAML+"---\n"+pod, "\n", "\r\n"), both},
		"byte-order marks": {"\ufeff" + poolYAML + "\ufeff---\n" + pod + "---\n\ufeff" + nodeJSON, both + " Node:/n1"},
		"UTF-16LE":         {utf16(unicode.LittleEndian), both},
		"UTF-16BE":         {utf16(unicode.BigEndian), both},
		"JSON stream":      {poolJSON + "}\n" + nodeJSON, "Pool:/general Node:/n1"},
		"JSON, then YAML":  {nodeJSON + " # done\n---\n" + pod, "Node:/n1 Pod:default/web"},
		"flow style":       {"---\n{apiVersion: v1, kind: Node, metadata: {name: n1, namespace: x}}", "Node:/n1"},
		"list":             {list(item(poolYAML) + item(pod)), both},
		"empty list":       {list(""), ""},
		"typed list": {
			`{"apiVersion":"v1","kind":"PodList","items":[{"metadata":{"name":"a","namespace":"b"}}]}`, "Pod:b/a",
		},
		"ledger":       {"apiVersion: sluice.dev/v1alpha1\nkind: Ledger\nmetadata: {name: sluice}\n", "Ledger:/sluice"},
		"bad selector": {poolYAML + "  selector: {matchExpressions: [{key: a, operator: Like}]}\n", "Pool:/general"},
		"bad Pool in a dump": {
			`{"apiVersion":"sluice.dev/v1alpha1","kind":"Pool","metadata":{"name":"a","uid":"1"},` +
				`"spec":{"pricePerHour":"low"}}`, "Pool:/a",
		},
		"other kinds": {
			"apiVersion: v1\nkind: Secret\n---\napiVersion: longhorn.io/v1\nkind: Node\n---\napiVersion: a.io/v1\n" +
				"kind: AllowList\nitems: [1]", "",
		},
		"newer Kubernetes":   {pod + "spec: {later: 1}\n", "Pod:default/web"},
		"sloppy chart":       {list(item(poolYAML) + item(pod+"spec: {priority: 1, priority: 1}")), both},
		"dashes in a string": {pod + "spec:\n  hostname: |\n    ---\n", "Pod:default/web"},
		"merge keys": {
			poolYAML + "  template:\n    labels: &l {a: b}\n  selector:\n    matchLabels: {<<: *l, a: c}\n", "Pool:/general",
		},
		"generated names": {
			strings.Repeat("---\napiVersion: v1\nkind: Pod\nmetadata: {generateName: j-}\n", 2),
			"Pod:default/j-00000 Pod:default/j-00001",
		},
	} {
		if objects, err := read(c.text); err != nil || describe(objects) != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, describe(objects), err, c.want)
		}
	}
}

func TestErrorsNameTheDocumentAndField(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	for name, c := range map[string]struct{ text, want string }{
		"mistyped field": {
			pod + "---\n" + poolYAML + "  minNode: 1\n", `standard input: document 2: Pool "general": unknown field "spec.minNode"`,
		},
		"wrong case": {poolYAML + "  MinNodes: 1\n", `unknown field "spec.MinNodes"`},
		"duplicate":  {pod + "---\n" + poolYAML + "  maxNodes: 4\n", `line 11: duplicate field "spec.maxNodes"`},
		"duplicate in list": {
			list(item(pod) + item(poolYAML+"  maxNodes: 4")), `items[1]: line 12: duplicate field "spec.maxNodes"`,
		},
		"duplicate in JSON": {poolJSON + `,"spec":{"maxNodes":1,"maxNodes":2}}`, `duplicate field "spec.maxNodes"`},
		"wrong type":        {poolYAML + "  minNodes: many\n", `Pool "general": spec.minNodes: `},
		"mistyped value": {
			poolYAML + "  mode: observe\n", `standard input: document 1: Pool "general": spec.mode: "observe" is not`,
		},
		"mistyped effect": {
			poolYAML + "  template: {taints: [{key: a, effect: NoShedule}]}\n", `spec.template.taints[0].effect: "NoShedule"`,
		},
		"no maximum": {
			strings.Replace(poolYAML, "maxNodes", "minNodes", 1), `document 1: Pool "general": spec.maxNodes: is required`,
		},
		"unclear comma":    {poolYAML + "  pricePerHour: 1,000\n", `Pool "general": spec.pricePerHour: "1,000" could mean`},
		"quoted number":    {poolYAML + "  minNodes: '1'\n", "spec.minNodes: must be a whole number"},
		"negative maximum": {strings.Replace(poolYAML, "3", "-1", 1), "spec.maxNodes: should be greater than or equal to 0"},
		"huge maximum": {
			strings.Replace(poolYAML, "3", "99999999999", 1), "spec.maxNodes: should be less than or equal to 100000",
		},
		"huge headroom": {poolYAML + "  headroom: {cpu: '1e999999999'}\n", "spec.headroom.cpu: must be an amount"},
		"huge quantity": {pod + "spec: {overhead: {cpu: '1e999999999'}}", "spec.overhead.cpu: must be an amount"},
		"tiny quantity": {pod + "spec: {overhead: {cpu: '1e-999999999'}}", "an exponent of at most two digits"},
		"long quantity": {pod + "spec: {overhead: {cpu: '" + strings.Repeat("9", 99) + "'}}", "at most 64 characters"},
		"negative request": {
			pod + "spec: {containers: [{resources: {requests: {cpu: -1}}}]}", "requests.cpu: must be an amount",
		},
		"nothing":       {"", "standard input: no object was found"},
		"only comments": {"\ufeff# note\r\n---\n\n---\nnull\n", "no object was found"},
		"many values": {
			pod + "spec: {containers: [" + strings.Repeat("{},", maxObjectValues) + "]}", "an object is larger",
		},
		"many values in JSON": {`{"a":[` + strings.Repeat("{},", maxObjectValues) + "{}]}", "an object is larger"},
		"aliases across documents": {
			strings.Repeat("---\n"+pod+"a: &a "+strings.Repeat("x", 1<<14)+"\nb: ["+strings.Repeat("*a,", 200)+"]\n", 3),
			"document 3: YAML aliases expand",
		},
		"bad quantity": {
			pod + "spec: {containers: [{}, {resources: {requests: {cpu: lots}}}]}", "spec.containers[1].resources.requests.cpu: ",
		},
		"unknown kind":        {strings.Replace(poolYAML, "Pool", "Pol", 1), `has no "Pol"`},
		"unknown version":     {strings.Replace(poolYAML, "v1alpha1", "v9", 1), "must be sluice.dev/v1alpha1"},
		"old PDB":             {"apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\n", "must be policy/v1"},
		"no separator":        {poolYAML + pod, "is a --- missing?"},
		"two flow objects":    {"{apiVersion: v1, kind: Secret}\n{apiVersion: v1, kind: Pod}", "expected <document start>"},
		"no kind":             {"replicas: 3\n", "kind is missing"},
		"no apiVersion":       {"kind: Pod\n", "apiVersion is missing"},
		"no name":             {"apiVersion: v1\nkind: Pod\n", "metadata.name is missing"},
		"prose":               {"hello\n", "not a Kubernetes object"},
		"binary":              {"\x7fELF\x00", "control characters"},
		"bad YAML":            {pod + "---\na: b\n  c: d\n", "document 2: yaml: line 6"},
		"cut-off JSON":        {poolJSON, "document 1: yaml: line 1"},
		"cut-off JSON stream": {nodeJSON + "\n" + poolJSON, "expected <document start>"},
		"text after an end":   {pod + "...\n" + poolYAML, "line 4: did not find expected <document start>"},
		"aliases after JSON":  {nodeJSON + "\n---\n" + laughs, "document 2: YAML aliases expand"},
		"nested aliases":      {laughs, "aliases expand"},
		"long aliases": {
			"a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 199) + "]", "aliases expand",
		},
		"circular alias": {"a: &a [*a]", "aliases expand"},
		"deep nesting":   {"a: " + strings.Repeat("[", 20000), "depth"},
		"nested lists":   {strings.Repeat(`{"kind":"List","items":[`, 20) + strings.Repeat("]}", 20), "nested"},
	} {
		if _, err := read(c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func dump(pods, padding int) string {
	var items strings.Builder
	for i := range pods {
		items.WriteString(item(fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata:\n  name: p%d\n  annotations:\n    a: |\n"+
			"      - a && b *\n\n      %s", i, strings.Repeat("x", padding))))
	}
	return items.String()
}

func TestALastLineOfAnyLengthIsRead(t *testing.T) {
	const line = "metadata: {name: web}"
	for _, length := range []int{4095, 4096, 4097, 8192} {
		objects, err := read("apiVersion: v1\nkind: Pod\n" + line + strings.Repeat(" ", length-len(line)))
		if err != nil || describe(objects) != "Pod:default/web" {
			t.Errorf("%d bytes: got %q, %v", length, describe(objects), err)
		}
	}
}

func TestDirectoriesAreReadInOrderAndLaterObjectsWin(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.yaml": poolYAML, "b/c.json": nodeJSON, "d.yml": strings.Replace(poolYAML, "3", "9", 1), "README.md": "{", ".git/x.yaml": "{",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	objects, err := collect(Read([]string{dir}, nil, ""))
	if err != nil || describe(objects) != "Pool:/general Node:/n1" || *objects[0].(*api.Pool).Spec.MaxNodes != 9 {
		t.Errorf("got %q, %v", describe(objects), err)
	}
	for _, path := range []string{t.TempDir(), filepath.Join(dir, "absent.yaml"), filepath.Join(dir, "README.md")} {
		if _, err := Read([]string{path}, nil, ""); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestOversizedInputIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sparse.yaml")
	if err := os.WriteFile(path, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, maxBytes+1); err != nil {
		t.Fatal(err)
	}
	_, fileErr := Read([]string{path}, nil, "")
	r := newReader()
	r.bytesLeft = int64(len(pod)) - 1
	for _, err := range []error{fileErr, r.readStream("pipe", strings.NewReader(pod))} {
		if err == nil || !strings.Contains(err.Error(), "1 GiB") {
			t.Errorf("got %v", err)
		}
	}
}

func TestPoolsAndNamesCountTowardWhatIsKept(t *testing.T) {
	long := strings.Repeat("a", 200)
	for _, text := range []string{
		strings.Replace(poolYAML, "name: general", "name: general, annotations: {a: "+long+long+"}", 1),
		strings.Replace(pod, "web", long, 1),
	} {
		r := newReader()
		r.keptBytes = maxKeptBytes - 2*len(long)
		if err := r.readStream("pipe", strings.NewReader(text)); !errors.Is(err, errTooManyObjects) {
			t.Errorf("got %v for %s", err, text)
		}
	}
}

func TestTooManyObjectsAreRefused(t *testing.T) {
	pools := newReader()
	pools.keptOwn = maxOwnObjects
	if err := pools.readStream("pipe", strings.NewReader(poolYAML)); !errors.Is(err, errTooManyOwn) {
		t.Errorf("got %v", err)
	}
	many, large := newReader(), newReader()
	many.kept = make([]packed, maxObjects)
	large.keptBytes = maxKeptBytes
	for _, r := range []*reader{many, large} {
		if err := r.readStream("pipe", strings.NewReader(pod)); !errors.Is(err, errTooManyObjects) {
			t.Errorf("got %v", err)
		}
	}
}

// endless repeats its text.
type endless string

func (e endless) Read(buffer []byte) (int, error) { return copy(buffer, e), nil }

func TestAnObjectWithoutEndIsRefused(t *testing.T) {
	letters, lines := strings.Repeat("x", 1024), strings.Repeat("  a: b\n", 100)
	for start, rest := range map[string]string{
		"a: ": letters, "a:\n": lines, "items:\n- a:\n": strings.Repeat("    a: b\n", 100), `{"a":"`: letters,
		`{"items":[{"a":"`: letters,
	} {
		_, err := Read([]string{"-"}, io.MultiReader(strings.NewReader(start), endless(rest)), "")
		if err == nil || !strings.Contains(err.Error(), "an object is larger than the limit of 8 MiB") {
			t.Errorf("%q: got %v", start, err)
		}
	}
}

func TestALongListIsReadItemByItem(t *testing.T) {
	// Commas count toward the limit as values do, and cost the test less.
	padding := strings.Repeat(",", maxObjectValues/2)
	padded := func(name string) string {
		return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata:\n  name: %s\n  annotations:\n    a: |\n      - x\n\n      %s",
			name, padding)
	}
	items := "# first\n" + item(padded("a")) + "\n# note\n" + item(padded("b")) + item(padded("c"))
	untyped := func(name string) string {
		return fmt.Sprintf(`{"metadata":{"name":%q,"annotations":{"a":%q}}}`, name, padding)
	}
	untypedItems := `"items":[` + untyped("a") + "," + untyped("b") + "," + untyped("c") + "]"
	typedItems := strings.ReplaceAll(untypedItems, `{"metadata"`, `{"apiVersion":"v1","kind":"Pod","metadata"`)

	const all = "Pod:default/a Pod:default/b Pod:default/c"
	for name, c := range map[string]struct{ text, want string }{
		"as kubectl writes it": {list(items) + "metadata:\n  resourceVersion: ''\n---\n" + nodeJSON, all + " Node:/n1"},
		"indented":             {"kind: List\nitems:\n  " + strings.ReplaceAll(items, "\n", "\n  "), all},
		"JSON":                 {`{"apiVersion":"v1",` + typedItems + `,"kind":"List"}` + nodeJSON, all + " Node:/n1"},
		"typed JSON":           {`{"apiVersion":"v1","kind":"PodList",` + untypedItems + "}", all},
		"cut off":              {"apiVersion: v1\nitems:\n" + items, "is the input cut off?"},
		"no List":              {"kind: Pod\nitems:\n" + items, "an object is larger"},
		"a mistake":            {list(items + item(poolYAML+"  maxNodes: 4")), `line 39: duplicate field "spec.maxNodes"`},
		"a bad value":          {list(items + item(poolYAML+"  mode: Fast")), `items[3]: Pool "general": spec.mode`},
		"a dash in a string":   {list(items + "- a: 'b\n" + item(pod) + "  c'\n"), "unexpected end of stream"},
	} {
		objects, err := read(c.text)
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && describe(objects) != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, describe(objects), err, c.want)
		}
	}
}

func BenchmarkDumpOf10000Pods(b *testing.B) {
	text := list(dump(10000, 2000))
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if objects, err := read(text); err != nil || len(objects) != 10000 {
			b.Fatal(len(objects), err)
		}
	}
}
