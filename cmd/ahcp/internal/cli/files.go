package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/internal/render"
	"github.com/ahcp-mesh/ahcp/surface"
)

// localFile sends a small file inline, so that repeating the call gives the same arguments, and a large one as an artifact.
func localFile(ctx context.Context, host *client.Client, path string, inline int64) (surface.File, error) {
	source, err := os.Open(path)
	if err != nil {
		return surface.File{}, err
	}
	defer source.Close()
	head, err := io.ReadAll(io.LimitReader(source, inline+1))
	if err != nil {
		return surface.File{}, err
	}
	name, mediaType := filepath.Base(path), cmp.Or(mime.TypeByExtension(filepath.Ext(path)), "application/octet-stream")
	if int64(len(head)) > inline {
		return host.Upload(ctx, name, mediaType, io.MultiReader(bytes.NewReader(head), source))
	}
	return surface.File{Name: name, MediaType: mediaType, Size: int64(len(head)), Data: head}, nil
}

// saveFiles writes an output's files into a folder, or its one file to a path.
func (a *app) saveFiles(ctx context.Context, host *client.Client, envelope surface.Envelope, destination string) error {
	_, files := render.Envelope(envelope)
	info, err := os.Stat(destination)
	intoFolder := err == nil && info.IsDir()
	if len(files) == 0 || len(files) > 1 && !intoFolder {
		return fmt.Errorf("--save: the output has %d files; a path takes one, and a folder any number but none", len(files))
	}
	for _, file := range files {
		path := destination
		if intoFolder {
			path = freePath(destination, file.Name)
		}
		if err := saveFile(ctx, host, file, path); err != nil {
			return err
		}
		a.notef("Saved %s (%d bytes).", path, file.Size)
	}
	return nil
}

func saveFile(ctx context.Context, host *client.Client, file surface.File, path string) error {
	if file.ArtifactID == "" {
		return atomic.WriteFile(path, bytes.NewReader(file.Data))
	}
	_, content, err := host.Download(ctx, file.ArtifactID)
	if err != nil {
		return err
	}
	defer content.Close()
	return atomic.WriteFile(path, content)
}

// freePath returns a path in a folder for a name that a stranger chose: never outside it, never hidden, and never one that is in use.
func freePath(folder, name string) string {
	name = strings.TrimLeft(name[strings.LastIndexAny(name, `/\`)+1:], ".")
	if !filepath.IsLocal(name) || !surface.IsName(name) {
		name = "file"
	}
	extension := filepath.Ext(name)
	path := filepath.Join(folder, name)
	for n := 2; ; n++ {
		if _, err := os.Lstat(path); err != nil {
			return path
		}
		path = filepath.Join(folder, fmt.Sprintf("%s-%d%s", strings.TrimSuffix(name, extension), n, extension))
	}
}
