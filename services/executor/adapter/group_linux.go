package adapter

import "syscall"

// ownGroup starts a session, so that the program has no terminal to prompt on. The program dies with a killed executor.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
