package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/kube"
)

const (
	serverLabels    = "app.kubernetes.io/name=sluice,app.kubernetes.io/component=server"
	parallelReviews = 8
)

// Account is a ServiceAccount. The zero value stands for the caller.
type Account struct{ Namespace, Name string }

func (a Account) String() string {
	if a.Name == "" {
		return "the caller"
	}
	return "ServiceAccount " + a.Namespace + "/" + a.Name
}

func (a Account) user() string { return "system:serviceaccount:" + a.Namespace + ":" + a.Name }

type permission = authorizationv1.ResourceAttributes

// needed lists what a replica does, leaving out the steps of a handover, which the commands can take.
func (e *exam) needed() (permissions []permission) {
	need := func(verbs, subresource, name string, kinds ...*kube.Kind) {
		for _, kind := range kinds {
			if e.unserved[kind] {
				continue
			}
			for verb := range strings.FieldsSeq(verbs) {
				permissions = append(permissions, permission{
					Verb: verb, Group: kind.GroupVersion.Group, Resource: kind.Resource, Subresource: subresource, Name: name,
				})
			}
		}
	}
	need("list watch", "", "", cluster.Kinds...)
	need("get", "", "", kube.Nodes, kube.Pods, kube.Deployments, kube.Pools, kube.PoolGroups)
	need("get", "", "", kube.ReplicaSets, kube.ReplicationControllers, kube.StatefulSets, kube.Jobs)
	need("get update", "", api.LedgerName, kube.Ledgers)
	need("get update", "", api.HistoryName, kube.Histories)
	need("create", "", "", kube.Ledgers, kube.Histories, kube.Events, kube.PDBs)
	need("update", "status", "", kube.Pools, kube.PoolGroups)
	need("patch", "status", "", kube.ProvisioningRequests, kube.CapacityBuffers)
	need("patch", "", "", kube.Nodes)
	need("create", "eviction", "", kube.Pods)
	need("delete", "", "", kube.PDBs)
	need("list patch", "", drain.AutoscalerLease, kube.Leases)
	if slices.ContainsFunc(e.pools, func(p *api.Pool) bool { return p.Spec.Provider.Magnum != nil }) {
		need("delete", "", "", kube.Nodes)
	}
	if e.ReviewsTokens {
		need("create", "", "", kube.TokenReviews, kube.AccessReviews)
	}
	return permissions
}

func (e *exam) permissions(ctx context.Context) {
	accounts, err := e.accounts(ctx)
	if err != nil {
		e.unknown("rbac", err)
	}
	for _, a := range accounts {
		needed := e.needed()
		lacks, err := e.lacking(ctx, a, needed)
		fix := "grant that in the ClusterRole bound to it, or upgrade the chart to this version"
		if a.Name == "" {
			fix = "grant that, or if the replicas run as someone else, pass --service-account NAMESPACE/NAME"
		}
		switch {
		case err != nil:
			e.add("rbac", Warn, fmt.Sprintf("the permissions of %s were not checked: %v", a, err),
				"run doctor in a replica's pod, with kubectl exec")
		case len(lacks) > 0:
			e.add("rbac", Fail, fmt.Sprintf("%s may not %s", a, strings.Join(lacks, ", ")), fix)
		default:
			e.add("rbac", OK, fmt.Sprintf("%s has all %d permissions that a replica needs", a, len(needed)), "")
		}
		if err == nil {
			e.restarts(ctx, a)
			e.steering(ctx, a)
		}
	}
}

// accounts falls back on the caller, who in a replica's pod may not list them.
func (e *exam) accounts(ctx context.Context) (all []Account, err error) {
	if e.Account.Name != "" {
		return []Account{e.Account}, nil
	}
	list := &corev1.ServiceAccountList{}
	err = e.Client.List(ctx, kube.ServiceAccounts, metav1.ListOptions{LabelSelector: serverLabels}, list)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	for i := range list.Items {
		all = append(all, Account{list.Items[i].Namespace, list.Items[i].Name})
	}
	if len(all) == 0 {
		all = []Account{{}}
	}
	return all, nil
}

func (e *exam) lacking(ctx context.Context, a Account, needed []permission) ([]string, error) {
	lacks := make([]string, len(needed))
	reviews, ctx := errgroup.WithContext(ctx)
	reviews.SetLimit(parallelReviews)
	for i, r := range needed {
		reviews.Go(func() error {
			allowed, err := e.allowed(ctx, a, &r)
			if !allowed {
				lacks[i] = r.Verb + " " +
					strings.TrimSuffix(strings.TrimSuffix(r.Resource+"."+r.Group, ".")+"/"+r.Subresource, "/")
			}
			return err
		})
	}
	err := reviews.Wait()
	return slices.DeleteFunc(lacks, func(text string) bool { return text == "" }), err
}

func (e *exam) allowed(ctx context.Context, a Account, r *permission) (bool, error) {
	if a.Name == "" {
		review := &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: r},
		}
		err := e.Client.Create(ctx, kube.SelfAccessReviews, review, review)
		return review.Status.Allowed, err
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: r, User: a.user(),
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + a.Namespace, "system:authenticated"},
	}}
	err := e.Client.Create(ctx, kube.AccessReviews, review, review)
	return review.Status.Allowed, err
}
