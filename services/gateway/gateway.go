// Package gateway is the edge of the mesh. It turns every transport into one call pipeline, which call.go holds from top
// to bottom, and serves what governs that pipeline: tokens, policy, approvals and the audit trail.
package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/ahcp-mesh/ahcp/executorkit"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/drain"
	"github.com/ahcp-mesh/ahcp/internal/mcpserver"
	"github.com/ahcp-mesh/ahcp/internal/seal"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/services/gateway/approval"
	"github.com/ahcp-mesh/ahcp/services/gateway/artifact"
	"github.com/ahcp-mesh/ahcp/services/gateway/catalog"
	"github.com/ahcp-mesh/ahcp/services/gateway/policy"
	"github.com/ahcp-mesh/ahcp/services/gateway/record"
	"github.com/ahcp-mesh/ahcp/services/gateway/route"
)

// Settings are an operator's choices. The zero Settings are the safe defaults.
type Settings struct {
	// Mode is the laxest policy mode allowed. Empty leaves the mode to the policy, whose default is guarded.
	Mode policy.Mode
	// AllowHosts are exceptions to the network guard, beside the stored ones.
	AllowHosts       []string
	OnlyAllowedHosts bool
	// PublicURL is how people and clients reach the HTTP listener, if not by its own address.
	PublicURL string
	// ApprovalTTL is approval.Config's TTL.
	ApprovalTTL time.Duration
	// Webhook, if it has a URL, is told of every change of an approval.
	Webhook approval.Webhook
	// AuditRetention is how long audit events are kept. Zero means 90 days.
	AuditRetention time.Duration
}

// Config is what a gateway needs.
type Config struct {
	Settings
	Store         *store.Store
	Keys          *seal.Keys
	Authenticator *auth.Authenticator
	Trail         *audit.Trail
	Registry      ahcpv1.RegistryServiceClient
	Validator     ahcpv1.ValidatorServiceClient
	// HTTP and GRPC are the addresses of the listeners, and OtherListeners those of the process's others. All are ip:port.
	HTTP, GRPC     string
	OtherListeners []string
	// Stop asks the process to stop.
	Stop   func()
	Logger *slog.Logger
}

// Gateway is one gateway.
type Gateway struct {
	config Config

	catalog   *catalog.Catalog
	router    *route.Router
	policy    *policy.Service
	limiter   policy.Limiter
	approvals *approval.Desk
	ledger    *record.Ledger
	artifacts *artifact.Service
	host      *hostService
	// mcp is the server behind /mcp, which Handler makes.
	mcp mcpserver.Server
	// own runs the commands of the reserved surface, in this process.
	own executorkit.Executor

	calls drain.Group
	// unsettled is set once a call record holds an audit event that the trail may lack.
	unsettled atomic.Bool
	ready     atomic.Bool

	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
}

// New opens a gateway's state. It serves calls once Start has returned.
func New(ctx context.Context, config Config) (*Gateway, error) {
	// Recovery looks in the trail for the events of records that are kept for a day, and would write again any that it missed.
	if config.AuditRetention != 0 && config.AuditRetention < 2*record.Retention {
		return nil, fmt.Errorf("the audit retention is at least %s", 2*record.Retention)
	}
	g := &Gateway{config: config, catalog: catalog.New(), router: route.New(config.Logger)}
	g.life, g.end = context.WithCancel(context.Background())
	var err error
	if g.policy, err = policy.New(ctx, policy.Config{Store: config.Store, Mode: config.Mode, Describe: g.describe, Logger: config.Logger}); err != nil {
		return nil, err
	}
	if g.ledger, err = record.Open(ctx, record.Config{Store: config.Store, Keys: config.Keys, Trail: config.Trail}); err != nil {
		return nil, err
	}
	desk := approval.Config{Store: config.Store, Keys: config.Keys, Trail: config.Trail, TTL: config.ApprovalTTL, URL: g.approvalURL}
	if g.approvals, err = approval.Open(ctx, desk); err != nil {
		return nil, err
	}
	if g.artifacts, err = artifact.New(ctx, artifact.Config{Store: config.Store, Keys: config.Keys, Limits: artifact.DefaultLimits()}); err != nil {
		return nil, err
	}
	if g.host, err = newHostService(ctx, g); err != nil {
		return nil, err
	}
	return g, g.addOwnSurface()
}

// Register adds the gateway's services to a server.
func (g *Gateway) Register(server grpc.ServiceRegistrar) {
	ahcpv1.RegisterCommandServiceServer(server, commandService{g})
	ahcpv1.RegisterDiscoveryServiceServer(server, discoveryService{g})
	ahcpv1.RegisterHostServiceServer(server, g.host)
	ahcpv1.RegisterTokenServiceServer(server, tokenService{g.config.Authenticator.Tokens})
	ahcpv1.RegisterAuditServiceServer(server, auditService{g.config.Trail})
	ahcpv1.RegisterSessionServiceServer(server, sessionService{g.router})
	g.policy.Register(server)
	g.approvals.Register(server)
	g.artifacts.Register(server)
}

// Start begins the gateway's background work, and returns once it has the whole catalog. It comes after Handler.
func (g *Gateway) Start(ctx context.Context) error {
	if g.config.Webhook.URL != "" {
		wait, err := g.approvals.Notify(g.life, g.config.Webhook)
		if err != nil {
			return err
		}
		g.background.Go(wait)
	}
	synced, recovered := make(chan struct{}), make(chan struct{})
	g.background.Go(func() { g.followCatalog(sync.OnceFunc(func() { close(synced) })) })
	g.background.Go(g.announceChanges)
	g.background.Go(func() { g.keepUp(sync.OnceFunc(func() { close(recovered) })) })
	select {
	case <-synced:
	case <-ctx.Done():
		return ctx.Err()
	}
	// Calls need not wait for the audit trail's recovery, but it is usually brief, and then the trail is whole from the start.
	select {
	case <-recovered:
	case <-time.After(time.Second):
	}
	g.ready.Store(true)
	return nil
}

// drainTimeout is how long running calls have to finish when the gateway stops.
const drainTimeout = 10 * time.Second

// Drain refuses new calls and waits for the running ones.
func (g *Gateway) Drain() {
	g.ready.Store(false)
	g.calls.Drain(drainTimeout, g.router.Close)
}

// Close ends the background work. It reports whether the audit trail has been given every event that a record holds.
func (g *Gateway) Close() (settled bool) {
	g.end()
	g.background.Wait()
	g.router.Close()
	return !g.unsettled.Load()
}
