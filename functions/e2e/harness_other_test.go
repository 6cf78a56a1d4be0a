//go:build !linux

package e2e

import "syscall"

// childAttributes has nothing to offer where there is no parent-death signal.
func childAttributes() *syscall.SysProcAttr { return nil }
