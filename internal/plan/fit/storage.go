package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// storage is who uses which claim, and what placed pods have made of unbound ones.
// Entries of a removed node stay, and are passed over.
type storage struct {
	resolved map[*snapshot.Pod]*volumes
	// users and stock are nil until needed.
	users map[pvcName][]user
	stock *stock

	// bindings has an entry for each placed pod with claims.
	bindings [][]binding
	byPVC    map[*snapshot.PVC][]binding
	byVolume map[*snapshot.Volume][]binding
}

func newStorage() storage {
	return storage{
		resolved: map[*snapshot.Pod]*volumes{},
		byPVC:    map[*snapshot.PVC][]binding{}, byVolume: map[*snapshot.Volume][]binding{},
	}
}

type pvcName struct{ namespace, name string }

type user struct {
	boundPod
	placed bool
}

// binding gives a claim a volume that exists, or with none, one to be made for the node.
type binding struct {
	pvc    *snapshot.PVC
	volume *snapshot.Volume
	node   *Node
}

func standing(bindings []binding) *binding {
	if i := slices.IndexFunc(bindings, func(b binding) bool { return !b.node.Removed }); i >= 0 {
		return &bindings[i]
	}
	return nil
}

func (s *storage) use(u user) {
	if s.users == nil {
		return
	}
	for _, name := range u.pod.Mounts.PVCs {
		key := pvcName{u.pod.Namespace, name}
		s.users[key] = append(s.users[key], u)
	}
}

// unuse undoes the latest use.
func (s *storage) unuse(pod *snapshot.Pod) {
	if s.users == nil {
		return
	}
	for _, name := range pod.Mounts.PVCs {
		shorten(s.users, pvcName{pod.Namespace, name})
	}
}

func shorten[K comparable, V any](lists map[K][]V, key K) {
	lists[key] = lists[key][:len(lists[key])-1]
}

func (c *Cluster) usersOf(pvc *snapshot.PVC) []user {
	s := &c.storage
	if s.users == nil {
		// They are entered in the order they came, for Rollback to take them off the end.
		s.users = map[pvcName][]user{}
		for _, n := range c.nodes {
			if !n.added {
				s.useAll(n)
			}
		}
		for _, step := range c.journal {
			if step.action == added {
				s.useAll(step.node)
			} else if step.action == placed && step.pod.Mounts != nil {
				s.use(user{step.boundPod, true})
			}
		}
	}
	return s.users[pvcName{pvc.Namespace, pvc.Name}]
}

func (s *storage) useAll(n *Node) {
	for _, pod := range n.PodSummary().WithPVCs {
		s.use(user{boundPod{pod, n}, false})
	}
}

// contested returns a ReadWriteOncePod claim of the pod's, and the pod that uses it.
func (p *Probe) contested(gone *preemptible) (*snapshot.PVC, *snapshot.Pod) {
	for i := range p.volumes.mounts {
		m := &p.volumes.mounts[i]
		if !m.exclusive {
			continue
		}
		for _, u := range p.cluster.usersOf(m.pvc) {
			if preempted := !u.placed && gone.include(u.pod) && gone.node == u.node; !preempted && !u.node.Removed {
				return m.pvc, u.pod
			}
		}
	}
	return nil, nil
}

// stock is the volumes that no claim is bound to.
type stock struct {
	// shelves are sorted by size.
	shelves  map[shelf][]*snapshot.Volume
	reserved map[pvcName][]*snapshot.Volume
}

// shelf has a host for the volumes that are confined to it.
type shelf struct{ class, host string }

func (c *Cluster) stock() *stock {
	if c.storage.stock != nil {
		return c.storage.stock
	}
	s := &stock{shelves: map[shelf][]*snapshot.Volume{}, reserved: map[pvcName][]*snapshot.Volume{}}
	for _, v := range c.snap.Volumes {
		if v.Reserved != nil {
			key := pvcName{v.Reserved.Namespace, v.Reserved.Name}
			s.reserved[key] = append(s.reserved[key], v)
		} else if v.Available {
			hosts := hostsOf(v)
			if hosts == nil {
				hosts = []string{""}
			}
			for _, host := range hosts {
				s.shelves[shelf{v.Class, host}] = append(s.shelves[shelf{v.Class, host}], v)
			}
		}
	}
	for _, list := range s.shelves {
		slices.SortStableFunc(list, func(a, b *snapshot.Volume) int { return cmp.Compare(a.Traits.Bytes, b.Traits.Bytes) })
	}
	c.storage.stock = s
	return s
}

func (m *mount) accepts(v *snapshot.Volume) bool {
	want := &m.pvc.Traits
	return v.Class == m.class.Name && v.Traits.Bytes >= want.Bytes &&
		v.Traits.Block == want.Block && v.Traits.Attributes == want.Attributes
}

// reservedFor returns the volume that is set aside for a claim, if any.
func (c *Cluster) reservedFor(m *mount) *snapshot.Volume {
	for _, v := range c.stock().reserved[pvcName{m.pvc.Namespace, m.pvc.Name}] {
		if m.accepts(v) && (v.Reserved.UID == "" || v.Reserved.UID == m.pvc.UID) {
			return v
		}
	}
	return nil
}

// smallest returns the smallest volume that suits the claim and n and is not taken.
func (c *Cluster) smallest(m *mount, n *snapshot.Node, taken func(*snapshot.Volume) bool) *snapshot.Volume {
	var best *snapshot.Volume
	for _, host := range []string{n.Labels[corev1.LabelHostname], ""} {
		for _, v := range c.stock().shelves[shelf{m.class.Name, host}] {
			if best != nil && v.Traits.Bytes >= best.Traits.Bytes {
				break
			}
			if m.accepts(v) && reaches(v.Reach, n) && m.selector.Matches(labels.Set(v.Labels)) && !taken(v) &&
				!slices.ContainsFunc(m.pvc.Traits.Modes, func(mode corev1.PersistentVolumeAccessMode) bool {
					return !slices.Contains(v.Traits.Modes, mode)
				}) {
				best = v
			}
		}
	}
	return best
}

// match finds a volume on n for each unbound claim, or returns a claim that gets
// none. With live, what placed pods have bound stands.
func (c *Cluster) match(v *volumes, n *snapshot.Node, live bool) (found []binding, unmatched *mount) {
	taken := func(volume *snapshot.Volume) bool {
		return slices.ContainsFunc(found, func(b binding) bool { return b.volume == volume }) ||
			live && standing(c.storage.byVolume[volume]) != nil
	}
	for i := range v.mounts {
		m := &v.mounts[i]
		if m.class == nil {
			continue
		}
		b, ok := binding{pvc: m.pvc}, m.class.Driver != "" && reaches(m.class.Reach, n)
		if earlier := standing(c.storage.byPVC[m.pvc]); live && !m.fresh && earlier != nil {
			b.volume = earlier.volume
			if b.volume != nil {
				ok = reaches(b.volume.Reach, n)
			} else {
				ok = ok && earlier.node.Name == n.Name
			}
		} else if m.pvc.Node != "" {
			ok = ok && m.pvc.Node == n.Name
		} else if reserved := c.reservedFor(m); reserved == nil {
			b.volume = c.smallest(m, n, taken)
			ok = ok || b.volume != nil
		} else if reaches(reserved.Reach, n) {
			b.volume, ok = reserved, true
		}
		if !ok {
			return found, m
		}
		found = append(found, b)
	}
	return found, nil
}

func (c *Cluster) whyUnmatched(m *mount, n *snapshot.Node) *api.Reason {
	name, node, volume := m.pvc.Name, m.pvc.Node, c.reservedFor(m)
	if earlier := standing(c.storage.byPVC[m.pvc]); !m.fresh && earlier != nil {
		volume = earlier.volume
		if volume == nil {
			node = earlier.node.Name
		}
	}
	switch {
	case node != "" && node != n.Name:
		return reason.New(events.CodeVolume, "the volume of claim %s is to be made for node %s", name, node)
	case volume != nil && !reaches(volume.Reach, n):
		return reason.New(events.CodeVolume, "claim %s is to get volume %s, which needs a node with %s",
			name, volume.Name, describeReach(volume.Reach))
	case m.class.Driver == "":
		return reason.New(events.CodeVolume,
			"no free volume of storage class %s suits claim %s on the node, and the class makes none", m.class.Name, name)
	}
	return reason.New(events.CodeVolume, "storage class %s of claim %s makes volumes only for nodes with %s",
		m.class.Name, name, describeReach(m.class.Reach))
}

// bind records what a pod's unbound claims get on n.
func (c *Cluster) bind(pod *snapshot.Pod, n *Node) {
	s := &c.storage
	found, _ := c.match(c.volumesOf(pod), n.Node, true)
	for i := range found {
		b := &found[i]
		b.node = n
		s.byPVC[b.pvc] = append(s.byPVC[b.pvc], *b)
		if b.volume != nil {
			s.byVolume[b.volume] = append(s.byVolume[b.volume], *b)
		}
	}
	s.bindings = append(s.bindings, found)
}

// unbind undoes the latest bind.
func (s *storage) unbind() {
	for _, b := range pop(&s.bindings) {
		shorten(s.byPVC, b.pvc)
		if b.volume != nil {
			shorten(s.byVolume, b.volume)
		}
	}
}
