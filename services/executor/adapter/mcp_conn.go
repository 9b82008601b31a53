package adapter

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/upstream"
)

// definitionsLast is how long a server's list of tools is trusted, unless it announces a change. Many never do.
const definitionsLast = 2 * time.Second

// mcpConn is one session with the server.
type mcpConn struct {
	*upstream.MCP
	gone atomic.Bool

	// listing admits one call at a time to list the tools. checkedAt is when one last began to, or 0 if the list is in doubt.
	listing   chan struct{}
	checkedAt atomic.Int64
	doubts    atomic.Int64
	tools     atomic.Pointer[map[string]definition]

	mu        sync.Mutex
	listeners map[string]func(executorkit.Progress)
}

// definition is what the server says of a tool now. The zero value is that of a tool that it does not have.
type definition struct {
	digest   string
	readOnly bool
}

func connectMCP(ctx context.Context, u *upstream.Upstream) (c *mcpConn, err error) {
	c = &mcpConn{listing: make(chan struct{}, 1), listeners: map[string]func(executorkit.Progress){}}
	c.MCP, err = u.ConnectMCP(ctx, mcp.ClientOptions{
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { c.doubt() },
		ProgressNotificationHandler: c.onProgress,
	})
	if err != nil {
		return nil, err
	}
	go func() {
		_ = c.Wait() // However it ended, it is over.
		c.abandon()
	}()
	return c, nil
}

// abandon marks the session as gone, and closes it without waiting.
func (c *mcpConn) abandon() {
	if !c.gone.Swap(true) {
		go c.Close()
	}
}

// doubt makes the next call list the tools again.
func (c *mcpConn) doubt() {
	c.doubts.Add(1)
	c.checkedAt.Store(0)
}

func (c *mcpConn) definition(ctx context.Context, name string) (definition, error) {
	fresh := func() bool { return time.Since(time.Unix(0, c.checkedAt.Load())).Abs() < definitionsLast }
	if fresh() {
		return (*c.tools.Load())[name], nil
	}
	select {
	case c.listing <- struct{}{}:
		defer func() { <-c.listing }()
	case <-ctx.Done():
		return definition{}, ctx.Err()
	}
	if !fresh() {
		doubts := c.doubts.Load()
		listed, err := c.AllTools(ctx)
		if err != nil {
			return definition{}, err
		}
		tools := make(map[string]definition, len(listed))
		for _, tool := range listed {
			readOnly, _ := upstream.Hints(tool)
			tools[tool.Name] = definition{upstream.ToolDigest(tool), readOnly}
		}
		if c.tools.Store(&tools); c.doubts.Load() == doubts {
			c.checkedAt.Store(time.Now().UnixNano())
		}
	}
	return (*c.tools.Load())[name], nil
}

// isGone asks, after a failure, whether the server still knows the session. One that cannot be reached may yet.
func (c *mcpConn) isGone(ctx context.Context) bool {
	if c.Stateful && !c.gone.Load() {
		recorded, exchange := upstream.Record(ctx)
		_, err := c.ListTools(recorded, nil)
		status, cause := exchange.Result()
		unknown := status == http.StatusBadRequest || status == http.StatusNotFound
		if err != nil && cause == nil && (unknown || errors.Is(err, mcp.ErrConnectionClosed)) {
			c.abandon()
		}
	}
	return c.gone.Load()
}

// relayProgress asks for a call's progress, and reports it until stop returns.
func (c *mcpConn) relayProgress(params *mcp.CallToolParams, report func(executorkit.Progress)) (stop func()) {
	token := rand.Text()
	params.SetProgressToken(token)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners[token] = report
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.listeners, token)
	}
}

func (c *mcpConn) onProgress(_ context.Context, notice *mcp.ProgressNotificationClientRequest) {
	token, _ := notice.Params.ProgressToken.(string)
	c.mu.Lock()
	defer c.mu.Unlock()
	if report := c.listeners[token]; report != nil {
		report(executorkit.Progress{Done: notice.Params.Progress, Total: notice.Params.Total, Message: notice.Params.Message})
	}
}
