package ovh

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

const (
	antiAffinityNodes = 5
	providerIDPrefix  = "openstack:///"
	metalPrefix       = "bm-"

	statusInstalling = "INSTALLING"
	statusDeleting   = "DELETING"
	statusDeleted    = "DELETED"
	statusFailed     = "ERROR"
	statusQuota      = "USER_QUOTA_ERROR"
	statusOutOfStock = "FLAVOR_OUT_OF_STOCK_ERROR"
)

// busyStatuses forbid a write. Resizing, upgrading and error statuses do not:
// a resize is often what ends an error. Nor do unknown ones, which get added.
var busyStatuses = map[string]bool{
	statusDeleting: true, statusDeleted: true, "RESETTING": true, "MAINTENANCE": true,
	"SUSPENDING": true, "SUSPENDED": true, "REOPENING": true, "USER_NODE_SUSPENDED_SERVICE": true,
}

// shrinkingStatuses are those under which a node that looks READY may yet go.
var shrinkingStatuses = map[string]bool{"DOWNSCALING": true, "RESIZING": true, "UPDATING": true, "REDEPLOYING": true}

type poolName struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// nodePool has pointers where a missing field must not pass for a zero.
type nodePool struct {
	poolName
	Flavor            string   `json:"flavor"`
	Status            string   `json:"status"`
	Autoscale         *bool    `json:"autoscale"`
	AntiAffinity      bool     `json:"antiAffinity"`
	MonthlyBilled     bool     `json:"monthlyBilled"`
	DesiredNodes      *int     `json:"desiredNodes"`
	MinNodes          *int     `json:"minNodes"`
	MaxNodes          *int     `json:"maxNodes"`
	AvailabilityZones []string `json:"availabilityZones"`
	Template          struct {
		Metadata struct {
			Labels map[string]string `json:"labels"`
		} `json:"metadata"`
		Spec struct {
			Unschedulable bool        `json:"unschedulable"`
			Taints        []api.Taint `json:"taints"`
		} `json:"spec"`
	} `json:"template"`
}

func (p nodePool) validate() error {
	for _, field := range []struct {
		name    string
		present bool
	}{
		{"id", p.ID != ""}, {"name", p.Name != ""}, {"status", p.Status != ""}, {"autoscale", p.Autoscale != nil},
		{"desiredNodes", p.DesiredNodes != nil}, {"minNodes", p.MinNodes != nil}, {"maxNodes", p.MaxNodes != nil},
	} {
		if !field.present {
			return fmt.Errorf("the reply lacks %s", field.name)
		}
	}
	if min(*p.DesiredNodes, *p.MinNodes, *p.MaxNodes) < 0 {
		return errors.New("the reply has a negative size")
	}
	return nil
}

// healsAfter is how long OVHcloud lets a node be not Ready before it reinstalls or replaces it.
const healsAfter = 10 * time.Minute

// group describes a valid pool, but for its members and template.
func (p nodePool) group() provider.Group {
	g := provider.Group{
		ID: p.ID, Size: *p.DesiredNodes, Min: *p.MinNodes, Max: *p.MaxNodes, Autoscale: *p.Autoscale,
		Failure: shortage(p.Status), Unschedulable: p.Template.Spec.Unschedulable,
		Shrinking: shrinkingStatuses[p.Status], BilledMonthly: p.MonthlyBilled, HealsAfter: healsAfter,
	}
	if p.AntiAffinity {
		g.Max = min(g.Max, antiAffinityNodes)
	}
	switch {
	case *p.Autoscale:
		g.Blocked = &api.Reason{Code: events.CodeProviderAutoscaling, Message: fmt.Sprintf(
			"OVHcloud's own autoscaler manages node pool %q; to hand it over, run sluice takeover, or set autoscale to false: "+
				`kubectl patch nodepools.kube.cloud.ovh.com %[1]q --type merge -p '{"spec":{"autoscale":false}}'`, p.Name)}
	case busyStatuses[p.Status]:
		g.Blocked = &api.Reason{Code: events.CodeProviderBusy, Message: fmt.Sprintf(
			"OVHcloud node pool %q has status %s, and is not resized until that changes", p.Name, p.Status)}
	}
	return g
}

// building returns the members whose installation may rightly take long. OVHcloud also
// calls a machine INSTALLING that will never join, so only the flavor tells them apart.
func (p nodePool) building(f flavor, members []provider.Member) []provider.Member {
	ordinary := f.VCPUs > 0 && f.GPUs == 0 && !strings.HasPrefix(p.Flavor, metalPrefix)
	if ordinary {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(members), func(m provider.Member) bool { return m.State != provider.Creating })
}

func shortage(status string) *api.Reason {
	switch status {
	case statusQuota:
		return &api.Reason{
			Code: events.CodeQuotaExceeded, Message: "the OVHcloud project's quota allows no more machines (" + status + ")",
		}
	case statusOutOfStock:
		return &api.Reason{Code: events.CodeOutOfStock, Message: "OVHcloud has no machine of the pool's flavor (" + status + ")"}
	}
	return nil
}

type node struct {
	ID         string    `json:"id"`
	NodePoolID string    `json:"nodePoolId"`
	Name       string    `json:"name"`
	Status     string    `json:"status"`
	InstanceID string    `json:"instanceId"`
	CreatedAt  time.Time `json:"createdAt"`
	Version    string    `json:"version"`
	// UpToDate is nil if the reply does not say.
	UpToDate *bool `json:"isUpToDate"`
	// DeployedAt stays raw, to tell null (never ran) from absent (not known).
	DeployedAt json.RawMessage `json:"deployedAt"`
}

func (n node) member() provider.Member {
	m := provider.Member{ID: n.ID, Name: n.Name, Created: n.CreatedAt}
	if n.InstanceID != "" {
		m.ProviderID = providerIDPrefix + n.InstanceID
	}
	switch {
	case n.Status == statusDeleting, n.Status == statusDeleted:
		m.State = provider.Deleting
	case string(n.DeployedAt) != "null":
		// A reinstall shows the same statuses as a first build, but the machine may hold pods.
		m.State = provider.Running
		if n.UpToDate != nil && !*n.UpToDate {
			m.Drift = fmt.Sprintf("OVHcloud reports its version, %.40q, as not up to date", n.Version)
		}
	case n.Status == statusInstalling:
		m.State = provider.Creating
	case shortage(n.Status) != nil:
		m.State, m.Failure = provider.Failed, shortage(n.Status)
	case n.Status == statusFailed && n.InstanceID == "":
		m.State = provider.Failed
		m.Failure = &api.Reason{
			Code: events.CodeResizeFailed, Message: "OVHcloud could not build the machine (" + statusFailed + ")",
		}
	}
	return m
}
