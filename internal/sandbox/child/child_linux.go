package child

import "syscall"

// attributes makes a child die with its parent, however the parent ends.
// Its own process group keeps Ctrl-C from reaching it before the parent is done.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
