package addon

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/extensions"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/natefinch/atomic"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/preferences"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/journal"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/launch"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

// change is a state that an extension was put in.
type change struct {
	ID      string `json:"id"`
	Enabled bool   `json:"enabled"`
	Removed bool   `json:"removed,omitzero"`
	// Folder and Manifest are set for an installation.
	Folder   string         `json:"folder,omitzero"`
	Manifest jsontext.Value `json:"manifest,omitzero"`
}

func changes() journal.Book[change] {
	return journal.Book[change]{Name: "extensions", Shadows: preferences.File}
}

func hooks() browser.Hooks {
	h := changes().Replaying(replay)
	prune := h.AfterExit
	h.AfterExit = func(profile launch.Profile, clean bool) {
		if prune(profile, clean); clean {
			sweep(profile)
		}
	}
	return h
}

func replay(ctx context.Context, b *browser.Browser, pending []change) (failures error) {
	for _, c := range pending {
		_, err := find(ctx, b, c.ID)
		switch absent := surface.CodeOf(err) == surface.NotFound; {
		case absent && c.Folder != "":
			_, err = load(ctx, b, c.Folder, c.Manifest)
		case absent:
			continue
		case c.Removed:
			err = unload(ctx, b, c.ID)
		default:
			err = setEnabled(ctx, b, c.ID, c.Enabled)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

func folderPath(profile launch.Profile, folder string) string {
	return profile.Path("extensions", folder)
}

// sweep deletes the files of extensions that are gone. Until Chrome has written that down, it would miss them.
func sweep(profile launch.Profile) {
	folders, _ := os.ReadDir(folderPath(profile, "")) // Most profiles have none.
	if len(folders) == 0 {
		return
	}
	var records []byte
	// Which of Chrome's two files lists the extensions depends on the system.
	for _, path := range []string{profile.ChromeFile(preferences.File), profile.ChromeFile("Secure Preferences"), changes().Path(profile)} {
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return
		}
		records = append(records, data...)
	}
	for _, folder := range folders {
		if !bytes.Contains(records, []byte(folder.Name())) {
			_ = os.RemoveAll(folderPath(profile, folder.Name())) // The next exit tries again.
		}
	}
}

// standIn is a manifest that runs nothing and gives the id of the real one.
type standIn struct {
	ManifestVersion int      `json:"manifest_version"`
	Name            string   `json:"name"`
	Version         string   `json:"version"`
	Key             []byte   `json:"key,omitzero"`
	Locale          string   `json:"default_locale,omitzero"`
	Hosts           []string `json:"host_permissions"`
}

// id is the one that a key fixes. Without a key, Chrome makes the id from the folder's path.
func (s standIn) id() string {
	digest := sha256.Sum256(s.Key)
	var letters []byte
	for _, b := range digest[:16] {
		letters = append(letters, 'a'+b>>4, 'a'+b&15)
	}
	return string(letters)
}

// load installs the extension in a folder as "Load unpacked" does, but without access to the host's files.
//
// The DevTools protocol installs an extension with that access, and only until Chrome stops. So it is given a stand-in.
// Denying the stand-in the access reloads it as an ordinary extension, which Chrome keeps. Then the real one takes its place.
func load(ctx context.Context, b *browser.Browser, folder string, manifest jsontext.Value) (id string, err error) {
	var first standIn
	if err := json.Unmarshal(manifest, &first); err != nil {
		return "", invalid("has a %s that cannot be read: %v", manifestName, err)
	}
	first.Hosts = []string{"file:///*"} // Without it, Chrome would not tell whether the access is on.
	manager, dir := extension.Extensions(b), folderPath(b.Profile, folder)
	all, err := extension.In[[]info](ctx, manager, "developerPrivate.getExtensionsInfo")
	if slices.ContainsFunc(all, func(i info) bool { return i.ID == first.id() }) {
		return "", command.Refuse(surface.CommandFailed, "the extension %s is installed already: uninstall it first", first.id())
	}
	encoded, unwritable := json.Marshal(first)
	if err := errors.Join(err, unwritable, os.WriteFile(filepath.Join(dir, manifestName), encoded, 0o600)); err != nil {
		return "", err
	}
	if err := manager.Do(ctx, "developerPrivate.updateProfileConfiguration", extension.Object{"inDeveloperMode": true}); err != nil {
		return "", err
	}
	// From here on, giving up would leave the stand-in installed.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), surface.DefaultTimeout)
	defer cancel()
	loaded, err := protocol.Call(ctx, b.Root(), extensions.LoadUnpacked, extensions.LoadUnpackedParams{Path: dir})
	if reason, refused := protocol.Refusal(err); refused {
		return "", unloadable(reason, dir)
	} else if err != nil {
		return "", err
	}
	if err := takeOver(ctx, b, loaded.ID, dir, manifest); err != nil {
		return "", errors.Join(err, unload(ctx, b, loaded.ID))
	}
	return loaded.ID, nil
}

func takeOver(ctx context.Context, b *browser.Browser, id, dir string, manifest jsontext.Value) error {
	manager := extension.Extensions(b)
	denial := extension.Object{"extensionId": id, "fileAccess": false}
	if err := manager.Do(ctx, "developerPrivate.updateExtensionConfiguration", denial); err != nil {
		return err
	}
	err := extension.Until(ctx, "deny the extension the host's files", func() (bool, error) {
		now, err := find(ctx, b, id)
		if surface.CodeOf(err) == surface.NotFound { // It is being reloaded.
			return false, nil
		}
		return now.shown().Enabled && !now.FileAccess.IsActive, err
	})
	if err == nil {
		err = atomic.WriteFile(filepath.Join(dir, manifestName), bytes.NewReader(manifest))
	}
	if err != nil {
		return err
	}
	failure, err := extension.In[struct {
		Reason string `json:"error"`
	}](ctx, manager, "developerPrivate.reload", id, extension.Object{"failQuietly": true, "populateErrorForUnpacked": true})
	if failure.Reason != "" {
		return unloadable(failure.Reason, dir)
	}
	return err
}

func unloadable(reason, dir string) error {
	return invalid("is not an extension that Chrome loads: %s", strings.ReplaceAll(reason, dir, ""))
}

func unload(ctx context.Context, b *browser.Browser, id string) error {
	return protocol.Do(ctx, b.Root(), extensions.Uninstall, extensions.UninstallParams{ID: id})
}
