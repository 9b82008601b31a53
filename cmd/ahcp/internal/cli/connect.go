package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// identity is the name of one of the local host's two token files.
type identity string

const (
	// asAgent starts the local host if it is not running.
	asAgent identity = "agent"
	asAdmin identity = "admin"
)

// target is a host, and the token to present to it.
type target struct {
	addr, token string
	// pid tells a local host from a later one at the same address.
	pid int
	// dir is the folder of a local host.
	dir home.Dir
}

// dial returns a client of the target. Each new connection to a local host goes to wherever host.json then says, so that
// it follows a restart, and so that the token never goes to whoever has taken a stopped host's port.
func (t target) dial() (*client.Client, error) {
	if t.dir == "" {
		return client.New(t.addr, t.token)
	}
	return client.New(t.addr, t.token, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		host, running := t.dir.Running()
		if !running {
			return nil, errors.New("the local host is not running")
		}
		_, addr, _ := strings.Cut(host.Address(), "://")
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}))
}

// locate returns $AHCP_ADDR and $AHCP_TOKEN, or else the local host and its token. Once either variable is set no token
// file is read: a token must not go to a host that is not its own, and an empty one must not become the admin's.
func locate(ctx context.Context, as identity) (target, error) {
	token, hasToken := os.LookupEnv("AHCP_TOKEN")
	if addr := os.Getenv("AHCP_ADDR"); addr != "" {
		return target{addr: addr, token: strings.TrimSpace(token)}, nil
	}
	dir, err := home.Find()
	if err != nil {
		return target{}, err
	}
	host, running := dir.Running()
	if !running && as == asAdmin && !dir.Occupied() {
		return target{}, notRunning(dir)
	} else if !running {
		if host, err = awaitHost(ctx, dir, as == asAgent); err != nil {
			return target{}, err
		}
	}
	if !hasToken {
		if token, err = home.Read(dir.Token(string(as))); err != nil {
			return target{}, fmt.Errorf("reading the %s's token (or set AHCP_TOKEN): %w", as, err)
		}
	}
	return target{host.Address(), strings.TrimSpace(token), host.PID, dir}, nil
}

func notRunning(dir home.Dir) error {
	return surface.Errorf(surface.Unavailable, "no host is running in %s: start one with `ahcp serve`", dir)
}

func connect(ctx context.Context, as identity) (*client.Client, error) {
	t, err := locate(ctx, as)
	if err != nil {
		return nil, err
	}
	return t.dial()
}

// withHost makes the RunE of a command that talks to a host. It explains the errors of RPCs, so run returns them as they are.
func (a *app) withHost(as identity, run func(ctx context.Context, host *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return a.action(func(ctx context.Context, args []string) error {
		host, err := connect(ctx, as)
		if err != nil {
			return err
		}
		defer host.Close()
		err = run(ctx, host, args)
		if _, isStatus := errors.AsType[wire.StatusError](err); isStatus {
			return host.Explain(err)
		}
		return err
	})
}

const (
	startTimeout = time.Minute
	startPoll    = 3 * time.Millisecond
)

// awaitHost waits for a local host that is starting, and with mayStart starts one if none is. Of several processes that race,
// one starts it and the others find it running.
func awaitHost(ctx context.Context, dir home.Dir, mayStart bool) (home.Host, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	done, err := dir.TakeTurnToStart(ctx)
	if err != nil {
		return home.Host{}, err
	}
	defer done() //nolint:errcheck // the lock goes with the process in any case

	var exited <-chan error
	for {
		if host, running := dir.Running(); running {
			return host, nil
		}
		// A host that holds the folder is starting, or is stopping and will let go.
		if exited == nil && !dir.Occupied() {
			if !mayStart {
				return home.Host{}, notRunning(dir)
			}
			if exited, err = spawnHost(dir); err != nil {
				return home.Host{}, fmt.Errorf("starting the local host: %w", err)
			}
		}
		select {
		case err := <-exited:
			// Someone who ran `ahcp serve` at that very moment may have won the folder, and their host will do.
			if exited = nil; !dir.Occupied() {
				return home.Host{}, surface.Errorf(surface.Unavailable, "the local host did not start (%v): %s", err, lastLogLine(dir))
			}
		case <-ctx.Done():
			return home.Host{}, surface.Errorf(surface.Unavailable, "the local host is not ready yet: see %s", dir.Log())
		case <-time.After(startPoll):
		}
	}
}

// spawnHost starts a host that outlives this process, with its log in the folder.
func spawnHost(dir home.Dir) (exited <-chan error, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// One earlier log is kept, since it holds the reason why the last host ended.
	_ = os.Rename(dir.Log(), dir.Log()+".1")
	log, err := os.OpenFile(dir.Log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	serve := exec.Command(self, "serve", "--any-port", "--resume")
	serve.Dir, serve.Env = string(dir), append(os.Environ(), "AGENTX_HOME="+string(dir))
	// The host works in its own folder, and the user's paths start from this one.
	for _, name := range []string{"AHCP_SURFACE", "AHCP_TLS_CERT", "AHCP_TLS_KEY", "AHCP_CHROME"} {
		if path := os.Getenv(name); path != "" && (name != "AHCP_CHROME" || filepath.Base(path) != path) {
			if path, err = filepath.Abs(path); err != nil {
				return nil, err
			}
			serve.Env = append(serve.Env, name+"="+path)
		}
	}
	serve.Stderr, serve.SysProcAttr = log, detached()
	if err := serve.Start(); err != nil {
		return nil, err
	}
	result := make(chan error, 1)
	go func() { result <- serve.Wait() }()
	return result, nil
}

func lastLogLine(dir home.Dir) string {
	log, _ := home.Read(dir.Log())
	return strings.TrimPrefix(log[strings.LastIndex(log, "\nahcp: ")+1:], "ahcp: ")
}
