package magnum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/reason"
)

// The minor microversions that matter.
const (
	hasNodeGroups = 9
	allowsZero    = 10
)

const (
	statusUpdating = "UPDATE_IN_PROGRESS"
	statusFailed   = "UPDATE_FAILED"
	// unlimited stands for a maximum of null or 0.
	unlimited = math.MaxInt32
)

type cluster struct {
	Name    string `json:"name"`
	Status  string `json:"status"`
	StackID string `json:"stack_id"`
	// ClusterID takes the place of StackID from microversion 1.13.
	ClusterID       string   `json:"cluster_id"`
	Workers         int      `json:"node_count"`
	Labels          labels   `json:"labels"`
	NodeAddresses   []string `json:"node_addresses"`
	MasterAddresses []string `json:"master_addresses"`
	// SkippedLabels are those of its template that it does not set itself.
	SkippedLabels labels `json:"labels_skipped"`

	// minor is the microversion in force.
	minor int
}

func (c cluster) identity() identity {
	return identity{name: c.Name, stack: cmp.Or(c.StackID, c.ClusterID)}
}

// nodeGroup is a group's detail. In a list, only its UUID and name are to be trusted.
// gophercloud's own type lacks the newer fields, and reads a missing count as 0.
type nodeGroup struct {
	UUID          string            `json:"uuid"`
	Name          string            `json:"name"`
	StackID       string            `json:"stack_id"`
	Role          string            `json:"role"`
	IsDefault     bool              `json:"is_default"`
	Flavor        string            `json:"flavor_id"`
	Image         string            `json:"image_id"`
	Count         *int              `json:"node_count"`
	Min           int               `json:"min_node_count"`
	Max           int               `json:"max_node_count"`
	Status        string            `json:"status"`
	StatusReason  string            `json:"status_reason"`
	Labels        labels            `json:"labels"`
	NodeAddresses []string          `json:"node_addresses"`
	NodeLabels    map[string]string `json:"node_labels"`
	NodeTaints    []api.Taint       `json:"node_taints"`
}

// labels are settings of the driver, not Kubernetes labels.
type labels struct {
	AutoScaling    scalar `json:"auto_scaling_enabled"`
	AutoHealing    scalar `json:"auto_healing_enabled"`
	Healer         scalar `json:"auto_healing_controller"`
	Zone           scalar `json:"availability_zone"`
	BootVolumeSize scalar `json:"boot_volume_size"`
}

// scalar is a string, number or boolean as text: Magnum keeps a label as it was given.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if string(data) != "null" {
		*s = scalar(strings.TrimSpace(strings.Trim(string(data), `"`)))
	}
	return nil
}

func (s scalar) isTrue() bool {
	switch strings.ToLower(string(s)) {
	case "true", "t", "yes", "y", "on", "1":
		return true
	}
	return false
}

func (p *Provider) clusterPath() string { return "clusters/" + url.PathEscape(p.cfg.Cluster) }

func (p *Provider) readCluster(ctx context.Context) (cluster, error) {
	c, header, err := get[cluster](ctx, p.client, serviceMagnum, p.clusterPath())
	switch {
	case statusOf(err) == http.StatusNotFound:
		return c, fmt.Errorf("%w: %s does not exist; %s: %w", provider.ErrWrongCluster, p.cfg, checkSettings, err)
	case statusOf(err) == http.StatusForbidden:
		return c, fmt.Errorf("read %s: %w; from Magnum 18, the credentials need the role reader as well as member", p.cfg, err)
	case err != nil:
		return c, fmt.Errorf("read %s: %w", p.cfg, err)
	case c.Status == "":
		return c, fmt.Errorf("read %s: the reply lacks a status", p.cfg)
	}
	// The service's name in this header changed with release 22.
	version := header.Get("OpenStack-API-Version")
	if _, err := fmt.Sscanf(version[strings.LastIndex(version, " ")+1:], "1.%d", &c.minor); err != nil {
		return c, fmt.Errorf("read %s: the reply's OpenStack-API-Version header names no microversion 1.x", p.cfg)
	}
	p.identity.Store(new(c.identity()))
	return c, nil
}

func (p *Provider) readGroup(ctx context.Context, name string) (g nodeGroup, err error) {
	if !isSegment(name) {
		return g, fmt.Errorf("%w: %q cannot be asked for by name", provider.ErrNotFound, name)
	}
	g, _, err = get[nodeGroup](ctx, p.client, serviceMagnum, p.clusterPath()+"/nodegroups/"+url.PathEscape(name))
	switch {
	case statusOf(err) == http.StatusNotFound:
		return g, fmt.Errorf("%w: %s has no node group %q", provider.ErrNotFound, p.cfg, name)
	case err == nil && (!isUUID(g.UUID) || g.Count == nil || *g.Count < 0 || g.Status == "" || g.Role == ""):
		err = errors.New("the reply lacks a UUID, a count, a status or a role")
	}
	if err != nil {
		return g, fmt.Errorf("read Magnum node group %q: %w", name, err)
	}
	return g, nil
}

// Read leaves the members to FindMembers.
func (p *Provider) Read(ctx context.Context, ref api.ProviderRef) (provider.Group, error) {
	if ref.Magnum == nil {
		return provider.Group{}, fmt.Errorf("%w: no Magnum node group is named", provider.ErrNotFound)
	}
	c, err := p.readCluster(ctx)
	if err != nil {
		return provider.Group{}, err
	}
	if c.minor < hasNodeGroups {
		return provider.Group{Blocked: reason.New(events.CodeUnsupportedGroup,
			"this Magnum offers microversion 1.%d, and node groups need 1.9 (release Train)", c.minor)}, nil
	}
	g, err := p.readGroup(ctx, ref.Magnum.NodeGroup)
	if err != nil {
		return provider.Group{}, err
	}
	group := provider.Group{
		ID: g.UUID, Size: *g.Count, Min: g.Min, Max: cmp.Or(g.Max, unlimited),
		Autoscale: autoscaler(c, g) != "",
		Busy:      g.Status == statusUpdating,
		Failure:   p.failure(g),
		GrowOnly:  p.ignoresNodesToRemove(c.identity()),
	}
	// Heat keeps a list of indexes to skip, and magnum-cluster-api never takes its annotation off.
	group.RemembersRemovals = c.identity().driver() != DriverHelm
	// The helm driver rewrites one release, which holds the size of every group.
	group.OneResizePerCluster = c.identity().driver() == DriverHelm || p.cfg.Driver == DriverHelm
	group.Blocked = p.blocked(c, g, ref.Magnum.NodeGroup)
	if c.minor < allowsZero && g.Min <= 1 {
		group.Min = 1
		group.Remark = reason.New(events.CodeNoScaleToZero,
			"the minimum is 1: this Magnum offers microversion 1.9, and an empty node group needs 1.10 (release Wallaby)")
	}
	err = p.describeNode(ctx, c, g, &group)
	return group, err
}

// autoscaler says which label has Magnum run an autoscaler of its own, or is empty.
func autoscaler(c cluster, g nodeGroup) string {
	heat := c.identity().driver() == DriverHeat
	switch {
	case c.Labels.AutoScaling.isTrue() || g.Labels.AutoScaling.isTrue():
		return "auto_scaling_enabled is on for the cluster or the node group"
	// Heat goes by the cluster's own labels. The other drivers fall back on its template's.
	case !heat && c.SkippedLabels.AutoScaling.isTrue():
		return "auto_scaling_enabled is on in the cluster's template"
	// Draino, the default, only drains a broken node, and comes with an autoscaler to replace it.
	case heat && c.Labels.AutoHealing.isTrue() && strings.EqualFold(cmp.Or(string(c.Labels.Healer), "draino"), "draino"):
		return "auto_healing_enabled is on for the cluster, with the controller draino"
	}
	return ""
}

func (p *Provider) blocked(c cluster, g nodeGroup, asked string) *api.Reason {
	clean := p.client.secrets.Clean
	switch {
	case g.Role == "master":
		return reason.New(events.CodeUnsupportedGroup, "node group %q holds the cluster's masters, which Sluice never resizes",
			clean(g.Name))
	case g.Name != asked:
		// Two Pools could otherwise name one group, and Nodes are labelled with the name.
		return reason.New(events.CodeUnsupportedGroup, "nodeGroup must be the group's name, %q, and not its UUID", clean(g.Name))
	case autoscaler(c, g) != "":
		return reason.New(events.CodeProviderAutoscaling, "the label %s, so Magnum's own autoscaler sets the size", autoscaler(c, g))
	case !takesResize(c.Status):
		return reason.New(events.CodeProviderBusy, "the cluster is in %s, where Magnum would drop a resize without a word",
			clean(c.Status))
	case g.Status == "CREATE_IN_PROGRESS" || strings.HasPrefix(g.Status, "DELETE_") || g.Status == "ROLLBACK_IN_PROGRESS":
		return reason.New(events.CodeProviderBusy, "the node group is in %s", clean(g.Status))
	}
	return nil
}

// takesResize is the conductor's rule. The API answers 202 whatever the status.
func takesResize(status string) bool {
	return status == statusUpdating || status == statusFailed ||
		strings.HasSuffix(status, "_COMPLETE") && status != "DELETE_COMPLETE"
}

// failure goes by the group alone: a cluster stays failed as long as any of its groups does.
func (p *Provider) failure(g nodeGroup) *api.Reason {
	if !strings.HasSuffix(g.Status, "_FAILED") {
		return nil
	}
	clean := p.client.secrets.Clean
	return reason.New(codeOfFault(g.StatusReason), "the node group is in %s: %s",
		clean(g.Status), cmp.Or(clean(g.StatusReason), "Magnum gives no reason"))
}

// codeOfFault has only Nova's wording to go by, which Heat and Magnum pass on as text.
func codeOfFault(text string) events.Code {
	text = strings.ToLower(text)
	switch {
	case strings.Contains(text, "quota"):
		return events.CodeQuotaExceeded
	case strings.Contains(text, "no valid host"):
		return events.CodeOutOfStock
	}
	return events.CodeResizeFailed
}

// ignoresNodesToRemove trusts the setting only while the cluster does not look like another driver's.
func (p *Provider) ignoresNodesToRemove(id identity) *api.Reason {
	switch set, seen := p.cfg.Driver, id.driver(); {
	case set == DriverHelm:
		return reason.New(events.CodeVictimsIgnored, "the driver %s ignores which nodes a shrink names, so the pool only grows", set)
	case set != DriverHeat && set != DriverClusterAPI:
		return reason.New(events.CodeVictimsIgnored,
			"SLUICE_MAGNUM_DRIVER is neither %s nor %s, the drivers known to remove the nodes that a shrink names, "+
				"so the pool only grows; this cluster looks like one of %s",
			DriverHeat, DriverClusterAPI, seen)
	case set != seen:
		return reason.New(events.CodeVictimsIgnored,
			"SLUICE_MAGNUM_DRIVER is %s, but the cluster's stack ID looks like one of %s, so the pool only grows", set, seen)
	}
	return nil
}
