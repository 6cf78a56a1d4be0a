//go:build !linux

package openstack

import "syscall"

// childAttributes leaves a child in its parent's process group. Without a
// parent-death signal, that at least lets Ctrl-C end both.
func childAttributes() *syscall.SysProcAttr { return nil }
