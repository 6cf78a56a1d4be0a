package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	yamlnode "go.yaml.in/yaml/v3"
)

// document is one top-level value, or one item of a list.
type document struct {
	json []byte
	// node is the YAML it came from. It is set only if that may repeat a key,
	// which the JSON no longer shows.
	node *yamlnode.Node
	// items is set for a list whose items were left out of json.
	items iter.Seq2[document, error]
}

var byteOrderMark = []byte("\ufeff")

// documents yields what is not empty in a stream of YAML or JSON.
func documents(text []byte) iter.Seq2[document, error] {
	return func(yield func(document, error) bool) {
		for part := range parts(text) {
			if !part.jsonValues(yield) {
				return
			}
			if part.blank() {
				continue
			}
			doc, err := part.yamlDocument()
			if (err != nil || string(doc.json) != "null") && !yield(doc, err) {
				return
			}
		}
	}
}

// part is a piece of a file.
type part struct {
	text []byte
	// line counts the lines before it.
	line int
}

// parts splits a stream at YAML's document markers. A marker at the start of a
// line is one wherever it stands, even within a quoted string.
func parts(text []byte) iter.Seq[*part] {
	return func(yield func(*part) bool) {
		start, startLine, offset, number := 0, 0, 0, 0
		for line := range bytes.Lines(text) {
			if skip := markerLength(line); skip > 0 {
				if !yield(&part{text[start:offset], startLine}) {
					return
				}
				start, startLine = offset+skip, number
			}
			offset += len(line)
			number++
		}
		yield(&part{text[start:], startLine})
	}
}

// markerLength returns how much of a line only separates documents. Files that
// were joined with cat have a byte-order mark at the start of each.
func markerLength(line []byte) int {
	rest := bytes.TrimPrefix(line, byteOrderMark)
	mark := len(line) - len(rest)
	switch {
	case bytes.HasPrefix(rest, []byte("%YAML")):
		return len(bytes.TrimRight(line, "\r\n"))
	case startsWithWord(rest, "---"), startsWithWord(rest, "..."):
		return mark + 3
	}
	return mark
}

func startsWithWord(line []byte, word string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(word))
	return ok && (len(rest) == 0 || bytes.IndexByte([]byte(" \t\r\n"), rest[0]) >= 0)
}

func (p *part) blank() bool {
	for line := range bytes.Lines(p.text) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' {
			return false
		}
	}
	return true
}

func (p *part) skip(n int) {
	p.line += bytes.Count(p.text[:n], []byte("\n"))
	p.text = p.text[n:]
}

// jsonValues yields and consumes the JSON objects that the part begins with.
// It reports whether to go on.
func (p *part) jsonValues(yield func(document, error) bool) bool {
	for bytes.HasPrefix(bytes.TrimSpace(p.text), []byte("{")) {
		length, err := valueLength(p.text)
		if err == nil {
			if !yield(document{json: p.text[:length]}, nil) {
				return false
			}
			p.skip(length)
			continue
		}
		// YAML's flow style begins in the same way, but is only written by hand.
		if len(p.text) < largeDocument {
			if _, yamlErr := p.yamlDocument(); yamlErr == nil {
				return true
			}
		}
		p.skip(length)
		yield(document{}, fmt.Errorf("line %d: malformed JSON: %w", p.line+1, err))
		return false
	}
	return true
}

// valueLength returns where the first JSON value ends, or where it goes wrong.
func valueLength(text []byte) (int, error) {
	if json.Valid(text) {
		return len(text), nil // spares the decoder's copy of a large dump
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&struct{}{})
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return max(int(syntax.Offset)-1, 0), err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return len(text), err
	}
	return int(decoder.InputOffset()), err
}
