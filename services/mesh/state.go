package mesh

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/internal/seal"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/services/gateway/approval"
	"github.com/ahcp-mesh/ahcp/services/mesh/embedded"
)

// ExampleAGIN is the identity of the first agent token. It is the one in the examples of the AHCP specification.
const ExampleAGIN = "agin_example_public_id"

func (h *Host) openStore(ctx context.Context) error {
	text, err := home.ReadOrCreate(h.config.Home.Key("host"), func() (string, error) { return seal.Generate(), nil })
	if err == nil {
		h.keys, err = seal.Parse(text)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", h.config.Home.Key("host"), err)
	}
	watchers, err := h.watchers()
	if err != nil {
		return err
	}
	server, err := embedded.Start(embedded.Config{Dir: h.config.Home.Store(), Watchers: watchers, Logger: h.config.Logger})
	if err != nil {
		return err
	}
	h.onStopDo(server.Close)
	h.NATS = server.Addr()

	connection := server.Store()
	if connection.Logger = h.config.Logger; h.config.TapStore != nil {
		connection.InProcess = tapped{connection.InProcess.InProcessConn, h.config.TapStore}
	}
	if h.store, err = store.Open(connection); err != nil {
		return err
	}
	h.onStopDo(h.store.Close)
	return h.checkKey(ctx)
}

type tapped struct {
	connect func() (net.Conn, error)
	tap     func(net.Conn) net.Conn
}

func (t tapped) InProcessConn() (net.Conn, error) {
	conn, err := t.connect()
	return t.tap(conn), err
}

func (h *Host) watchers() (w embedded.Watchers, err error) {
	if h.config.NATS == "" {
		return w, nil
	}
	w = embedded.Watchers{Addr: h.config.NATS, Subjects: []string{audit.Subject + ".>", approval.Subject + ".>"}}
	if w.TLS, err = h.config.tlsConfig(); err != nil {
		return w, err
	}
	if err := h.config.exposed("nats-listen", w.Addr); err != nil {
		return w, err
	}
	w.Password, err = home.ReadOrCreate(h.config.Home.Token("nats"), func() (string, error) { return rand.Text(), nil })
	return w, err
}

type keyRecord struct {
	Public []byte `json:"public"`
}

// checkKey refuses a host key that is not the store's. With it, no stored result would open and no call id would be recognized.
func (h *Host) checkKey(ctx context.Context) error {
	keys, err := store.OpenBucket[keyRecord](ctx, h.store, store.BucketConfig{Name: "keys"})
	if err != nil {
		return err
	}
	_, err = keys.Modify(ctx, "host", func(known *keyRecord, exists bool) error {
		if !exists {
			known.Public = h.keys.Public()
			return nil
		} else if !bytes.Equal(known.Public, h.keys.Public()) {
			return fmt.Errorf("%s is not the key that the store was written with: restore that file", h.config.Home.Key("host"))
		}
		return store.ErrUnchanged
	})
	if err == nil {
		_, err = home.ReadOrCreate(h.config.Home.Key("audit.pub"), func() (string, error) {
			return base64.StdEncoding.EncodeToString(h.keys.Public()), nil
		})
	}
	return err
}

func (h *Host) openTrail(ctx context.Context) (err error) {
	if h.trail, err = audit.Open(ctx, audit.Config{Store: h.store, Keys: h.keys, Logger: h.config.Logger}); err != nil {
		return err
	}
	h.onStop(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		return h.trail.Close(ctx, h.settled)
	})
	return nil
}

func (h *Host) openIdentity(ctx context.Context) (err error) {
	h.authenticator = &auth.Authenticator{Keys: h.keys}
	if h.config.OIDC.Issuer != "" {
		if h.authenticator.OIDC, err = auth.NewOIDC(h.config.OIDC, h.config.Logger); err != nil {
			return err
		}
	}
	if h.authenticator.Tokens, err = auth.OpenTokens(ctx, h.store); err != nil {
		return err
	}
	return errors.Join(
		h.ensureToken(ctx, auth.Principal{Name: "admin", Role: auth.Admin, AGIN: "agin_admin"}),
		h.ensureToken(ctx, auth.Principal{Name: "agent", Role: auth.Agent, AGIN: ExampleAGIN}),
	)
}

func (h *Host) ensureToken(ctx context.Context, p auth.Principal) error {
	issued, err := h.authenticator.Tokens.EnsureFile(ctx, h.config.Home.Token(p.Name), p)
	if issued {
		event := audit.NewEvent(audit.TypeChange, nil)
		event.Message = "the host wrote a new token to tokens/" + p.Name
		h.trail.Record(event)
	}
	return err
}
