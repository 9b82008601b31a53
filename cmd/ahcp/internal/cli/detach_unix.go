//go:build unix

package cli

import "syscall"

// detached keeps a process from the signals of this one's terminal and process group.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true}
}
