package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/kube"
)

// restartPolicy names the chart's ValidatingAdmissionPolicy, and its binding.
const restartPolicy = "sluice-restart"

// restarts checks that an account may patch Deployments only if the policy confines that.
func (e *exam) restarts(ctx context.Context, a Account) {
	const fix = "upgrade the chart with restartDeployments=true, on a cluster that serves ValidatingAdmissionPolicies"
	patch := &permission{Verb: "patch", Group: kube.Deployments.GroupVersion.Group, Resource: kube.Deployments.Resource}
	allowed, err := e.allowed(ctx, a, patch)
	if err != nil {
		e.unknown("restarts", err)
		return
	}
	if !allowed {
		e.add("restarts", Warn, fmt.Sprintf("%s may not restart Deployments, so a lone replica keeps its node, "+
			"or is evicted where the node must go", a), fix+"; or set spec.eviction.startFirst: false in the Pools")
		return
	}
	gap, err := e.policyGap(ctx, a)
	switch {
	case err != nil:
		e.unknown("restarts", err)
	case gap == "":
		e.add("restarts", OK, fmt.Sprintf("%s may restart Deployments, and policy %s confines that", a, restartPolicy), "")
	case a.Name == "":
		// The caller may be an administrator, and no replica.
		e.add("restarts", Warn, "the caller may change any Deployment at will: "+gap, fix)
	default:
		e.add("restarts", Fail, fmt.Sprintf("%s may change any Deployment at will: %s", a, gap), fix+"; or take the permission away")
	}
}

// policyGap says why the policy does not hold for an account, or returns "". It does not judge the policy's expressions.
func (e *exam) policyGap(ctx context.Context, a Account) (string, error) {
	const path = "/apis/admissionregistration.k8s.io/v1/"
	policy, err := kube.Document[admissionv1.ValidatingAdmissionPolicy](ctx, e.Client,
		path+"validatingadmissionpolicies/"+restartPolicy)
	if apierrors.IsNotFound(err) {
		return "there is no ValidatingAdmissionPolicy " + restartPolicy, nil
	} else if err != nil {
		return "", err
	}
	binding, err := kube.Document[admissionv1.ValidatingAdmissionPolicyBinding](ctx, e.Client,
		path+"validatingadmissionpolicybindings/"+restartPolicy)
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	namesAccount := func(c admissionv1.MatchCondition) bool { return strings.Contains(c.Expression, "'"+a.user()+"'") }
	switch bound := binding.Spec; {
	case bound.PolicyName != restartPolicy || !slices.Contains(bound.ValidationActions, admissionv1.Deny):
		return "no binding makes policy " + restartPolicy + " deny anything", nil
	case bound.MatchResources != nil:
		return "the binding of policy " + restartPolicy + " covers only some Deployments", nil
	case a.Name != "" && !slices.ContainsFunc(policy.Spec.MatchConditions, namesAccount):
		return "policy " + restartPolicy + " is for another account", nil
	}
	return "", nil
}
