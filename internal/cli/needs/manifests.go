package needs

import (
	"encoding/json"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/manifest"
)

// maxWaivers is the most that one PoolGroup takes.
const maxWaivers = 100

// document is one object, in both forms.
type document struct {
	yaml string
	json json.RawMessage
}

// setManifests writes out some remedies. Waivers go in a new PoolGroup, so that applying them touches nothing else.
func (c *catalog) setManifests(fix *Fix, remedies []*remedy) {
	var documents []document
	var waived []*remedy
	for _, r := range remedies {
		switch {
		case r.waiver != nil:
			waived = append(waived, r)
		case r.pdb != nil:
			documents = append(documents, documentOf(r.pdb, pdbSpecOf(r)))
		case r.pool != nil:
			documents = append(documents, documentOf(r.pool, poolSpecOf(r.pool)))
		case r.group != nil:
			documents = append(documents, documentOf(r.group, groupSpec{r.group.Spec, r.group.Spec.Budgets}))
		}
	}
	for some := range slices.Chunk(waived, maxWaivers) {
		var waivers []api.Waiver
		for _, r := range some {
			waivers = append(waivers, *r.waiver)
		}
		group := waiverGroup(c.freeName(groupObject, "safe-to-evict-"+some[0].subject), waivers)
		documents = append(documents, documentOf(group, group.Spec))
	}
	var texts []string
	for _, d := range documents {
		texts = append(texts, d.yaml)
		fix.Objects = append(fix.Objects, d.json)
	}
	fix.Manifests = strings.Join(texts, "---\n")
}

// poolSpec and groupSpec can say budgets: []. kubectl apply leaves a field that is merely missing, unless it has set that itself.
type (
	poolSpec struct {
		api.PoolSpec
		ScaleDown scaleDown `json:"scaleDown"`
	}
	scaleDown struct {
		api.ScaleDown
		Budgets []api.Budget `json:"budgets"`
	}
	groupSpec struct {
		api.PoolGroupSpec
		Budgets []api.Budget `json:"budgets"`
	}
)

func poolSpecOf(p *api.Pool) poolSpec {
	return poolSpec{p.Spec, scaleDown{p.Spec.ScaleDown, p.Spec.ScaleDown.Budgets}}
}

// pdbSpec can say minAvailable: null, by which kubectl apply removes that field whoever has set it.
type pdbSpec struct {
	policyv1.PodDisruptionBudgetSpec
	MinAvailable json.RawMessage `json:"minAvailable,omitempty"`
}

func pdbSpecOf(r *remedy) pdbSpec {
	spec := pdbSpec{PodDisruptionBudgetSpec: r.pdb.Spec}
	if r.pdb.Spec.MinAvailable != nil || r.dropsMinAvailable {
		spec.MinAvailable = must(json.Marshal(r.pdb.Spec.MinAvailable))
	}
	return spec
}

// documentOf writes an object with another spec, as Git would hold it.
func documentOf[S any](obj kube.Object, spec S) document {
	kind, meta := manifest.Header(obj)
	whole := struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     S                 `json:"spec"`
	}{kind, meta, spec}
	lines := strings.Split(string(must(yaml.Marshal(whole))), "\n")
	for i := range lines {
		lines[i] = display.Escape(lines[i])
	}
	return document{yaml: strings.Join(lines, "\n"), json: must(display.JSON(whole))}
}

// must is for the encoding of values that were decoded from JSON.
func must(encoded []byte, err error) []byte {
	utilruntime.Must(err)
	return encoded
}
