package executorkit

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"google.golang.org/grpc"

	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// artifacts is the connection to the host that keeps large files. It is nil outside Serve.
type artifacts grpc.ClientConnInterface

// Open opens a file that the caller passed, inline or as one of its artifacts.
// The file's name is the caller's text: make it safe before it names a file on disk.
func (c Call) Open(ctx context.Context, file surface.File) (io.ReadCloser, error) {
	switch inline := file.Data != nil; {
	case inline == (file.ArtifactID != ""):
		return nil, surface.Errorf(surface.InvalidArgument, "the file %q needs either data or artifact_id", file.Name)
	case !inline && c.artifacts == nil:
		return nil, surface.Errorf(surface.NotFound, "there is no artifact %q without a host", file.ArtifactID)
	case !inline:
		stored, content, err := wire.Download(ctx, c.artifacts, c.Session.Agent, file.ArtifactID)
		if err == nil && file.Size != 0 && file.Size != stored.Size {
			content.Close()
			return nil, wrongSize(file, stored.Size)
		}
		return content, err
	case len(file.Data) > surface.MaxInlineFile:
		return nil, surface.Errorf(surface.TooLarge, "the file %q is over 1 MiB: upload it as an artifact and pass its artifact_id", file.Name)
	case file.Size != 0 && file.Size != int64(len(file.Data)):
		return nil, wrongSize(file, int64(len(file.Data)))
	}
	return io.NopCloser(bytes.NewReader(file.Data)), nil
}

func wrongSize(file surface.File, actual int64) error {
	return surface.Errorf(surface.InvalidArgument, "the file %q has %d bytes of data, not %d", file.Name, actual, file.Size)
}

// Save makes a file for the output: inline if it is small, or else an artifact that only the caller can fetch.
func (c Call) Save(ctx context.Context, name, mediaType string, content io.Reader) (surface.File, error) {
	head, err := io.ReadAll(io.LimitReader(content, surface.MaxInlineFile+1))
	switch {
	case err != nil:
		return surface.File{}, fmt.Errorf("reading %s: %w", name, err)
	case len(head) <= surface.MaxInlineFile:
		return surface.File{Name: name, MediaType: mediaType, Size: int64(len(head)), Data: head}, nil
	case c.artifacts == nil:
		return surface.File{}, surface.Errorf(surface.TooLarge, "the file %q is over 1 MiB, and there is no host to keep it", name)
	}
	return wire.Upload(ctx, c.artifacts, c.Session.Agent, name, mediaType, io.MultiReader(bytes.NewReader(head), content))
}
