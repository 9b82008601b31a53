//go:build unix

package adapter

import (
	"os"
	"syscall"
)

func killGroup(leader *os.Process) error {
	return syscall.Kill(-leader.Pid, syscall.SIGKILL)
}
