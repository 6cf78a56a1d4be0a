package faults

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/clusterapi"
)

// capiCloud is a management cluster with a MachineDeployment for each pool. It stands
// in for capisim, which needs a real API server. management_test.go has its API.
type capiCloud struct {
	*http.ServeMux
	sim *sim
	// pace is how long a Machine takes to come or go, and blind how long the controller's cache lacks a new annotation.
	pace, blind time.Duration
	groups      []*machineGroup
	// version counts the writes.
	version int
	written []write
	removed []removal
}

// machineGroup is a MachineDeployment with its one MachineSet, whose size follows a step later.
type machineGroup struct {
	name                string
	size, setSize       int
	version, generation int
	paused, spoiled     bool
	// machines has the oldest first.
	machines []*machine
}

type machine struct {
	name, annotation            string
	version                     int
	created, annotated, deleted time.Time
	dud, registered             bool
}

func (s *sim) newClusterAPI() cloud {
	c := &capiCloud{
		sim: s, pace: pick(s.dice, 2*time.Second, 8*time.Second, 20*time.Second), blind: pick(s.dice, 0, 900*time.Millisecond),
	}
	version := pick(s.dice, "v1beta2", "v1beta1")
	s.tracef("Cluster API %s at a pace of %s, blind to marks for %s", version, c.pace, c.blind)
	c.route(version)
	for _, p := range s.pools {
		g := &machineGroup{name: p.name, size: p.size, setSize: p.size, version: c.next(), generation: 1}
		c.groups = append(c.groups, g)
		c.scaleSet(g)
		for _, m := range g.machines {
			m.created = m.created.Add(-c.pace)
		}
	}
	return c
}

func (c *capiCloud) next() int {
	c.version++
	return c.version
}

func (c *capiCloud) group(pool string) *machineGroup { return c.groups[pool[0]-'a'] }

// Step runs the controllers. Each thing that they do is also a write to the MachineDeployment's status.
func (c *capiCloud) Step(ctx context.Context) error {
	for _, g := range c.groups {
		if g.paused {
			continue
		}
		before := c.version
		c.scaleSet(g)
		g.setSize = g.size
		for _, m := range slices.Clone(g.machines) {
			if err := c.advanceMachine(ctx, g, m); err != nil {
				return err
			}
		}
		if c.version != before {
			g.version = c.next()
		}
	}
	return nil
}

// scaleSet counts the Machines that are being deleted, and takes those first.
func (c *capiCloud) scaleSet(g *machineGroup) {
	for len(g.machines) < g.setSize {
		version := c.next()
		g.machines = append(g.machines, &machine{
			name: fmt.Sprint(g.name, "-set-", version), version: version, created: time.Now(), dud: g.spoiled,
		})
	}
	rank := func(m *machine) int {
		return slices.Index([]bool{
			!m.deleted.IsZero(), m.annotation != "" && time.Since(m.annotated) >= c.blind, !m.registered, true,
		}, true)
	}
	order := slices.SortedStableFunc(slices.Values(g.machines), func(a, b *machine) int { return cmp.Compare(rank(a), rank(b)) })
	for _, m := range order[:len(order)-g.setSize] {
		if m.deleted.IsZero() {
			m.deleted, m.version = time.Now(), c.next()
			c.removed = append(c.removed, removal{machine: m.name, named: m.annotation != ""})
		}
	}
}

func (c *capiCloud) advanceMachine(ctx context.Context, g *machineGroup, m *machine) (err error) {
	switch nodes := c.sim.typed.CoreV1().Nodes(); {
	case m.deleted.IsZero() && !m.registered && !m.dud && time.Since(m.created) >= c.pace:
		m.registered, m.version = true, c.next()
		_, err = nodes.Create(ctx, g.nodeOf(m), metav1.CreateOptions{})
	case !m.deleted.IsZero() && time.Since(m.deleted) >= c.pace:
		g.machines = slices.DeleteFunc(g.machines, func(other *machine) bool { return other == m })
		c.next()
		if m.registered {
			err = nodes.Delete(ctx, m.name, metav1.DeleteOptions{})
		}
	}
	return err
}

func (g *machineGroup) nodeOf(m *machine) *corev1.Node {
	capacity := cpu("3900m")
	capacity[corev1.ResourceMemory], capacity[corev1.ResourcePods] = resource.MustParse("15Gi"), resource.MustParse("110")
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.name, Labels: labelsOf(g.name), Annotations: map[string]string{
			capiGroup + "/cluster-namespace": metav1.NamespaceDefault,
			capiGroup + "/owner-kind":        "MachineSet", capiGroup + "/owner-name": g.name + "-set",
		}},
		Spec: corev1.NodeSpec{ProviderID: "sim:///" + m.name},
		Status: corev1.NodeStatus{Capacity: capacity, Conditions: []corev1.NodeCondition{{
			Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(),
		}}},
	}
}

func (c *capiCloud) connect(network http.RoundTripper, clock clock.PassiveClock) (provider.Provider, error) {
	return clusterapi.New(clusterapi.Config{
		Management: &rest.Config{Host: "http://" + cloudHost, Transport: network},
		Cluster:    metav1.NamespaceDefault + "/shop", Settle: settle, Clock: clock,
	}), nil
}

func (*capiCloud) ref(pool string) api.ProviderRef {
	return api.ProviderRef{
		ClusterAPI: &api.ClusterAPIRef{Namespace: metav1.NamespaceDefault, Kind: api.MachineDeployment, Name: pool},
	}
}

// An API server says yes only to what it has stored.
func (*capiCloud) accepted() int { return http.StatusGatewayTimeout }

func (*capiCloud) floor(string) int { return 0 }

func (c *capiCloud) size(pool string) int { return c.group(pool).size }

func (c *capiCloud) machines(pool string) map[string]bool {
	deleting := map[string]bool{}
	for _, m := range c.group(pool).machines {
		deleting[m.name] = !m.deleted.IsZero()
	}
	return deleting
}

// An annotated Machine is doomed while its group has more than it wants.
func (c *capiCloud) condemned() (names []string) {
	for _, g := range c.groups {
		live := slices.DeleteFunc(slices.Clone(g.machines), func(m *machine) bool { return !m.deleted.IsZero() })
		for _, m := range live {
			if m.annotation != "" && len(live) > g.size {
				names = append(names, m.name)
			}
		}
	}
	return names
}

func (c *capiCloud) writes() []write { return c.written }

func (c *capiCloud) removals() []removal { return c.removed }

func (*capiCloud) aim(route string, body []byte) (string, int, error) {
	var sent capiObject
	err := json.Unmarshal(body, &sent)
	return path.Base(path.Dir(route)), sent.Spec.Replicas, err
}

func (c *capiCloud) annotated() string {
	for _, g := range c.groups {
		for _, m := range g.machines {
			if m.annotation != "" {
				return m.name
			}
		}
	}
	return ""
}

func (c *capiCloud) spoil(d dice, pool string) (damage, error) {
	g := c.group(pool)
	g.paused, g.version = d.chance(0.3), c.next()
	g.spoiled = !g.paused
	return damage{}, nil
}

func (c *capiCloud) mend(d dice, pool string) error {
	g, late := c.group(pool), d.flip()
	g.paused, g.spoiled, g.version = false, false, c.next()
	for _, m := range g.machines {
		m.dud = m.dud && !late
	}
	return nil
}

func (c *capiCloud) resize(pool string, size int) error {
	g := c.group(pool)
	g.size, g.setSize, g.generation, g.version = size, size, g.generation+1, c.next()
	c.scaleSet(g)
	return nil
}
