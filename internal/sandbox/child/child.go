// Package child runs a program that must not outlive the one that started it.
package child

import (
	"os/exec"
	"runtime"
)

// Process is a running program.
type Process struct {
	// Cmd has its ProcessState once Exited is closed.
	Cmd    *exec.Cmd
	Exited <-chan struct{}
}

// Start starts cmd.
func Start(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = attributes()
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Linux sends the parent-death signal when the forking thread ends, so
		// that thread must live as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // the outcome is read from ProcessState
			close(exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return &Process{Cmd: cmd, Exited: exited}, nil
}

// Kill ends the program outright, and returns once it has gone.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // fails only if it has already gone
	<-p.Exited
}
