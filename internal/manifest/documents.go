package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Limits on the input. They bound the memory that reading it takes.
const (
	// maxBytes is the most that all inputs together may hold.
	maxBytes = 1 << 30
	// maxObjects is how many of their objects may be of a kind that a plan reads.
	maxObjects = 300_000
	// maxOwnObjects is how many of them may be of Sluice's kinds, which are kept decoded.
	maxOwnObjects = 5000
	// maxKeptBytes is how large all may be together: those as JSON, the others as protobuf, and the names in the index.
	maxKeptBytes = 96 << 20
	// readingMemory is the collector's target meanwhile. With the program's own text that is under 256 MiB.
	readingMemory = 200 << 20
	// maxObjectBytes is the most text that is parsed at once. A longer List is parsed item by item.
	maxObjectBytes = 8 << 20
	// maxObjectValues is how many lines, commas and brackets that text may have. Parsed, each takes hundreds of bytes.
	maxObjectValues = 150_000
)

var (
	errTooLarge       = fmt.Errorf("the input is larger than the limit of %d GiB", maxBytes>>30)
	errTooManyObjects = fmt.Errorf("the input has more than %d objects that a plan reads, or %d MiB of them",
		maxObjects, maxKeptBytes>>20)
	errTooManyOwn     = fmt.Errorf("the input has more than %d Pools and PoolGroups", maxOwnObjects)
	errObjectTooLarge = fmt.Errorf("an object is larger than the limit of %d MiB, or of %d lines, commas and brackets",
		maxObjectBytes>>20, maxObjectValues)
	errEmpty = errors.New("no object was found: want Kubernetes manifests, as YAML or JSON")
)

// size is how much of the limits on one object some text takes.
type size struct{ bytes, values int }

func (s *size) add(text []byte) {
	s.bytes += len(text)
	for _, separator := range []string{"\n", ",", "[", "{", "- ", "? "} {
		s.values += bytes.Count(text, []byte(separator))
	}
}

func (s size) tooLarge() bool { return s.bytes > maxObjectBytes || s.values > maxObjectValues }

// cappedReader fails once more than left bytes have been read.
type cappedReader struct {
	in   io.Reader
	left *int64
	err  error
}

func (c cappedReader) Read(buffer []byte) (int, error) {
	const step = 64 << 10 // a reader that buffers ahead must not be charged much for it
	n, err := c.in.Read(buffer[:min(len(buffer), step)])
	*c.left -= int64(n)
	if *c.left < 0 {
		return 0, c.err
	}
	return n, err
}

// addDocuments keeps the objects in a stream of YAML or JSON.
func (r *reader) addDocuments(in io.Reader) error {
	// PowerShell's redirection writes UTF-16. Files that were joined with cat have a byte-order mark at the start of each.
	byteOrderMarks := runes.Predicate(func(r rune) bool { return r == '\ufeff' })
	toUTF8 := transform.Chain(unicode.BOMOverride(transform.Nop), runes.Remove(byteOrderMarks))
	r.text.Reset(transform.NewReader(cappedReader{in, &r.bytesLeft, errTooLarge}, toUTF8))
	start, err := r.text.Peek(r.text.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}

	first := r.documents
	if startsAsJSON(start, err == nil) {
		err = r.addJSON(r.text)
	} else {
		err = r.addYAML(r.text)
	}
	if err != nil && !errors.Is(err, errTooLarge) {
		// Documents that are empty have no number.
		return fmt.Errorf("document %d: %w", r.documents-first+1, err)
	}
	return err
}

// newTextBuffer is large enough to tell JSON from YAML that begins like it.
func newTextBuffer() *bufio.Reader { return bufio.NewReaderSize(nil, 1<<20) }

// longList is a document that is too large to be parsed whole. Its items are kept as they are read.
type longList struct {
	enclosingList
	items int
}

// beginLongList takes the members that come before the items. kubectl writes the kind after them.
func beginLongList(before json.RawMessage) (*longList, error) {
	meta, err := typeOf(before)
	if err != nil {
		return nil, err
	}
	list := &longList{enclosingList: enclosingList{depth: 1}}
	name, isList := strings.CutSuffix(meta.Kind, "List")
	switch {
	case meta.Kind != "" && !isList:
		return nil, errObjectTooLarge
	case name != "":
		list.itemType = metav1.TypeMeta{APIVersion: meta.APIVersion, Kind: name}
	}
	return list, nil
}

func (l *longList) add(r *reader, item json.RawMessage) error {
	if err := r.add(item, l.enclosingList); err != nil {
		return fmt.Errorf("items[%d]: %w", l.items, err)
	}
	l.items++
	return nil
}

// endLongList takes all members but the items.
func (r *reader) endLongList(members json.RawMessage) error {
	meta, err := typeOf(members)
	if err != nil {
		return err
	}
	if !strings.HasSuffix(meta.Kind, "List") {
		return errors.New("kind is missing, or is no List: is the input cut off?")
	}
	r.documents++
	return nil
}

// addDocument takes one that was parsed whole.
func (r *reader) addDocument(doc json.RawMessage) error {
	if err := r.add(doc, enclosingList{}); err != nil {
		return err
	}
	r.documents++
	return nil
}
