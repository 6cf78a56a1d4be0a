package fit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// volumes is a pod's claims, looked up.
type volumes struct {
	// mounts are sorted by size, the order in which the scheduler finds volumes for them.
	mounts []mount
	// fault says why no node can mount them.
	fault string
}

// mount is one claim of a pod.
type mount struct {
	pvc *snapshot.PVC
	// volume is set for a bound claim, and class for one that waits for its pod's node.
	volume   *snapshot.Volume
	class    *snapshot.StorageClass
	selector labels.Selector
	// fresh says that claim is a template, from which each pod gets its own.
	fresh bool
	// exclusive says that no two pods may use it.
	exclusive bool
	disk      disk
}

func (c *Cluster) volumesOf(pod *snapshot.Pod) *volumes {
	if pod.Mounts == nil {
		return nil
	}
	v := c.storage.resolved[pod]
	if v != nil {
		return v
	}
	v = &volumes{}
	add := func(m mount) {
		v.fault = cmp.Or(v.fault, m.resolve(c.snap))
		v.mounts = append(v.mounts, m)
	}
	for i, name := range slices.Concat(pod.Mounts.PVCs, pod.Mounts.Ephemeral) {
		switch pvc, ephemeral := c.snap.PVC(pod.Namespace, name), i >= len(pod.Mounts.PVCs); {
		case pvc == nil:
			v.fault = cmp.Or(v.fault, "claim "+name+" does not exist")
		case ephemeral && pvc.Owner != pod.UID:
			v.fault = cmp.Or(v.fault, "claim "+name+" was not made for this pod")
		default:
			add(mount{pvc: pvc, exclusive: !ephemeral && slices.Contains(pvc.Traits.Modes, corev1.ReadWriteOncePod)})
		}
	}
	for _, pvc := range pod.Mounts.Templates {
		add(mount{pvc: pvc, fresh: true})
	}
	slices.SortStableFunc(v.mounts, func(a, b mount) int { return cmp.Compare(a.pvc.Traits.Bytes, b.pvc.Traits.Bytes) })
	c.storage.resolved[pod] = v
	return v
}

// resolve finds the claim's volume or class, and says what stops any node from mounting it.
func (m *mount) resolve(snap *snapshot.Snapshot) (fault string) {
	pvc := m.pvc
	volume, class := snap.Volume(pvc.Volume), snap.StorageClassFor(pvc)
	if volume != nil {
		m.disk = disk{driver: volume.Driver, handle: volume.Handle}
	} else if class != nil {
		m.disk = disk{driver: class.Driver, pvc: pvc}
	}
	switch {
	case pvc.Deleting:
		return "claim " + pvc.Name + " is being deleted"
	case pvc.Lost || pvc.Bound && volume == nil:
		return fmt.Sprintf("claim %s is bound to volume %s, which does not exist", pvc.Name, pvc.Volume)
	case pvc.Bound || m.fresh && volume != nil:
		m.volume = volume
		return ""
	case pvc.Volume != "":
		return fmt.Sprintf("claim %s is not yet bound to volume %s", pvc.Name, pvc.Volume)
	case class == nil && pvc.Class != nil && *pvc.Class != "":
		return fmt.Sprintf("claim %s is not bound, and its storage class %s does not exist", pvc.Name, *pvc.Class)
	case class == nil:
		return "claim " + pvc.Name + " is not bound and has no storage class"
	case !class.Waits && !m.fresh:
		return fmt.Sprintf("claim %s is not bound, and storage class %s binds without waiting for a node", pvc.Name, class.Name)
	}
	m.selector = labels.Everything()
	if pvc.Selector != nil {
		var err error
		m.selector, err = metav1.LabelSelectorAsSelector(pvc.Selector)
		if err != nil {
			return fmt.Sprintf("the selector of claim %s is not valid: %v", pvc.Name, err)
		}
	}
	m.class = class
	return ""
}

// signatureOf is equal for pods that use the same claims, or would each get the like.
func signatureOf(pod *snapshot.Pod) string {
	m := pod.Mounts
	parts := slices.Concat([]string{pod.Namespace}, m.PVCs)
	if len(m.Ephemeral) > 0 {
		parts = append(append(parts, string(pod.UID)), m.Ephemeral...)
	}
	for _, pvc := range m.Templates {
		nameless := *pvc
		nameless.Name = ""
		data, err := json.Marshal(nameless)
		utilruntime.Must(err)
		parts = append(parts, string(data))
	}
	return strings.Join(parts, "/")
}

// plain reports whether no other pod can take anything that these volumes need.
func (v *volumes) plain() bool {
	return v.fault == "" &&
		!slices.ContainsFunc(v.mounts, func(m mount) bool { return m.volume == nil || m.exclusive || m.disk.driver != "" })
}

// unreachable returns a claim that n could not mount even if no pod had been placed.
func (p *Probe) unreachable(n *snapshot.Node) *mount {
	if m := p.volumes.outOfReach(n); m != nil {
		return m
	}
	_, m := p.cluster.match(p.volumes, n, false)
	return m
}

// outOfReach returns a bound claim whose volume n cannot use.
func (v *volumes) outOfReach(n *snapshot.Node) *mount {
	for i := range v.mounts {
		if m := &v.mounts[i]; m.volume != nil && (!reaches(m.volume.Reach, n) || strayZone(m.volume, n) != "") {
			return m
		}
	}
	return nil
}

func (p *Probe) mountable(n *Node, gone *preemptible) bool {
	if p.volumes.fault != "" || p.volumes.outOfReach(n.Node) != nil {
		return false
	}
	if _, m := p.cluster.match(p.volumes, n.Node, true); m != nil {
		return false
	}
	_, user := p.contested(gone)
	return user == nil && p.overLimit(n, gone) == ""
}

func (p *Probe) whyVolumes(n *Node) *api.Reason {
	if p.volumes == nil {
		return nil
	}
	if m := p.volumes.outOfReach(n.Node); m != nil {
		if key := strayZone(m.volume, n.Node); key != "" {
			return reason.New(events.CodeVolume, "volume %s of claim %s is in %s=%s, and the node is not",
				m.volume.Name, m.pvc.Name, key, m.volume.Labels[key])
		}
		return reason.New(events.CodeVolume, "volume %s of claim %s needs a node with %s",
			m.volume.Name, m.pvc.Name, describeReach(m.volume.Reach))
	}
	if _, m := p.cluster.match(p.volumes, n.Node, true); m != nil {
		return p.cluster.whyUnmatched(m, n.Node)
	}
	if driver := p.overLimit(n, nil); driver != "" {
		return reason.New(events.CodeVolumeLimit, "driver %s attaches at most %d volumes to the node, which has %d before the pod's",
			driver, n.AttachLimits[driver], p.cluster.attachedTo(n, nil).count[driver])
	}
	return nil
}

// disk is a volume as it counts against an attach limit. One that is yet to be made goes by its claim.
type disk struct {
	driver, handle string
	pvc            *snapshot.PVC
}

// attachments is the disks of a node's pods, and their number by driver.
type attachments struct {
	disks map[disk]bool
	count map[string]int
}

func (c *Cluster) attachedTo(n *Node, gone *preemptible) *attachments {
	if gone == nil && n.attached != nil {
		return n.attached
	}
	a := &attachments{disks: map[disk]bool{}, count: map[string]int{}}
	attach := func(pod *snapshot.Pod) {
		for _, m := range c.volumesOf(pod).mounts {
			if m.fresh || !a.disks[m.disk] {
				a.disks[m.disk] = true
				a.count[m.disk.driver]++
			}
		}
	}
	for _, pod := range n.PodSummary().WithPVCs {
		if !gone.include(pod) {
			attach(pod)
		}
	}
	for _, pod := range n.Placed {
		if pod.Mounts != nil {
			attach(pod)
		}
	}
	if gone == nil {
		n.attached = a
	}
	return a
}

// overLimit returns a driver whose limit on n the pod would exceed, or "".
func (p *Probe) overLimit(n *Node, gone *preemptible) string {
	var has *attachments
	mounts := p.volumes.mounts
	for _, m := range mounts {
		limit, limited := n.AttachLimits[m.disk.driver]
		if !limited {
			continue
		}
		if has == nil {
			has = p.cluster.attachedTo(n, gone)
		}
		more := 0
		for i, o := range mounts {
			if o.disk.driver == m.disk.driver &&
				(o.fresh ||
					!has.disks[o.disk] && !slices.ContainsFunc(mounts[:i], func(e mount) bool { return e.disk == o.disk })) {
				more++
			}
		}
		if more > 0 && has.count[m.disk.driver]+more > limit {
			return m.disk.driver
		}
	}
	return ""
}
