// Image writes Sluice's container image as an OCI layout. It needs no daemon and
// no base image, and the same files always give the same digest.
//
// It is a module of its own, so that the product depends on none of this.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const user = "65532:65532"

func main() {
	out := flag.String("o", "", "`directory` of the layout")
	version := flag.String("version", "", "`tag` of the image")
	flag.Parse()
	if err := write(*out, *version, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

// write makes one index of the directories, each of which holds one platform's files.
func write(out, version string, dirs []string) error {
	if out == "" || version == "" || len(dirs) == 0 {
		return errors.New("usage: image -o DIRECTORY -version TAG DIRECTORY [DIRECTORY]")
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, dir := range dirs {
		image, platform, err := build(dir, version)
		if err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	path, err := layout.Write(out, empty.Index)
	if err != nil {
		return err
	}
	if err := path.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": version})); err != nil {
		return err
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Println(digest)
	return nil
}

func build(dir, version string) (v1.Image, *v1.Platform, error) {
	platform, err := platformOf(dir)
	if err != nil {
		return nil, nil, err
	}
	layer, err := newLayer(dir)
	if err != nil {
		return nil, nil, err
	}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			// The kubelet can enforce runAsNonRoot only for a numeric user.
			User:       user,
			Entrypoint: []string{"/sluice"},
			WorkingDir: "/",
			Labels: map[string]string{
				"org.opencontainers.image.title":    "sluice",
				"org.opencontainers.image.version":  version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, nil, err
	}
	image, err = mutate.AppendLayers(image, layer)
	return image, platform, err
}
