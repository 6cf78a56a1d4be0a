package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
	kyaml "sigs.k8s.io/yaml"
)

// The YAML libraries build a tree of all that they are given, at forty times its size. So the
// text is cut into documents, as kubectl does, and a long List into its items. Only lines are
// looked at here. A cut inside a quoted string leaves text that the library refuses.

var (
	documentStart = regexp.MustCompile(`^---(\s|$)`)
	itemsKey      = regexp.MustCompile(`^items:\s*(#.*)?\n$`)
)

// addYAML keeps the objects in a stream of YAML.
func (r *reader) addYAML(in io.Reader) error {
	lines := bufio.NewScanner(fullReader{in})
	lines.Buffer(nil, maxObjectBytes)
	lines.Split(scanLines)
	document := &yamlDocument{reader: r}
	for number := 0; lines.Scan() && lines.Err() == nil; number++ {
		if documentStart.Match(lines.Bytes()) {
			if err := document.end(); err != nil {
				return err
			}
			document = &yamlDocument{reader: r, held: section{skipped: number}}
		}
		if err := document.addLine(slices.Concat(lines.Bytes(), []byte("\n"))); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errObjectTooLarge
	}
	if lines.Err() != nil {
		return lines.Err()
	}
	return document.end()
}

// fullReader fills each buffer. A Scanner looks at a long line again after every read.
type fullReader struct{ in io.Reader }

func (f fullReader) Read(buffer []byte) (int, error) {
	n, err := io.ReadFull(f.in, buffer)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return n, io.EOF
	}
	return n, err
}

// scanLines is [bufio.ScanLines] for YAML, in which a CR alone ends a line too.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	i := bytes.IndexAny(data, "\r\n")
	if i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// section is some lines of the input.
type section struct {
	text []byte
	// skipped counts the lines before them.
	skipped int
	size    size
}

func (s *section) add(line []byte) {
	s.text = append(s.text, line...)
	s.size.add(line)
}

// yamlDocument is a document while it is read.
type yamlDocument struct {
	*reader
	// held is the whole document, or of a long List the present item.
	held section

	// list is set once the document has turned out to be long.
	list *longList
	// members are the lines before and after its items.
	members section
	// dash is how each item begins, and pastItems says that the last has ended.
	dash      []byte
	pastItems bool
}

func (d *yamlDocument) addLine(line []byte) error {
	if d.list != nil {
		return d.addListLine(line)
	}
	d.held.add(line)
	if d.held.size.tooLarge() {
		return d.beginList()
	}
	return nil
}

// beginList goes over what is held again, as the start of a long List.
func (d *yamlDocument) beginList() error {
	d.members.skipped = d.held.skipped
	number := d.held.skipped
	for line := range bytes.Lines(d.held.text) {
		number++
		switch {
		case d.list != nil:
			if err := d.addListLine(line); err != nil {
				return err
			}
		case itemsKey.Match(line):
			before, err := d.toJSON(d.members)
			if err != nil {
				return err
			}
			d.list, err = beginLongList(before)
			if err != nil {
				return err
			}
			d.held = section{skipped: number}
		default:
			d.members.add(line)
		}
	}
	if d.list == nil {
		return errObjectTooLarge
	}
	return nil
}

func (d *yamlDocument) addListLine(line []byte) error {
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	blank := content[0] == '\n' || content[0] == '#'
	dashed := bytes.HasPrefix(content, []byte("- ")) || string(content) == "-\n"
	if d.dash == nil && dashed {
		d.dash = slices.Clone(line[:indent+1])
	}
	beginsItem := dashed && bytes.HasPrefix(line, d.dash)
	endsItems := indent == 0 && !blank && !beginsItem
	if !d.pastItems && (beginsItem || endsItems) {
		if err := d.keepItem(); err != nil {
			return err
		}
		d.pastItems = endsItems
	}

	into := &d.held
	if d.pastItems {
		into = &d.members
	}
	into.add(line)
	if into.size.tooLarge() {
		return errObjectTooLarge
	}
	return nil
}

// keepItem parses what is held, which is a sequence of one item, or of none.
func (d *yamlDocument) keepItem() error {
	item := d.held
	d.held = section{skipped: item.skipped + bytes.Count(item.text, []byte("\n"))}
	sequence, err := d.toJSON(item)
	if err != nil || sequence == nil {
		return err
	}
	if sequence[0] != '[' {
		return errItems
	}
	return d.list.add(d.reader, sequence[1:len(sequence)-1])
}

func (d *yamlDocument) end() error {
	if d.list == nil {
		doc, err := d.toJSON(d.held)
		if err != nil || doc == nil {
			return err
		}
		return d.addDocument(doc)
	}
	if err := d.keepItem(); err != nil {
		return err
	}
	members, err := d.toJSON(d.members)
	if err != nil {
		return err
	}
	return d.endLongList(members)
}

// toJSON converts a section as kubectl would, once it has passed the checks. It returns nil for an empty one.
func (r *reader) toJSON(s section) (json.RawMessage, error) {
	parser := yaml.NewDecoder(bytes.NewReader(s.text))
	var doc yaml.Node
	err := parser.Decode(&doc)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, s.locate(err)
	}
	root := doc.Content[0]
	if err := r.checkYAML(root); err != nil {
		return nil, s.locate(err)
	}
	// The conversion would drop what follows in silence.
	if err := parser.Decode(&yaml.Node{}); !errors.Is(err, io.EOF) {
		return nil, s.locate(cmp.Or(err, errors.New("another document follows without a line of ---")))
	}
	if root.Tag == "!!null" && root.Kind == yaml.ScalarNode {
		return nil, nil
	}
	converted, err := kyaml.YAMLToJSON(s.text)
	if err != nil {
		return nil, s.locate(err)
	}
	return converted, nil
}

var lineNumber = regexp.MustCompile(`\bline [0-9]+`)

// locate makes the line numbers in an error those of the input.
func (s section) locate(err error) error {
	return errors.New(lineNumber.ReplaceAllStringFunc(err.Error(), func(match string) string {
		number, _ := strconv.Atoi(match[len("line "):]) // it is digits
		return "line " + strconv.Itoa(number+s.skipped)
	}))
}
