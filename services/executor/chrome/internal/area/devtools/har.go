package devtools

import (
	"bytes"
	"cmp"
	"context"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/surface"
)

type harOutput struct {
	File    surface.File `json:"file" jsonschema_extras:"x-secret=true"`
	Entries int          `json:"entries"`
}

type object = map[string]any

// unknown is HAR's value for a size that was not measured.
const unknown = -1

func exportHAR(ctx context.Context, call command.TabCall, _ command.InTab) (out harOutput, err error) {
	var entries []object
	for _, r := range call.Tab.Requests() {
		entries = append(entries, harEntry(call.Browser, r))
	}
	if entries, err = command.Masked(call.Browser, entries); err != nil {
		return out, err
	}
	log := object{"version": "1.2", "creator": object{"name": "ahcp", "version": surface.Version}, "entries": entries}
	encoded, err := json.Marshal(object{"log": log}, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return out, err
	}
	out.Entries = len(entries)
	out.File, err = call.Save(ctx, "requests.har", "application/json", bytes.NewReader(encoded))
	return out, err
}

func harEntry(b *browser.Browser, r browser.Request) object {
	milliseconds := func(from, to time.Time) float64 { return max(0, to.Sub(from).Seconds()*1000) }
	answered := cmp.Or(r.Answered, r.Done, r.Started)
	wait, receive := milliseconds(r.Started, answered), milliseconds(answered, cmp.Or(r.Done, answered))

	var query []header
	if u, err := url.Parse(r.URL); err == nil {
		for name, values := range u.Query() {
			for _, value := range values {
				query = append(query, header{name, value})
			}
		}
	}
	sent := object{
		"method": r.Method, "url": r.URL, "httpVersion": r.Protocol, "headers": redacted(r.Headers), "queryString": query,
		"cookies": []object{}, "headersSize": unknown, "bodySize": len(r.Body),
	}
	if len(r.Body) > 0 {
		sent["postData"] = object{"mimeType": r.Headers.Get("Content-Type"), "text": requestBody(b, r)}
	}
	return object{
		"startedDateTime": r.Started.UTC(),
		"time":            wait + receive,
		"timings":         object{"send": 0, "wait": wait, "receive": receive},
		"cache":           object{},
		"request":         sent,
		"response": object{
			"status": r.Status, "statusText": r.StatusText, "httpVersion": r.Protocol, "headers": redacted(r.ResponseHeaders),
			"cookies": []object{}, "redirectURL": r.ResponseHeaders.Get("Location"), "headersSize": unknown, "bodySize": unknown,
			"content": object{"size": r.Size, "mimeType": r.MediaType}, "_error": summarize(b, r).Error,
		},
	}
}
