package kube

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A list in protobuf is this prefix and a runtime.Unknown, whose raw field holds the list.
var protobufPrefix = []byte("k8s\x00")

var errPartial = errors.New("the reply is not a whole list")

const (
	unknownRaw   = 2
	listMetadata = 1
	listItem     = 2
	// maxFieldBytes is far above what etcd stores in one value.
	maxFieldBytes = 64 << 20
	streamTimeout = 5 * time.Minute
)

// listCached is ListAll from the API server's watch cache, which is as fresh as a
// watch is and far cheaper than etcd. That cache ignores limits, so the objects are
// handed on as they arrive. The kind must be a built-in one.
func (c *Client) listCached(ctx context.Context, kind *Kind, fields string, add func(Object)) (Version, error) {
	ctx, cancel := context.WithTimeout(ctx, streamTimeout)
	defer cancel()
	body, err := c.collection(kind, metav1.ListOptions{ResourceVersion: "0", FieldSelector: fields}).
		SetHeader("Accept-Encoding", "identity"). // compressing takes the server longer than sending
		Stream(ctx)
	if err != nil {
		return 0, fmt.Errorf("list %s: %w", kind.Resource, err)
	}
	defer body.Close()
	version, err := decodeList(bufio.NewReaderSize(body, 64<<10), kind, add)
	if err != nil {
		return 0, fmt.Errorf("list %s: %w", kind.Resource, err)
	}
	return ParseVersion(version), nil
}

// decodeList returns the list's resourceVersion. A list that is cut short is an error.
func decodeList(r *bufio.Reader, kind *Kind, add func(Object)) (version string, err error) {
	prefix, _ := r.Peek(len(protobufPrefix)) // a reply that is too short fails below
	if !bytes.Equal(prefix, protobufPrefix) {
		return decodeWhole(r, kind, add)
	}
	_, _ = r.Discard(len(protobufPrefix)) // they were just seen
	f := fieldReader{r: r}
	size, err := f.skipTo(unknownRaw)
	if err != nil {
		return "", err
	}
	return decodeAhead(func(emit func(Object)) (string, error) { return f.list(f.offset+size, kind, emit) }, add)
}

// decodeAhead lets decode run ahead on another core. Taking an object in costs as much as decoding it.
func decodeAhead(decode func(emit func(Object)) (string, error), add func(Object)) (version string, err error) {
	const batchSize = 64
	batches := make(chan []Object, 4)
	go func() {
		defer close(batches)
		var batch []Object
		version, err = decode(func(obj Object) {
			batch = append(batch, obj)
			if len(batch) == batchSize {
				batches <- batch
				batch = nil
			}
		})
		batches <- batch
	}()
	for batch := range batches {
		for _, obj := range batch {
			add(obj)
		}
	}
	return version, err
}

// decodeWhole serves a server that answers in JSON.
func decodeWhole(r io.Reader, kind *Kind, add func(Object)) (version string, err error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return "", err
	}
	list := kind.NewList()
	if err := runtime.DecodeInto(codecs.UniversalDeserializer(), data, list); err != nil {
		return "", err
	}
	version = list.(metav1.ListInterface).GetResourceVersion()
	if version == "" {
		return "", errPartial // an empty reply decodes without an error
	}
	return version, eachItem(list, add)
}

// fieldReader reads protobuf fields that have a length, which all of a list's do.
type fieldReader struct {
	r      *bufio.Reader
	offset uint64
	buf    []byte
}

func (f *fieldReader) ReadByte() (byte, error) {
	f.offset++
	return f.r.ReadByte()
}

func (f *fieldReader) next() (number, size uint64, err error) {
	const lengthDelimited = 2
	tag, err := binary.ReadUvarint(f)
	if err != nil {
		return 0, 0, err
	}
	if tag&7 != lengthDelimited {
		return 0, 0, fmt.Errorf("field %d of the reply has the wire type %d", tag>>3, tag&7)
	}
	size, err = binary.ReadUvarint(f)
	return tag >> 3, size, err
}

// skipTo returns the size of the next field of that number, whose content is read next.
func (f *fieldReader) skipTo(wanted uint64) (size uint64, err error) {
	for {
		number, size, err := f.next()
		if err != nil || number == wanted {
			return size, err
		}
		if _, err := f.content(size); err != nil {
			return 0, err
		}
	}
}

// content is valid until the next call.
func (f *fieldReader) content(size uint64) ([]byte, error) {
	if size > maxFieldBytes {
		return nil, fmt.Errorf("the reply has a field of %d bytes", size)
	}
	f.buf = slices.Grow(f.buf[:0], int(size))[:size]
	f.offset += size
	_, err := io.ReadFull(f.r, f.buf)
	return f.buf, err
}

func (f *fieldReader) list(end uint64, kind *Kind, add func(Object)) (version string, err error) {
	var metadata metav1.ListMeta
	for f.offset < end {
		number, size, err := f.next()
		if err != nil {
			return "", err
		}
		data, err := f.content(size)
		if err != nil {
			return "", err
		}
		switch number {
		case listMetadata:
			if err := metadata.Unmarshal(data); err != nil {
				return "", err
			}
		case listItem:
			obj := kind.New()
			if err := obj.(interface{ Unmarshal([]byte) error }).Unmarshal(data); err != nil {
				return "", err
			}
			add(obj)
		}
	}
	if f.offset != end || metadata.ResourceVersion == "" {
		return "", errPartial
	}
	return metadata.ResourceVersion, nil
}
