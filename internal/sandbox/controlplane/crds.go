package controlplane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

const crdTimeout = time.Minute

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// definition is the part of a CustomResourceDefinition that says whether it is usable.
type definition struct {
	Spec struct {
		Group string `json:"group"`
		Names struct {
			Plural string `json:"plural"`
		} `json:"names"`
		Versions []struct {
			Name   string `json:"name"`
			Served bool   `json:"served"`
		} `json:"versions"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// InstallCRDs applies the CustomResourceDefinitions in every *.yaml file of
// files, at any depth, and waits until each is established and served.
func (p *Plane) InstallCRDs(ctx context.Context, files fs.FS) error {
	crds, err := readCRDs(files)
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(p.Config())
	if err != nil {
		return fmt.Errorf("install CRDs: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, crdTimeout)
	defer cancel()
	for _, crd := range crds {
		options := metav1.ApplyOptions{FieldManager: "sluice-sandbox", Force: true}
		if _, err := client.Resource(crdResource).Apply(ctx, crd.GetName(), crd, options); err != nil {
			return fmt.Errorf("apply CRD %s: %w", crd.GetName(), err)
		}
	}
	for _, crd := range crds {
		for {
			err := checkServed(ctx, client, crd.GetName())
			if err == nil {
				break
			}
			select {
			case <-ctx.Done():
				return fmt.Errorf("wait for CRD %s: %w; last check: %w", crd.GetName(), ctx.Err(), err)
			case <-time.After(50 * time.Millisecond):
			}
		}
	}
	return nil
}

func readCRDs(files fs.FS) ([]*unstructured.Unstructured, error) {
	var crds []*unstructured.Unstructured
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Ext(name) != ".yaml" {
			return err
		}
		data, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data))
		for {
			crd := &unstructured.Unstructured{}
			switch err := decoder.Decode(&crd.Object); {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return fmt.Errorf("%s: %w", name, err)
			case len(crd.Object) == 0:
			case crd.GetKind() != "CustomResourceDefinition":
				return fmt.Errorf("%s holds a %q, not a CustomResourceDefinition", name, crd.GetKind())
			default:
				crds = append(crds, crd)
			}
		}
	})
	if err == nil && len(crds) == 0 {
		err = errors.New("no *.yaml file holds one")
	}
	if err != nil {
		return nil, fmt.Errorf("read CRDs: %w", err)
	}
	return crds, nil
}

func checkServed(ctx context.Context, client dynamic.Interface, name string) error {
	object, err := client.Resource(crdResource).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	var crd definition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd); err != nil {
		return err
	}
	if !meta.IsStatusConditionTrue(crd.Status.Conditions, "Established") {
		return errors.New("it is not established")
	}
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		resource := schema.GroupVersionResource{Group: crd.Spec.Group, Version: version.Name, Resource: crd.Spec.Names.Plural}
		if _, err := client.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
			return err
		}
	}
	return nil
}
