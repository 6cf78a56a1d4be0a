//go:build !unix

package controlplane

import "errors"

// HoldScheduler needs a signal that this system lacks.
func (p *Plane) HoldScheduler(func() error) error { return errors.ErrUnsupported }
