package adapter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/upstream"
	"github.com/ahcp-mesh/ahcp/surface"
)

// maxInlineReply is the longest reply that is given as JSON or text. A longer one is a file.
const maxInlineReply = 8 << 20

// httpKind makes one request for each call.
type httpKind struct{ remote }

type httpCommand struct{ remoteCommand }

// httpOutput has at most one of Body, Text and File.
type httpOutput struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    jsontext.Value    `json:"body,omitzero"`
	Text    string            `json:"text,omitzero"`
	File    *surface.File     `json:"file,omitzero"`
}

func (k httpKind) handler(command *surface.Command) (executorkit.Handler, error) {
	c, err := k.command(command)
	return httpCommand{c}.run, err
}

func (c httpCommand) run(ctx context.Context, call executorkit.Call, args jsontext.Value) (jsontext.Value, error) {
	recorded, exchange := upstream.Record(ctx)
	request, release, err := c.request(recorded, call, args)
	if err != nil {
		return nil, executorkit.Refuse(err)
	}
	defer release()
	response, err := c.HTTP.Do(request)
	if err != nil {
		// The client's own error quotes the URL, and with it the arguments.
		_, cause := exchange.Result()
		return nil, c.lost(ctx, call, cmp.Or(cause, errors.Unwrap(err)))
	}
	defer response.Body.Close()
	head, err := io.ReadAll(io.LimitReader(response.Body, maxInlineReply+1))
	switch {
	case response.StatusCode >= http.StatusMultipleChoices && response.StatusCode != http.StatusNotModified:
		return nil, c.failure(response, head, args)
	case err != nil:
		return nil, c.lost(ctx, call, err)
	}
	output, err := c.output(ctx, call, response, head)
	if err != nil {
		return nil, c.lost(ctx, call, err)
	}
	return json.Marshal(output, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

func (c httpCommand) onlyReads() bool {
	return c.Method == http.MethodGet || c.Method == http.MethodHead
}

// lost explains a reply that did not come, or not whole. A read may then be repeated as if it had never been sent.
func (c httpCommand) lost(ctx context.Context, call executorkit.Call, err error) error {
	if c.onlyReads() {
		err = &upstream.Unsent{Cause: err}
	}
	return c.unanswered(ctx, call, err)
}

func (c httpCommand) output(ctx context.Context, call executorkit.Call, response *http.Response, head []byte) (httpOutput, error) {
	output := httpOutput{Status: response.StatusCode, Headers: map[string]string{}}
	for _, name := range c.ReplyHeaders {
		if values := response.Header.Values(name); len(values) > 0 {
			output.Headers[strings.ToLower(name)] = c.Scrub(strings.Join(values, ", "))
		}
	}
	mediaType := cmp.Or(response.Header.Get("Content-Type"), http.DetectContentType(head))
	disposition, details, _ := mime.ParseMediaType(response.Header.Get("Content-Disposition"))
	inline := len(head) <= maxInlineReply && disposition != "attachment"
	switch {
	case len(head) == 0 && inline:
	case inline && (surface.IsJSON(mediaType) || c.declaresJSON(mediaType, head)) && jsontext.Value(head).IsValid():
		output.Body = c.ScrubJSON(head)
	case inline && surface.IsText(mediaType) && utf8.Valid(head):
		output.Text = c.Scrub(string(head))
	default:
		name := fileName("reply", 0, mediaType)
		if given := details["filename"]; given != "" {
			name = path.Base(given)
		}
		file, err := c.save(ctx, call, name, mediaType, io.MultiReader(bytes.NewReader(head), response.Body))
		output.File = &file
		return output, err
	}
	return output, nil
}

// declaresJSON reports whether a reply that is labelled plain text, as many servers label everything, is the JSON that was asked for.
func (c httpCommand) declaresJSON(mediaType string, head jsontext.Value) bool {
	return strings.HasPrefix(mediaType, "text/plain") && surface.IsJSON(c.Accept) && (head.Kind() == '{' || head.Kind() == '[')
}

func (c httpCommand) failure(response *http.Response, said jsontext.Value, args jsontext.Value) error {
	failure := statusFailure(response.StatusCode, c.onlyReads())
	if after := response.Header.Get("Retry-After"); after != "" {
		if seconds, err := strconv.ParseUint(after, 10, 32); err == nil {
			failure = failure.With("retry_after_ms", seconds*1000)
		} else if at, err := http.ParseTime(after); err == nil {
			failure = failure.With("retry_after_ms", max(0, time.Until(at).Milliseconds()))
		}
	}
	if compact := said.Clone(); compact.Compact() == nil {
		said = c.ScrubJSON(compact)
	}
	return settle(c.quote(failure, "body", c.Scrub(string(said)), args))
}
