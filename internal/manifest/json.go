package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// startsAsJSON reports whether text is nothing but JSON objects. If more follows, the last may be cut off.
func startsAsJSON(text []byte, more bool) bool {
	decoder := jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true))
	if decoder.PeekKind() != '{' {
		return false
	}
	for {
		if err := decoder.SkipValue(); err != nil {
			return errors.Is(err, io.EOF) || more && errors.Is(err, io.ErrUnexpectedEOF)
		}
	}
}

// jsonStream reads values of a bounded size.
type jsonStream struct {
	*jsontext.Decoder
	// left is how much more may be read for the present value.
	left int64
}

// value returns the next one without its indentation, which is most of a dump.
func (s *jsonStream) value() (jsontext.Value, error) {
	s.left = maxObjectBytes
	text, err := s.ReadValue()
	if errors.Is(err, errObjectTooLarge) {
		return nil, errObjectTooLarge
	}
	if err != nil {
		return nil, err
	}
	text = text.Clone()
	err = text.Compact()
	return text, err
}

// addJSON keeps the objects in a stream of JSON.
func (r *reader) addJSON(in io.Reader) error {
	s := &jsonStream{}
	s.Decoder = jsontext.NewDecoder(cappedReader{in, &s.left, errObjectTooLarge}, jsontext.AllowDuplicateNames(true))
	for {
		s.left = maxObjectBytes
		token, err := s.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case token.Kind() != '{':
			return errNoObject
		}
		document := jsonDocument{reader: r, stream: s}
		if err := document.read(); err != nil {
			return err
		}
	}
}

// jsonDocument is a JSON object while it is read.
type jsonDocument struct {
	*reader
	stream *jsonStream
	// members hold all but the items, as "name":value.
	members [][]byte
	// items are those that have not been kept yet.
	items [][]byte
	size  size
	// list is set once the document has turned out to be long.
	list *longList
}

// read begins after the opening brace.
func (d *jsonDocument) read() error {
	for d.stream.PeekKind() != '}' {
		if err := d.readMember(); err != nil {
			return err
		}
	}
	if _, err := d.stream.ReadToken(); err != nil {
		return err
	}
	if d.list != nil {
		return d.endLongList(join("{", d.members, "}"))
	}
	if len(d.items) > 0 {
		d.members = append(d.members, join(`"items":[`, d.items, "]"))
	}
	return d.addDocument(join("{", d.members, "}"))
}

func (d *jsonDocument) readMember() error {
	name, err := d.stream.value()
	if err != nil {
		return err
	}
	if string(name) == `"items"` && d.stream.PeekKind() == '[' {
		return d.readItems()
	}
	value, err := d.stream.value()
	if err != nil {
		return err
	}
	member := slices.Concat(name, []byte(":"), value)
	d.members = append(d.members, member)
	d.size.add(member)
	d.size.values++
	if d.size.tooLarge() {
		return errObjectTooLarge
	}
	return nil
}

func (d *jsonDocument) readItems() error {
	if _, err := d.stream.ReadToken(); err != nil {
		return err
	}
	var held size
	for d.stream.PeekKind() != ']' {
		item, err := d.stream.value()
		if err != nil {
			return err
		}
		d.items = append(d.items, item)
		held.add(item)
		held.values++
		if d.list == nil && !held.tooLarge() {
			continue
		}
		if err := d.keepItems(); err != nil {
			return err
		}
	}
	_, err := d.stream.ReadToken()
	return err
}

func (d *jsonDocument) keepItems() (err error) {
	if d.list == nil {
		d.list, err = beginLongList(join("{", d.members, "}"))
		if err != nil {
			return err
		}
	}
	for _, item := range d.items {
		var own size
		own.add(item)
		if own.tooLarge() {
			return errObjectTooLarge
		}
		if err := d.list.add(d.reader, item); err != nil {
			return err
		}
	}
	d.items = nil
	return nil
}

func join(opening string, parts [][]byte, closing string) json.RawMessage {
	return slices.Concat([]byte(opening), bytes.Join(parts, []byte(",")), []byte(closing))
}
