package ledger

import (
	"crypto/sha256"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

// An outside write just before or after our check cannot be prevented, but it
// leaves a trace: a machine goes that nobody sent for deletion. Each operation therefore
// remembers the machines that its check saw, by a short digest.
type digest [4]byte

func digestOf(id string) digest {
	sum := sha256.Sum256([]byte(id))
	return digest(sum[:len(digest{})])
}

func digests(packed []byte) map[digest]bool {
	set := map[digest]bool{}
	for chunk := range slices.Chunk(packed, len(digest{})) {
		if len(chunk) == len(digest{}) {
			set[digest(chunk)] = true
		}
	}
	return set
}

// splitBystanders splits members into those that must survive and the rest. It leaves out
// what stale lists could make look lost: a machine too young to be in all of them,
// and every machine of a list longer than the size, which may hold some removed earlier.
func (r Rules) splitBystanders(g *api.Group, check Observation) (bystanders, others []byte) {
	members, live := check.Group.Members, 0
	for _, m := range members {
		if m.State != provider.Deleting {
			live++
		}
	}
	leaving := map[string]bool{}
	for _, removal := range g.Removals {
		leaving[removal.Machine] = true
	}
	for _, m := range members {
		certain := live <= check.Group.Size && check.At.Sub(m.Created) >= r.Settle
		d := digestOf(m.ID)
		if certain && m.State == provider.Running && !leaving[m.ID] {
			bystanders = append(bystanders, d[:]...)
		} else {
			others = append(others, d[:]...)
		}
	}
	return bystanders, others
}

// audit warns if the open operation coincided with the loss of a bystander.
func (e *entry) audit(members []provider.Member) {
	missing, others := digests(e.Operation.Bystanders), digests(e.Operation.Others)
	for _, m := range members {
		d := digestOf(m.ID)
		if m.State != provider.Deleting {
			delete(missing, d)
		} else if !others[d] && (m.Created.IsZero() || m.Created.After(e.ShrankAt.Time)) {
			missing[d] = true // an older one was removed earlier, and this is a stale list
		}
	}
	if len(missing) > 0 {
		e.warn(events.CodeUnnamedRemoval,
			"%d machines that Sluice did not send for deletion went during the resize from %d to %d: look for another writer",
			len(missing), e.Operation.From, e.Operation.To)
	}
}
