package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// MaxBytes is the most that all inputs together may hold.
const MaxBytes = 512 << 20

var errTooLarge = fmt.Errorf("the input is larger than the limit of %d MiB", MaxBytes>>20)

// readText returns an input as UTF-8. PowerShell's redirection writes UTF-16.
func (r *reader) readText(in io.Reader) ([]byte, error) {
	limited := &io.LimitedReader{R: in, N: r.bytesLeft + 1}
	text, err := io.ReadAll(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	if limited.N == 0 {
		return nil, errTooLarge
	}
	r.bytesLeft = limited.N - 1
	// Files that were joined with cat have a byte-order mark at the start of each.
	return bytes.ReplaceAll(text, []byte("\ufeff"), nil), err
}

// addDocuments keeps the objects in a stream of YAML or JSON.
func (r *reader) addDocuments(text []byte) error {
	if err := checkYAML(text); err != nil {
		return err
	}
	// Without a final line break, the decoder drops a last line that exactly fills its buffer.
	const lookahead = 4096
	decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(append(text, '\n')), lookahead)
	for number := 1; ; {
		var doc json.RawMessage
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return inDocument(number, err)
		}
		if len(doc) == 0 {
			continue
		}
		if err := r.add(doc, enclosingList{}); err != nil {
			return inDocument(number, err)
		}
		number++
	}
}

// inDocument says where an error is. Documents that are empty have no number.
func inDocument(number int, err error) error { return fmt.Errorf("document %d: %w", number, err) }
