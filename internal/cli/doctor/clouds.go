package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/registry"
)

// clouds checks this process's credentials where it has any, and the replicas' by what they recorded. The two may differ.
func (e *exam) clouds(ctx context.Context) {
	before := len(e.report.Findings)
	if e.SettingsErr != nil {
		e.add("credentials", Fail, e.SettingsErr.Error(), "correct that setting (docs/reference/settings.md)")
	}
	named := map[api.Cloud][]*api.Pool{}
	for cloud := range e.Clouds {
		if !registry.Of(cloud).Implicit {
			named[cloud] = nil
		}
	}
	for _, p := range e.pools {
		if cloud := p.Spec.Provider.Cloud(); cloud != "" {
			named[cloud] = append(named[cloud], p)
		}
	}
	for _, cloud := range slices.Sorted(maps.Keys(named)) {
		e.recorded(cloud, named[cloud])
		if e.Clouds[cloud] != nil {
			e.ask(ctx, cloud, named[cloud])
		}
	}
	if len(e.report.Findings) == before {
		e.add("credentials", Skip, "no cloud is configured here, and no Pool names one", "")
	}
}

// ask only reads, so it cannot show that the credentials may resize.
func (e *exam) ask(ctx context.Context, cloud api.Cloud, pools []*api.Pool) {
	p, nodes, before := e.Clouds[cloud], provider.NodesOf(e.nodes), len(e.report.Findings)
	verifier, byGroup := p.(provider.GroupVerifier)
	if !byGroup {
		if err := p.Verify(ctx, nodes); err != nil {
			e.refused(cloud, string(cloud), provider.CodeOf(err, events.CodeProviderUnavailable), err.Error())
			return
		}
	}
	for _, pool := range pools {
		group, err := provider.ReadWhole(ctx, p, pool.Spec.Provider, nodes, nil)
		if byGroup && err == nil {
			err = verifier.VerifyGroup(ctx, group, nodes)
		}
		if err != nil {
			e.refused(cloud, "pool "+pool.Name, provider.CodeOf(err, events.CodeProviderUnavailable), err.Error())
		} else {
			e.blocked[pool.Name], e.growOnly[pool.Name] = group.Blocked, group.GrowOnly
		}
	}
	if len(e.report.Findings) == before {
		e.add("credentials", OK,
			fmt.Sprintf("%s: the credentials here can read the cluster and its Pools' groups (%d)", cloud, len(pools)), "")
		e.add("identity", OK, string(cloud)+": the cluster configured here holds this cluster's Nodes", "")
	}
}

func (e *exam) recorded(cloud api.Cloud, pools []*api.Pool) {
	before := len(e.report.Findings)
	var unread []string
	oldest := e.Now
	for _, pool := range pools {
		var g *api.Group
		if e.ledger != nil {
			g = e.ledger.Spec.Group(pool.Spec.Provider.Key())
		}
		switch about := "pool " + pool.Name + ", as the replicas recorded"; {
		case g == nil || g.Outage == nil && !g.Known():
			unread = append(unread, pool.Name)
		case g.Outage != nil:
			e.refused(cloud, about, g.Outage.Reason.Code, g.Outage.Reason.Message)
		case g.Reading.Blocked != nil && g.Reading.Blocked.Code == events.CodeWrongCluster:
			e.refused(cloud, about, events.CodeWrongCluster, g.Reading.Blocked.Message)
		default:
			e.blocked[pool.Name], oldest = g.Reading.Blocked, api.Earliest(oldest, g.Reading.At.Time)
			e.growOnly[pool.Name] = g.Reading.GrowOnly
		}
	}
	if len(unread) > 0 {
		e.add("credentials", Warn, fmt.Sprintf("%s: no replica has read %s yet", cloud, some(unread)),
			"see that sluice serve runs, and gets ticks")
	}
	if len(pools) > 0 && len(e.report.Findings) == before {
		e.add("credentials", OK,
			fmt.Sprintf("%s: the replicas' credentials have read every group since %s", cloud, display.When(oldest, e.Now)), "")
		e.add("identity", OK, string(cloud)+": the replicas' cluster holds this cluster's Nodes", "")
	}
}

func (e *exam) refused(cloud api.Cloud, about string, code events.Code, message string) {
	message = about + ": " + message
	r := registry.Of(cloud)
	switch code {
	case events.CodeWrongCluster:
		e.add("identity", Fail, message, "check "+r.Cluster+", and that the kubeconfig is for the same cluster")
	case events.CodeGroupNotFound:
		e.add("pools", Fail, message, "delete the Pool, and make one for a group that sluice discover lists")
	case events.CodeRateLimited:
		e.add("credentials", Warn, message, "wait; if it lasts, look for another client with these credentials")
	case events.CodeProviderNotConfigured:
		e.add("credentials", Fail, message, "give the replicas "+r.Cluster+", and "+r.Credentials)
	case events.CodeUnauthorized:
		e.add("credentials", Fail, message, "check "+r.Credentials)
	default:
		e.add("credentials", Fail, message, "check the network and the provider's health, and "+r.Credentials)
	}
}
