package upstream

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/internal/procgroup"
	"github.com/ahcp-mesh/ahcp/internal/version"
)

const (
	// lastHandshakeRevision is the last revision of MCP in which a session begins with "initialize".
	lastHandshakeRevision = "2025-11-25"
	// maxMessage bounds one message from a server.
	maxMessage = 64 << 20
	// maxTools bounds a server's list, which might otherwise never end.
	maxTools = 10_000
	// exitGrace is how long a server has to exit once its input is closed.
	exitGrace = 2 * time.Second
)

// MCP is one session with an MCP server.
type MCP struct {
	*mcp.ClientSession
	// Stateful is true for a process of its own, and for a session that the server has given an id.
	Stateful bool
	// stop ends the server's process, if there is one, and returns the end of what it said.
	stop func() string
	// direct is nil if every call goes through the SDK.
	direct *directCaller
}

// Close ends the session, and the server's process.
func (m *MCP) Close() {
	m.stop()
	_ = m.ClientSession.Close() // The server may be gone already.
}

// ConnectMCP begins a session, in whichever era of the protocol the server speaks. It offers the server nothing to call back:
// no roots, sampling or elicitation.
func (u *Upstream) ConnectMCP(ctx context.Context, options mcp.ClientOptions) (*MCP, error) {
	options.Capabilities = &mcp.ClientCapabilities{}
	client := mcp.NewClient(&mcp.Implementation{Name: "ahcp", Version: version.String()}, &options)
	if u.HTTP != nil {
		recorded, exchange := Record(ctx)
		transport := &mcp.StreamableClientTransport{Endpoint: u.URL, HTTPClient: u.HTTP, MaxEventSize: maxMessage}
		session, err := client.Connect(recorded, transport, nil)
		if err != nil {
			_, cause := exchange.Result()
			return nil, &Unsent{cmp.Or(cause, err)}
		}
		m := &MCP{ClientSession: session, Stateful: session.ID() != "", stop: func() string { return "" }}
		if revision := session.InitializeResult().ProtocolVersion; revision <= lastHandshakeRevision && !exchange.streamed() {
			m.direct = newDirectCaller(u, session.ID(), revision)
		}
		return m, nil
	}
	// The handshake is tried first, because some programs hang or exit on a request that they do not know.
	m, err := u.startMCP(ctx, client, lastHandshakeRevision)
	if _, refused := errors.AsType[refusedHandshake](err); refused {
		m, err = u.startMCP(ctx, client, "")
	}
	if err != nil {
		return nil, &Unsent{err}
	}
	return m, nil
}

// refusedHandshake is the failure of a program that runs, and answered with an error.
type refusedHandshake struct{ error }

func (u *Upstream) startMCP(ctx context.Context, client *mcp.Client, revision string) (*MCP, error) {
	transport, stop, err := u.spawn()
	if err != nil {
		return nil, err
	}
	session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err == nil {
		return &MCP{ClientSession: session, Stateful: true, stop: stop}, nil
	}
	failure := fmt.Errorf("%s did not begin an MCP session: %w\n%s", u.Command[0], err, strings.TrimSpace(u.Scrub(stop())))
	if _, answered := errors.AsType[*jsonrpc.Error](err); answered && !errors.Is(err, mcp.ErrConnectionClosed) {
		return nil, refusedHandshake{failure}
	}
	return nil, failure
}

// spawn starts the connection's command. Of this process's environment it gets only what any program needs.
func (u *Upstream) spawn() (transport mcp.Transport, stop func() string, err error) {
	env, err := u.expand(u.Env)
	if err != nil {
		return nil, nil, err
	}
	life, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(life, u.Command[0], u.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = From(u.folder, u.Dir), []string{}, exitGrace
	for _, name := range []string{"PATH", "HOME", "USER", "LANG", "TMPDIR", "SYSTEMROOT", "APPDATA", "USERPROFILE", "TEMP"} {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	said := &procgroup.Tail{}
	output, printed := io.Pipe()
	cmd.Stdout, cmd.Stderr = printed, said
	input, err := cmd.StdinPipe()
	var end func()
	if err == nil {
		end, err = procgroup.Start(cmd)
	}
	if err != nil {
		kill()
		return nil, nil, err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		defer kill()
		_ = cmd.Wait() // However it ended, its session is over.
		end()
		printed.Close()
	}()
	stop = func() string {
		input.Close()
		output.Close()
		defer time.AfterFunc(exitGrace, kill).Stop()
		<-exited
		return string(said.Kept)
	}
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxMessage)
	return &mcp.IOTransport{Reader: &messages{Closer: output, lines: lines}, Writer: input, MaxLineLength: maxMessage}, stop, nil
}

// messages is a program's output without the lines that are not messages: many servers print a banner or a log there.
type messages struct {
	io.Closer
	lines *bufio.Scanner
	rest  []byte
}

func (m *messages) Read(p []byte) (int, error) {
	for len(m.rest) == 0 {
		if !m.lines.Scan() {
			return 0, cmp.Or(m.lines.Err(), io.EOF)
		}
		if line := bytes.TrimSpace(m.lines.Bytes()); bytes.HasPrefix(line, []byte("{")) && bytes.Contains(line, []byte(`"jsonrpc"`)) {
			m.rest = append(bytes.Clone(line), '\n')
		}
	}
	n := copy(p, m.rest)
	m.rest = m.rest[n:]
	return n, nil
}

// AllTools lists the server's tools.
func (m *MCP) AllTools(ctx context.Context) (all []*mcp.Tool, err error) {
	for tool, err := range m.Tools(ctx, nil) {
		if err != nil {
			return nil, fmt.Errorf("listing the server's tools: %w", err)
		}
		if all = append(all, tool); len(all) > maxTools {
			return nil, fmt.Errorf("the server lists more than %d tools", maxTools)
		}
	}
	return all, nil
}

// Hints returns what a tool says of its own effects.
func Hints(tool *mcp.Tool) (readOnly, destructive bool) {
	if a := tool.Annotations; a != nil {
		return a.ReadOnlyHint, a.DestructiveHint != nil && *a.DestructiveHint
	}
	return false, false
}

// ToolDigest identifies what a tool says that it does and takes. Packages store it, so what goes into it must not change.
func ToolDigest(tool *mcp.Tool) string {
	readOnly, destructive := Hints(tool)
	definition := []any{tool.Name, tool.Description, tool.InputSchema, tool.OutputSchema, readOnly, destructive}
	encoded, _ := json.Marshal(definition, json.Deterministic(true)) // It was decoded from JSON.
	return fmt.Sprintf("sha256:%x", sha256.Sum256(encoded))
}
