package home

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
)

// lockPoll is how often a lock that another process holds is tried again.
const lockPoll = 5 * time.Millisecond

// Host is the content of host.json, which a host writes once it is ready.
type Host struct {
	HTTP string `json:"http"`
	GRPC string `json:"grpc"`
	PID  int    `json:"pid"`
	// TLS is true if the listeners have a certificate.
	TLS bool `json:"tls,omitzero"`
}

// Address is how a client on this machine reaches the gRPC listener.
func (h Host) Address() string {
	addr := h.GRPC
	if listener, err := netip.ParseAddrPort(addr); err == nil && listener.Addr().IsUnspecified() {
		addr = fmt.Sprintf("localhost:%d", listener.Port())
	}
	if h.TLS {
		return "https://" + addr
	}
	return "http://" + addr
}

// Claim is a process's sole use of a folder. The operating system ends it if the process dies.
type Claim struct {
	dir  Dir
	lock *flock.Flock
}

// Claim makes this process the folder's host.
func (d Dir) Claim(ctx context.Context) (*Claim, error) {
	if err := d.Prepare(); err != nil {
		return nil, err
	}
	// Occupied holds the lock for an instant, so one failed try proves nothing.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock := flock.New(d.Path("host.lock"))
	if _, err := lock.TryLockContext(ctx, lockPoll); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another host is running in %s: stop it with `ahcp stop`, or set AGENTX_HOME to another folder", d)
	} else if err != nil {
		return nil, fmt.Errorf("locking the host's folder: %w", err)
	}
	claim := &Claim{dir: d, lock: lock}
	if err := claim.Withdraw(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return claim, nil
}

// Announce writes host.json.
func (c *Claim) Announce(host Host) error {
	text, err := json.Marshal(host)
	if err != nil {
		return err
	}
	return Write(c.dir.Path("host.json"), string(text))
}

// Withdraw removes host.json.
func (c *Claim) Withdraw() error {
	if err := os.Remove(c.dir.Path("host.json")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Release lets another host use the folder.
func (c *Claim) Release() error {
	return errors.Join(c.Withdraw(), c.lock.Close())
}

// Occupied reports whether a process has claimed the folder. It may still be starting, or already stopping.
func (d Dir) Occupied() bool {
	lock := flock.New(d.Path("host.lock"), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Running returns the host that is ready in the folder. The host.json that a killed host left does not count.
func (d Dir) Running() (host Host, ok bool) {
	if !d.Occupied() {
		return Host{}, false
	}
	text, err := os.ReadFile(d.Path("host.json"))
	if err != nil || json.Unmarshal(text, &host) != nil {
		return Host{}, false
	}
	return host, true
}

// TakeTurnToStart waits until no other process is starting a host in the folder. The caller ends its turn with done.
func (d Dir) TakeTurnToStart(ctx context.Context) (done func() error, err error) {
	if err := d.Prepare(); err != nil {
		return nil, err
	}
	lock := flock.New(d.Path("start.lock"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, fmt.Errorf("waiting for another process to start the host: %w", err)
	}
	return lock.Close, nil
}
