//go:build unix && !linux

package adapter

import "syscall"

// ownGroup starts a session, so that the program has no terminal to prompt on.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true}
}
