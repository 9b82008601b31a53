// Package extension reaches Chrome's own data through an extension that is embedded here.
//
// The calls run in one of the extension's pages, opened as a hidden target: its worker would die when idle.
package extension

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/chromedp/cdproto/extensions"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

//go:embed files
var embedded embed.FS

const openTimeout = 30 * time.Second

// bridge is the extension's page in one browser. It opens on first use, so a session that only browses never pays for it.
type bridge struct {
	mu   sync.Mutex
	page *protocol.Session
}

// Call calls a function of Chrome's extension API, named like "bookmarks.create".
func Call[T any](ctx context.Context, b *browser.Browser, function string, args ...any) (T, error) {
	var answer struct {
		Value T      `json:"value"`
		Error string `json:"error"`
	}
	page, err := open(ctx, b)
	if err != nil {
		return answer.Value, err
	}
	encoded, err := json.Marshal([]any{function, args})
	if err != nil {
		return answer.Value, err
	}
	result, err := evaluate(ctx, page, "callChrome(..."+string(encoded)+")")
	if err == nil {
		err = json.Unmarshal(result, &answer, jsontext.AllowInvalidUTF8(true))
	}
	if err == nil && answer.Error != "" {
		err = surface.Errorf(surface.CommandFailed, "Chrome refused: %s", answer.Error)
	}
	return answer.Value, err
}

// TabIDs gives the extension API's id of each tab, by its target.
func TabIDs(ctx context.Context, b *browser.Browser) (map[target.ID]int, error) {
	targets, err := Call[[]struct {
		ID    target.ID `json:"id"`
		TabID int       `json:"tabId"`
	}](ctx, b, "debugger.getTargets")
	ids := map[target.ID]int{}
	for _, t := range targets {
		if t.TabID != 0 {
			ids[t.ID] = t.TabID
		}
	}
	return ids, err
}

func open(ctx context.Context, b *browser.Browser) (*protocol.Session, error) {
	br := browser.Attached[bridge](&b.Attachments)
	br.mu.Lock()
	defer br.mu.Unlock()
	if br.page != nil && br.page.Err() == nil {
		return br.page, nil
	}
	// One caller's giving up must not leave half a bridge for the next.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), openTimeout)
	defer cancel()
	id, err := load(ctx, b)
	if err != nil {
		b.Log.Error("the extension did not load", "cause", err)
		return nil, surface.Errorf(surface.Unavailable, "this Chrome does not load the extension that the command needs: the host's log says why")
	}
	address := "chrome-extension://" + id + "/bridge.html"
	page, _, err := b.OpenPrivate(ctx, target.CreateTargetParams{URL: address, Hidden: new(true), Background: new(true)})
	if err != nil {
		return nil, err
	}
	for {
		if ready, _ := evaluate(ctx, page, `"callChrome" in globalThis`); string(ready) == "true" {
			br.page = page
			return page, nil
		}
		if err := errors.Join(ctx.Err(), page.Err()); err != nil {
			return nil, fmt.Errorf("opening the extension's page: %w", err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func load(ctx context.Context, b *browser.Browser) (id string, err error) {
	dir := b.Profile.Path("bridge")
	files, err := fs.Sub(embedded, "files")
	if err != nil {
		return "", err
	}
	if err := errors.Join(os.RemoveAll(dir), os.CopyFS(dir, files)); err != nil {
		return "", err
	}
	loaded, err := protocol.Call(ctx, b.Root(), extensions.LoadUnpacked, extensions.LoadUnpackedParams{Path: dir})
	return loaded.ID, err
}

func evaluate(ctx context.Context, page *protocol.Session, expression string) (jsontext.Value, error) {
	params := runtime.EvaluateParams{Expression: expression, AwaitPromise: new(true), ReturnByValue: new(true)}
	result, err := protocol.Call(ctx, page, runtime.Evaluate, params)
	if err != nil {
		return nil, err
	}
	if thrown := result.ExceptionDetails; thrown != nil {
		return nil, fmt.Errorf("the extension failed: %s", browser.Describe(thrown.Exception))
	}
	return result.Result.Value, nil
}
