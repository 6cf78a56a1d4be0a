package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

const (
	// largeDocument is the size from which a list is parsed item by item. The
	// parser's tree takes dozens of times the memory of its text.
	largeDocument = 1 << 20
	// maxAliasGrowth is how many bytes aliases may add to a document.
	maxAliasGrowth = 4 << 20
)

var (
	anchor = regexp.MustCompile(`&[\w-]+`)
	alias  = regexp.MustCompile(`\*[\w-]+`)
)

func (p *part) yamlDocument() (document, error) {
	// An alias may refer to another item, so a list with anchors stays whole.
	if len(p.text) >= largeDocument && !p.mayAlias() {
		if head, items := p.splitList(); len(items) > 0 {
			doc, err := head.convert()
			doc.items = func(yield func(document, error) bool) {
				for _, item := range items {
					if !yield(item.convertItem()) {
						return
					}
				}
			}
			return doc, err
		}
	}
	return p.convert()
}

// mayAlias reports whether something that looks like an anchor has an alias.
func (p *part) mayAlias() bool {
	if !bytes.Contains(p.text, []byte("*")) {
		return false
	}
	anchors := map[string]bool{}
	for _, match := range anchor.FindAll(p.text, -1) {
		anchors[string(match[1:])] = true
	}
	for _, match := range alias.FindAll(p.text, -1) {
		if anchors[string(match[1:])] {
			return true
		}
	}
	return false
}

// splitList takes apart a list as kubectl writes it, with "items:" and each
// item's dash at the start of a line.
func (p *part) splitList() (head part, items []part) {
	head.line = p.line
	inItems := false
	start, offset, number := 0, 0, p.line
	for line := range bytes.Lines(p.text) {
		switch continues := bytes.IndexByte([]byte(" \t\r\n#"), line[0]) >= 0; {
		case inItems && startsWithWord(line, "-"):
			start = offset
			items = append(items, part{line, number})
		case inItems && continues && len(items) > 0:
			items[len(items)-1].text = p.text[start : offset+len(line)]
		default:
			inItems = string(bytes.TrimRight(line, " \r\n")) == "items:"
			head.text = append(head.text, line...)
		}
		offset += len(line)
		number++
	}
	return head, items
}

// convertItem converts a sequence of one item to that item.
func (p *part) convertItem() (document, error) {
	doc, err := p.convert()
	if err != nil {
		return doc, err
	}
	doc.json = doc.json[1 : len(doc.json)-1]
	if doc.node != nil {
		doc.node = doc.node.Content[0]
	}
	return doc, nil
}

// convert reads YAML by the same rules as kubectl.
func (p *part) convert() (document, error) {
	// The converter stops after the first value, and so would overlook a second
	// flow-style object.
	if p.mayAlias() || bytes.HasPrefix(bytes.TrimSpace(p.text), []byte("{")) {
		node, err := p.tree()
		if err != nil {
			return document{}, err
		}
		if limit := 2*len(p.text) + maxAliasGrowth; expandedSize(node, map[*yamlnode.Node]int{}, limit) > limit {
			return document{}, fmt.Errorf("YAML aliases expand the document by more than %d MiB", maxAliasGrowth>>20)
		}
	}
	if text, err := yaml.YAMLToJSONStrict(p.text); err == nil {
		return document{json: text}, nil
	}
	text, err := yaml.YAMLToJSON(p.inPlace())
	if err != nil {
		return document{}, err
	}
	node, err := p.tree()
	return document{json: text, node: node}, err
}

// inPlace pads the text so that a parser's line numbers are those of the file.
func (p *part) inPlace() []byte { return append(bytes.Repeat([]byte("\n"), p.line), p.text...) }

func (p *part) tree() (*yamlnode.Node, error) {
	decoder := yamlnode.NewDecoder(bytes.NewReader(p.inPlace()))
	var root, second yamlnode.Node
	if err := decoder.Decode(&root); err != nil {
		return nil, err
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("text follows the value that begins on line %d: is a --- missing?", root.Content[0].Line)
	}
	return root.Content[0], nil
}

// expandedSize measures a node with its aliases written out, up to just past
// limit. The parser's own guard counts nodes, and so misses long strings.
func expandedSize(node *yamlnode.Node, sizes map[*yamlnode.Node]int, limit int) int {
	if node.Alias != nil {
		if size, measured := sizes[node.Alias]; measured {
			return size
		}
		return limit + 1 // it refers to a node that holds it
	}
	size := len(node.Value) + 1
	for _, child := range node.Content {
		size = min(size+expandedSize(child, sizes, limit), limit+1)
	}
	if node.Anchor != "" {
		sizes[node] = size
	}
	return size
}

// checkKeys reports a key that a mapping repeats, looking depth levels down.
func checkKeys(node *yamlnode.Node, path string, depth int) error {
	if node == nil || depth == 0 {
		return nil
	}
	seen := map[string]bool{}
	for i, child := range node.Content {
		at := fmt.Sprintf("%s[%d]", path, i)
		if node.Kind == yamlnode.MappingNode {
			if i%2 == 0 {
				continue
			}
			key := node.Content[i-1]
			at = strings.TrimPrefix(path+"."+key.Value, ".")
			if seen[key.Value] {
				return fmt.Errorf("line %d: duplicate field %q", key.Line, at)
			}
			seen[key.Value] = true
		}
		if err := checkKeys(child, at, depth-1); err != nil {
			return err
		}
	}
	return nil
}

// itemNode returns the YAML of item i of a list, or nil.
func itemNode(list *yamlnode.Node, i int) *yamlnode.Node {
	for k := 0; list != nil && k+1 < len(list.Content); k += 2 {
		if items := list.Content[k+1].Content; list.Content[k].Value == "items" && i < len(items) {
			return items[i]
		}
	}
	return nil
}
