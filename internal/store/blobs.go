package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// transferTimeout bounds the writing of one blob. Without a deadline the client would allow five seconds.
const transferTimeout = time.Hour

// Blobs holds content that is too large for a record. A blob is written once, and then a record is made to point at it.
type Blobs struct {
	objects jetstream.ObjectStore
	stream  jetstream.Stream
}

// OpenBlobs opens a set of blobs, creating it if need be. If ttl is not zero, each blob is deleted when it is that old.
func OpenBlobs(ctx context.Context, s *Store, name string, ttl time.Duration) (*Blobs, error) {
	b, bucket := &Blobs{}, "ahcp_"+name
	var err error
	if b.stream, err = s.js.Stream(ctx, "OBJ_"+bucket); errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = s.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bucket, TTL: ttl, Replicas: s.replicas})
		if err == nil || errors.Is(err, jetstream.ErrBucketExists) {
			b.stream, err = s.js.Stream(ctx, "OBJ_"+bucket)
		}
	}
	if err == nil {
		b.stream, err = s.readFromLeader(ctx, b.stream)
	}
	if err == nil {
		b.objects, err = s.js.ObjectStore(ctx, bucket)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the blobs %s: %w", name, err)
	}
	return b, nil
}

// Put stores all of content, or nothing.
func (b *Blobs) Put(ctx context.Context, name string, content io.Reader) error {
	// The client removes a partial blob under the same context, so that context must outlive the caller's.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), transferTimeout)
	defer cancel()
	_, err := b.objects.Put(ctx, jetstream.ObjectMeta{Name: name}, content)
	return err
}

// Read passes a blob's content to use, or fails with ErrNotFound. It reads the pieces itself, because the client stops
// at the last one that its replica has, which just after a write is not the last.
func (b *Blobs) Read(ctx context.Context, name string, use func(io.Reader) error) error {
	info, err := b.objects.GetInfo(ctx, name)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return ErrNotFound
	} else if err != nil {
		return err
	}
	content, pieces := io.Pipe()
	var reading sync.WaitGroup
	defer reading.Wait()
	defer content.Close()
	reading.Go(func() {
		var size uint64
		err := read(ctx, b.stream, "$O."+info.Bucket+".C."+info.NUID, Range{}, func(m Message) error {
			size += uint64(len(m.Data))
			_, err := pieces.Write(m.Data)
			return err
		})
		if err == nil && size != info.Size {
			err = fmt.Errorf("the blob %s has %d of its %d bytes", name, size, info.Size)
		}
		pieces.CloseWithError(err)
	})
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
