// Package store keeps the mesh's state in NATS JetStream: buckets of records, blobs, and append-only logs.
//
// There are no transactions across keys, so every change of state is one compare-and-swap on one key.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var (
	// ErrNotFound means that there is no such key or blob.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that another writer came first.
	ErrConflict = errors.New("another writer came first")
)

// MaxValue is the size of the largest record or log message. NATS stops at 1 MiB, headers included.
const MaxValue = 1000 << 10

// Config says where JetStream is.
type Config struct {
	// InProcess is an embedded server. Without one, URL is used.
	InProcess nats.InProcessConnProvider
	URL       string
	// User and Password are the credentials, if the server wants any.
	User, Password string
	// Replicas is how many servers keep each stream. Zero means one.
	Replicas int
	Logger   *slog.Logger
}

// Store is a connection to JetStream.
type Store struct {
	conn     *nats.Conn
	js       jetstream.JetStream
	replicas int
	logger   *slog.Logger

	// life ends the mirrors, which background waits for.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
}

// Open connects to JetStream.
func Open(config Config) (*Store, error) {
	options := []nats.Option{nats.Name("ahcp"), nats.MaxReconnects(-1), nats.UserInfo(config.User, config.Password)}
	if config.InProcess != nil {
		options = append(options, nats.InProcessServer(config.InProcess))
	}
	conn, err := nats.Connect(config.URL, options...)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("connecting to JetStream: %w", err)
	}
	s := &Store{conn: conn, js: js, replicas: max(config.Replicas, 1), logger: cmp.Or(config.Logger, slog.Default())}
	s.life, s.end = context.WithCancel(context.Background())
	return s, nil
}

// Close ends the mirrors and the connection.
func (s *Store) Close() {
	s.end()
	s.background.Wait()
	s.conn.Close()
}
