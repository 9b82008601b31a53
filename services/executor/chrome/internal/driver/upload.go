package driver

import (
	"context"
	"time"

	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/runtime"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
)

// Upload gives files to a file input. A target that is something else is clicked, and must ask for files.
// Without a target, they go to the input that last asked.
func Upload(ctx context.Context, t *browser.Tab, target Target, paths []string, p Patience) (Result, error) {
	return act(ctx, t, p, func(a *action) error {
		chooser, err := a.findFileInput(ctx, target)
		if err != nil {
			return err
		}
		if len(paths) > 1 && !chooser.Multiple {
			return &problem{"the page takes only one file here", lasting}
		}
		a.sent, a.changed = true, true
		files := dom.SetFileInputFilesParams{Files: paths, BackendNodeID: chooser.Node, ObjectID: chooser.Object}
		return protocol.Do(ctx, chooser.Session, dom.SetFileInputFiles, files)
	})
}

type fileInput struct {
	browser.FileChooser
	Object runtime.RemoteObjectID
}

func (a *action) findFileInput(ctx context.Context, target Target) (found fileInput, err error) {
	if !target.Element.IsZero() {
		err = retry(ctx, a.patience, func(int) error {
			return inDocumentOf(ctx, a.tab, target.Element, func(d *browser.Document, where locator) error {
				found, err = a.asFileInput(ctx, d, where)
				return err
			})
		})
		if err != nil || found.Object != "" {
			return found, err
		}
	}
	wait, missing := time.Duration(0), "the page has not asked for files: name its file input, or the button that opens it"
	if !target.IsZero() {
		a.tab.TakeFileChooser()
		if _, err := a.click(ctx, target, "aim", aimRequest{}, Buttons{}, 1); err != nil {
			return found, err
		}
		wait, missing = a.patience, a.element+" was clicked, but the page did not ask for files"
	}
	err = retry(ctx, wait, func(int) error {
		chooser := a.tab.TakeFileChooser()
		if chooser == nil {
			return &problem{missing, passing}
		}
		found.FileChooser = *chooser
		return nil
	})
	if documents := a.tab.Documents(); len(documents) > 0 {
		a.begin(documents[0])
	}
	return found, err
}

// asFileInput returns the zero value if the element is not a file input.
func (a *action) asFileInput(ctx context.Context, d *browser.Document, where locator) (fileInput, error) {
	input, err := call[struct {
		Element  string `json:"element"`
		IsInput  bool   `json:"isInput"`
		Multiple bool   `json:"multiple"`
	}](ctx, d, "fileInput", where)
	if err != nil || !input.IsInput {
		return fileInput{}, err
	}
	a.begin(d)
	a.element = refsOf(d).publish(input.Element)
	subject := runtime.CallFunctionOnParams{FunctionDeclaration: "ahcp.subject", UniqueContextID: d.World.UniqueID}
	handle, err := protocol.Call(ctx, d.Session, runtime.CallFunctionOn, subject)
	if err != nil {
		return fileInput{}, inDocument(d, err)
	}
	return fileInput{browser.FileChooser{Session: d.Session, Multiple: input.Multiple}, handle.Result.ObjectID}, nil
}
