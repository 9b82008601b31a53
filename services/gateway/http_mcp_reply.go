package gateway

import (
	"bytes"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
)

// eventStart is how the SDK begins each JSON-RPC message of an event stream. It writes an event in one piece.
const eventStart = "event: message\ndata: "

// plainReply sends an event stream whose first event is the response as plain JSON instead, which is cheaper and which every
// client can read. Only a call that has more to say, such as progress, stays a stream. The SDK has to choose in advance.
type plainReply struct {
	http.ResponseWriter
	started, plain bool
}

func (p *plainReply) Write(event []byte) (int, error) {
	message, isEvent := bytes.CutPrefix(event, []byte(eventStart))
	first := !p.started
	p.started = true
	if p.plain = first && isEvent && isResponse(message); !p.plain {
		return p.ResponseWriter.Write(event)
	}
	header := p.Header()
	header["Content-Type"] = []string{"application/json"}
	delete(header, "X-Accel-Buffering")
	_, err := p.ResponseWriter.Write(bytes.TrimSpace(message))
	return len(event), err
}

// FlushError lets a plain reply leave in one packet, with its length, when the handler returns.
func (p *plainReply) FlushError() error {
	if p.plain {
		return nil
	}
	p.started = true
	return http.NewResponseController(p.ResponseWriter).Flush()
}

// isResponse reads a JSON-RPC message only as far as the member that tells a response from a request.
func isResponse(message []byte) bool {
	dec := jsontext.NewDecoder(bytes.NewBuffer(message))
	for _, err := dec.ReadToken(); err == nil; err = dec.SkipValue() {
		name, err := dec.ReadToken()
		if err != nil {
			return false
		}
		switch name.String() {
		case "result", "error":
			return true
		case "method":
			return false
		}
	}
	return false
}
