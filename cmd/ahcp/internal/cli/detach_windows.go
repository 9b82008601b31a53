package cli

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps a process from the signals of this one's console and process group.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}
