package doctor

import (
	"context"
	"fmt"

	"sluice.dev/sluice/internal/kube"
)

// steering checks that an account may nominate pods, where it is to.
func (e *exam) steering(ctx context.Context, a Account) {
	if !e.Steers {
		return
	}
	allowed, err := e.allowed(ctx, a, &permission{Verb: "patch", Resource: kube.Pods.Resource, Subresource: "status"})
	switch {
	case err != nil:
		e.unknown("steering", err)
	case allowed:
		e.add("steering", OK, fmt.Sprintf("%s may nominate pods to their nodes", a), "")
	default:
		e.add("steering", Fail, fmt.Sprintf("SLUICE_STEER is on, but %s may not patch pods/status", a),
			"upgrade the chart with steer=true, or unset SLUICE_STEER")
	}
}
