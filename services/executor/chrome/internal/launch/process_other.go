//go:build !unix

package launch

import (
	"errors"
	"os"
	"os/exec"
)

func ownGroup(*exec.Cmd) {}

func killGroup(*exec.Cmd) {}

func tryLock(*os.File) (bool, error) {
	return false, errors.New("the Chrome executor runs on Linux and macOS only")
}
