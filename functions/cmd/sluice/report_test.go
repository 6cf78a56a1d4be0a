package main

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// hostile is a pod that pins a node, and whose name would be markup.
const hostile = `---
apiVersion: v1
kind: Pod
metadata: {name: "</title></pre><img src=/name><script>alert(1)</script>\u202e", namespace: "\"><b id=injected>"}
spec: {nodeName: n0, containers: [{name: a, resources: {requests: {cpu: 100m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: bare}
spec: {nodeName: n1, containers: [{name: a}]}
`

// twoHours is a record with a gap between them.
const twoHours = `---
apiVersion: sluice.dev/v1alpha1
kind: History
metadata: {name: sluice}
spec:
  schema: 1
  usage:
    latest: {at: "2026-01-05T09:00:00Z"}
    periods:
      - {from: "2026-01-05T06:00:00Z", to: "2026-01-05T07:00:00Z", hours: "1", pools: [{name: general, held: {hours: "6", cost: "0.6"}}]}
      - {from: "2026-01-05T08:00:00Z", to: "2026-01-05T09:00:00Z", hours: "1", pools: [{name: general, held: {hours: "3", cost: "0.3"}}]}
`

// prober looks at the report from outside, since that can run no script of its own. It also tries to make it load something.
const prober = `<iframe src="/report.html" width="400" onload="
	const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
	const facts = {
		elements: all('script, img, b, iframe').length,
		overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
		steps: all('.chart')[0] ? [...all('.chart')[0].querySelectorAll('g rect')].map(r => r.getBBox().height) : [],
		fills: all('.card .pods rect').map(r => getComputedStyle(r).fill),
		cards: all('.card').length,
		text: page.body.innerText,
	};
	const img = page.createElement('img');
	img.onerror = img.onload = () => document.body.textContent = JSON.stringify(facts);
	img.src = '/leak';
"></iframe>`

func TestTheReportInABrowser(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("there is no chromium on the PATH")
	}
	isolate(t)
	cluster := fleet{nodes: 3, maxNodes: 10, kind: "Deployment", pods: 3, cpu: "1"}.String() + hostile + twoHours
	page, err := run(t, cluster, "report", "--offline", "-f", "-", "--at", when, "-o", "-", "--title", "<i>prod")
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	var requested []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		requested = append(requested, r.URL.Path)
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, map[string]string{"/": `<link rel="icon" href="data:,">` + prober, "/report.html": page}[r.URL.Path])
	}))
	defer server.Close()

	// Its helpers may still write there when it has ended, which would fail the removal of a TempDir.
	profile, err := os.MkdirTemp("", "chromium")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(profile)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + profile,
		"--virtual-time-budget=5000", "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, chromium, append(args, server.URL)...).Output()
	body := regexp.MustCompile(`(?s)<body>(.*)</body>`).FindSubmatch(dom)
	if err != nil || body == nil {
		t.Fatalf("got %s, %v", dom, err)
	}
	var seen struct {
		Elements, Overflow, Cards int
		Steps                     []float64
		Fills                     []string
		Text                      string
	}
	if err := json.Unmarshal([]byte(html.UnescapeString(string(body[1]))), &seen); err != nil {
		t.Fatalf("got %s: %v", dom, err)
	}

	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(requested, []string{"/", "/report.html"}) || seen.Elements > 0 {
		t.Errorf("the page has %d elements that are not its own, and the browser asked for %q", seen.Elements, requested)
	}
	if seen.Cards != 3 || seen.Overflow > 0 || len(seen.Fills) == 0 || slices.Contains(seen.Fills, "rgb(0, 0, 0)") {
		t.Errorf("got %d nodes in the colours %q, on a page %d pixels too wide", seen.Cards, seen.Fills, seen.Overflow)
	}
	if len(seen.Steps) != 2 || int(seen.Steps[0]/seen.Steps[1]+0.5) != 2 {
		t.Errorf("6 nodes and then 3 are drawn %v high", seen.Steps)
	}
	for _, want := range []string{"<i>prod", "219.00", `<script>alert(1)</script>\u202e`, "Pinned nodes", "Fix 1 frees"} {
		if !strings.Contains(seen.Text, want) {
			t.Errorf("want %q in\n%s", want, seen.Text)
		}
	}
}

func TestAReportWithoutPricesOrNodesSaysSo(t *testing.T) {
	isolate(t)
	path := filepath.Join(t.TempDir(), "report.html")
	if _, err := run(t, "", "report", "-o", path); err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile(path)
	for _, want := range []string{"no Pool has a price", "Nothing is on record", "no node to show"} {
		if err != nil || !strings.Contains(string(page), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	for _, output := range []string{"json", filepath.Join(t.TempDir(), "absent", "report.html")} {
		if _, err := run(t, "", "report", "-o", output); err == nil || !strings.Contains(err.Error(), "--output") {
			t.Errorf("%s: got %v", output, err)
		}
	}
}

func TestAReportsCommandsNameTheCluster(t *testing.T) {
	isolate(t)
	kubeconfig := file(t, "kubeconfig", "contexts: [{name: prod, context: {cluster: a}}]\n"+
		"clusters: [{name: a, cluster: {server: 'http://127.0.0.1:1'}}]\n")
	flags := "--kubeconfig " + kubeconfig + " --context prod"
	page := mustRun(t, "", "report --offline -f testdata/estate.yaml -o - --at "+when+" "+flags)
	if aimed := strings.Count(page, "kubectl "+flags); aimed == 0 || aimed != strings.Count(page, "kubectl ") {
		t.Errorf("%d commands name it in %s", aimed, page)
	}
}

func TestAReportOfManyNodesDrawsThemSmall(t *testing.T) {
	isolate(t)
	cluster := file(t, "cluster.json", largeCluster(100))
	for selector, want := range map[string][2]int{"": {100, 0}, "nodepool=pool1": {0, 20}} {
		page, err := run(t, "", "report", "--offline", "-f", cluster, "-o", "-", "-l", selector)
		if got := [2]int{strings.Count(page, `class="box `), strings.Count(page, `class="card `)}; err != nil || got != want {
			t.Errorf("-l %q: got %v boxes and cards, %v; want %v", selector, got, err, want)
		}
	}
}
