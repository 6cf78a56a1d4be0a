package playground

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/controlplane"
	"sluice.dev/sluice/internal/sandbox/world"
)

// printGuide prints commands that work as they stand, in the order given.
func printGuide(out io.Writer, url string, w *world.World, first world.State, kind ClusterKind) {
	pod, node := first.Unschedulable[0], first.Nodes[0].Name
	fmt.Fprintf(out, `
Listening on %[1]s. Pool general has one node, %[2]d pods of shop/web are
pending, and no event has been sent. In another terminal:

Tell Sluice about a pending pod. The reply is its decision.
  curl -i %[1]s -H 'Ce-Specversion: 1.0' -H 'Ce-Id: 1' -H 'Ce-Source: curl' -H 'Ce-Type: %[3]s' -d '{"namespace":"%[4]s","name":"%[5]s"}'

See the world, and the plan. Neither changes anything, so they also work beforehand.
  curl %[1]s/sandbox
  curl %[1]s/v1/plan

Add demand, ask for a node's removal, and take demand away. Each takes a few seconds.
  curl -X POST %[1]s/sandbox/scale/web/15
  curl -X POST %[1]s/sandbox/scale/batch/3
  curl -X POST %[1]s/sandbox/remove/%[6]s
  curl -X POST %[1]s/sandbox/scale/batch/0
  curl -X POST %[1]s/sandbox/scale/web/0

Point a shell at this world.
`, url, len(first.Unschedulable), events.TypePodPending, pod.Namespace, pod.Name, node)

	printExports(out, w)
	// The two programs are installed side by side, so one is called as the other was.
	dir, _ := filepath.Split(os.Args[0])
	fmt.Fprintln(out, " ", quote(dir+"sluice"), "plan")

	if kind == RealControlPlane {
		// The flag keeps a line that is pasted alone away from the user's own cluster.
		fmt.Fprintf(out, `
Or use kubectl. Any edit starts the event source.
  %[1]s get pools,ledgers,nodes
  %[1]s -n shop scale deployment web --replicas=12
  %[1]s -n shop get pods -o wide
  %[1]s get events -A --field-selector involvedObject.kind=Pool
To remove a node, annotate it with %[2]s=true.
`, kubectl()+" --kubeconfig "+quote(w.Kubeconfig), api.RemoveAnnotation)
	}
	fmt.Fprintln(out, endOfGuide)
}

const endOfGuide = "\nCtrl-C ends the sandbox. Resize requests that the cloud receives appear below."

func printExports(out io.Writer, w *world.World) {
	var assignments []string
	for _, v := range w.Environment() {
		assignments = append(assignments, v.Name+"="+quote(v.Value))
	}
	for line := range slices.Chunk(assignments, 3) {
		fmt.Fprintln(out, "  export", strings.Join(line, " "))
	}
}

// kubectl prefers the one that came with the control plane, as the user may have no other.
func kubectl() string {
	if dir, err := controlplane.Locate(); err == nil {
		if path, err := exec.LookPath(filepath.Join(dir, "kubectl")); err == nil {
			return quote(path)
		}
	}
	return "kubectl"
}

var plainWord = regexp.MustCompile(`^[\w./:-]*$`)

// quote makes text one word for a shell.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
