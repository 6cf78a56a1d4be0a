package openstack

import "syscall"

// childAttributes makes a child die with its parent, however the parent ends.
// Its own process group keeps Ctrl-C from reaching it before the parent is done.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
