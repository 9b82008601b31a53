// Package download has the commands on Chrome's downloads.
package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/paging"
	"github.com/ahcp-mesh/ahcp/surface"
)

const page = "Menu → Downloads"

// Area is the downloads.
func Area() command.Area {
	writes, missing := []string{"download"}, []surface.Code{surface.NotFound, surface.CommandFailed}
	const slow = `{"id":"${steps.slow.id}"}`
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:    "chrome.download.start",
				Title: "Download a file",
				Description: "Saves what is at a URL in the session's download folder, with the profile's cookies. " +
					"A download that outlasts wait_ms goes on. chrome.download.read hands the file over.",
				HumanPath:   "Right-click a link → Save link as",
				SideEffects: []string{"download", "network"},
				Sensitivity: surface.Low,
				Errors:      []surface.Code{surface.SSRFBlocked, surface.CommandFailed},
			}, start),
			command.Define(executorkit.Spec{
				ID:          "chrome.download.list",
				Title:       "List the downloads",
				Description: "Shows downloaded files and the progress of those under way, newest first, whoever started them.",
				HumanPath:   page,
				Sensitivity: surface.Low,
			}, list),
			command.Define(executorkit.Spec{
				ID:          "chrome.download.pause",
				Title:       "Pause a download",
				HumanPath:   page + " → ⋮ on the download → Pause",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      missing,
			}, control("pause", paused)),
			command.Define(executorkit.Spec{
				ID:          "chrome.download.resume",
				Title:       "Resume a download",
				HumanPath:   page + " → ⋮ on the download → Resume",
				SideEffects: []string{"download", "network"},
				Sensitivity: surface.Low,
				Errors:      missing,
			}, control("resume", inProgress, complete)),
			command.Define(executorkit.Spec{
				ID:          "chrome.download.cancel",
				Title:       "Cancel a download",
				HumanPath:   page + " → ⋮ on the download → Cancel",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      missing,
			}, control("cancel", cancelled)),
			command.Define(executorkit.Spec{
				ID:          "chrome.download.remove",
				Title:       "Remove a download from the list",
				Description: "Cancels it if it is under way. A finished file stays in the folder unless delete_file is set.",
				HumanPath:   page + " → × on the download",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      append(missing, surface.PermissionDenied),
			}, remove),
			command.Define(executorkit.Spec{
				ID:          "chrome.download.read",
				Title:       "Get a downloaded file",
				Description: "Opens a download and returns its content as a file, first waiting for it to finish.",
				HumanPath:   page + " → click the file's name",
				Sensitivity: surface.Low,
				Errors:      append(missing, surface.PermissionDenied, surface.TooLarge),
			}, read),
		},
		Tasks: []surface.ParityTask{
			command.Task("download-a-file", "Download a file, read it and remove it",
				command.Saved("prices", command.Step("chrome.download.start", `{"url":"`+command.DemoSite+`/files/prices.csv"}`, "")),
				command.Step("chrome.download.read", `{"id":"${steps.prices.id}"}`, "string(base64.decode(output.file.data)).contains('Sencha')"),
				command.Step("chrome.download.list", `{}`, "output.downloads.exists(d, d.id == steps.prices.id && d.state == 'complete')"),
				command.Step("chrome.download.remove", `{"id":"${steps.prices.id}","delete_file":true}`, ""),
				command.Step("chrome.download.list", `{}`, "!output.downloads.exists(d, d.id == steps.prices.id)"),
			),
			command.Task("control-a-download", "Pause, resume and cancel a long download",
				command.Saved("slow", command.Step("chrome.download.start", `{"url":"`+command.DemoSite+`/files/slow.bin","wait_ms":0}`, "")),
				command.Step("chrome.download.pause", slow, "output.state == 'paused'"),
				command.Step("chrome.download.resume", slow, "output.state == 'in_progress'"),
				command.Step("chrome.download.cancel", slow, "output.state == 'cancelled'"),
			),
		},
	}
}

// The states of a download.
const (
	inProgress = "in_progress"
	paused     = "paused"
	held       = "held"
	complete   = "complete"
	cancelled  = "cancelled"
	failed     = "failed"
)

// item is a download as the extension API has it.
type item struct {
	ID        int       `json:"id"`
	URL       string    `json:"url"`
	FinalURL  string    `json:"finalUrl"`
	Path      string    `json:"filename"`
	MediaType string    `json:"mime"`
	State     string    `json:"state"`
	Paused    bool      `json:"paused"`
	Danger    string    `json:"danger"`
	Error     string    `json:"error"`
	Received  int64     `json:"bytesReceived"`
	Total     int64     `json:"totalBytes"`
	Started   time.Time `json:"startTime"`
}

func (it item) state() string {
	switch {
	case it.Error == "USER_CANCELED":
		return cancelled
	case it.State == "interrupted":
		return failed
	case it.State == complete:
		return complete
	case it.Paused:
		return paused
	case it.Danger != "safe" && it.Danger != "accepted":
		return held
	}
	return inProgress
}

type download struct {
	ID        int       `json:"id,string"`
	URL       string    `json:"url"`
	FileName  string    `json:"file_name"`
	MediaType string    `json:"media_type"`
	State     string    `json:"state" jsonschema:"enum=in_progress,enum=paused,enum=held,enum=complete,enum=cancelled,enum=failed"`
	Reason    string    `json:"reason,omitzero" jsonschema_description:"Why it failed, or why Chrome holds it until a person keeps it."`
	Received  int64     `json:"bytes_received"`
	Total     int64     `json:"total_bytes,omitzero"`
	Started   time.Time `json:"started"`
}

// shown names no folder of the host's.
func (it item) shown(b *browser.Browser) download {
	const longestURL = 2000 // A data: URL holds the whole file.
	_, name := filepath.Split(it.Path)
	d := download{
		ID: it.ID, URL: fmt.Sprintf("%.*s", longestURL, b.Mask(it.URL)), FileName: b.Mask(name), MediaType: it.MediaType,
		State: it.state(), Received: it.Received, Total: max(0, it.Total), Started: it.Started,
	}
	switch d.State {
	case failed:
		d.Reason = strings.ToLower(it.Error)
	case held:
		d.Reason = "dangerous_" + it.Danger
	}
	return d
}

// Named is the argument that names a download.
type Named struct {
	ID int `json:"id,string" jsonschema:"pattern=^[0-9]+$,maxLength=10"`
}

func find(ctx context.Context, b *browser.Browser, id int) (item, error) {
	found, err := extension.Call[[]item](ctx, b, "downloads.search", extension.Object{"id": id})
	if err != nil {
		return item{}, err
	} else if len(found) == 0 {
		return item{}, surface.Errorf(surface.NotFound, "there is no download %d: chrome.download.list shows them", id)
	}
	return found[0], nil
}

// await returns a download once it has stopped moving, or after a time once it has a name.
func await(ctx context.Context, b *browser.Browser, id int, waitMS *int, byDefault time.Duration) (item, error) {
	const longestPause = 100 * time.Millisecond
	if waitMS != nil {
		byDefault = time.Duration(*waitMS) * time.Millisecond
	}
	deadline := time.Now().Add(byDefault)
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		it, err := find(ctx, b, id)
		if err != nil || it.state() != inProgress || it.Path != "" && time.Now().After(deadline) {
			return it, err
		}
		time.Sleep(pause)
	}
}

type startArgs struct {
	URL      string `json:"url"`
	FileName string `json:"file_name,omitzero" jsonschema:"maxLength=200" jsonschema_description:"Chrome may correct its extension."`
	WaitMS   *int   `json:"wait_ms,omitzero" jsonschema:"minimum=0,maximum=1800000,default=3000"`
}

func start(ctx context.Context, call command.Call, in startArgs) (download, error) {
	b := call.Browser
	if _, err := browser.ParseWebURL(in.URL); err != nil {
		return download{}, err
	}
	address, err := b.CheckURL(in.URL)
	if err != nil {
		return download{}, err
	}
	options := extension.Object{"url": address, "saveAs": false, "conflictAction": "uniquify"}
	if strings.ContainsAny(in.FileName, `/\`) || strings.HasPrefix(in.FileName, ".") {
		return download{}, command.Refuse(surface.InvalidArgument, "/file_name must be a plain name, with no folder and no leading dot")
	} else if in.FileName != "" {
		options["filename"] = in.FileName
	}
	began := time.Now()
	id, err := extension.Call[int](ctx, b, "downloads.download", options)
	if err != nil {
		return download{}, err
	}
	it, err := await(ctx, b, id, in.WaitMS, 3*time.Second)
	if err != nil || it.state() != failed {
		return it.shown(b), err
	}
	if cause := b.NetworkFailure(cmp.Or(it.FinalURL, address), began); surface.CodeOf(cause) == surface.SSRFBlocked {
		return download{}, cause
	}
	return download{}, surface.Errorf(surface.CommandFailed, "the download failed: %s", it.shown(b).Reason).With("id", strconv.Itoa(id))
}

// control makes a command that takes a download to one of some states.
func control(verb string, states ...string) func(context.Context, command.Call, Named) (download, error) {
	return func(ctx context.Context, call command.Call, in Named) (download, error) {
		b := call.Browser
		it, err := find(ctx, b, in.ID)
		switch state := it.state(); {
		case err != nil || state == states[0]:
			return it.shown(b), err
		case state == complete || state == cancelled || state == held && verb != "cancel":
			return download{}, command.Refuse(surface.CommandFailed, "the download is %s, so there is nothing to %s", state, verb)
		}
		if err := extension.Do(ctx, b, "downloads."+verb, in.ID); err != nil {
			return download{}, err
		}
		err = extension.Until(ctx, verb+" the download", func() (bool, error) {
			it, err = find(ctx, b, in.ID)
			return it.state() == failed || it.state() == complete || slices.Contains(states, it.state()), err
		})
		if err == nil && !slices.Contains(states, it.state()) {
			err = surface.Errorf(surface.CommandFailed, "Chrome did not %s the download: its state is %s", verb, it.state())
		}
		return it.shown(b), err
	}
}

// inFolder returns the name of a download's file in the session's folder. A person can save a file elsewhere, or have
// Chrome copy one of the host's into the folder. Neither is the agent's to touch.
func inFolder(b *browser.Browser, it item) (string, error) {
	scheme, _, _ := strings.Cut(cmp.Or(it.FinalURL, it.URL), ":")
	name, err := filepath.Rel(b.Profile.Downloads(), it.Path)
	fromWeb := slices.Contains([]string{"http", "https", "data"}, scheme) || strings.HasPrefix(it.URL, "blob:http") ||
		strings.HasPrefix(it.URL, "blob:null/")
	if err != nil || !filepath.IsLocal(name) || !fromWeb {
		return "", command.Refuse(surface.PermissionDenied, "only what was downloaded from the web into the session's own folder can be used")
	}
	return name, nil
}

type removeArgs struct {
	Named
	DeleteFile bool `json:"delete_file,omitzero"`
}

func remove(ctx context.Context, call command.Call, in removeArgs) (download, error) {
	b := call.Browser
	it, err := find(ctx, b, in.ID)
	if err != nil {
		return download{}, err
	}
	if in.DeleteFile && it.state() == complete {
		name, err := inFolder(b, it)
		if err != nil {
			return download{}, err
		}
		if err := os.Remove(filepath.Join(b.Profile.Downloads(), name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return download{}, err
		}
	}
	if err := extension.Do(ctx, b, "downloads.cancel", in.ID); err != nil {
		return download{}, err
	}
	if it, err = find(ctx, b, in.ID); err != nil {
		return download{}, err
	}
	return it.shown(b), extension.Do(ctx, b, "downloads.erase", extension.Object{"id": in.ID})
}

type readArgs struct {
	Named
	WaitMS *int `json:"wait_ms,omitzero" jsonschema:"minimum=0,maximum=1800000,default=30000"`
}

type readOutput struct {
	File surface.File `json:"file"`
}

func read(ctx context.Context, call command.Call, in readArgs) (out readOutput, err error) {
	b := call.Browser
	it, err := await(ctx, b, in.ID, in.WaitMS, 30*time.Second)
	if err != nil {
		return out, err
	} else if it.state() != complete {
		return out, surface.Errorf(surface.CommandFailed, "the download has not finished: its state is %s", it.state())
	}
	name, err := inFolder(b, it)
	if err != nil {
		return out, err
	}
	file, err := os.OpenInRoot(b.Profile.Downloads(), name)
	if err != nil {
		return out, surface.Errorf(surface.NotFound, "the file is no longer in the download folder")
	}
	defer file.Close()
	var content io.Reader = file
	if b.HasSecrets() {
		if content, err = withoutSecrets(b, file); err != nil {
			return out, err
		}
	}
	out.File, err = call.Save(ctx, it.shown(b).FileName, cmp.Or(it.MediaType, "application/octet-stream"), content)
	return out, err
}

// withoutSecrets returns the file again unless a filled-in password shows in it. Masking would corrupt it.
func withoutSecrets(b *browser.Browser, file *os.File) (io.Reader, error) {
	const stride, overlap = 1 << 20, 1 << 14
	window := make([]byte, stride+overlap)
	for at := int64(0); ; at += stride {
		n, err := file.ReadAt(window, at)
		if text := string(window[:n]); b.Mask(text) != text {
			return nil, surface.Errorf(surface.PermissionDenied, "the file holds a saved password that was filled in on a page")
		}
		if errors.Is(err, io.EOF) {
			return file, nil
		} else if err != nil {
			return nil, err
		}
	}
}

type listArgs struct {
	Query string `json:"query,omitzero" jsonschema_description:"Words of the file's name or address."`
	paging.Args
}

type listOutput struct {
	Downloads []download `json:"downloads"`
	paging.Info
}

func list(ctx context.Context, call command.Call, in listArgs) (out listOutput, err error) {
	out.Downloads, out.Info, err = paging.All(ctx, call.Browser, in.Args, func() (all []download, err error) {
		const unlimited = 0
		items, err := extension.Call[[]item](ctx, call.Browser, "downloads.search", extension.Object{"limit": unlimited})
		slices.SortFunc(items, func(x, y item) int { return y.ID - x.ID })
		for _, it := range items {
			if d := it.shown(call.Browser); paging.Matches(in.Query, d.FileName, d.URL) {
				all = append(all, d)
			}
		}
		return all, err
	})
	return out, err
}
