package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/internal/home"
)

// rig is the processes under test: a host, the echo executor, and the baseline.
type rig struct {
	dir       string
	processes []*exec.Cmd

	host       home.Host
	token      string
	baseline   string
	readyIn    time.Duration
	idleMemory string
}

func startRig(ctx context.Context) (r *rig, err error) {
	r = &rig{}
	// The store must be on a disk, and the temporary folder is often memory, where a synced write costs nothing.
	if r.dir, err = os.MkdirTemp(".", ".bench-"); err != nil {
		return nil, err
	}
	if r.dir, err = filepath.Abs(r.dir); err == nil {
		err = r.start(ctx)
	}
	if err != nil {
		r.close()
	}
	return r, err
}

func (r *rig) start(ctx context.Context) error {
	const module = "github.com/ahcp-mesh/ahcp"
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", r.dir, module+"/cmd/ahcp", module+"/examples/echo").CombinedOutput(); err != nil {
		return fmt.Errorf("building: %w\n%s", err, output)
	}
	dir, started := home.Dir(filepath.Join(r.dir, "home")), time.Now()
	_, err := r.spawn("msg=ready", r.command("ahcp", "serve", "--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0"))
	if err != nil {
		return err
	}
	r.readyIn = time.Since(started)
	r.host, _ = dir.Running()
	r.idleMemory = resident(r.host.PID)

	admin, adminErr := home.Read(dir.Token("admin"))
	r.token, err = home.Read(dir.Token("agent"))
	self, selfErr := os.Executable()
	if err := errors.Join(err, adminErr, selfErr); err != nil {
		return err
	}
	echo := r.command("echo")
	echo.Env = append(echo.Env, "AHCP_ADDR="+r.host.GRPC, "AHCP_TOKEN="+admin)
	if _, err := r.spawn("serving echo", echo); err != nil {
		return err
	}
	if r.baseline, err = r.spawn("127.0.0.1:", exec.Command(self, "-baseline")); err != nil {
		return err
	}
	adapted := filepath.Join(r.dir, "bare.json")
	importing := r.command("ahcp", "surface", "import", "mcp", "http://"+r.baseline+"/mcp", "--name", "bare", "--out", adapted)
	if output, err := importing.CombinedOutput(); err != nil {
		return fmt.Errorf("importing the baseline: %w\n%s", err, output)
	}
	_, err = r.spawn("serving bare", r.command("ahcp", "executor", "run", adapted))
	return err
}

func (r *rig) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(r.dir, program), args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "AHCP_") })
	command.Env = append(command.Env, "AGENTX_HOME="+filepath.Join(r.dir, "home"))
	return command
}

// spawn starts a process, and returns the first line of its standard error that holds a text.
func (r *rig) spawn(ready string, command *exec.Cmd) (string, error) {
	stderr, err := command.StderrPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return "", err
	}
	r.processes = append(r.processes, command)
	lines := bufio.NewScanner(stderr)
	for lines.Scan() {
		if line := lines.Text(); strings.Contains(line, ready) {
			go func() {
				for lines.Scan() {
					if !strings.Contains(lines.Text(), "level=INFO") {
						fmt.Fprintln(os.Stderr, lines.Text())
					}
				}
			}()
			return line, nil
		}
		fmt.Fprintln(os.Stderr, lines.Text())
	}
	return "", fmt.Errorf("%s ended before it was ready", command.Path)
}

func (r *rig) close() {
	for _, process := range slices.Backward(r.processes) {
		_ = process.Process.Signal(os.Interrupt)
		_ = process.Wait()
	}
	os.RemoveAll(r.dir)
}

// oneShot returns the median time of a whole `ahcp call` process.
func (r *rig) oneShot() (time.Duration, error) {
	var times []time.Duration
	for range 31 {
		started := time.Now()
		reply, err := r.command("ahcp", "call", "echo.say", "--args", `{"text":"once"}`).Output()
		if err = errors.Join(err, checkEcho(reply, "once")); err != nil {
			return 0, err
		}
		times = append(times, time.Since(started))
	}
	return percentile(times, 50), nil
}

func resident(pid int) string {
	output, err := exec.Command("ps", "-o", "rss=", "-p", fmt.Sprint(pid)).Output()
	var kilobytes int
	if _, scanErr := fmt.Sscan(string(output), &kilobytes); err != nil || scanErr != nil {
		return "an unknown amount"
	}
	return fmt.Sprintf("%d MB", kilobytes/1024)
}

// serveBaseline is an MCP server with one tool and nothing around it: sessions, JSON replies, no authentication and no audit.
func serveBaseline() error {
	type message struct {
		Text string `json:"text"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "echo", Version: "1"}, nil)
	tool := &mcp.Tool{Name: "echo", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
	mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, in message) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.Text}}}, nil, nil
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, listener.Addr())
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{JSONResponse: true})
	return http.Serve(listener, handler)
}
