package bench

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const resultsFile = "speed.json"

// Figure is what one contender achieved on one measure.
type Figure struct {
	Measure   string    `json:"measure"`
	Contender Contender `json:"contender"`
	// Value is the median of the samples.
	Value   float64   `json:"value"`
	Samples []float64 `json:"samples"`
	Note    string    `json:"note,omitempty"`
	// Floor is the part of Value that the control plane takes, where that was measured.
	Floor float64 `json:"floor,omitempty"`
	// Load is the machine's one-minute load average when the figure was taken.
	Load float64 `json:"load"`
	// Run is when the run that took it began.
	Run time.Time `json:"run"`
}

// Results are the newest figures of one machine.
type Results struct {
	Machine string   `json:"machine"`
	Figures []Figure `json:"figures"`
}

// Load reads the results in a directory, which need not have any.
func Load(dir string) (r Results, err error) {
	path := filepath.Join(dir, resultsFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err != nil {
		return r, fmt.Errorf("read %s: %w", path, err)
	}
	return r, nil
}

func (r Results) find(measure string, c Contender) (Figure, bool) {
	i := slices.IndexFunc(r.Figures, func(f Figure) bool { return f.Measure == measure && f.Contender == c })
	if i < 0 {
		return Figure{}, false
	}
	return r.Figures[i], true
}

// store replaces figures in the file. Those of another machine all go, as they cannot be compared.
func store(dir, machine string, figures []Figure) error {
	r, err := Load(dir)
	if err != nil {
		return err
	}
	if r.Machine != machine {
		r = Results{Machine: machine}
	}
	r.Figures = slices.DeleteFunc(r.Figures, func(old Figure) bool {
		_, replaced := Results{Figures: figures}.find(old.Measure, old.Contender)
		return replaced
	})
	r.Figures = append(r.Figures, figures...)
	slices.SortFunc(r.Figures, func(a, b Figure) int {
		return cmp.Or(cmp.Compare(a.Measure, b.Measure), cmp.Compare(a.Contender, b.Contender))
	})
	data, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	// An interrupted write must not cost the hours that the file holds.
	draft := filepath.Join(dir, fmt.Sprintf(".%s.%d", resultsFile, os.Getpid()))
	if err := os.WriteFile(draft, append(data, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(dir, resultsFile))
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// drift returns the medians of a series' second and last fifths. The first is warm-up.
func drift(series []float64) (early, late float64) {
	fifth := max(1, len(series)/5)
	from := min(fifth, len(series)-fifth)
	return median(series[from : from+fifth]), median(series[len(series)-fifth:])
}
