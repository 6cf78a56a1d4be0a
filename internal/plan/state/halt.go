package state

import (
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/reason"
)

// Removals halt when the unready nodes of Pools exceed both of these, as in the Cluster
// Autoscaler. So many at once are more likely a fault of the network or the
// control plane than of the machines.
const (
	maxUnreadyNodes   = 3
	maxUnreadyPercent = 45
)

// standbyInterval is how often a pass renews the Lease that keeps an autoscaler on standby.
const standbyInterval = time.Minute

// Halts are what can stop resizes in the whole cluster.
type Halts struct {
	Paused bool
	// Autoscaler is another one that can act, or nil.
	Autoscaler *pool.OtherAutoscaler
	// Contested says why no node is removed while there is one, or a takeover or release is unfinished.
	Contested *events.Reason
	// Unhealthy says why no node is removed while much of the cluster is unready.
	Unhealthy *events.Reason
}

// findHalts looks for all of them but Unhealthy, which needs the nodes.
func (c *Cluster) findHalts() {
	order := c.Survey.PauseOrder()
	c.Halts.Paused = order.Pauses(c.Ledger)
	c.Draft.RecordPause(order.Recorded(c.Ledger))

	if len(c.Ledger.Standby) > 0 {
		c.WakeAt(c.Now.Add(standbyInterval))
	}
	c.Halts.Autoscaler = c.Survey.OtherAutoscaler(c.Ledger.Standby)
	unfinished := pool.UnfinishedHandover(c.Survey.Handovers)
	switch {
	case c.Halts.Autoscaler != nil:
		c.Halts.Contested = &c.Halts.Autoscaler.Reason
	case unfinished != nil:
		// What the old autoscaler had sent may still land, and its taints are not cleared yet.
		c.Halts.Contested = new(reason.For(events.CodeRivalAutoscaler, unfinished.Object,
			"a takeover or release is unfinished, so no node is removed"))
	}
}

func (v *View) unhealthy() *events.Reason {
	unready, total := 0, 0
	for _, n := range v.Nodes {
		if len(n.SelectedBy) == 0 || n.Starting || n.pastRecall() {
			continue
		}
		total++
		if !n.Ready {
			unready++
		}
	}
	if unready <= maxUnreadyNodes || unready*100 <= total*maxUnreadyPercent {
		return nil
	}
	return new(reason.For(events.CodeClusterUnhealthy, "",
		"%d of the %d nodes in Pools are not Ready, so none is removed", unready, total))
}

// Unreadable says that an optional kind cannot be watched, if so. What it holds might need or protect a node.
func (v *View) Unreadable() *Block {
	if len(v.Survey.Unreadable) == 0 {
		return nil
	}
	return Blockf(events.CodeKindUnreadable, "", "no node is removed for a saving until this is mended: %s", v.Survey.Unreadable[0])
}
