//go:build !unix

package e2e

import "os"

// suspend cannot stop a child here.
func suspend(*os.Process) (resume func()) { return func() {} }
