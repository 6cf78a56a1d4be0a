package render

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/discover"
	"sluice.dev/sluice/internal/manifest"
)

func TestAProposalReadsBackWhateverItsNotesHold(t *testing.T) {
	pool := &api.Pool{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.GroupVersion.String(), Kind: "Pool"},
		ObjectMeta: metav1.ObjectMeta{Name: "a"},
		Spec:       api.PoolSpec{Provider: api.ProviderRef{OVH: &api.OVHRef{NodePool: "a"}}, MaxNodes: new(int32(3))},
	}
	notes := []string{"a note\n---\nkind: Secret"}
	proposal := discover.Proposal{Notes: notes, Objects: []discover.Noted{{Object: pool, Notes: notes}}}
	var asYAML, asJSON, aside bytes.Buffer
	if ProposalYAML(&asYAML, proposal) != nil || ProposalJSON(&asJSON, &aside, proposal) != nil {
		t.Fatal("not written")
	}
	if strings.Count(asYAML.String(), "# a note") != 2 || !strings.Contains(aside.String(), "a: a note") {
		t.Errorf("notes are missing from\n%s\nor from\n%s", &asYAML, &aside)
	}
	for _, out := range []*bytes.Buffer{&asYAML, &asJSON} {
		objects, err := manifest.Read([]string{"-"}, out, "")
		if err != nil {
			t.Fatal(err)
		}
		if read := slices.Collect(objects.All()); len(read) != 1 {
			t.Errorf("read back %d objects", len(read))
		}
	}
}
