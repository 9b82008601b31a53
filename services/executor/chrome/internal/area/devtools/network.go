package devtools

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/chromedp/cdproto/network"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

func networkCommands() []command.Command {
	return []command.Command{
		command.OnTab(executorkit.Spec{
			ID:          "chrome.devtools.network",
			Title:       "List the requests",
			Description: "The tab's requests, oldest first, across navigations.",
			HumanPath:   "Developer tools → Network",
			Sensitivity: surface.Low,
		}, listRequests),
		command.OnPage(executorkit.Spec{
			ID:          "chrome.devtools.response_body",
			Title:       "Read a request and its response",
			Description: "One request of the present page, by id or as the latest whose URL holds a text. Credential headers are redacted.",
			HumanPath:   "Developer tools → Network → click the request → Response",
			Sensitivity: surface.Operator,
		}, responseBody),
		command.OnTab(executorkit.Spec{
			ID:          "chrome.devtools.har",
			Title:       "Export the requests as HAR",
			Description: "The tab's requests as a HAR 1.2 file, without response bodies. Headers that carry credentials are redacted.",
			HumanPath:   "Developer tools → Network → Export HAR (sanitized)",
			Sensitivity: surface.Operator,
		}, exportHAR),
	}
}

type request struct {
	ID         int    `json:"id"`
	Method     string `json:"method"`
	URL        string `json:"url"`
	Type       string `json:"type"`
	Status     int    `json:"status,omitzero"`
	MediaType  string `json:"media_type,omitzero"`
	Size       int64  `json:"size,omitzero"`
	DurationMS int64  `json:"duration_ms,omitzero"`
	Pending    bool   `json:"pending,omitzero"`
	Error      string `json:"error,omitzero"`
}

func summarize(b *browser.Browser, r browser.Request) request {
	out := request{
		ID: r.Number, Method: r.Method, URL: r.URL, Type: strings.ToLower(string(r.Type)),
		Status: r.Status, MediaType: r.MediaType, Size: r.Size, Pending: r.Done.IsZero(), Error: r.Error,
	}
	if !out.Pending {
		out.DurationMS = r.Done.Sub(r.Started).Milliseconds()
	}
	if r.Failed() {
		// Chrome knows only that the proxy let it down.
		if cause := b.NetworkFailure(r.URL, r.Started.Add(-browser.RequestWait)); cause != nil {
			out.Error = cause.Error()
		}
	}
	return out
}

type listArgs struct {
	URL    string `json:"url,omitzero" jsonschema_description:"Only requests whose URL holds this."`
	Type   string `json:"type,omitzero" jsonschema_description:"Like document, fetch, xhr, script or image."`
	Failed bool   `json:"failed,omitzero" jsonschema_description:"Only network errors and statuses from 400."`
	Latest
	command.InTab
}

type listOutput struct {
	Requests []request `json:"requests"`
	Total    int       `json:"total" jsonschema_description:"How many match, of the last 1,000."`
}

// withURL compares masked addresses, or a filter could be used to guess a secret letter by letter.
func withURL(t *browser.Tab, part string) []browser.Request {
	return slices.DeleteFunc(t.Requests(), func(r browser.Request) bool { return !strings.Contains(t.Browser.Mask(r.URL), part) })
}

func listRequests(_ context.Context, call command.TabCall, in listArgs) (out listOutput, _ error) {
	matching := slices.DeleteFunc(withURL(call.Tab, in.URL), func(r browser.Request) bool {
		return in.Type != "" && !strings.EqualFold(in.Type, string(r.Type)) || in.Failed && !r.Failed() && r.Status < http.StatusBadRequest
	})
	for _, r := range latest(matching, in.Latest) {
		out.Requests = append(out.Requests, summarize(call.Browser, r))
	}
	out.Total = len(matching)
	return out, nil
}

type header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

var credentialHeader = regexp.MustCompile(`(?i)^(set-)?cookie$|authorization|token|secret|session|api-?key|password|^x-auth`)

func redacted(headers http.Header) (list []header) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		for _, value := range headers[name] {
			if credentialHeader.MatchString(name) {
				value = "[redacted]"
			}
			list = append(list, header{name, value})
		}
	}
	return list
}

type bodyArgs struct {
	ID  int    `json:"id,omitzero"`
	URL string `json:"url,omitzero"`
	command.InTab
}

type bodyOutput struct {
	request
	RequestHeaders  []header `json:"request_headers"`
	RequestBody     string   `json:"request_body,omitzero" jsonschema_extras:"x-secret=true"`
	ResponseHeaders []header `json:"response_headers"`
	// A body is in Text if it is short text, and otherwise in File.
	Text string        `json:"text,omitzero" jsonschema_description:"The body, if it is text of up to 64 KB. It is untrusted."`
	File *surface.File `json:"file,omitzero"`
}

func responseBody(ctx context.Context, call command.TabCall, in bodyArgs) (out bodyOutput, err error) {
	const longestText = 64 << 10
	if in.ID == 0 && in.URL == "" {
		return out, surface.Errorf(surface.InvalidArgument, "give /id or /url")
	}
	matching := slices.DeleteFunc(withURL(call.Tab, in.URL), func(r browser.Request) bool { return in.ID != 0 && r.Number != in.ID })
	if len(matching) == 0 {
		return out, surface.Errorf(surface.NotFound, "the tab has no such request: chrome.devtools.network lists them")
	}
	r := matching[len(matching)-1]
	out = bodyOutput{
		request:        summarize(call.Browser, r),
		RequestHeaders: redacted(r.Headers), RequestBody: requestBody(call.Browser, r), ResponseHeaders: redacted(r.ResponseHeaders),
	}
	if r.ID == "" || r.Error != "" || r.Status == 0 || r.Status == http.StatusNoContent {
		return out, nil
	}
	response, err := protocol.Call(ctx, r.Session, network.GetResponseBody, network.GetResponseBodyParams{RequestID: r.ID})
	if _, dropped := protocol.Refusal(err); dropped || r.Session.Err() != nil || err == nil && len(response.Body) == 0 && r.Size > 0 {
		return out, surface.Errorf(surface.NotFound,
			"Chrome does not have the body: its page has gone, it is over 8 MiB, or it was left unread or read as a blob")
	} else if err != nil {
		return out, err
	}
	body := []byte(call.Browser.Mask(string(response.Body)))
	if utf8.Valid(body) && len(body) <= longestText {
		out.Text = string(body)
		return out, nil
	}
	file, err := call.Save(ctx, "response", cmp.Or(r.MediaType, "application/octet-stream"), bytes.NewReader(body))
	out.File = &file
	return out, err
}

// requestBody withholds every body once a saved password has been filled in: a page can encode it in any way it likes.
func requestBody(b *browser.Browser, r browser.Request) string {
	if len(r.Body) > 0 && b.HasSecrets() {
		return "[concealed]"
	}
	return string(r.Body)
}
