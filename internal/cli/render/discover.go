package render

import (
	"bytes"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/cli/discover"
	"sluice.dev/sluice/internal/cli/needs"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/kube"
)

// ProposalYAML writes one document for each object, with the notes as comments.
func ProposalYAML(w io.Writer, p discover.Proposal) error {
	var out bytes.Buffer
	writeNotes(&out, "# ", p.Notes)
	for _, o := range p.Objects {
		document, err := encode(FormatYAML, o.Object)
		if err != nil {
			return err
		}
		out.WriteString("---\n")
		writeNotes(&out, "# ", o.Notes)
		out.Write(document)
	}
	writeProposedFixes(&out, p.Needs)
	_, err := out.WriteTo(w)
	return err
}

func writeProposedFixes(w io.Writer, n needs.Needs) {
	if len(n.Fixes) > 0 {
		fmt.Fprintf(w, "\n# The fixes below would free %s. To use one, take the first \"# \" off its lines.\n", savingOf(n.All, n.Currency))
	}
	for _, fix := range n.Fixes {
		writeFix(w, "# ", fix, n.Currency)
	}
}

// ProposalJSON writes a List. As JSON has no comments, the notes go aside.
func ProposalJSON(w, aside io.Writer, p discover.Proposal) error {
	all := struct {
		metav1.TypeMeta
		Items []kube.Object `json:"items"`
	}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, []kube.Object{}}
	writeNotes(aside, "", p.Notes)
	for _, o := range p.Objects {
		all.Items = append(all.Items, o.Object)
		writeNotes(aside, o.Object.GetName()+": ", o.Notes)
	}
	writeProposedFixes(aside, p.Needs)
	return Write(w, FormatJSON, all, nil)
}

// writeNotes escapes each note, since a line break in one would end a comment and begin a manifest.
func writeNotes(w io.Writer, prefix string, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(w, prefix+display.Escape(note))
	}
}
