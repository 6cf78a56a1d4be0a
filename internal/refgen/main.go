// Refgen writes the pages of the manual's reference that follow from the code, and the README's picture.
// Run it from the root of the repository, with the directory to write to.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// page is Markdown under construction.
type page struct{ strings.Builder }

type generated struct {
	file, title, source string
	write               func(*page) error
}

func pages(program string) []generated {
	return []generated{
		{"resources.md", "Pools and PoolGroups", "internal/api", writeResources},
		{"commands.md", "Commands", "the commands' help", func(p *page) error { return writeCommands(p, program) }},
		{"settings.md", "Settings", "the structs marked +settings", writeSettings},
		{"chart.md", "Chart values", valuesFile, writeChart},
		{"reasons.md", "Reason codes", codesFile, writeReasons},
		{"metrics.md", "Metrics", metricsDir, writeMetrics},
	}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: refgen DIRECTORY")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(dir string) error {
	work, err := os.MkdirTemp("", "refgen")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	program := filepath.Join(work, "sluice")
	if _, err := output("go", "build", "-o", program, "./functions/cmd/sluice"); err != nil {
		return err
	}
	for _, p := range pages(program) {
		var text page
		fmt.Fprintf(&text, "<!-- make generate writes this page from %s. -->\n\n# %s\n", p.source, p.title)
		if err := p.write(&text); err != nil {
			return fmt.Errorf("%s: %w", p.file, err)
		}
		if err := os.WriteFile(filepath.Join(dir, p.file), []byte(text.String()), 0o600); err != nil {
			return err
		}
	}
	svg, err := picture(program)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, pictureFile), []byte(svg), 0o600)
}

func (p *page) heading(title string) { fmt.Fprintf(p, "\n## %s\n", title) }

func (p *page) paragraph(text string) {
	if text = strings.TrimSpace(text); text != "" {
		fmt.Fprintf(p, "\n%s\n", prose(text))
	}
}

func (p *page) block(language, text string) {
	fmt.Fprintf(p, "\n```%s\n%s\n```\n", language, strings.TrimRight(text, "\n"))
}

func (p *page) table(columns ...string) {
	p.WriteString("\n")
	p.row(columns...)
	fmt.Fprintf(p, "|%s\n", strings.Repeat("---|", len(columns)))
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(p, "| %s ", strings.ReplaceAll(strings.Join(strings.Fields(cell), " "), "|", `\|`))
	}
	p.WriteString("|\n")
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

// codeWord matches what is in backquotes already, and the names of variables and annotations.
var codeWord = regexp.MustCompile("`[^`]*`|\\b[A-Z]+_[A-Z_]+\\b\\*?|\\bsluice\\.dev/[a-z=-]+")

// prose sets such names as code, where Markdown would take their underscores for emphasis.
func prose(text string) string {
	return codeWord.ReplaceAllStringFunc(text, func(word string) string { return code(strings.Trim(word, "`")) })
}

// meaning turns the comment of a Go name into a table's cell: "Poll is the gap" becomes "The gap".
func meaning(name, comment string) string {
	text := strings.Join(strings.Fields(comment), " ")
	if first, rest, _ := strings.Cut(text, " "); strings.EqualFold(strings.TrimSuffix(first, ":"), name) {
		text = strings.TrimPrefix(strings.TrimPrefix(rest, "is "), "are ")
	}
	if text == "" {
		return ""
	}
	return prose(strings.ToUpper(text[:1]) + text[1:])
}
