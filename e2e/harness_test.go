package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

// bin holds the programs that TestMain builds: ahcp and echo.
var bin string

var (
	must       = meshtest.Must
	eventually = meshtest.Eventually
)

func TestMain(m *testing.M) {
	os.Exit(buildAndRun(m))
}

func buildAndRun(m *testing.M) int {
	var err error
	if bin, err = os.MkdirTemp("", "ahcp-e2e-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	if output, err := exec.Command("go", "build", "-o", bin, "../cmd/ahcp", "../examples/echo").CombinedOutput(); err != nil {
		fmt.Printf("building: %v\n%s", err, output)
		return 1
	}
	return m.Run()
}

// machine is a user's machine: an empty $AGENTX_HOME, and an environment in which a host takes free ports and reaches nothing.
type machine struct {
	t    *testing.T
	home home.Dir
	env  []string
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	m := &machine{t: t, home: home.Dir(filepath.Join(t.TempDir(), "home"))}
	m.env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "AHCP_") && !strings.HasPrefix(v, "AHCP_CHROME=")
	})
	m.env = append(m.env, "AGENTX_HOME="+string(m.home),
		"AHCP_HTTP=127.0.0.1:0", "AHCP_GRPC=127.0.0.1:0", "AHCP_ONLY_ALLOWED_HOSTS=true", "AHCP_HEADLESS=true")
	t.Cleanup(func() {
		// A host that a client command started belongs to no test process.
		if host, running := m.home.Running(); running {
			must(t, syscall.Kill(host.PID, syscall.SIGTERM))
			eventually(t, "the host has stopped", func() bool { return !m.home.Occupied() })
		}
	})
	return m
}

// with returns the machine with more variables.
func (m *machine) with(env ...string) *machine {
	return &machine{t: m.t, home: m.home, env: slices.Concat(m.env, env)}
}

// in returns the machine for use in a subtest.
func (m *machine) in(t *testing.T) *machine {
	return &machine{t: t, home: m.home, env: m.env}
}

// as returns the machine of whoever holds a token.
func (m *machine) as(token string) *machine {
	return m.with("AHCP_ADDR="+m.host().GRPC, "AHCP_TOKEN="+token)
}

func (m *machine) host() home.Host {
	m.t.Helper()
	host, running := m.home.Running()
	if !running {
		m.t.Fatal("no host is running")
	}
	return host
}

// token returns "admin" or "agent".
func (m *machine) token(name string) string {
	m.t.Helper()
	token, err := home.Read(m.home.Token(name))
	must(m.t, err)
	return token
}

// file writes a file of the user's.
func (m *machine) file(name, content string) string {
	m.t.Helper()
	path := filepath.Join(m.t.TempDir(), name)
	must(m.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (m *machine) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	if !filepath.IsAbs(program) {
		program = filepath.Join(bin, program)
	}
	command := exec.CommandContext(ctx, program, args...)
	command.Env = m.env
	return command
}

// result is how a program ended.
type result struct {
	t              *testing.T
	stdout, stderr string
	code           int
}

// ahcp runs ahcp to its end. It may be called from any goroutine.
func (m *machine) ahcp(args ...string) result { return m.pipe("", args...) }

// pipe is ahcp with standard input.
func (m *machine) pipe(stdin string, args ...string) result {
	ctx, cancel := context.WithTimeout(context.Background(), 3*meshtest.Patience)
	defer cancel()
	command := m.command(ctx, "ahcp", args...)
	var stdout, stderr bytes.Buffer
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := command.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		m.t.Errorf("running ahcp %v: %v", args, err)
	}
	return result{m.t, stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// exits ends the test unless the program ended with a code, having said each of the texts on either stream.
func (r result) exits(code int, says ...string) result {
	r.t.Helper()
	unsaid := slices.ContainsFunc(says, func(text string) bool { return !strings.Contains(r.stdout+r.stderr, text) })
	if r.code != code || unsaid {
		r.t.Fatalf("want exit %d and %q; got exit %d\nstdout: %s\nstderr: %s", code, says, r.code, r.stdout, r.stderr)
	}
	return r
}

func (r result) ok(says ...string) result {
	r.t.Helper()
	return r.exits(0, says...)
}

// into decodes standard output.
func (r result) into(v any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), v); err != nil {
		r.t.Fatalf("%v\nstdout: %s\nstderr: %s", err, r.stdout, r.stderr)
	}
}

func (r result) envelope() (envelope surface.Envelope) {
	r.t.Helper()
	r.into(&envelope)
	return envelope
}

// process is a program that runs in the background until the test ends.
type process struct {
	t       *testing.T
	command *exec.Cmd
	output  *lockedBuffer
	done    chan struct{}
}

func (m *machine) start(program string, args ...string) *process {
	m.t.Helper()
	p := &process{t: m.t, command: m.command(context.Background(), program, args...), output: &lockedBuffer{}, done: make(chan struct{})}
	p.command.Stdout, p.command.Stderr = p.output, p.output
	must(m.t, p.command.Start())
	go func() {
		defer close(p.done)
		_ = p.command.Wait()
	}()
	m.t.Cleanup(func() {
		if p.end(syscall.SIGTERM); m.t.Failed() {
			m.t.Logf("%s %v said:\n%s", program, args, p.output)
		}
	})
	return p
}

// end sends a signal, waits for the program to exit, and returns its code.
func (p *process) end(signal syscall.Signal) int {
	_ = p.command.Process.Signal(signal)
	return p.wait()
}

func (p *process) wait() int {
	<-p.done
	return p.command.ProcessState.ExitCode()
}

// says waits until the program has said a text.
func (p *process) says(text string) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("%s says %q", filepath.Base(p.command.Path), text), func() bool {
		select {
		case <-p.done:
			if !strings.Contains(p.output.String(), text) {
				p.t.Fatalf("%v ended without saying %q", p.command.Args, text)
			}
		default:
		}
		return strings.Contains(p.output.String(), text)
	})
}

// serve starts a host, and waits until it is ready.
func (m *machine) serve(flags ...string) *process {
	m.t.Helper()
	p := m.start("ahcp", append([]string{"serve"}, flags...)...)
	p.says("msg=ready")
	return p
}

// echo starts the example executor, and waits until it can be called.
func (m *machine) echo() *process {
	m.t.Helper()
	p := m.as(m.token("admin")).start("echo")
	p.says("serving echo")
	eventually(m.t, "echo.say is served", func() bool { return m.ahcp("call", "echo.say", "--args", `{"text":""}`).code == 0 })
	return p
}

// fetch sends an HTTP request to the host. The headers are names and values in turn.
func (m *machine) fetch(method, path, token, body string, headers ...string) meshtest.Response {
	m.t.Helper()
	return meshtest.Fetch(m.t, method, "http://"+m.host().HTTP+path, token, body, headers...)
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
