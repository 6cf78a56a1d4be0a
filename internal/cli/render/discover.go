package render

import (
	"bytes"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/discover"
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
	if err := writeWaivers(&out, p.Waivers); err != nil {
		return err
	}
	_, err := out.WriteTo(w)
	return err
}

// writeWaivers writes comments that are one more document once the first "# " of each line is taken off.
func writeWaivers(w io.Writer, waivers *discover.Waivers) error {
	if waivers == nil {
		return nil
	}
	group, err := encode(FormatYAML, waivers.Group)
	if err != nil {
		return err
	}
	fmt.Fprintln(w, "\n# ---")
	writeNotes(w, "# # ", waivers.Notes)
	writeLines(w, "# ", group) // its last key is spec
	fmt.Fprintln(w, "#   safeToEvict:")
	for _, entry := range waivers.Entries {
		item, err := encode(FormatYAML, []api.Waiver{entry.Waiver})
		if err != nil {
			return err
		}
		writeNotes(w, "#   # ", []string{entry.Note})
		writeLines(w, "#   ", item)
	}
	return nil
}

func writeLines(w io.Writer, prefix string, text []byte) {
	for line := range bytes.Lines(text) {
		fmt.Fprintf(w, "%s%s", prefix, line)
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
	if err := writeWaivers(aside, p.Waivers); err != nil {
		return err
	}
	return Write(w, FormatJSON, all, nil)
}

// writeNotes escapes each note, since a line break in one would end a comment and begin a manifest.
func writeNotes(w io.Writer, prefix string, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(w, prefix+display.Escape(note))
	}
}
