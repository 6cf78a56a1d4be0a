package ledger_test

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	module     = "sluice.dev/sluice/"
	apiPackage = module + "internal/api"
)

// mayWrite matches the packages that may change a Ledger.
var mayWrite = []string{
	`internal/ledger`,
	`internal/sandbox/.*`,
}

// inPlace matches the functions that change their first argument.
var inPlace = regexp.MustCompile(
	`^(delete|clear|copy|slices\.(Delete|Sort|Reverse|Compact|Insert|Replace)\w*|maps\.(Copy|DeleteFunc))$`)

func TestOnlyThisPackageChangesALedger(t *testing.T) {
	exempt := regexp.MustCompile("^" + module + "(" + strings.Join(mayWrite, "|") + ")$")
	build := listBuild(t, module+"...")
	checked := 0
	for _, p := range build.packages {
		if p.DepOnly || exempt.MatchString(p.ImportPath) || !slices.Contains(append(p.Deps, p.ImportPath), apiPackage) {
			continue
		}
		checked++
		for _, at := range build.ledgerWrites(t, p) {
			t.Errorf("%s changes a Ledger: make that a transition in package ledger", at)
		}
	}
	if checked == 0 {
		t.Error("no package was checked")
	}
}

func TestEachWayToChangeALedgerIsFound(t *testing.T) {
	source, err := os.ReadFile("testdata/writer/writer.go")
	check(t, err)
	var want, got []int
	for i, line := range strings.Split(string(source), "\n") {
		if strings.HasSuffix(line, "// write") {
			want = append(want, i+1)
		}
	}
	build := listBuild(t, "./testdata/writer")
	for _, at := range build.ledgerWrites(t, build.packages[len(build.packages)-1]) {
		got = append(got, at.Line)
	}
	if len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("found writes on lines %v, want %v", got, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type listedPackage struct {
	ImportPath, Dir, Export string
	GoFiles, Deps           []string
	DepOnly                 bool
}

// build is some packages, each after all that it depends on.
type build struct {
	packages []listedPackage
	files    *token.FileSet
	importer types.Importer
}

func listBuild(t *testing.T, pattern string) build {
	cmd := exec.CommandContext(t.Context(), "go", "list", "-deps", "-export",
		"-json=ImportPath,Dir,Export,GoFiles,Deps,DepOnly", pattern)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	check(t, err)

	b := build{files: token.NewFileSet()}
	exports := map[string]string{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listedPackage
		check(t, decoder.Decode(&p))
		b.packages = append(b.packages, p)
		exports[p.ImportPath] = p.Export
	}
	b.importer = importer.ForCompiler(b.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	return b
}

// ledgerWrites returns where a package changes a Ledger, its tests and generated code aside.
func (b build) ledgerWrites(t *testing.T, p listedPackage) []token.Position {
	var files []*ast.File
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(b.files, filepath.Join(p.Dir, name), nil, parser.ParseComments)
		check(t, err)
		files = append(files, file)
	}
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Selections: map[*ast.SelectorExpr]*types.Selection{}}
	api, err := (&types.Config{Importer: b.importer}).Check(p.ImportPath, b.files, files, info)
	check(t, err)
	if p.ImportPath != apiPackage {
		api, err = b.importer.Import(apiPackage)
		check(t, err)
	}

	f := newFinder(api, info)
	var found []token.Position
	for _, file := range slices.DeleteFunc(files, ast.IsGenerated) {
		ast.Inspect(file, func(n ast.Node) bool {
			if f.writes(n) {
				found = append(found, b.files.Position(n.Pos()))
			}
			return true
		})
	}
	return found
}

// finder knows the structs that are part of a Ledger and of no other resource, and their fields.
type finder struct {
	info    *types.Info
	structs map[types.Type]bool
	fields  map[types.Object]bool
}

func newFinder(api *types.Package, info *types.Info) finder {
	f := finder{info: info, structs: map[types.Type]bool{}, fields: map[types.Object]bool{}}
	addStructs(f.structs, api, api.Scope().Lookup("Ledger").Type())
	shared := map[types.Type]bool{}
	for _, kind := range []string{"Pool", "PoolGroup", "Handover", "History"} {
		addStructs(shared, api, api.Scope().Lookup(kind).Type())
	}
	for t := range shared {
		delete(f.structs, t)
	}
	for t := range f.structs {
		for field := range t.Underlying().(*types.Struct).Fields() {
			f.fields[field] = true
		}
	}
	return f
}

// addStructs adds the structs of package api that t is made of.
func addStructs(set map[types.Type]bool, api *types.Package, t types.Type) {
	switch t := t.(type) {
	case interface{ Elem() types.Type }:
		addStructs(set, api, t.Elem())
	case *types.Named:
		s, isStruct := t.Underlying().(*types.Struct)
		if !isStruct || t.Obj().Pkg() != api || set[t] {
			return
		}
		set[t] = true
		for field := range s.Fields() {
			addStructs(set, api, field.Type())
		}
	}
}

func (f finder) writes(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return slices.ContainsFunc(n.Lhs, f.inLedger)
	case *ast.IncDecStmt:
		return f.inLedger(n.X)
	case *ast.CallExpr:
		return inPlace.MatchString(types.ExprString(n.Fun)) && f.inLedger(n.Args[0])
	}
	return false
}

// inLedger reports whether an expression may stand for memory of a Ledger.
func (f finder) inLedger(e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.SelectorExpr:
		field := f.info.Selections[e]
		return field != nil && (f.fields[field.Obj()] || f.structs[pointee(field.Recv())] || f.inLedger(e.X))
	case *ast.StarExpr:
		return f.structs[f.info.TypeOf(e)] || f.inLedger(e.X)
	case *ast.IndexExpr:
		_, ofSlice := f.info.TypeOf(e.X).Underlying().(*types.Slice)
		return ofSlice && f.structs[f.info.TypeOf(e)] || f.inLedger(e.X)
	case *ast.SliceExpr:
		return f.inLedger(e.X)
	}
	return false
}

func pointee(t types.Type) types.Type {
	if pointer, ok := t.(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}
