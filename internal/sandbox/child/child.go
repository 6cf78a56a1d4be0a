// Package child runs the programs of the sandbox and of the end-to-end tests. A child
// writes to files, inherits no variable, and does not outlive the process that started it.
package child

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"
)

const pollInterval = 50 * time.Millisecond

// Command says what to run.
type Command struct {
	// Name is what errors call it.
	Name string
	Path string
	Args []string
	// Env is all of its environment. Ours could lead it to a real cluster or cloud.
	Env []string
	Dir string
	// LogFile is appended to. It takes standard error, and standard output too unless OutputFile is set.
	LogFile, OutputFile string
}

// Process is a program that was started.
type Process struct {
	Name string

	cmd         *exec.Cmd
	exited      chan struct{}
	log, output capture
}

// Start starts a program.
func Start(c Command) (*Process, error) {
	p := &Process{Name: c.Name, cmd: exec.Command(c.Path, c.Args...), exited: make(chan struct{})}
	if err := p.start(c); err != nil {
		return nil, fmt.Errorf("start %s: %w", c.Name, err)
	}
	return p, nil
}

func (p *Process) start(c Command) error {
	log, err := p.log.open(c.LogFile)
	if err != nil {
		return err
	}
	defer log.Close()
	output, err := p.output.open(cmp.Or(c.OutputFile, c.LogFile))
	if err != nil {
		return err
	}
	defer output.Close()
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = c.Dir, output, log
	p.cmd.Env = append([]string{}, c.Env...) // nil would pass ours on
	p.cmd.SysProcAttr = attributes()

	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the forking thread ends, so
		// that thread must live as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // the outcome is read from ProcessState
			close(p.exited)
		}
	}()
	return <-started
}

// Pid returns its process ID.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal fails only if the program has gone.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Kill ends the program outright, and returns once it has gone.
func (p *Process) Kill() {
	_ = p.Signal(os.Kill)
	<-p.exited
}

// Exited is closed when the program has gone.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Gone reports whether the program has ended.
func (p *Process) Gone() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// State waits for the program to end, and returns how it did.
func (p *Process) State() *os.ProcessState {
	<-p.exited
	return p.cmd.ProcessState
}

// AwaitReady polls until ready returns nil, the program ends, or ctx does. Its error quotes the log.
func (p *Process) AwaitReady(ctx context.Context, ready func(context.Context) error) error {
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("%s exited while starting (%s)\n%s", p.Name, p.State(), p.Tail())
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w; last check: %w\n%s", p.Name, ctx.Err(), err, p.Tail())
		case <-time.After(pollInterval):
		}
	}
}
