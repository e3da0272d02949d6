package servers

import "syscall"

// dieWithParent ends a server even if the test binary panics or times out.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
