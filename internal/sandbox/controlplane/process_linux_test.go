package controlplane

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestChildDiesWithAKilledParent(t *testing.T) {
	const parentDirVar = "SLUICE_TEST_PARENT_DIR"
	if dir := os.Getenv(parentDirVar); dir != "" {
		child, err := startProcess("sleep", []string{"120"}, dir)
		must(t, err)
		fmt.Println(child.Cmd.Process.Pid)
		<-child.Exited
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
	wantError(t, parent.Wait(), "killed")
	for deadline := time.Now().Add(30 * time.Second); alive(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("process %d outlived its parent", pid)
		}
	}
}
