package needs

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/kube"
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
			documents = append(documents, manifestOf(r.pdb, pdbSpecOf(r)))
		case r.pool != nil:
			documents = append(documents, manifestOf(r.pool, poolSpecOf(r.pool)))
		case r.group != nil:
			documents = append(documents, manifestOf(r.group, groupSpec{r.group.Spec, r.group.Spec.Budgets}))
		}
	}
	for some := range slices.Chunk(waived, maxWaivers) {
		var waivers []api.Waiver
		for _, r := range some {
			waivers = append(waivers, *r.waiver)
		}
		group := waiverGroup(c.freeName(groupObject, "safe-to-evict-"+some[0].subject), waivers)
		documents = append(documents, manifestOf(group, group.Spec))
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

// manifestOf writes an object as Git would hold it. It has all labels and annotations, since kubectl apply
// removes those that an earlier manifest had and this one lacks.
func manifestOf[S any](obj kube.Object, spec S) document {
	kind := kube.KindOf(obj)
	annotations := maps.Clone(obj.GetAnnotations())
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	manifest := struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     S                 `json:"spec"`
	}{
		metav1.TypeMeta{APIVersion: kind.GroupVersion.String(), Kind: kind.Name},
		metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), Labels: obj.GetLabels(), Annotations: annotations},
		spec,
	}
	lines := strings.Split(string(must(yaml.Marshal(manifest))), "\n")
	for i := range lines {
		lines[i] = display.Escape(lines[i])
	}
	return document{yaml: strings.Join(lines, "\n"), json: must(display.JSON(manifest))}
}

// must is for the encoding of values that were decoded from JSON.
func must(encoded []byte, err error) []byte {
	utilruntime.Must(err)
	return encoded
}
