package handover

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/kube"
)

// A GitOps sync gives a stopped autoscaler its replicas back, and scaling it down again
// would only make the two take turns. So a takeover also takes its leader-election
// Lease, which no manifest describes: pods that come back wait for it, and do nothing.

const (
	// leaseSeconds is how long the autoscaler waits, from when it last saw the Lease
	// change. If Sluice is gone for that long, the cluster gets its old autoscaler back.
	leaseSeconds = 300
	// renewAfter is less than the minute after which the plan asks for another pass.
	renewAfter = 30 * time.Second
)

// commandOf is a digest of all that decides which Lease a Deployment's pods wait for, if any.
func commandOf(d *appsv1.Deployment) string {
	var commands []corev1.Container
	for _, c := range d.Spec.Template.Spec.Containers {
		commands = append(commands, corev1.Container{Command: c.Command, Args: c.Args, Env: c.Env})
	}
	text, _ := json.Marshal(commands) // API types always encode
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:8])
}

// leaseOf returns nil if the autoscaler was not seen to use one of the Leases.
func leaseOf(a api.Autoscaler, leases []coordinationv1.Lease) *coordinationv1.Lease {
	i := slices.IndexFunc(leases, func(l coordinationv1.Lease) bool { return l.Namespace == a.LeaseNamespace })
	if i < 0 {
		return nil
	}
	return &leases[i]
}

// eachLease calls f for each of these autoscalers that has a Lease.
func (d *Driver) eachLease(
	ctx context.Context, autoscalers []api.Autoscaler, f func(api.Autoscaler, *coordinationv1.Lease) error,
) error {
	if !slices.ContainsFunc(autoscalers, func(a api.Autoscaler) bool { return a.LeaseNamespace != "" }) {
		return nil
	}
	leases, err := drain.Leases(ctx, d.Client)
	if err != nil {
		return err
	}
	var errs []error
	for _, a := range autoscalers {
		if lease := leaseOf(a, leases); lease != nil {
			errs = append(errs, f(a, lease))
		}
	}
	return errors.Join(errs...)
}

// writeLease patches a Lease, unless it has changed since it was read.
func (d *Driver) writeLease(ctx context.Context, lease *coordinationv1.Lease, spec string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":%s}`, lease.ResourceVersion, spec)
	if err := d.Client.Patch(ctx, kube.Leases, lease.Namespace, lease.Name, patch, lease); err != nil {
		return fmt.Errorf("write Lease %s/%s: %w", lease.Namespace, lease.Name, err)
	}
	return nil
}

func (d *Driver) holdLease(ctx context.Context, lease *coordinationv1.Lease) error {
	now := d.now().UTC().Format(metav1.RFC3339Micro)
	spec := fmt.Sprintf(`{"holderIdentity":%q,"leaseDurationSeconds":%d,"renewTime":%q}`, drain.LeaseHolder, leaseSeconds, now)
	return d.writeLease(ctx, lease, spec)
}

// takeLeases follows the guard, which has seen them lapse.
func (s *step) takeLeases(ctx context.Context) error {
	return s.eachLease(ctx, s.spec.Autoscalers, func(_ api.Autoscaler, lease *coordinationv1.Lease) error {
		return s.holdLease(ctx, lease)
	})
}

func (s *step) freeLeases(ctx context.Context) error {
	return s.eachLease(ctx, s.spec.Autoscalers, func(_ api.Autoscaler, lease *coordinationv1.Lease) error {
		if !drain.HeldBySluice(lease) {
			return nil
		}
		return s.writeLease(ctx, lease, `{"holderIdentity":null,"leaseDurationSeconds":null,"renewTime":null}`)
	})
}

// KeepOnStandby returns the keys of those autoscalers that right now wait for a Lease
// which Sluice holds, and renews these Leases. The keys hold in spite of an error.
// An autoscaler whose command has changed may elect no leader, so it is not among them.
func (d *Driver) KeepOnStandby(ctx context.Context, autoscalers []api.Autoscaler) ([]string, error) {
	var keys []string
	err := d.eachLease(ctx, autoscalers, func(a api.Autoscaler, lease *coordinationv1.Lease) error {
		if !drain.HeldBySluice(lease) {
			return nil
		}
		live := &appsv1.Deployment{}
		if err := d.Client.Get(ctx, kube.Deployments, a.Namespace, a.Name, live); err != nil {
			return fmt.Errorf("read Deployment %s: %w", a.Key(), err)
		}
		if commandOf(live) != a.Command {
			return nil
		}
		keys = append(keys, a.Key())
		if renewed := lease.Spec.RenewTime; renewed != nil && d.now().Sub(renewed.Time) < renewAfter {
			return nil
		}
		return d.holdLease(ctx, lease)
	})
	return keys, err
}
