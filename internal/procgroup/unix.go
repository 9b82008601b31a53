//go:build unix

package procgroup

import (
	_ "embed"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// ownGroup starts a session, so that the program has no terminal to prompt on.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true}
}

func kill(leader *os.Process) error {
	return syscall.Kill(-leader.Pid, syscall.SIGKILL)
}

//go:embed warden.sh
var wardenScript string

// warden is the input of the one process that cleans up after this one. A process that is killed cannot, but its pipes close.
var warden = sync.OnceValue(func() io.Writer {
	cmd := exec.Command("/bin/sh", "-c", wardenScript, "ahcp-warden")
	cmd.SysProcAttr, cmd.Dir, cmd.Env = ownGroup(), "/", []string{"PATH=/usr/bin:/bin"}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		slog.Warn("programs will outlive this process if it is killed", "cause", err)
		return io.Discard
	}
	return input
})

func tellWarden(verb string, group int) {
	fmt.Fprintln(warden(), verb, group)
}
