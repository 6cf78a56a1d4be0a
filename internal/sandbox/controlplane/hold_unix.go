//go:build unix

package controlplane

import (
	"errors"
	"syscall"
)

// HoldScheduler keeps the scheduler still while f runs, so that it learns of all that f did at once.
func (p *Plane) HoldScheduler(f func() error) error {
	if p.scheduler == nil {
		return f()
	}
	if err := p.scheduler.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return errors.Join(f(), p.scheduler.Signal(syscall.SIGCONT))
}
