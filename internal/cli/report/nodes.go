package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

const (
	// maxCards is the most nodes that are drawn with their names and each pod. More get a small box each.
	maxCards = 60
	// daemons is the layer of DaemonSet and static pods. The namespaces' follow, in the order of their colours.
	daemons = -1
)

// boxes draws nodes.
type boxes struct {
	*Report
	// layers holds those of the largest namespaces.
	layers map[string]int
}

func (r *Report) nodes() []node {
	if len(r.Nodes.Items) == 0 {
		return []node{say("p.note", "There is no node to show.")}
	}
	b := boxes{r, map[string]int{}}
	legend, namespaces := el("p.legend", key("daemons", "DaemonSets")), r.largestNamespaces()
	for i, name := range namespaces[:min(len(namespaces), colours)] {
		b.layers[name] = i
		add(legend, key(colour(i), name))
	}
	if len(namespaces) > colours {
		add(legend, key(colour(colours), "other namespaces"))
	}
	marks := el("p.legend", key("pinned", "pinned"), key("going", "unneeded, or leaving"), key("unready", "not Ready"))
	explanation, draw := "Each bar is a node's CPU or memory, and each block a pod's request.", b.card
	if len(r.Nodes.Items) > maxCards {
		explanation, draw = "Each box is a node, with the requests for its CPU on the left and for its memory on the right.", b.box
	}
	parts := []node{say("p.note", explanation+" The emptiest come first. Point at one for details."), legend, marks}

	byPool := map[string][]inspect.Node{}
	for _, n := range r.Nodes.Items {
		byPool[n.Pool] = append(byPool[n.Pool], n)
	}
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		nodes, drawn := byPool[pool], el("div.boxes")
		slices.SortStableFunc(nodes, func(x, y inspect.Node) int { return fullness(x) - fullness(y) })
		var requested, offered snapshot.Resources
		for _, n := range nodes {
			actual := r.Snapshot.Node(n.Name)
			requested, offered = requested.Plus(&actual.Requested, 1), offered.Plus(&actual.Allocatable, 1)
			add(drawn, draw(n, actual))
		}
		summary := fmt.Sprintf("%s, %s of CPU and %s of memory requested", reason.Count(len(nodes), "node"),
			percent(shareOf(requested.CPU, offered.CPU)), percent(shareOf(requested.Memory, offered.Memory)))
		parts = append(parts, el("h3", text(cmp.Or(pool, "In no Pool")), say("span.note", summary)), drawn)
	}
	return parts
}

func fullness(n inspect.Node) int { return max(n.Requested.CPU, n.Requested.Memory) }

func shareOf(part, whole int64) float64 { return float64(part) / float64(max(1, whole)) }

func (r *Report) largestNamespaces() []string {
	sizes := map[string]float64{}
	for _, n := range r.Nodes.Items {
		for _, pod := range r.Snapshot.Node(n.Name).Pods {
			if !pod.DaemonOrMirror {
				sizes[pod.Namespace] += cost.Size(&pod.Shape.Requests)
			}
		}
	}
	names := slices.Sorted(maps.Keys(sizes))
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(sizes[b], sizes[a]) })
	return names
}

func (b boxes) layerOf(pod *snapshot.Pod) int {
	layer, large := b.layers[pod.Namespace]
	switch {
	case pod.DaemonOrMirror:
		return daemons
	case large:
		return layer
	}
	return colours
}

func classOf(layer int) string {
	if layer == daemons {
		return "daemons"
	}
	return colour(layer)
}

// markOf returns the class of a node's frame, and the same in words.
func markOf(n inspect.Node) (class, word string) {
	switch {
	case !n.Ready:
		return "unready", "not Ready"
	case n.Pinned:
		return "pinned", "pinned"
	case n.State == inspect.Leaving:
		return "going", "leaving"
	case n.State == inspect.Unneeded || n.State == inspect.Removable:
		return "going", "unneeded"
	}
	return "plain", ""
}

// dimension is a resource that is drawn.
type dimension struct {
	name   string
	amount func(*snapshot.Resources) int64
}

var dimensions = []dimension{
	{"CPU", func(r *snapshot.Resources) int64 { return r.CPU }},
	{"Memory", func(r *snapshot.Resources) int64 { return r.Memory }},
	{"GPU", func(r *snapshot.Resources) (n int64) {
		for _, e := range r.Extended {
			if cost.IsAccelerator(e.Name) {
				n += e.Amount
			}
		}
		return n
	}},
}

// scale is the amount that fills a drawing. Pods can request more than a node has left to offer.
func (d dimension) scale(n *snapshot.Node) int64 {
	return max(d.amount(&n.Allocatable), d.amount(&n.Requested))
}

func sizeOf(r *snapshot.Resources) string {
	return number(float64(r.CPU)/1000) + " CPU, " + number(float64(r.Memory)/(1<<30)) + " GiB"
}

func (b boxes) describe(n inspect.Node, actual *snapshot.Node) string {
	description := cmp.Or(n.Flavor, sizeOf(&actual.Allocatable)) + ", " + reason.Count(n.Pods, "pod")
	if n.PricePerHour != nil {
		description += ", " + b.monthly(n.PricePerHour) + " a month"
	}
	return description
}

// card draws a node with each of its pods.
func (b boxes) card(n inspect.Node, actual *snapshot.Node) node {
	const width, height = 200, 20
	class, word := markOf(n)
	card := el("div.card."+class, el("p", say("strong", n.Name)), say("p.note", b.describe(n, actual)))
	if word != "" {
		add(card, say("span.badge", word))
	}
	pods := slices.SortedStableFunc(slices.Values(actual.Pods), func(x, y *snapshot.Pod) int { return b.layerOf(x) - b.layerOf(y) })
	for _, d := range dimensions {
		if d.amount(&actual.Allocatable) == 0 {
			continue
		}
		used := percent(shareOf(d.amount(&actual.Requested), d.amount(&actual.Allocatable)))
		bar, x := add(svg("pods", width, height, used+" of "+d.name+" is requested"), rect("track", 0, 0, width, height)), 0.0
		for _, pod := range pods {
			if w := width * shareOf(d.amount(&pod.Shape.Requests), d.scale(actual)); w > 0 {
				add(bar, add(rect(classOf(b.layerOf(pod)), x, 0, w, height), tip(pod.Key(), sizeOf(&pod.Shape.Requests))))
				x += w
			}
		}
		add(card, el("div.use", say("span.note", d.name), bar, say("span", used)))
	}
	return card
}

// box draws a node with its pods summed up by namespace.
func (b boxes) box(n inspect.Node, actual *snapshot.Node) node {
	const frame, column, height = 2, 10, 34
	class, word := markOf(n)
	use := "CPU " + strconv.Itoa(n.Requested.CPU) + "%, memory " + strconv.Itoa(n.Requested.Memory) + "%"
	told := []string{n.Name, b.describe(n, actual), use}
	if word != "" {
		told = append(told, word)
	}
	for _, why := range n.Reasons[:min(len(n.Reasons), 2)] {
		told = append(told, display.Clip(200, display.Reason(why)))
	}
	box := add(svg("box."+class, 2*(column+frame)+1, height+2*frame, n.Name+": "+use), tip(told...))
	for i, d := range dimensions[:2] {
		var amounts [colours + 2]int64
		for _, pod := range actual.Pods {
			amounts[b.layerOf(pod)-daemons] += d.amount(&pod.Shape.Requests)
		}
		y := float64(frame + height)
		for k, amount := range amounts {
			if h := height * shareOf(amount, d.scale(actual)); h > 0 {
				y -= h
				add(box, rect(classOf(k+daemons), float64(frame+i*(column+1)), y, column, h))
			}
		}
	}
	return box
}
