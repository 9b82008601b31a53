package adapter

import (
	"os"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// killGroup ends the program alone: Windows has no signal that reaches its children.
func killGroup(leader *os.Process) error {
	return leader.Kill()
}
