package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// home holds bin/, as the repository does after make build.
var home string

func TestMain(m *testing.M) {
	var err error
	home, err = os.MkdirTemp("", "sluice-sandbox-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	m.Run()
}

var build = sync.OnceValue(func() error {
	if out, err := exec.Command("go", "build", "-o", filepath.Join(home, "bin")+"/",
		".", "../sluice").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
})

func binary(t *testing.T, name string) string {
	t.Helper()
	if err := build(); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(home, "bin", name)
}

// sandbox is a running sluice-sandbox, known only by what it printed.
type sandbox struct {
	t          *testing.T
	cmd        *exec.Cmd
	guide, url string
	// temp is its temporary directory.
	temp string
}

func start(t *testing.T, command string) *sandbox {
	t.Helper()
	return launch(t, exec.Command(binary(t, "sluice-sandbox"), command))
}

func launch(t *testing.T, cmd *exec.Cmd) *sandbox {
	t.Helper()
	s := &sandbox{t: t, cmd: cmd, temp: filepath.Join(t.TempDir(), "it's here")}
	if err := os.Mkdir(s.temp, 0o700); err != nil {
		t.Fatal(err)
	}
	s.cmd.Env = append(os.Environ(), "PORT=0", "TMPDIR="+s.temp)
	s.cmd.Stderr = t.Output()
	stdout, err := s.cmd.StdoutPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.stop(syscall.SIGTERM) })
	for lines := bufio.NewScanner(stdout); !strings.Contains(s.guide, "Ctrl-C"); s.guide += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("the sandbox ended after:\n%s", s.guide)
		}
	}
	go func() { _, _ = io.Copy(io.Discard, stdout) }()
	s.url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(s.guide)
	return s
}

// stop also checks that the exit is clean.
func (s *sandbox) stop(signal os.Signal) {
	if s.cmd.ProcessState != nil {
		return
	}
	_ = s.cmd.Process.Signal(signal) // Wait reports a process that has already ended
	// make passes SIGTERM on, waits, and then dies of it.
	if err := s.cmd.Wait(); err != nil && s.cmd.Args[0] != "make" {
		s.t.Errorf("after %v: %v", signal, err)
	}
	if left, err := os.ReadDir(s.temp); err != nil || len(left) > 0 {
		s.t.Errorf("files left behind: %v, %v", left, err)
	}
}

// printed returns the guide's commands that contain part.
func (s *sandbox) printed(part string) []string {
	s.t.Helper()
	var commands []string
	for line := range strings.Lines(s.guide) {
		if strings.HasPrefix(line, "  ") && strings.Contains(line, part) {
			commands = append(commands, strings.TrimSpace(line))
		}
	}
	if len(commands) == 0 {
		s.t.Fatalf("no command with %q in:\n%s", part, s.guide)
	}
	return commands
}

// sh runs lines in one shell, and returns their standard output.
func (s *sandbox) sh(lines ...string) string {
	s.t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(s.t.Context(), "sh", "-ec", strings.Join(lines, "\n"))
	// Credentials that the shell already holds must not get in the way.
	cmd.Dir, cmd.Stderr, cmd.Env = home, &stderr, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home,
		"SLUICE_MAGNUM_CLUSTER=another", "SLUICE_MANAGEMENT_KUBECONFIG=" + home + "/another", "OVH_ACCESS_TOKEN=another"}
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", lines, err, out, &stderr)
	}
	return string(out)
}

// await waits until the world has this many machines, all in service, and its text matches each pattern.
func (s *sandbox) await(machines int, patterns ...string) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
		text := s.sh("curl " + s.url + "/sandbox")
		done := strings.Count(text, "in service") == machines && len(machineLine.FindAllString(text, -1)) == machines
		for _, pattern := range patterns {
			done = done && regexp.MustCompile(pattern).MatchString(text)
		}
		if done {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("want %d machines and %q, got:\n%s", machines, patterns, text)
		}
	}
}

var machineLine = regexp.MustCompile(`(?m)^\w+-node-`)

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// quote makes text one word for a shell.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
