package doctor

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// otherAutoscalers only warns while Sluice observes: a trial runs beside the old autoscaler.
func (e *exam) otherAutoscalers(ctx context.Context) {
	before := len(e.report.Findings)
	found := func(beside []*api.Pool, message, fix string) {
		if slices.ContainsFunc(beside, func(p *api.Pool) bool { return p.Spec.Mode != api.ModeObserve }) {
			e.add("rivals", Fail, message, fix)
		} else {
			e.add("rivals", Warn, message+" (harmless in mode Observe)", fix)
		}
	}
	if _, err := e.Client.ListAll(ctx, kube.Deployments, func(obj kube.Object) {
		d := snapshot.DeploymentOf(obj.(*appsv1.Deployment))
		key := d.Namespace + "/" + d.Name
		switch {
		case e.ledger != nil && slices.Contains(e.ledger.Spec.Standby, key):
			e.add("rivals", Warn, "Deployment "+key+" runs again, but waits for the Lease that Sluice holds",
				"set its replicas to 0 in Git")
		case d.Autoscaler && !d.Ignored && d.Replicas+d.Reported > 0:
			found(e.pools, "Deployment "+key+" runs a Cluster Autoscaler",
				"run sluice takeover, or annotate it "+api.IgnoreAnnotation+"=true if it serves none of these pools")
		}
	}); err != nil {
		e.unknown("rivals", err)
	}
	leases, err := drain.OtherAutoscalers(ctx, e.Client, e.Now)
	if err != nil {
		e.unknown("rivals", err)
	}
	for _, l := range leases {
		found(e.pools,
			fmt.Sprintf("a Cluster Autoscaler (%.100q) is renewing Lease %s/%s", l.Holder, l.Namespace, drain.AutoscalerLease),
			"run sluice takeover, or stop it where it runs, or annotate the Lease "+api.IgnoreAnnotation+"=true")
	}
	for _, p := range e.pools {
		if r := e.blocked[p.Name]; r != nil && r.Code == events.CodeProviderAutoscaling {
			found([]*api.Pool{p}, "pool "+p.Name+": "+r.Message, "turn the provider's own scaling off for this group")
		}
	}
	if len(e.report.Findings) == before {
		e.add("rivals", OK, "no other autoscaler was found", "")
	}
	for _, p := range e.pools {
		if r := e.blocked[p.Name]; r != nil && r.Code == events.CodeProviderBusy {
			e.add("pools", Warn, "pool "+p.Name+": "+r.Message, "wait, or end that state at the provider")
		} else if r != nil && r.Code != events.CodeProviderAutoscaling {
			e.add("pools", Fail, "pool "+p.Name+": "+r.Message, "correct the group at the provider, or delete the Pool")
		}
		if r := e.growOnly[p.Name]; api.NeverShrinks(r) && p.Spec.Mode != api.ModeGrowOnly {
			e.add("pools", Warn, "pool "+p.Name+": "+r.Message, "if that will do, set the Pool's mode to GrowOnly")
		}
	}
}
