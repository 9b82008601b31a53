// Package procgroup runs a program so that it, and all that it starts, can be ended at once, and does not outlive this process.
package procgroup

import (
	"os/exec"
	"sync"
)

// Start starts a command, which has been made with a context, in a group of its own. The group is killed when that context ends,
// and when this process does, however it ends. Call end after Wait: it kills whatever the program has left running.
func Start(cmd *exec.Cmd) (end func(), err error) {
	cmd.SysProcAttr, cmd.Cancel = ownGroup(), func() error { return kill(cmd.Process) }
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	tellWarden("watch", cmd.Process.Pid)
	return sync.OnceFunc(func() {
		_ = kill(cmd.Process) // It fails when the group is empty already, as it usually is.
		tellWarden("forget", cmd.Process.Pid)
	}), nil
}
