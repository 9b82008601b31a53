package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/surface"
)

// caller has a text echoed over one connection, and fails unless that very text comes back.
type caller interface {
	call(ctx context.Context, text string) error
	io.Closer
}

// load keeps one call in flight on each connection, and returns the time of every call that ended within the duration.
func load(ctx context.Context, connect func() (caller, error), connections int, duration time.Duration) ([]time.Duration, error) {
	const warmUp = 200 * time.Millisecond
	start := time.Now().Add(warmUp)
	end := start.Add(duration)
	times := make([][]time.Duration, connections)
	group, ctx := errgroup.WithContext(ctx)
	for i := range connections {
		group.Go(func() error {
			c, err := connect()
			if err != nil {
				return err
			}
			defer c.Close()
			for n, before := 0, time.Now(); before.Before(end) && ctx.Err() == nil; n++ {
				if err := c.call(ctx, fmt.Sprintf("hello %d-%d", i, n)); err != nil {
					return err
				}
				after := time.Now()
				if after.After(start) && after.Before(end) {
					times[i] = append(times[i], after.Sub(before))
				}
				before = after
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	all := slices.Concat(times...)
	if len(all) == 0 {
		return nil, errors.New("no call ended in time")
	}
	return all, nil
}

// httpCaller posts over one kept connection. It is leaner than http.Client, since it shares the cores with what it measures.
type httpCaller struct {
	net.Conn
	reader *bufio.Reader
	// head is the request up to its Content-Length.
	head string
	// body writes the body of the nth call.
	body  func(n int, text string) string
	calls int
}

func dial(addr, path, token string) (*httpCaller, error) {
	conn, err := net.Dial("tcp", addr)
	head := "POST " + path + " HTTP/1.1\r\nHost: " + addr + "\r\n" +
		"Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\nAuthorization: Bearer " + token + "\r\n"
	return &httpCaller{Conn: conn, reader: bufio.NewReader(conn), head: head}, err
}

func (c *httpCaller) post(body string) (http.Header, []byte, error) {
	if _, err := fmt.Fprintf(c, "%sContent-Length: %d\r\n\r\n%s", c.head, len(body), body); err != nil {
		return nil, nil, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s: %s", response.Status, reply)
	}
	return response.Header, reply, err
}

func (c *httpCaller) call(_ context.Context, text string) error {
	c.calls++
	_, reply, err := c.post(c.body(c.calls, text))
	if err != nil {
		return err
	}
	return checkEcho(reply, text)
}

func checkEcho(reply []byte, text string) error {
	if !bytes.Contains(reply, []byte(`"text":"`+text+`"`)) || bytes.Contains(reply, []byte(`"isError":true`)) {
		return fmt.Errorf("sent %q, and got %s", text, reply)
	}
	return nil
}

func dialHTTP(addr, token, command string) (caller, error) {
	c, err := dial(addr, "/ahcp/v1/commands/"+command, token)
	c.body = func(_ int, text string) string { return `{"args":{"text":"` + text + `"}}` }
	return c, err
}

func dialMCP(addr, token, tool string) (caller, error) {
	const revision = "2025-11-25"
	c, err := dial(addr, "/mcp", token)
	if err != nil {
		return nil, err
	}
	header, _, err := c.post(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + revision +
		`","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`)
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.head += "Mcp-Session-Id: " + header.Get("Mcp-Session-Id") + "\r\nMcp-Protocol-Version: " + revision + "\r\n"
	c.body = func(n int, text string) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"text":%q}}}`, n, tool, text)
	}
	_, _, err = c.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c, err
}

// grpcDialer gives callers that share one connection, as the callers of a gRPC client do.
func grpcDialer(addr, token, command string) func() (caller, error) {
	shared := sync.OnceValues(func() (*client.Client, error) { return client.New(addr, token) })
	return func() (caller, error) {
		c, err := shared()
		return grpcCaller{c, command}, err
	}
}

type grpcCaller struct {
	client  *client.Client
	command string
}

func (c grpcCaller) call(ctx context.Context, text string) error {
	envelope := c.client.Call(ctx, surface.Request{CommandID: c.command, Args: []byte(`{"text":"` + text + `"}`)})
	if !envelope.OK {
		return envelope.Err()
	}
	return checkEcho(envelope.Output, text)
}

func (grpcCaller) Close() error { return nil }
