// Package artifact keeps the files that are too large to travel inside a call. Each belongs to one agent, is encrypted
// with the host key, and expires.
package artifact

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"mime"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/seal"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Limits bound what an agent can keep.
type Limits struct {
	// Size is that of the largest file, and Total that of all one agent's files.
	Size, Total int64
	Files       int
	TTL         time.Duration
}

// DefaultLimits keep a file for as long as the stored result that names it.
func DefaultLimits() Limits {
	return Limits{Size: 256 << 20, Total: 2 << 30, Files: 1000, TTL: 24 * time.Hour}
}

// Config is what the service needs.
type Config struct {
	Store  *store.Store
	Keys   *seal.Keys
	Limits Limits
}

// Service is the ArtifactService.
type Service struct {
	Config
	// shelves lists each agent's files under its AGIN. A file's content is the blob with its id.
	shelves  *store.Bucket[shelf]
	contents *store.Blobs
}

type shelf struct {
	Files []file `json:"files"`
}

type file struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	MediaType string    `json:"media_type"`
	Size      int64     `json:"size"`
	ExpiresAt time.Time `json:"expires_at"`
}

func (f file) expired() bool { return time.Now().After(f.ExpiresAt) }

func (f file) toProto() *ahcpv1.Artifact {
	return &ahcpv1.Artifact{ArtifactId: f.ID, Name: f.Name, MediaType: f.MediaType, Size: f.Size}
}

// New opens the artifacts.
func New(ctx context.Context, config Config) (*Service, error) {
	shelves, err := store.OpenBucket[shelf](ctx, config.Store, store.BucketConfig{Name: "shelves"})
	if err != nil {
		return nil, err
	}
	// A blob's first piece is older than its file by the time that the upload took.
	contents, err := store.OpenBlobs(ctx, config.Store, "artifacts", config.Limits.TTL+time.Hour)
	return &Service{Config: config, shelves: shelves, contents: contents}, err
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	ahcpv1.RegisterArtifactServiceServer(server, s)
}

// Expire forgets the shelves on which everything has expired.
func (s *Service) Expire(ctx context.Context) error {
	return s.shelves.Expire(ctx, time.Now().Add(-s.Limits.TTL))
}

// owner is the caller or, for an executor, the agent that it acts for. An executor can fetch only the files whose
// unguessable ids it was given in calls.
func owner(ctx context.Context, named string) (string, error) {
	caller := auth.FromContext(ctx)
	if named == "" || named == caller.AGIN {
		return caller.AGIN, nil
	}
	if !caller.Is(auth.Executor, auth.Admin, auth.Mesh) {
		return "", surface.Errorf(surface.PermissionDenied, "only an executor may name another agent")
	}
	return named, nil
}

// UploadArtifact stores a file.
func (s *Service) UploadArtifact(stream ahcpv1.ArtifactService_UploadArtifactServer) error {
	ctx := stream.Context()
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	agent, err := owner(ctx, first.GetAgent())
	if err != nil {
		return err
	}
	f, err := describe(first.GetName(), first.GetMediaType())
	if err != nil {
		return err
	}
	// An agent whose shelf is full is refused before its file is written, not after.
	if current, err := s.shelves.Get(ctx, agent); err == nil {
		if err := s.shelve(&current.Value, f); err != nil {
			return err
		}
	}
	content := wire.ReadChunks(nil, s.counted(&f, first, stream))
	sealed, err := s.Keys.SealStream(content, f.ID)
	if err == nil {
		err = s.contents.Put(ctx, f.ID, sealed)
	}
	if err != nil {
		return err
	}
	f.ExpiresAt = time.Now().Add(s.Limits.TTL).UTC()
	if _, err := s.shelves.Modify(ctx, agent, func(sh *shelf, _ bool) error { return s.shelve(sh, f) }); err != nil {
		return errors.Join(err, s.contents.Delete(context.WithoutCancel(ctx), f.ID))
	}
	return stream.SendAndClose(&ahcpv1.UploadArtifactResponse{Artifact: f.toProto()})
}

// counted gives each message's data in turn, adding it to the file's size.
func (s *Service) counted(f *file, first *ahcpv1.UploadArtifactRequest, stream ahcpv1.ArtifactService_UploadArtifactServer) func() ([]byte, error) {
	return func() (data []byte, err error) {
		message := first
		if first = nil; message == nil {
			message, err = stream.Recv()
		}
		if f.Size += int64(len(message.GetData())); f.Size > s.Limits.Size {
			return nil, surface.Errorf(surface.TooLarge, "a file is at most %d MiB", s.Limits.Size>>20)
		}
		return message.GetData(), err
	}
}

func describe(name, mediaType string) (file, error) {
	if !surface.IsName(name) || strings.ContainsAny(name, `/\`) || strings.Trim(name, ".") == "" {
		return file{}, surface.Errorf(surface.InvalidArgument, "a file's name is %s, without a folder", surface.NameRule)
	}
	mediaType = cmp.Or(mediaType, mime.TypeByExtension(path.Ext(name)), "application/octet-stream")
	if _, _, err := mime.ParseMediaType(mediaType); err != nil || !surface.IsName(mediaType) {
		return file{}, surface.Errorf(surface.InvalidArgument, "%.64q is not a media type", mediaType)
	}
	return file{ID: "art_" + strings.ToLower(rand.Text()), Name: name, MediaType: mediaType}, nil
}

func (s *Service) shelve(sh *shelf, f file) error {
	sh.Files = append(slices.DeleteFunc(sh.Files, file.expired), f)
	var total int64
	for _, kept := range sh.Files {
		total += kept.Size
	}
	if total > s.Limits.Total || len(sh.Files) > s.Limits.Files {
		return surface.Errorf(surface.TooLarge,
			"an agent keeps at most %d artifacts of %d MiB in all: delete some, or wait for them to expire", s.Limits.Files, s.Limits.Total>>20)
	}
	return nil
}

func (sh *shelf) find(id string) (int, error) {
	if i := slices.IndexFunc(sh.Files, func(f file) bool { return f.ID == id && !f.expired() }); i >= 0 {
		return i, nil
	}
	return 0, surface.Errorf(surface.NotFound, "the agent has no artifact %.64q; it may have expired", id)
}

// DownloadArtifact streams a file to its owner.
func (s *Service) DownloadArtifact(request *ahcpv1.DownloadArtifactRequest, stream ahcpv1.ArtifactService_DownloadArtifactServer) error {
	ctx := stream.Context()
	agent, err := owner(ctx, request.GetAgent())
	if err != nil {
		return err
	}
	entry, err := s.shelves.Get(ctx, agent)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	i, err := entry.Value.find(request.GetArtifactId())
	if err != nil {
		return err
	}
	f := entry.Value.Files[i]
	if err := stream.Send(&ahcpv1.DownloadArtifactResponse{Artifact: f.toProto()}); err != nil || f.Size == 0 {
		return err
	}
	return s.contents.Read(ctx, f.ID, func(sealed io.Reader) error {
		content, err := s.Keys.OpenStream(sealed, f.ID)
		if err != nil {
			return err
		}
		return wire.SendChunks(content, func(data []byte) error { return stream.Send(&ahcpv1.DownloadArtifactResponse{Data: data}) })
	})
}

// DeleteArtifact removes one of the caller's files.
func (s *Service) DeleteArtifact(ctx context.Context, request *ahcpv1.DeleteArtifactRequest) (*ahcpv1.DeleteArtifactResponse, error) {
	_, err := s.shelves.Modify(ctx, auth.FromContext(ctx).AGIN, func(sh *shelf, _ bool) error {
		i, err := sh.find(request.GetArtifactId())
		if err == nil {
			sh.Files = slices.Delete(sh.Files, i, i+1)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &ahcpv1.DeleteArtifactResponse{}, s.contents.Delete(ctx, request.GetArtifactId())
}
