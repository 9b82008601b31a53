package wire

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/surface"
)

// chunkSize is how much of a file one message carries.
const chunkSize = 256 << 10

// Upload stores content as an artifact. Only an executor names an agent.
func Upload(ctx context.Context, conn grpc.ClientConnInterface, agent, name, mediaType string, content io.Reader) (surface.File, error) {
	// Cancelling is what tells the host that a file whose reading failed is not whole.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := ahcpv1.NewArtifactServiceClient(conn).UploadArtifact(ctx)
	if err == nil {
		err = stream.Send(&ahcpv1.UploadArtifactRequest{Name: text(name), MediaType: text(mediaType), Agent: agent})
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return surface.File{}, FromStatus(err)
	}
	// Send gives io.EOF once the host has answered, and CloseAndRecv then has the answer.
	err = SendChunks(content, func(data []byte) error { return stream.Send(&ahcpv1.UploadArtifactRequest{Data: data}) })
	if err != nil && !errors.Is(err, io.EOF) {
		return surface.File{}, err
	}
	response, err := stream.CloseAndRecv()
	if err != nil {
		return surface.File{}, FromStatus(err)
	}
	return fileFromProto(response.GetArtifact()), nil
}

// Download describes an artifact and opens its content. Only an executor names an agent.
func Download(ctx context.Context, conn grpc.ClientConnInterface, agent, id string) (surface.File, io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	stream, err := ahcpv1.NewArtifactServiceClient(conn).DownloadArtifact(ctx, &ahcpv1.DownloadArtifactRequest{ArtifactId: id, Agent: agent})
	var first *ahcpv1.DownloadArtifactResponse
	if err == nil {
		first, err = stream.Recv()
	}
	if err != nil {
		cancel()
		return surface.File{}, nil, FromStatus(err)
	}
	content := ReadChunks(first.GetData(), func() ([]byte, error) {
		message, err := stream.Recv()
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, FromStatus(err)
		}
		return message.GetData(), err
	})
	return fileFromProto(first.GetArtifact()), download{content, cancel}, nil
}

type download struct {
	io.Reader
	cancel context.CancelFunc
}

func (d download) Close() error {
	d.cancel()
	return nil
}

func fileFromProto(a *ahcpv1.Artifact) surface.File {
	return surface.File{Name: a.GetName(), MediaType: a.GetMediaType(), Size: a.GetSize(), ArtifactID: a.GetArtifactId()}
}

// SendChunks passes all of content to send, a message's worth at a time.
func SendChunks(content io.Reader, send func([]byte) error) error {
	for {
		chunk, err := io.ReadAll(io.LimitReader(content, chunkSize))
		if err != nil || len(chunk) == 0 {
			return err
		}
		if err := send(chunk); err != nil {
			return err
		}
	}
}

// ReadChunks reads first and then whatever next gives, until next fails. The end is io.EOF.
func ReadChunks(first []byte, next func() ([]byte, error)) io.Reader {
	return &chunks{pending: first, next: next}
}

type chunks struct {
	pending []byte
	next    func() ([]byte, error)
	err     error
}

func (c *chunks) Read(p []byte) (int, error) {
	for len(c.pending) == 0 {
		if c.err != nil {
			return 0, c.err
		}
		c.pending, c.err = c.next()
	}
	n := copy(p, c.pending)
	c.pending = c.pending[n:]
	return n, nil
}
