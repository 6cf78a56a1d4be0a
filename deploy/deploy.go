// Package deploy embeds the manifests that programs install.
package deploy

import (
	"embed"
	"fmt"
	"io/fs"

	"sigs.k8s.io/yaml"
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

// Schemas returns the CRDs' OpenAPI schemas by version and then kind, as much of each as S holds.
func Schemas[S any]() (map[string]map[string]S, error) {
	names, err := fs.Glob(CRDs(), "*.yaml")
	if err != nil {
		return nil, err
	}
	all := map[string]map[string]S{}
	for _, name := range names {
		var crd struct {
			Spec struct {
				Names    struct{ Kind string }
				Versions []struct {
					Name   string
					Schema struct{ OpenAPIV3Schema S }
				}
			}
		}
		text, err := fs.ReadFile(CRDs(), name)
		if err == nil {
			err = yaml.Unmarshal(text, &crd)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, v := range crd.Spec.Versions {
			if all[v.Name] == nil {
				all[v.Name] = map[string]S{}
			}
			all[v.Name][crd.Spec.Names.Kind] = v.Schema.OpenAPIV3Schema
		}
	}
	return all, nil
}
