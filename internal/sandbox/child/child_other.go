//go:build !linux

package child

import "syscall"

// attributes leaves a child in its parent's process group. Without a
// parent-death signal, that at least lets Ctrl-C end both.
func attributes() *syscall.SysProcAttr { return nil }
