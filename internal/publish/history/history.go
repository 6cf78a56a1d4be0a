// Package history keeps a bounded record of removals in the cluster, so that a
// node can be explained after it is gone. It is written after the Ledger, and no
// decision reads it. Each entry repeats what the Ledger has on its removal, so most
// of one that a crash loses is made good by the next.
package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

// Bounds of the record.
const (
	MaxRemovals = 500
	// MaxEvicted is how many evicted pods an entry names, and how many restarted ones.
	MaxEvicted = 20
	// maxText bounds all names and messages, which keeps the object well within etcd's limit.
	maxText = 512 << 10
)

// Entry describes a removal from a pool.
func Entry(pool string, removal *api.NodeRemoval, fate api.Fate, now time.Time) api.Removal {
	return api.Removal{
		Node: removal.Node, Pool: pool, Machine: removal.Machine, Drain: removal.DrainID, Reason: removal.Reason,
		Utilization: removal.Utilization, Pods: removal.Pods, Forced: removal.Forced,
		Fate: fate, At: api.At(now),
	}
}

// Read returns the History, which is empty if the cluster has none.
func Read(ctx context.Context, client *kube.Client) (*api.History, error) {
	h := &api.History{}
	err := client.Get(ctx, kube.Histories, "", api.HistoryName, h)
	switch {
	case apierrors.IsNotFound(err):
		h.Name = api.HistoryName
		h.Spec.Schema = api.HistorySchema
	case err != nil:
		return nil, fmt.Errorf("read the History: %w", err)
	case h.Spec.Schema > api.HistorySchema:
		return nil, fmt.Errorf("the History has schema %d, but this binary knows only %d: upgrade Sluice",
			h.Spec.Schema, api.HistorySchema)
	}
	return h, nil
}

// Append adds entries. Adding one twice does no harm.
func Append(ctx context.Context, client *kube.Client, entries []api.Removal) error {
	return Update(ctx, client, func(h *api.HistorySpec) bool {
		h.Removals = Merge(h.Removals, entries)
		return true
	})
}

// Update writes the History by compare-and-swap, if edit changes it. Any failure is tried again, so edit must bear repeating.
func Update(ctx context.Context, client *kube.Client, edit func(*api.HistorySpec) (changed bool)) error {
	passing := func(err error) bool { return ctx.Err() == nil && !apierrors.IsForbidden(err) }
	return retry.OnError(wait.Backoff{Steps: 5}, passing, func() error {
		h, err := Read(ctx, client)
		if err != nil {
			return err
		}
		changed := edit(&h.Spec)
		if !changed {
			return nil
		}
		h.Spec.Schema = api.HistorySchema
		h.ManagedFields = []metav1.ManagedFieldsEntry{{}} // asks the server not to keep them
		if h.ResourceVersion == "" {
			return kube.Explain(kube.Histories, client.Create(ctx, kube.Histories, h, &api.History{}))
		}
		return client.Update(ctx, kube.Histories, h, &api.History{})
	})
}

// fates are in the order in which they can follow each other. Replicas may report them in another.
var fates = []api.Fate{api.FateDraining, api.FateSent, api.FateSpared, api.FateVanished, api.FateRemoved}

// Merge folds entries into a record, and drops the oldest beyond the bounds.
func Merge(record, entries []api.Removal) []api.Removal {
	for _, e := range entries {
		i := slices.IndexFunc(record, func(old api.Removal) bool {
			return old.Node == e.Node && old.Machine == e.Machine && old.Drain == e.Drain
		})
		if i >= 0 {
			e = combine(record[i], e)
			record = slices.Delete(record, i, i+1)
		}
		e.Evicted = e.Evicted[:min(len(e.Evicted), MaxEvicted)]
		e.Restarted = e.Restarted[:min(len(e.Restarted), MaxEvicted)]
		record = append(record, e)
	}
	return trim(record)
}

// combine adds to an entry what an older one about the same removal has.
func combine(old, e api.Removal) api.Removal {
	// Replicas may evict one pod side by side, and each is told that it did.
	e.Evicted = union(old.Evicted, e.Evicted)
	e.Restarted = union(old.Restarted, e.Restarted)
	e.Pods = max(old.Pods, e.Pods)
	e.Forced = e.Forced || old.Forced
	e.Key = cmp.Or(e.Key, old.Key)
	e.RequestID = cmp.Or(e.RequestID, old.RequestID)
	if slices.Index(fates, old.Fate) >= slices.Index(fates, e.Fate) {
		e.Fate, e.Why, e.At = old.Fate, old.Why, old.At
	}
	return e
}

func union(old, pods []string) []string {
	news := slices.DeleteFunc(slices.Clone(pods), func(pod string) bool { return slices.Contains(old, pod) })
	return slices.Concat(old, news)
}

func trim(record []api.Removal) []api.Removal {
	text := 0
	for _, r := range record {
		text += textOf(r)
	}
	for len(record) > MaxRemovals || text > maxText {
		// A node that is gone can be explained from nothing else, so those that were kept are forgotten first.
		i := max(0, slices.IndexFunc(record[:len(record)/2], func(r api.Removal) bool { return r.Fate == api.FateSpared }))
		text -= textOf(record[i])
		record = slices.Delete(record, i, i+1)
	}
	return record
}

func textOf(r api.Removal) int {
	n := len(r.Node) + len(r.Pool) + len(r.Machine) + len(r.Reason.Message) + len(r.RequestID)
	if r.Why != nil {
		n += len(r.Why.Message)
	}
	for _, pod := range slices.Concat(r.Evicted, r.Restarted) {
		n += len(pod)
	}
	return n
}
