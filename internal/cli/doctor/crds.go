package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/deploy"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/kube"
)

const applyCRDs = "apply the CRDs of this version, which helm upgrade leaves alone: " + kube.ApplyCRDs

// schema is the part of a schema by which an older CRD refuses what this binary writes.
type schema struct {
	Properties map[string]*schema `json:"properties"`
	Items      *schema            `json:"items"`
	Enum       []string           `json:"enum"`
}

// crds goes by the published OpenAPI document, which needs no permission to read CRDs.
func (e *exam) crds(ctx context.Context) {
	own, err := deploy.Schemas[*schema]()
	if err != nil {
		e.unknown("crds", err)
		return
	}
	wanted := own[api.GroupVersion.Version]
	served, err := kube.Document[struct {
		Components struct {
			Schemas map[string]*schema `json:"schemas"`
		} `json:"components"`
	}](ctx, e.Client, "/openapi/v3/apis/"+api.GroupVersion.String())
	if err != nil && !apierrors.IsNotFound(err) {
		e.unknown("crds", err)
		return
	}
	before := e.report.Failures
	var absent []string
	for _, kind := range slices.Sorted(maps.Keys(wanted)) {
		have := served.Components.Schemas["dev.sluice."+api.GroupVersion.Version+"."+kind]
		if have == nil {
			absent = append(absent, kind)
		} else if lacks := wanted[kind].missingFrom(have, ""); len(lacks) > 0 {
			e.add("crds", Fail, fmt.Sprintf("the %s CRD is older than this binary: it lacks %s", kind, some(lacks)), applyCRDs)
		}
	}
	if len(absent) > 0 {
		e.add("crds", Fail, "not installed: "+strings.Join(absent, ", "), applyCRDs)
	}
	if e.report.Failures == before {
		e.add("crds", OK, fmt.Sprintf("all %d are installed, with every field that this binary knows", len(wanted)), "")
	}
}

// missingFrom returns the fields and values of s that have lacks.
func (s *schema) missingFrom(have *schema, path string) (lacks []string) {
	switch {
	case s == nil:
		return nil
	case have == nil:
		return []string{path}
	}
	for _, value := range s.Enum {
		if len(have.Enum) > 0 && !slices.Contains(have.Enum, value) {
			lacks = append(lacks, path+"="+value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		lacks = append(lacks, s.Properties[name].missingFrom(have.Properties[name], path+"."+name)...)
	}
	return append(lacks, s.Items.missingFrom(have.Items, path+"[]")...)
}

func some(names []string) string { return display.Some(names, 8) }
