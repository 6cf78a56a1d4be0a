package bench

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func figure(measure string, c Contender, samples ...float64) Figure {
	return Figure{Measure: measure, Contender: c, Value: median(samples), Samples: samples, Load: 1.5}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStatistics(t *testing.T) {
	if odd, even := median([]float64{9, 1, 2}), median([]float64{9, 1, 2, 4}); odd != 2 || even != 3 {
		t.Errorf("the medians are %v and %v, want 2 and 3", odd, even)
	}
	if early, late := drift([]float64{1, 1, 10, 12, 99, 99, 99, 99, 20, 22}); early != 11 || late != 21 {
		t.Errorf("the drift is from %v to %v, want 11 to 21", early, late)
	}
	for want, got := range map[string]string{
		"16.2 ms": seconds.format(0.01623), "380 ms": seconds.format(0.38), "6.2 s": seconds.format(6.2),
		"12346": plain.format(12345.6), "0m": millicores.format(0), "-6.11%": percent.format(-6.111),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	page := "# HELP go_goroutines Number.\ngo_goroutines_max 9\ngo_goroutines 4.2e+01\n"
	if got, err := metric(page, "go_goroutines"); got != 42 || err != nil {
		t.Errorf("read %v (%v), want 42", got, err)
	}
	if _, err := metric(page, "go_threads"); err == nil {
		t.Error("a missing series was read")
	}
}

func TestVerdicts(t *testing.T) {
	later := figure("start-10", PeerTuned, 1)
	later.Run = time.Unix(1, 0)
	for _, c := range []struct {
		want    string
		figures []Figure
	}{
		{"met", []Figure{figure("pod-10", Sluice, 0.015), figure("pod-10", PeerTuned, 0.016)}},
		{"**missed**: needs 16 ms", []Figure{figure("pod-10", Sluice, 0.016), figure("pod-10", PeerTuned, 0.016)}},
		{
			"**missed**: needs 30 ms", []Figure{
				figure("pod-1000", Sluice, 0.031), figure("pod-1000", PeerTuned, 0.09), figure("pod-1000", PeerDefault, 5),
			},
		},
		{"nothing to compare with", []Figure{figure("burst", Sluice, 0.01), figure("burst", PeerDefault, 60)}},
		{"not measured", []Figure{figure("burst", PeerTuned, 1)}},
		{"met, across two runs", []Figure{figure("start-10", Sluice, 0.5), later}},
		{"met", []Figure{figure("remove", Sluice, 1)}},
		{"**missed**", []Figure{figure("idle-calls", Sluice, 1)}},
		{"**missed**", []Figure{figure("cost", Sluice, 9, 9, 10.6)}},
		{"met", []Figure{figure("events-serial", Sluice, 10_000)}},
		{"**missed**", []Figure{figure("events-serial", Sluice, 9_999)}},
		{"**missed**: needs 50 MiB", []Figure{figure("memory-5000", Sluice, 51), figure("memory-1000", Sluice, 10)}},
		{"", []Figure{figure("passes-serial", Sluice, 1)}},
	} {
		if got := measureNamed(c.figures[0].Measure).verdict(Results{Figures: c.figures}); got != c.want {
			t.Errorf("%v: got %q, want %q", c.figures, got, c.want)
		}
	}
}

func TestAFloorIsTakenOffEachContendersOwnFigure(t *testing.T) {
	ours, theirs := figure("pod-10", Sluice, 0.010), figure("pod-10", PeerTuned, 0.020)
	ours.Floor, theirs.Floor = 0.004, 0.005
	got := floorTable(Results{Figures: []Figure{ours, theirs, figure("burst", Sluice, 1), figure("burst", PeerTuned, 2)}})
	if want := "|---|\n| Pod created to resize, 10 nodes | 0.50 | 4 ms | 6 ms | 15 ms |\n"; !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestRowsAreStoredOneByOneAndDrawnIntoThePage(t *testing.T) {
	dir := t.TempDir()
	page := filepath.Join(dir, pageFile)
	check(t, os.WriteFile(page, []byte("above\n"+beginTables+"stale\n"+endOfTable+"below\n"), 0o600))
	check(t, store(dir, "another machine", []Figure{figure("pod-10", PeerDefault, 6)}))
	check(t, store(dir, "this one", []Figure{figure("pod-10", Sluice, 9), figure("pod-10", PeerTuned, 0.016)}))
	check(t, store(dir, "this one", []Figure{figure("pod-10", Sluice, 0.01, 0.02, 0.04)}))
	tables, err := Draw(dir)
	check(t, err)
	want := "| Pod created to resize, 10 nodes | 20 ms (10 ms to 40 ms) | 16 ms | not measured | less | **missed**: needs 16 ms; " +
		"**the peer wins** | 1.5, 1.5, - |\n"
	if !strings.Contains(tables, want) {
		t.Errorf("want the line %s in\n%s", want, tables)
	}
	got, err := os.ReadFile(page)
	check(t, err)
	if string(got) != "above\n"+beginTables+"\n"+tables+"\n"+endOfTable+"below\n" {
		t.Errorf("the page is now\n%s", got)
	}
	check(t, os.WriteFile(page, []byte("no marks"), 0o600))
	if _, err := Draw(dir); err == nil {
		t.Error("a page without marks was overwritten")
	}
}

func TestChartDrawsBarsToScale(t *testing.T) {
	var svg struct {
		Bars []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
		Texts []string `xml:"text"`
	}
	check(t, xml.Unmarshal([]byte(chart(Results{Machine: "<a & b>", Figures: []Figure{
		figure("pod-10", Sluice, 0.25), figure("pod-10", PeerTuned, 0.5), figure("pod-10", PeerDefault, 6),
		figure("idle-calls", Sluice, 0),
		figure("remove", Sluice, 1), figure("remove", PeerTuned, 5), figure("remove", PeerDefault, 10),
	}})), &svg))
	var widths []string
	for _, bar := range svg.Bars[1:] {
		widths = append(widths, bar.Width)
	}
	if want := []string{"40", "80", "240", "1", "24", "120", "240"}; !slices.Equal(widths, want) {
		t.Errorf("the bars are %v long, want %v", widths, want)
	}
	for _, want := range []string{"» 6 s", "10", notMeasured} {
		if !slices.Contains(svg.Texts, want) {
			t.Errorf("no label says %q", want)
		}
	}
}

func TestManualShowsTheStoredFigures(t *testing.T) {
	const docs = "../../../docs/development"
	r, err := Load(docs)
	check(t, err)
	for name, want := range map[string]string{pageFile: tables(r), chartFile: chart(r)} {
		got, err := os.ReadFile(filepath.Join(docs, name))
		check(t, err)
		if !strings.Contains(string(got), want) {
			t.Errorf("docs/development/%s is out of date: run bin/sluice-sandbox bench --draw --out docs/development", name)
		}
	}
}

func TestBadOptionsAreRefusedBeforeAnythingStarts(t *testing.T) {
	for want, o := range map[string]Options{
		`no row is named "pod"`:        {Rows: []string{"pod"}},
		`no contender is named "fast"`: {Contenders: []string{"fast"}},
		`"tuned" needs the path`:       {Contenders: []string{"tuned"}},
		"a second or more":             {},
		"./absent":                     {Sluice: "./absent", Idle: time.Minute, Endurance: time.Minute},
	} {
		if err := Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}
