package magnum

import (
	"regexp"
	"slices"
	"strings"
)

// identity is what a cluster's servers are named after. It never changes.
type identity struct{ name, stack string }

var (
	clusterAPIStack = regexp.MustCompile(`^kube-[a-z0-9]{5}$`)
	// heatServer is a stack's name, which ends in 12 random characters, a role and an index.
	heatServer = regexp.MustCompile(`^((.*)-[a-z0-9]{12})-(master|node|minion)-\d+$`)
	notInName  = regexp.MustCompile(`[^a-z0-9]+`)
	notInStack = regexp.MustCompile(`[^a-z0-9-]`)
)

// driver is the one whose way of naming the cluster follows.
func (id identity) driver() Driver {
	switch {
	case isUUID(id.stack):
		return DriverHeat
	case clusterAPIStack.MatchString(id.stack):
		return DriverClusterAPI
	}
	return DriverHelm
}

// prefix begins the name of every server of the cluster. Under Heat, others may share it.
func (id identity) prefix() string {
	if id.driver() == DriverHeat {
		return heatName(cut(id.name, 20))
	}
	return id.stack + "-"
}

func cut(text string, n int) string {
	runes := []rune(text)
	return string(runes[:min(n, len(runes))])
}

func heatName(text string) string {
	return notInStack.ReplaceAllString(strings.ToLower(strings.NewReplacer("_", "-", ".", "-").Replace(text)), "")
}

// heatBase is the name of a group's stack, without its random end.
func (id identity) heatBase(g nodeGroup) string {
	if g.IsDefault {
		return heatName(cut(id.name, 30))
	}
	return heatName(cut(id.name, 20) + "-" + cut(g.Name, 9))
}

// heatStack returns the stack of a server, if it is named like a worker of a stack with this base.
func heatStack(s server, base string) string {
	if m := heatServer.FindStringSubmatch(s.Name); m != nil && m[2] == base && m[3] != "master" {
		return m[1]
	}
	return ""
}

// heatMembers returns the servers of a group's stack. Neither a name nor an address
// proves that alone: names are cut short and need not be unique, and clusters reuse
// private ranges. So the stack is the only one of a fitting name in which a server is the
// sole holder of one of the group's addresses. Its other servers may be too new to be listed.
func heatMembers(base string, addresses []string, servers []server) []server {
	named := filter(servers, func(s server) bool { return heatStack(s, base) != "" })
	var stack string
	for _, s := range soleHolders(addresses, named) {
		if stack != "" && stack != heatStack(s, base) {
			return nil
		}
		stack = heatStack(s, base)
	}
	return filter(named, func(s server) bool { return heatStack(s, base) == stack })
}

// soleHolders returns the servers that have one of these addresses to themselves.
func soleHolders(addresses []string, servers []server) []server {
	holders := map[string][]int{}
	for i, s := range servers {
		for _, address := range s.addresses() {
			holders[address] = append(holders[address], i)
		}
	}
	var sole []server
	for _, address := range addresses {
		if h := slices.Compact(holders[address]); len(h) == 1 {
			sole = append(sole, servers[h[0]])
		}
	}
	return sole
}

func machineName(group string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(group), "-"), "-")
}

// machineMembers returns a group's servers under the Cluster API drivers, which name them
// after the cluster's unique stack ID and the group. A name that suits another
// group at least as well, as with gpu and gpu-large, does not count.
func machineMembers(id identity, g nodeGroup, groups []nodeGroup, servers []server) []server {
	own := id.prefix() + machineName(g.Name) + "-"
	var others []string
	for _, other := range append(groups, nodeGroup{Name: "control-plane"}) {
		if prefix := id.prefix() + machineName(other.Name) + "-"; other.UUID != g.UUID && len(prefix) >= len(own) {
			others = append(others, prefix)
		}
	}
	return filter(servers, func(s server) bool {
		return strings.HasPrefix(s.Name, own) &&
			!slices.ContainsFunc(others, func(other string) bool { return strings.HasPrefix(s.Name, other) })
	})
}

// provenServers returns servers that surely belong to the cluster, though perhaps not all.
func provenServers(c cluster, servers []server) []server {
	id := c.identity()
	if id.stack == "" {
		return nil
	}
	named := filter(servers, func(s server) bool { return strings.HasPrefix(s.Name, id.prefix()) })
	if id.driver() != DriverHeat {
		return named
	}
	named = filter(named, func(s server) bool { return heatServer.MatchString(s.Name) })
	return soleHolders(slices.Concat(c.MasterAddresses, c.NodeAddresses), named)
}

func filter(servers []server, keep func(server) bool) []server {
	return slices.DeleteFunc(slices.Clone(servers), func(s server) bool { return !keep(s) })
}
