package page

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	cdppage "github.com/chromedp/cdproto/page"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/driver"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

func files() command.Area {
	return command.Area{
		Commands: []command.Command{
			command.OnPage(executorkit.Spec{
				ID:          "chrome.page.screenshot",
				Title:       "Take a screenshot",
				Description: "A picture of the view, an element or the full page.",
				HumanPath:   "Developer tools → Run command → Capture screenshot",
				Sensitivity: surface.Low,
				Core:        true,
			}, screenshot),
			command.OnPage(executorkit.Spec{
				ID:          "chrome.page.print_pdf",
				Title:       "Print to PDF",
				HumanPath:   "Menu → Print → Save as PDF",
				Sensitivity: surface.Low,
			}, printPDF),
			command.OnPage(executorkit.Spec{
				ID:          "chrome.page.save",
				Title:       "Save the page",
				Description: "The page with its pictures and styles, as one MHTML file.",
				HumanPath:   "Menu → Cast, save and share → Save page as → Webpage, Single File",
				Sensitivity: surface.Low,
			}, save),
			command.OnPage(inputSpec("chrome.page.upload", "Upload files", "Click the file button → choose the files → Open",
				"Gives files to a file input, or to the button that opens one. Without a target, to the one that last asked."), upload),
		},
		Tasks: []surface.ParityTask{command.Task("files-in-and-out", "Upload a file, and keep the page as a picture, a PDF and an archive",
			command.Visit("/order.html"),
			command.Step("chrome.page.upload", `{"selector":"#picture","files":[{"name":"leaf.txt","data":"bGVhZg=="}]}`, ""),
			command.Step("chrome.page.fill", `{"selector":"#name","value":"Room 1"}`, ""),
			command.Step("chrome.page.click", `{"selector":"#send"}`, ""),
			command.Shows("labelled with leaf.txt (4 bytes)"),
			// These are the base64 of each format's first bytes.
			command.Step("chrome.page.screenshot", `{}`, "output.file.data.startsWith('iVBORw0KGg')"),
			command.Step("chrome.page.print_pdf", `{}`, "output.file.data.startsWith('JVBERi')"),
			command.Step("chrome.page.save", `{}`, "output.file.data.startsWith('RnJvbTog')"),
		)},
	}
}

type fileOutput struct {
	File surface.File `json:"file"`
	Note string       `json:"note,omitzero"`
}

// refuseIfSecretShows keeps a saved password out of a file in which it could not be masked.
func refuseIfSecretShows(ctx context.Context, t *browser.Tab) error {
	if !t.Browser.HasSecrets() {
		return nil
	}
	reading, err := driver.Read(ctx, t, driver.Query{Format: driver.Plain})
	revealed := false
	if err == nil {
		revealed, err = driver.RevealsPassword(ctx, t)
	}
	if shown := reading.Heading + reading.Text; err == nil && (revealed || t.Browser.Mask(shown) != shown) {
		return surface.Errorf(surface.PermissionDenied, "the page shows a saved password, which a picture or a copy would give away")
	}
	return err
}

type screenshotArgs struct {
	driver.Shot
	command.InTab
}

func screenshot(ctx context.Context, call command.TabCall, in screenshotArgs) (out fileOutput, err error) {
	if err := refuseIfSecretShows(ctx, call.Tab); err != nil {
		return out, err
	}
	in.Format = cmp.Or(in.Format, "png")
	image, cut, err := driver.Screenshot(ctx, call.Tab, in.Shot)
	if err != nil {
		return out, err
	}
	if cut {
		out.Note = fmt.Sprintf("The picture shows the first %d pixels only. Scroll for the rest.", driver.TallestPicture)
	}
	out.File, err = call.Save(ctx, "screenshot."+in.Format, "image/"+in.Format, bytes.NewReader(image))
	return out, err
}

type pdfArgs struct {
	Paper      string `json:"paper,omitzero" jsonschema:"enum=a4,enum=letter,enum=legal,enum=a3,default=a4"`
	Landscape  bool   `json:"landscape,omitzero"`
	Background bool   `json:"background,omitzero" jsonschema_description:"Print background colours and pictures."`
	Pages      string `json:"pages,omitzero" jsonschema_description:"Like 1-3,7."`
	command.InTab
}

func printPDF(ctx context.Context, call command.TabCall, in pdfArgs) (out fileOutput, err error) {
	if err := refuseIfSecretShows(ctx, call.Tab); err != nil {
		return out, err
	}
	papers := map[string][2]float64{"a4": {8.27, 11.69}, "letter": {8.5, 11}, "legal": {8.5, 14}, "a3": {11.69, 16.54}}
	inches := papers[cmp.Or(in.Paper, "a4")]
	printed, err := protocol.Call(ctx, call.Tab.Session, cdppage.PrintToPDF, cdppage.PrintToPDFParams{
		PaperWidth: inches[0], PaperHeight: inches[1], Landscape: &in.Landscape, PrintBackground: &in.Background, PageRanges: in.Pages,
		PreferCSSPageSize: new(in.Paper == ""), TransferMode: cdppage.PrintToPDFTransferModeReturnAsStream,
	})
	if err != nil {
		return out, err
	}
	stream := protocol.OpenStream(ctx, call.Tab.Session, printed.Stream)
	defer stream.Close()
	out.File, err = call.Save(ctx, "page.pdf", "application/pdf", stream)
	return out, err
}

func save(ctx context.Context, call command.TabCall, _ command.InTab) (out fileOutput, err error) {
	archive, err := protocol.Call(ctx, call.Tab.Session, cdppage.CaptureSnapshot, cdppage.CaptureSnapshotParams{})
	if err != nil {
		return out, err
	}
	if call.Browser.HasSecrets() {
		// The archive's encoding breaks lines anywhere, so a secret in it cannot be masked.
		decoded := strings.NewReplacer("=\r\n", "", "=3D", "=").Replace(archive.Data)
		if call.Browser.Mask(decoded) != decoded {
			return out, surface.Errorf(surface.PermissionDenied, "the page's markup holds a saved password, which a copy would give away")
		}
	}
	out.File, err = call.Save(ctx, "page.mhtml", "multipart/related", strings.NewReader(archive.Data))
	return out, err
}

const (
	uploadFolder = "uploads"
	// uploadQuota is how much a browser's uploads may take on disk. A page reads a file when it likes, so they stay until the browser stops.
	uploadQuota = 4 << 30
)

type uploaded struct{ bytes atomic.Int64 }

type uploadArgs struct {
	driver.Target
	Files []surface.File `json:"files" jsonschema:"minItems=1,maxItems=100"`
	Common
}

func upload(ctx context.Context, call command.TabCall, in uploadArgs) (driver.Result, error) {
	paths := make([]string, len(in.Files))
	for i, file := range in.Files {
		var err error
		if paths[i], err = stage(ctx, call, file); err != nil {
			return driver.Result{}, executorkit.Refuse(err)
		}
	}
	return driver.Upload(ctx, call.Tab, in.Target, paths, in.Patience)
}

// stage writes a caller's file where Chrome can read it, in a folder of its own so that it keeps its name.
func stage(ctx context.Context, call command.TabCall, file surface.File) (path string, err error) {
	const longestName = 255
	name := file.Name[strings.LastIndexAny(file.Name, `/\`)+1:]
	if !filepath.IsLocal(name) || name == "." || len(name) > longestName || strings.ContainsRune(name, 0) {
		return "", surface.Errorf(surface.InvalidArgument, "%.80q cannot be the name of a file", file.Name)
	}
	content, err := call.Open(ctx, file)
	if err != nil {
		return "", err
	}
	defer content.Close()
	root := call.Browser.Profile.Path(uploadFolder)
	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(root, "")
	if err != nil {
		return "", err
	}
	staged, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return "", err
	}
	used := &browser.Attached[uploaded](&call.Browser.Attachments).bytes
	size, err := io.Copy(staged, io.LimitReader(content, uploadQuota-used.Load()+1))
	if used.Add(size) > uploadQuota {
		err = surface.Errorf(surface.TooLarge, "a session may upload %d GiB while its browser runs", uploadQuota>>30)
	}
	if err = errors.Join(err, staged.Close()); err != nil {
		used.Add(-size)
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return staged.Name(), nil
}
