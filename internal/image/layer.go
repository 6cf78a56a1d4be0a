package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// platformOf refuses a program that could not start in an image with no C library.
func platformOf(dir string) (*v1.Platform, error) {
	program, err := elf.Open(filepath.Join(dir, "sluice"))
	if err != nil {
		return nil, fmt.Errorf("want sluice, built for Linux: %w", err)
	}
	defer program.Close()
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			return nil, errors.New("sluice is not static: build it without cgo and without -buildmode=pie")
		}
	}
	switch program.Machine {
	case elf.EM_X86_64:
		return &v1.Platform{OS: "linux", Architecture: "amd64"}, nil
	case elf.EM_AARCH64:
		return &v1.Platform{OS: "linux", Architecture: "arm64"}, nil
	default:
		return nil, fmt.Errorf("sluice is built for %s: want amd64 or arm64", program.Machine)
	}
}

// entry is a file or, if its name ends in a slash, a directory. Root owns all of them.
type entry struct {
	name    string
	mode    int64
	content []byte
	// from names a file that holds the content.
	from string
}

func newLayer(dir string) (v1.Layer, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, e := range []entry{
		{name: "etc/", mode: 0o755},
		{name: "etc/group", mode: 0o644, content: []byte("nonroot:x:65532:\n")},
		{name: "etc/passwd", mode: 0o644, content: []byte("nonroot:x:" + user + "::/:/sbin/nologin\n")},
		{name: "etc/ssl/", mode: 0o755},
		{name: "etc/ssl/certs/", mode: 0o755},
		{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, content: authorities()},
		{name: "LICENSE", mode: 0o644, from: "LICENSE"},
		{name: "THIRD_PARTY_LICENSES", mode: 0o644, from: "THIRD_PARTY_LICENSES"},
		{name: "sluice", mode: 0o755, from: "sluice"},
	} {
		if err := e.write(w, dir); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

func (e entry) write(w *tar.Writer, dir string) (err error) {
	if e.from != "" {
		e.content, err = os.ReadFile(filepath.Join(dir, e.from))
		if err != nil {
			return err
		}
	}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: e.name, Mode: e.mode, Size: int64(len(e.content)), ModTime: time.Unix(0, 0)}
	if strings.HasSuffix(e.name, "/") {
		header.Typeflag = tar.TypeDir
	}
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	_, err = w.Write(e.content)
	return err
}

// authorities returns Mozilla's roots as of go.mod, and not the build machine's,
// which may include a company's proxy. PEM cannot say that a root is trusted only
// for certificates issued before a date. Such roots stay, since clouds
// may still present those certificates.
func authorities() []byte {
	var text []byte
	for root := range bundle.Roots() {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
	}
	return text
}
