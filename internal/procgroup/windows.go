//go:build windows

package procgroup

import (
	"os"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// kill ends the program alone: Windows has no signal that reaches its children.
func kill(leader *os.Process) error {
	return leader.Kill()
}

func tellWarden(string, int) {}
