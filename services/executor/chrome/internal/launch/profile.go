package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// lockWait is how long the browser of a host that was killed may take to finish closing.
const lockWait = 30 * time.Second

// Profile is the folder of one session. Only its owner's OS account can enter it.
type Profile string

// Path names a file or folder that belongs to the session.
func (p Profile) Path(elements ...string) string {
	return filepath.Join(string(p), filepath.Join(elements...))
}

// UserData is the folder that Chrome itself owns.
func (p Profile) UserData() string { return p.Path("user-data") }

// Downloads is where the session's downloads go.
func (p Profile) Downloads() string { return p.Path("downloads") }

// Erase deletes the profile once no browser is using it.
func (p Profile) Erase(ctx context.Context) error {
	lock, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	return os.RemoveAll(string(p))
}

// lock creates the profile if need be and waits until nothing else uses it. The browser inherits the locked file,
// so the lock outlives a killed host for exactly as long as that host's browser does.
func (p Profile) lock(ctx context.Context) (*os.File, error) {
	for _, dir := range []string{p.UserData(), p.Downloads()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(p.Path("lock"), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	for {
		locked, err := tryLock(file)
		if locked {
			return file, nil
		}
		if err == nil && ctx.Err() != nil {
			err = errors.New("another browser is still using it")
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("locking the profile: %w", err), file.Close())
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// dropForeignLock removes Chrome's own lock if it was left under another host name, as when a container is replaced.
// Chrome would take the profile to be in use on another computer, and refuse to start.
func (p Profile) dropForeignLock() {
	path := filepath.Join(p.UserData(), "SingletonLock")
	owner, _ := os.Readlink(path)
	if host, err := os.Hostname(); err == nil && owner != "" && !strings.HasPrefix(owner, host+"-") {
		_ = os.Remove(path) // If it stays, Chrome says so.
	}
}
