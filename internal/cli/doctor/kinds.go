package doctor

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
)

// optionalKinds finds those that the cluster does not serve, for which the replicas need no permission.
func (e *exam) optionalKinds(ctx context.Context) {
	var served []string
	e.unserved = map[*kube.Kind]bool{}
	for _, kind := range cluster.Kinds {
		if !kind.Optional {
			continue
		}
		name := strings.TrimSuffix(kind.Resource+"."+kind.GroupVersion.Group, ".")
		switch err := e.Client.Probe(ctx, kind); {
		case apierrors.IsNotFound(err):
			e.unserved[kind] = true
		case apierrors.IsForbidden(err): // the check of permissions tells whether the replicas may
		case err != nil:
			e.add("kinds", Fail, name+" cannot be listed, so no node is removed for a saving: "+err.Error(),
				"mend its CRD or conversion webhook, or delete the CRD")
		default:
			served = append(served, name)
		}
	}
	if len(served) > 0 {
		e.add("kinds", OK, "of the optional kinds, the cluster serves "+strings.Join(served, ", "), "")
	}
}
