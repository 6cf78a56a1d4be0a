package discover

import (
	"bytes"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/report"
)

// WriteYAML writes one document for each object, with the notes as comments.
func (p Proposal) WriteYAML(w io.Writer) error {
	var out bytes.Buffer
	list(&out, "# ", p.Notes)
	for _, o := range p.Objects {
		document, err := yaml.Marshal(o.Object)
		if err != nil {
			return err
		}
		out.WriteString("---\n")
		list(&out, "# ", o.Notes)
		out.Write(document)
	}
	_, err := out.WriteTo(w)
	return err
}

// WriteJSON writes a List. As JSON has no comments, the notes go aside.
func (p Proposal) WriteJSON(w, aside io.Writer) error {
	all := struct {
		metav1.TypeMeta
		Items []kube.Object `json:"items"`
	}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, []kube.Object{}}
	list(aside, "", p.Notes)
	for _, o := range p.Objects {
		all.Items = append(all.Items, o.Object)
		list(aside, o.Object.GetName()+": ", o.Notes)
	}
	return report.Write(w, report.FormatJSON, all, nil)
}

// list escapes each note, since a line break in one would end a comment and begin a manifest.
func list(w io.Writer, prefix string, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(w, prefix+report.Escape(note))
	}
}
