package e2e

import "syscall"

// childAttributes makes a process die with the test binary, even on a time-out.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
