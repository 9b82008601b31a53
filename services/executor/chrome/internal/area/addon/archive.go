package addon

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/surface"
)

// The limits on an extension.
const (
	mostArchiveMiB  = 128
	mostUnpackedMiB = 512
	mostFiles       = 20_000
	mostManifest    = 1 << 20
)

const manifestName = "manifest.json"

func invalid(format string, args ...any) error {
	return command.Refuse(surface.InvalidArgument, "/file "+format, args...)
}

// unpack writes an archive's files, all but the manifest, into a new folder, and returns the manifest.
// A crx file is a zip file behind a header, which the reader skips.
func unpack(data []byte, dir string) (manifest []byte, err error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, invalid("is not a zip or crx file")
	}
	files, err := contents(archive)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for name, file := range files {
		if err := extract(root, name, file); err != nil {
			return nil, invalid("has an entry that is damaged, or clashes with another: %.200q", name)
		}
	}
	if manifest, err = root.ReadFile(manifestName); err != nil {
		return nil, err
	}
	return manifest, root.Remove(manifestName)
}

// contents returns the files by their names within the extension. The sizes can be trusted: the reader fails past them.
func contents(archive *zip.Reader) (map[string]*zip.File, error) {
	all, room := map[string]*zip.File{}, uint64(mostUnpackedMiB<<20)
	for _, file := range archive.File {
		name := path.Clean(strings.ReplaceAll(file.Name, `\`, "/")) // Windows writes backslashes.
		switch {
		case len(archive.File) > mostFiles || file.UncompressedSize64 > room:
			return nil, command.Refuse(surface.TooLarge, "an extension may have %d files and %d MiB once unpacked", mostFiles, mostUnpackedMiB)
		case !filepath.IsLocal(name):
			return nil, invalid("has an entry outside its own folder: %.200q", file.Name)
		case file.Mode().IsDir() || strings.HasSuffix(file.Name, `\`) || strings.HasPrefix(name, "__MACOSX/"):
		case !file.Mode().IsRegular():
			return nil, invalid("has a link or a device, where only files may be: %.200q", file.Name)
		case all[name] != nil:
			return nil, invalid("has two entries named %.200q", name)
		default:
			all[name], room = file, room-file.UncompressedSize64
		}
	}
	// People zip the extension's folder as often as its contents.
	tops := []string{""}
	if all[manifestName] == nil {
		tops = nil
		for name := range all {
			if top, rest, _ := strings.Cut(name, "/"); rest == manifestName {
				tops = append(tops, top+"/")
			}
		}
	}
	if len(tops) != 1 || all[tops[0]+manifestName].UncompressedSize64 > mostManifest {
		return nil, invalid("needs one %s, of at most 1 MiB, at its top or in its one folder", manifestName)
	}
	files := map[string]*zip.File{}
	for name, file := range all {
		// The store's signatures are for a packed extension. Chrome refuses them in a folder.
		if name, inside := strings.CutPrefix(name, tops[0]); inside && !strings.HasPrefix(name, "_metadata/") {
			files[name] = file
		}
	}
	return files, nil
}

func extract(root *os.Root, name string, file *zip.File) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	out, err := root.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Close())
}

// vet refuses an extension that could get past the network guard, and returns its manifest as plain JSON. That is what
// Chrome is given, so that it cannot read the file in another way than it was read here.
func vet(manifest []byte) (jsontext.Value, error) {
	var members map[string]any
	plain, err := hujson.Standardize(append(bytes.TrimPrefix(manifest, []byte("\uFEFF")), '\n')) // Chrome allows comments.
	if err == nil {
		err = json.Unmarshal(plain, &members)
	}
	if err != nil {
		return nil, invalid("has a %s that cannot be read: %v", manifestName, err)
	}
	if members["app"] != nil {
		return nil, invalid("is an app, not an extension")
	}
	for _, list := range []string{"permissions", "optional_permissions"} {
		asked, _ := members[list].([]any)
		for _, permission := range asked {
			names := []string{fmt.Sprint(permission)}
			if withOptions, ok := permission.(map[string]any); ok {
				names = slices.Collect(maps.Keys(withOptions))
			}
			if i := slices.IndexFunc(names, isForbidden); i >= 0 {
				return nil, command.Refuse(surface.PermissionDenied,
					"the extension asks for the permission %q, with which it could get past the network guard", names[i])
			}
		}
	}
	return json.Marshal(members, json.Deterministic(true))
}

func isForbidden(permission string) bool {
	return slices.Contains([]string{"proxy", "privacy", "debugger", "nativeMessaging"}, permission)
}
