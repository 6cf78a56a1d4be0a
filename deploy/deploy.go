// Package deploy embeds the manifests that programs install.
package deploy

import (
	"embed"
	"io/fs"
)

//go:embed crds/*.yaml
var files embed.FS

// CRDs returns the CustomResourceDefinitions, one YAML file each.
func CRDs() fs.FS {
	crds, err := fs.Sub(files, "crds")
	if err != nil {
		panic(err)
	}
	return crds
}
