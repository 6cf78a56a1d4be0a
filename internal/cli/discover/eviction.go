package discover

import (
	"strconv"

	"sluice.dev/sluice/internal/api"
)

// eviction carries over the flags that say which pods keep a node.
func (a *autoscaler) eviction(n *notes) api.Eviction {
	var e api.Eviction
	if !a.isOn("skip-nodes-with-local-storage", "", true, n) {
		e.EmptyDir = api.Evict
		n.add("emptyDir: Evict stands for --skip-nodes-with-local-storage=false. A hostPath still keeps its node.")
	}
	if !a.isOn("skip-nodes-with-custom-controller-pods", "", true, n) {
		e.CustomControllers = api.Evict
	}
	// safeToEvict for kube-system would also waive its pods' data, and those without a controller.
	if !a.isOn("skip-nodes-with-system-pods", "", true, n) {
		n.add("not carried over: --skip-nodes-with-system-pods=false. Such a pod keeps its node only in its first hour.")
	}
	return e
}

// isOn reads a flag that is true or false. A group's own value, if it has one, comes first.
func (a *autoscaler) isOn(flag, own string, byDefault bool, n *notes) bool {
	flagged, _ := a.flags.last(flag)
	for _, text := range []string{own, flagged} {
		on, err := strconv.ParseBool(text)
		if err == nil {
			return on
		}
		if text != "" {
			n.add("not carried over: %.60q is no valid %s", text, flag)
		}
	}
	return byDefault
}
