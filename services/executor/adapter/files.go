package adapter

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

// callFiles is the files that go into one run of a program and come out of it. They are in a folder that goes when the call ends.
type callFiles struct {
	call        executorkit.Call
	parent, dir string
	// outputs holds the path of each file that the program is to write, by its field.
	outputs map[string]string
	opened  []*os.File
}

// stage writes the input files, and gives the arguments the paths of the inputs and outputs.
func (f *callFiles) stage(ctx context.Context, exec *surface.Exec, args arguments) (err error) {
	if len(exec.Inputs)+len(exec.Outputs) == 0 {
		return nil
	}
	if f.dir, err = os.MkdirTemp(f.parent, "call-"); err != nil {
		return err
	}
	for _, name := range exec.Inputs {
		paths := []any{}
		for _, value := range listOf(args.values[name]) {
			path, err := f.write(ctx, value)
			if err != nil {
				return err
			}
			paths = append(paths, path)
		}
		if _, isList := args.values[name].([]any); isList {
			args.values[name] = paths
		} else if len(paths) > 0 {
			args.values[name] = paths[0]
		}
	}
	f.outputs = map[string]string{}
	for field, template := range exec.Outputs {
		if args.values[field] = nil; len(args.expand(template, false)) > 0 {
			if f.outputs[field], err = f.place(args.expand(template, false)[0]); err != nil {
				return err
			}
			args.values[field] = f.outputs[field]
		}
	}
	return nil
}

var unsafeInName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[.-]+|[^\pL\pN._-]+`) })

// place returns a new path that ends like a name which the caller chose: programs go by the extension, and read much else
// in a name as syntax.
func (f *callFiles) place(name string) (string, error) {
	dir, err := os.MkdirTemp(f.dir, "")
	letters := []rune(unsafeInName().ReplaceAllString(filepath.Base(name), "_"))
	return filepath.Join(dir, string(letters[max(0, len(letters)-60):])), err
}

func (f *callFiles) write(ctx context.Context, value any) (path string, err error) {
	file, content, err := openFile(ctx, f.call, value)
	if err != nil {
		return "", err
	}
	defer content.Close()
	if path, err = f.place(file.Name); err != nil {
		return "", err
	}
	target, err := os.Create(path)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(target, content)
	return path, errors.Join(err, target.Close())
}

// open opens a file until the call ends.
func (f *callFiles) open(path string) (io.Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f.opened = append(f.opened, file)
	return file, nil
}

// collect adds the files that the program has written to its output.
func (f *callFiles) collect(ctx context.Context, output map[string]any) error {
	for field, path := range f.outputs {
		if info, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
			return surface.Errorf(surface.CommandFailed, "the program succeeded, but did not write the file %s", filepath.Base(path))
		}
		content, err := f.open(path)
		if err != nil {
			return err
		}
		buffered := bufio.NewReader(content)
		head, _ := buffered.Peek(512) // A shorter file gives what it has.
		mediaType := cmp.Or(mime.TypeByExtension(filepath.Ext(path)), http.DetectContentType(head))
		if output[field], err = f.call.Save(ctx, filepath.Base(path), mediaType, buffered); err != nil {
			return err
		}
	}
	return nil
}

func (f *callFiles) remove() {
	for _, file := range f.opened {
		file.Close()
	}
	if f.dir != "" {
		_ = os.RemoveAll(f.dir) // What is left goes with the session.
	}
}

// openFile opens an argument that is a file.
func openFile(ctx context.Context, call executorkit.Call, value any) (file surface.File, content io.ReadCloser, err error) {
	encoded, err := strictjson.Encode(value)
	if err != nil || json.Unmarshal(encoded, &file) != nil {
		return file, nil, surface.Errorf(surface.InvalidArgument, `a file is {"name", "media_type"} with "data" in base64, or an "artifact_id"`)
	}
	content, err = call.Open(ctx, file)
	return file, content, err
}

// listOf returns the items of a list, nothing for null, and any other value alone.
func listOf(value any) []any {
	if items, isList := value.([]any); isList || value == nil {
		return items
	}
	return []any{value}
}

// fileName names the nth file of an output that came without one.
func fileName(stem string, n int, mediaType string) string {
	if n > 0 {
		stem += "-" + strconv.Itoa(n+1)
	}
	base, _, _ := mime.ParseMediaType(mediaType)
	if _, subtype := filepath.Split(base); subtype != "" && mime.TypeByExtension("."+subtype) != "" {
		return fmt.Sprintf("%s.%s", stem, subtype)
	}
	return stem
}
