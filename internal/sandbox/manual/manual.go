// Package manual reads the README and the pages under docs/, so that tests can try what they tell a reader to do.
package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

// Page is a Markdown file. Its path is from the root of the repository.
type Page struct{ Path, Text string }

// Block is a fenced block, without the indentation of its list.
type Block struct{ Language, Text string }

// Pages returns the README and every page under docs/.
func Pages(t testing.TB, root string) []Page {
	t.Helper()
	pages := []Page{Read(t, root, "README.md")}
	err := fs.WalkDir(os.DirFS(root), "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			pages = append(pages, Read(t, root, name))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// ForOperators returns the pages outside docs/development.
func ForOperators(t testing.TB, root string) (pages []Page) {
	t.Helper()
	for _, page := range Pages(t, root) {
		if !strings.HasPrefix(page.Path, "docs/development/") {
			pages = append(pages, page)
		}
	}
	return pages
}

// Read returns one page.
func Read(t testing.TB, root, name string) Page {
	t.Helper()
	text, err := fs.ReadFile(os.DirFS(root), name)
	if err != nil {
		t.Fatal(err)
	}
	return Page{name, string(text)}
}

var (
	fence        = regexp.MustCompile("(?ms)^( *)```(\\w*)[^\n]*\n(.*?)^ *```")
	continuation = regexp.MustCompile(` *\\\n *`)
	comment      = regexp.MustCompile(`(^|\s)#.*`)
)

// Blocks returns the page's fenced blocks.
func (p Page) Blocks() (blocks []Block) {
	for _, match := range fence.FindAllStringSubmatch(p.Text, -1) {
		var text strings.Builder
		for line := range strings.Lines(match[3]) {
			text.WriteString(strings.TrimPrefix(line, match[1]))
		}
		blocks = append(blocks, Block{match[2], text.String()})
	}
	return blocks
}

// Commands returns the shell lines of all its blocks.
func (p Page) Commands() (commands []string) {
	for _, block := range p.Blocks() {
		commands = append(commands, block.Commands()...)
	}
	return commands
}

// Commands takes a block for shell lines unless it is marked as data. In a console block they are those after a prompt.
func (b Block) Commands() (commands []string) {
	switch b.Language {
	case "yaml", "json", "text", "mermaid":
		return nil
	}
	for line := range strings.Lines(continuation.ReplaceAllString(b.Text, " ")) {
		line, prompted := strings.CutPrefix(line, "$ ")
		line = strings.TrimSpace(comment.ReplaceAllString(line, ""))
		if line != "" && (prompted || b.Language != "console") {
			commands = append(commands, line)
		}
	}
	return commands
}

var (
	separator   = regexp.MustCompile(`\s*(\|\|?|&&|;)\s+`)
	redirection = regexp.MustCompile(`\s+(\d?>+\s*\S+|&$)`)
	assignment  = regexp.MustCompile(`^(\w+=\S*\s+)+`)
)

// Calls returns the arguments of each call of a program in a shell line. It drops quotes, so an argument can hold no space.
func Calls(line, program string) (calls [][]string) {
	for _, command := range separator.Split(strings.NewReplacer(`'`, "", `"`, "").Replace(line), -1) {
		words := strings.Fields(assignment.ReplaceAllString(redirection.ReplaceAllString(command, ""), ""))
		if len(words) > 0 && path.Base(words[0]) == program {
			calls = append(calls, words[1:])
		}
	}
	return calls
}
