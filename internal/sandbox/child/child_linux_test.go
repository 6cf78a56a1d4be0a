package child

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestChildDiesWithAKilledParent(t *testing.T) {
	const parentDirVar = "SLUICE_TEST_PARENT_DIR"
	if dir := os.Getenv(parentDirVar); dir != "" {
		child, err := Start(Command{Name: "sleep", Path: "sleep", Args: []string{"120"}, LogFile: filepath.Join(dir, "log")})
		must(t, err)
		fmt.Println(child.Pid())
		<-child.Exited()
		return
	}

	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), parentDirVar+"="+t.TempDir())
	out, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	must(t, err)
	// An orphan may stay a zombie where nothing reaps it.
	alive := func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return err == nil && !strings.Contains(string(stat), ") Z ")
	}
	if !alive() {
		t.Fatal("the child ended before its parent")
	}
	must(t, parent.Process.Kill())
	if parent.Wait() == nil {
		t.Fatal("the parent ended by itself")
	}
	for deadline := time.Now().Add(30 * time.Second); alive(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("process %d outlived its parent", pid)
		}
	}
}

func TestARunSeesOnlyItsOwnVariablesAndItsOwnPartOfTheLog(t *testing.T) {
	t.Setenv("SLUICE_TEST_SECRET", "leaked")
	dir := t.TempDir()
	for _, word := range []string{"first", "second"} {
		p, err := Start(Command{
			Name: "sh", Path: "/bin/sh", Args: []string{"-c", "echo out$SLUICE_TEST_SECRET; echo " + word + " >&2; exit 3"},
			LogFile: filepath.Join(dir, "log"), OutputFile: filepath.Join(dir, "out"),
		})
		must(t, err)
		err = p.AwaitReady(t.Context(), func(context.Context) error { return errors.New("not yet") })
		if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v", err)
		}
		if !p.Gone() || p.Output() != "out\n" || p.Log() != word+"\n" {
			t.Errorf("got the output %q and the log %q", p.Output(), p.Log())
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
