package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

const (
	// AutoscalerLease is the name of the Cluster Autoscaler's leader-election Lease.
	AutoscalerLease = "cluster-autoscaler"
	// LeaseHolder is the name under which Sluice holds that Lease after a takeover.
	LeaseHolder = "sluice-takeover"
	// LeaseMargin is added to a Lease's duration, for clock skew and a standby's takeover.
	LeaseMargin = 15 * time.Second
	// defaultLeaseSeconds is the Cluster Autoscaler's own default.
	defaultLeaseSeconds = 15
)

// OtherAutoscaler is a Cluster Autoscaler that is known by its Lease. It may run outside the cluster.
type OtherAutoscaler struct {
	// Namespace is the Lease's, and Holder who renewed it.
	Namespace, Holder string
	// Until is when it counts as stopped unless it renews the Lease.
	Until time.Time
}

// String names the Lease, and says how to be rid of it.
func (r OtherAutoscaler) String() string {
	return fmt.Sprintf("a Cluster Autoscaler (%.100q) is renewing Lease %s/%s: "+
		"stop it, or annotate the Lease %s=true if it serves none of these pools",
		r.Holder, r.Namespace, AutoscalerLease, api.IgnoreAnnotation)
}

// OtherAutoscalers reads live which Cluster Autoscalers have renewed their Lease lately. The
// holder's name proves nothing, because one that exits does not release its Lease.
// A Lease does not count if it, or a Deployment beside it, has [api.IgnoreAnnotation].
func OtherAutoscalers(ctx context.Context, client *kube.Client, now time.Time) ([]OtherAutoscaler, error) {
	leases, err := Leases(ctx, client)
	if err != nil {
		return nil, err
	}
	var others []OtherAutoscaler
	for i := range leases {
		lease := &leases[i]
		if lease.Spec.RenewTime == nil || ignored(lease) || HeldBySluice(lease) {
			continue
		}
		duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, defaultLeaseSeconds)) * time.Second
		until := lease.Spec.RenewTime.Add(duration + LeaseMargin)
		if !now.Before(until) {
			continue
		}
		beside := &appsv1.DeploymentList{}
		if err := client.List(ctx, kube.Deployments, where("metadata.namespace", lease.Namespace), beside); err != nil {
			return nil, fmt.Errorf("list the Deployments in namespace %s: %w", lease.Namespace, err)
		}
		if !slices.ContainsFunc(beside.Items, func(d appsv1.Deployment) bool { return ignored(&d) }) {
			others = append(others, OtherAutoscaler{
				Namespace: lease.Namespace, Holder: ptr.Deref(lease.Spec.HolderIdentity, ""), Until: until,
			})
		}
	}
	return others, nil
}

// ErrOtherAutoscaler means that a Cluster Autoscaler holds its Lease.
var ErrOtherAutoscaler = errors.New("another autoscaler may be resizing the pool")

// ConfirmNoOtherAutoscaler returns nil only if no Cluster Autoscaler holds its Lease. A plan
// sees those that run in this cluster; the Lease also shows one that runs elsewhere.
func (d Drainer) ConfirmNoOtherAutoscaler(ctx context.Context, now time.Time) error {
	others, err := OtherAutoscalers(ctx, d.Client, now)
	if len(others) > 0 {
		return fmt.Errorf("%w: %s", ErrOtherAutoscaler, others[0])
	}
	return err
}

// Leases lists the Cluster Autoscaler's Leases in all namespaces.
func Leases(ctx context.Context, client *kube.Client) ([]coordinationv1.Lease, error) {
	leases := &coordinationv1.LeaseList{}
	if err := client.List(ctx, kube.Leases, where(metav1.ObjectNameField, AutoscalerLease), leases); err != nil {
		return nil, fmt.Errorf("list the Leases named %s: %w", AutoscalerLease, err)
	}
	return leases.Items, nil
}

// HeldBySluice reports whether no autoscaler has had the Lease since a takeover.
func HeldBySluice(lease *coordinationv1.Lease) bool {
	return ptr.Deref(lease.Spec.HolderIdentity, "") == LeaseHolder
}

func ignored(obj metav1.Object) bool { return api.Permits(obj.GetAnnotations(), api.IgnoreAnnotation) }

func where(field, value string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(field, value).String()}
}
