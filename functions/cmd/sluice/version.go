package main

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli/render"
)

// version is stamped by the linker: -X main.version=v1.2.3.
var version string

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

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version of this binary", Args: cobra.NoArgs}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		info, _ := debug.ReadBuildInfo()
		return render.Write(cmd.OutOrStdout(), output.format, buildOf(version, info), printBuild)
	}
	return cmd
}
