package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// transferTimeout bounds the transfer of one blob. Without a deadline the client would allow five seconds.
const transferTimeout = time.Hour

// Blobs holds content that is too large for a record. A blob is written once, and then a record is made to point at it.
type Blobs struct {
	objects jetstream.ObjectStore
}

// OpenBlobs opens a set of blobs, creating it if need be. If ttl is not zero, each blob is deleted when it is that old.
func OpenBlobs(ctx context.Context, s *Store, name string, ttl time.Duration) (*Blobs, error) {
	objects, err := s.js.ObjectStore(ctx, "ahcp_"+name)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		objects, err = s.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: "ahcp_" + name, TTL: ttl, Replicas: s.replicas})
	}
	if err != nil {
		return nil, fmt.Errorf("opening the blobs %s: %w", name, err)
	}
	return &Blobs{objects}, nil
}

// Put stores all of content, or nothing.
func (b *Blobs) Put(ctx context.Context, name string, content io.Reader) error {
	// The client removes a partial blob under the same context, so that context must outlive the caller's.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), transferTimeout)
	defer cancel()
	_, err := b.objects.Put(ctx, jetstream.ObjectMeta{Name: name}, content)
	return err
}

// Read passes a blob's content to use, or fails with ErrNotFound.
func (b *Blobs) Read(ctx context.Context, name string, use func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	content, err := b.objects.Get(ctx, name)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return ErrNotFound
	} else if err != nil {
		return err
	}
	defer content.Close()
	return use(content)
}

// Get returns a blob's content, or ErrNotFound.
func (b *Blobs) Get(ctx context.Context, name string) (data []byte, err error) {
	err = b.Read(ctx, name, func(content io.Reader) error {
		data, err = io.ReadAll(content)
		return err
	})
	return data, err
}

// Delete removes a blob, if there is one.
func (b *Blobs) Delete(ctx context.Context, name string) error {
	if err := b.objects.Delete(ctx, name); !errors.Is(err, jetstream.ErrObjectNotFound) {
		return err
	}
	return nil
}
