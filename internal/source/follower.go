package source

import (
	"hash/maphash"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
)

// follower reports the objects of one kind whose fingerprint changes. It keeps
// two hashes for each: 150,000 pods take a few megabytes.
type follower struct {
	watch
	watched      *cluster.WatchedKind
	fingerprints map[uint64]uint64
}

var seed = maphash.MakeSeed()

func keyOf(obj kube.Object) uint64 {
	return maphash.Comparable(seed, [2]string{obj.GetNamespace(), obj.GetName()})
}

func (f *follower) Changed(obj kube.Object) {
	key := keyOf(obj)
	fingerprint := f.watched.Fingerprint(obj)
	if f.fingerprints[key] == fingerprint {
		return
	}
	f.fingerprints[key] = fingerprint
	f.report(f.watched.EventType(obj, false), obj)
}

func (f *follower) Deleted(obj kube.Object) {
	delete(f.fingerprints, keyOf(obj))
	f.report(f.watched.EventType(obj, true), obj)
}

// report sends a change that has an event type of its own at once. The rest
// can wait, and share a tick.
func (f *follower) report(eventType string, obj kube.Object) {
	box := f.source.urgent
	if eventType == events.TypeTick {
		box = f.source.deferred
	}
	box.put(note{eventType, f.changeOf(obj)})
}

func (f *follower) changeOf(obj kube.Object) events.Change {
	return events.Change{Kind: f.kind.Key(), Ref: events.Ref{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), ResourceVersion: obj.GetResourceVersion(),
	}}
}

// ListSelector leaves out the pods that are bound, which would be most of a start's work.
// The first change to one of them counts as news, and at worst costs a deferred tick.
func (f *follower) ListSelector() string {
	if f.kind == kube.Pods {
		return "spec.nodeName="
	}
	return ""
}

func (f *follower) Relist() kube.Listing {
	return &listing{follower: f, fingerprints: map[uint64]uint64{}}
}

type listing struct {
	follower     *follower
	fingerprints map[uint64]uint64
	newest       events.Change
}

func (l *listing) Add(obj kube.Object) {
	l.fingerprints[keyOf(obj)] = l.follower.watched.Fingerprint(obj)
	if kube.ParseVersion(obj.GetResourceVersion()) > kube.ParseVersion(l.newest.ResourceVersion) {
		l.newest = l.follower.changeOf(obj)
	}
}

func (l *listing) Commit(kube.Version) {
	l.follower.fingerprints = l.fingerprints
	l.follower.source.listed(l.follower.kind, l.newest)
}

// ledgerFollower sets the alarm. A write to the Ledger is no event, or every
// pass that wrote would cause another.
type ledgerFollower struct{ watch }

func (f ledgerFollower) Changed(obj kube.Object) {
	if l, ok := obj.(*api.Ledger); ok && l.Name == api.LedgerName {
		f.source.alarm.set(ledger.NextPass(&l.Spec))
	}
}

// Deleted ticks until there is a Ledger again. Its timers went with it, so a single tick that was lost would stall them all.
func (f ledgerFollower) Deleted(kube.Object) { f.source.alarm.set(f.source.alarm.clock.Now()) }

func (f ledgerFollower) Relist() kube.Listing { return &ledgerListing{follower: f} }

type ledgerListing struct {
	follower ledgerFollower
	found    kube.Object
}

func (l *ledgerListing) Add(obj kube.Object) {
	if obj.GetName() == api.LedgerName {
		l.found = obj
	}
}

func (l *ledgerListing) Commit(kube.Version) {
	if l.found == nil {
		l.follower.source.alarm.clear()
	} else {
		l.follower.Changed(l.found)
	}
	l.follower.source.listed(kube.Ledgers, events.Change{})
}
