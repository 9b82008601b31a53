package mcpserver

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/surface"
)

// Stdio is the SDK's transport over lines of up to maxLine bytes, with two differences. A line that is no message gets an
// error and does not end the session. And when the input ends, the requests in flight are still answered.
func Stdio(in io.Reader, out io.Writer, maxLine int) mcp.Transport {
	s := &stdio{lines: bufio.NewScanner(in), out: out, open: map[string]bool{}, answered: make(chan struct{}, 1)}
	s.lines.Buffer(make([]byte, 64<<10), maxLine)
	return &mcp.IOTransport{Reader: s, Writer: s, MaxLineLength: -1}
}

const badLine = `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":"a line must be one JSON-RPC message"}}` + "\n"

type stdio struct {
	lines  *bufio.Scanner
	unread bytes.Buffer

	writing sync.Mutex
	out     io.Writer

	mu sync.Mutex
	// open holds the ids of the requests that await an answer.
	open     map[string]bool
	answered chan struct{}
}

func (s *stdio) Read(p []byte) (int, error) {
	for s.unread.Len() == 0 {
		if !s.lines.Scan() {
			s.awaitAnswers()
			return 0, cmp.Or(s.lines.Err(), io.EOF)
		}
		line := bytes.TrimSpace(bytes.TrimPrefix(s.lines.Bytes(), []byte("\uFEFF")))
		if len(line) == 0 {
			continue
		}
		if code := s.accept(line); code == 0 {
			s.unread.Write(line)
			s.unread.WriteByte('\n')
		} else if _, err := fmt.Fprintf(s, badLine, code); err != nil {
			return 0, err
		}
	}
	return s.unread.Read(p)
}

// accept notes a message, or returns the JSON-RPC code of what is wrong with it.
func (s *stdio) accept(line jsontext.Value) (code int) {
	var m struct {
		Version string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Method  string         `json:"method"`
		Params  struct {
			Cancelled jsontext.Value `json:"requestId"`
		} `json:"params"`
	}
	// What is wrong inside a call's arguments is the host's to say.
	lenient := json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	err := json.Unmarshal(line, &m, lenient)
	hasID := m.ID.Kind() == '"' || m.ID.Kind() == '0'
	switch {
	case err != nil && !line.IsValid(lenient):
		return jsonrpc.CodeParseError
	case err != nil, m.Version != "2.0", !hasID && (m.Method == "" || m.ID != nil):
		return jsonrpc.CodeInvalidRequest
	case m.Method == "notifications/cancelled":
		s.settle(m.Params.Cancelled)
	case hasID && m.Method != "" && m.Method != "subscriptions/listen":
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open[string(m.ID)] = true
	}
	return 0
}

// Write takes one whole message, in which the SDK puts any id straight after the version.
func (s *stdio) Write(message []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if rest, ok := bytes.CutPrefix(message, []byte(`{"jsonrpc":"2.0","id":`)); ok {
		id, _ := jsontext.NewDecoder(bytes.NewBuffer(rest)).ReadValue()
		defer s.settle(id.Clone())
	}
	return s.out.Write(message)
}

func (s *stdio) settle(id jsontext.Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, string(id))
	select {
	case s.answered <- struct{}{}:
	default:
	}
}

func (s *stdio) awaitAnswers() {
	for timeout := time.After(surface.DefaultTimeout); ; {
		s.mu.Lock()
		open := len(s.open)
		s.mu.Unlock()
		if open == 0 {
			return
		}
		select {
		case <-s.answered:
		case <-timeout:
			return
		}
	}
}

// Close leaves both streams to the process.
func (*stdio) Close() error { return nil }
