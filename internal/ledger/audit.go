package ledger

import (
	"crypto/sha256"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

// An outside write just before or after our check cannot be prevented, but it
// leaves a trace: a machine goes that nobody named. Each operation therefore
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

// census splits members into those that must survive and the rest.
func census(g *api.Group, members []provider.Member) (bystanders, others []byte) {
	victims := map[string]bool{}
	for _, v := range g.Victims {
		victims[v.Machine] = true
	}
	for _, m := range members {
		if d := digestOf(m.ID); m.State == provider.Running && !victims[m.ID] {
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
		if d := digestOf(m.ID); m.State != provider.Deleting {
			delete(missing, d)
		} else if !others[d] {
			missing[d] = true
		}
	}
	if len(missing) > 0 {
		e.warn(events.CodeUnnamedRemoval, "%d machines that Sluice did not name went during the resize from %d to %d: look for another writer",
			len(missing), e.Operation.From, e.Operation.To)
	}
}
