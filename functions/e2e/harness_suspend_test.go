//go:build unix

package e2e

import (
	"os"
	"syscall"
)

// suspend stops a child until resume is called. The signals fail only if it has gone.
func suspend(p *os.Process) (resume func()) {
	_ = p.Signal(syscall.SIGSTOP)
	return func() { _ = p.Signal(syscall.SIGCONT) }
}
