package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"sluice.dev/sluice/internal/cli/render"
)

// Version prints what this binary was built from. Stamp is the linker's version, or empty.
func (e Env) Version(stamp string, format render.Format) error {
	info, _ := debug.ReadBuildInfo()
	return render.Write(e.Out, format, buildOf(stamp, info), printBuild)
}

// build is what "sluice version -o json" prints.
type build struct {
	Version   string `json:"version"`
	Commit    string `json:"commit,omitempty"`
	GoVersion string `json:"goVersion"`
	Platform  string `json:"platform"`
}

// buildOf prefers the stamp to what the Go toolchain recorded. Info may be nil.
func buildOf(stamp string, info *debug.BuildInfo) build {
	b := build{Version: stamp, GoVersion: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info != nil {
		if b.Version == "" && info.Main.Version != "(devel)" {
			b.Version = info.Main.Version
		}
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				b.Commit = s.Value
			}
		}
	}
	if b.Version == "" {
		b.Version = "devel"
	}
	return b
}

func printBuild(w io.Writer, b build) error {
	_, err := fmt.Fprintf(w, "sluice %s (%s, %s)\n", b.Version, b.GoVersion, b.Platform)
	return err
}
