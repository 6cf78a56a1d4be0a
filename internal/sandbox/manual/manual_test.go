package manual

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

func TestWhatAnOperatorReadsStaysUnder24000Words(t *testing.T) {
	words := len(strings.Fields(Read(t, root, "README.md").Text))
	err := fs.WalkDir(os.DirFS(root), "docs", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(name, "docs/development/") {
			words += len(strings.Fields(Read(t, root, name).Text))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if words >= 24_000 {
		t.Errorf("the README and docs/ outside development/ have %d words: move how things work inside to development/", words)
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^)#\s]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors are the names that GitHub gives a page's headings.
func anchors(page Page) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(fence.ReplaceAllString(page.Text, ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkResolvesAndEveryPageIsLinked(t *testing.T) {
	pages := append(Pages(t, root), Read(t, root, "CHANGELOG.md"))
	linked := map[string]bool{}
	for _, page := range pages {
		for _, match := range link.FindAllStringSubmatch(fence.ReplaceAllString(page.Text, ""), -1) {
			file, anchor := match[1], match[2]
			if strings.Contains(file, "://") {
				continue
			}
			target := page.Path
			if file != "" {
				target = path.Join(path.Dir(page.Path), file)
				linked[target] = true
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page.Path, target)
			} else if anchor != "" && !slices.Contains(anchors(Read(t, root, target)), anchor) {
				t.Errorf("%s links to %s#%s, which is no heading", page.Path, target, anchor)
			}
		}
	}
	for _, page := range pages {
		if !linked[page.Path] && page.Path != "README.md" {
			t.Errorf("no page links to %s", page.Path)
		}
	}
}

func TestThePagesThatTheCodeNamesExist(t *testing.T) {
	pageName := regexp.MustCompile(`docs/[a-z/-]+\.md`)
	for _, top := range []string{"Makefile", ".ci", "deploy", "events", "functions", "internal"} {
		err := fs.WalkDir(os.DirFS(root), top, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			for _, page := range pageName.FindAllString(Read(t, root, name).Text, -1) {
				if _, err := os.Stat(filepath.Join(root, page)); err != nil {
					t.Errorf("%s names %s, which does not exist", name, page)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestCommandsAreFoundInEveryFormOfBlock(t *testing.T) {
	page := Page{Text: "prose\n```sh\n# note\na  b # why\n\nc \\\n  d\n```\n```yaml\nno: 1\n```\n" +
		"- item\n  ```\n  e\n  ```\n```bash\nf\n```\n```console\n$ g\nits output\n```\n"}
	if got, want := page.Commands(), []string{"a  b", "c d", "e", "f", "g"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCallsAreFoundInPipesAndLists(t *testing.T) {
	got := Calls("kubectl -n sluice get x | bin/sluice a -f - > out.yaml && K=v sluice b; sluice c &", "sluice")
	if want := [][]string{{"a", "-f", "-"}, {"b"}, {"c"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
