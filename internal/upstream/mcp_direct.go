package upstream

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	jsonv1 "encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Call calls a tool. Its arguments are raw JSON.
func (m *MCP) Call(ctx context.Context, params *mcp.CallToolParams, args jsontext.Value) (*mcp.CallToolResult, error) {
	if m.direct != nil && params.GetProgressToken() == nil {
		return m.direct.call(ctx, params.Name, args)
	}
	params.Arguments = jsonv1.RawMessage(args)
	return m.CallTool(ctx, params)
}

// directCaller calls the tools of a server that answers in plain JSON, within a session that the SDK keeps.
// Such a call is one POST, and the SDK's way to it costs half as much again.
type directCaller struct {
	*Upstream
	header http.Header
	// lastID begins far above the SDK's, since the two share a session.
	lastID atomic.Int64
}

func newDirectCaller(u *Upstream, sessionID, revision string) *directCaller {
	d := &directCaller{Upstream: u, header: http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {revision}, "User-Agent": {userAgent()},
	}}
	if sessionID != "" {
		d.header.Set("Mcp-Session-Id", sessionID)
	}
	d.lastID.Store(1 << 30)
	return d
}

func (d *directCaller) post(ctx context.Context, body []byte) (*http.Response, error) {
	request := &http.Request{Method: http.MethodPost, URL: d.Base, Header: d.header, ContentLength: int64(len(body))}
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request.Body, _ = request.GetBody()
	return d.HTTP.Do(request.WithContext(ctx))
}

// directReply is a JSON-RPC message from the server.
type directReply struct {
	ID     jsontext.Value `json:"id"`
	Result jsontext.Value `json:"result"`
	Error  *struct {
		Code    int64  `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

func (d *directCaller) call(ctx context.Context, tool string, args jsontext.Value) (*mcp.CallToolResult, error) {
	id := strconv.FormatInt(d.lastID.Add(1), 10)
	body, _ := jsontext.AppendQuote([]byte(`{"jsonrpc":"2.0","id":`+id+`,"method":"tools/call","params":{"name":`), tool)
	reply, err := d.exchange(ctx, id, append(append(append(body, `,"arguments":`...), args...), "}}"...))
	if err != nil && ctx.Err() != nil {
		go d.cancel(id)
	}
	switch {
	case err != nil:
		return nil, err
	case reply.Error != nil:
		return nil, &jsonrpc.Error{Code: reply.Error.Code, Message: reply.Error.Message}
	}
	result := &mcp.CallToolResult{}
	return result, result.UnmarshalJSON(reply.Result)
}

func (d *directCaller) exchange(ctx context.Context, id string, body []byte) (reply directReply, err error) {
	response, err := d.post(ctx, body)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	answers := func(message []byte) bool {
		reply = directReply{}
		err := json.Unmarshal(message, &reply, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		return err == nil && (string(reply.ID) == id && reply.Result != nil || reply.Error != nil)
	}
	if !isEventStream(response) {
		message, err := io.ReadAll(io.LimitReader(response.Body, maxMessage))
		if err == nil && !answers(message) {
			err = fmt.Errorf("the reply, with the status %d, is not the call's", response.StatusCode)
		}
		return reply, err
	}
	// A server may choose a stream for any one call. What comes before the answer is nothing that was asked for.
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, maxMessage)
	for event := []byte(nil); len(event) < maxMessage && lines.Scan(); {
		if data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:")); isData {
			event = append(append(event, data...), '\n')
		} else if len(lines.Bytes()) == 0 && answers(event) {
			return reply, nil
		} else if len(lines.Bytes()) == 0 {
			event = nil
		}
	}
	return reply, cmp.Or(lines.Err(), errors.New("the stream ended without the call's answer"))
}

func (d *directCaller) cancel(id string) {
	ctx, stop := context.WithTimeout(context.Background(), 5*time.Second)
	defer stop()
	notice := `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`
	if response, err := d.post(ctx, []byte(notice)); err == nil {
		response.Body.Close()
	}
}
