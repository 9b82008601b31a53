package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/services/mesh"
)

func (a *app) serveCommand() *cobra.Command {
	config := mesh.Config{Chrome: &mesh.Chrome{}}
	var level slog.Level
	var surfaces []string
	var resume bool
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run a host: the gateway, the registry, the validator and Chrome, on embedded NATS",
		Long: `Run a host: the gateway, the registry, the validator and Chrome, on embedded NATS.

Its state is in $AGENTX_HOME. Each flag can also be set by a variable: --allow-host by AHCP_ALLOW_HOST, and so on.
That is how to configure a host that "ahcp call" or "ahcp mcp" starts.`,
		Args: cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			return errors.Join(fromEnvironment(flags), config.Mode.Check())
		},
		RunE: a.action(func(ctx context.Context, _ []string) (err error) {
			if config.Home, err = home.Find(); err != nil {
				return err
			}
			kept, err := readSettings(config.Home)
			if err != nil {
				return err
			}
			if kept, err = kept.inherit(flags, resume); err != nil {
				return err
			}
			config.Logger = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: level}))
			config.Webhook.Secret = os.Getenv("AHCP_WEBHOOK_SECRET")
			if config.Executors, err = a.adapters(surfaces, config.Logger); err != nil {
				return err
			}
			return serve(ctx, config, kept)
		}),
	}
	flags.SortFlags, command.Flags().SortFlags = false, false
	flags.StringVar(&config.HTTP, "http", mesh.DefaultHTTP, "the address for HTTP and MCP; port 0 takes a free one")
	flags.StringVar(&config.GRPC, "grpc", mesh.DefaultGRPC, "the address for gRPC")
	flags.BoolVar(&config.AnyPort, "any-port", false, "take a free port if the one that was asked for is in use")
	flags.BoolVar(&resume, "resume", false, "keep the restrictions and approval settings of the last start without this flag")
	flags.StringVar((*string)(&config.Mode), "mode", "", "guarded (the default: high commands need approval), open or read-only")
	flags.StringSliceVar(&config.AllowHosts, "allow-host", nil, "an exception to the network guard: HOST[:PORT] or CIDR")
	flags.BoolVar(&config.OnlyAllowedHosts, "only-allowed-hosts", false, "refuse every other destination, public ones too")
	flags.StringArrayVar(&surfaces, "surface", nil, "also host this adapter surface; repeat for more")

	flags.BoolVar(&config.Chrome.Headless, "headless", false, "keep Chrome's window hidden even where there is a display")
	chromeFlag(flags, config.Chrome)
	flags.DurationVar(&config.Chrome.IdleTimeout, "chrome-idle", 0, "how long an unused browser keeps running (default 15m)")
	flags.IntVar(&config.Chrome.MaxBrowsers, "max-browsers", 0, "how many browsers run at once (default 16)")

	flags.StringVar(&config.CertFile, "tls-cert", "", "the listeners' certificate, as a PEM file")
	flags.StringVar(&config.KeyFile, "tls-key", "", "its private key, as a PEM file")
	flags.BoolVar(&config.BehindProxy, "behind-proxy", false, "listen off loopback without TLS, because a proxy ends it")
	flags.StringVar(&config.PublicURL, "public-url", "", "the URL by which people and clients reach the HTTP listener")

	flags.StringVar(&config.OIDC.Issuer, "oidc-issuer", "", "also accept the JWTs of this OpenID Connect issuer")
	flags.StringVar(&config.OIDC.Audience, "oidc-audience", "", "the audience that they must name")
	flags.StringVar(&config.OIDC.AGINClaim, "oidc-agin-claim", "sub", "the claim that holds the AGIN")
	flags.StringVar(&config.OIDC.RoleClaim, "oidc-role-claim", "ahcp_role", "the claim that holds the role, or the groups")
	flags.StringToStringVar(&config.OIDC.Roles, "oidc-role", nil, "map a value of that claim to a role: VALUE=ROLE")
	flags.StringVar(&config.OIDC.DefaultRole, "oidc-default-role", "", "the role of a JWT that names none (default: it is refused)")
	flags.StringVar(&config.OIDC.AllowClaim, "oidc-allow-claim", "ahcp_allow", "the claim that holds the command grants")

	flags.DurationVar(&config.ApprovalTTL, "approval-ttl", 0, "how long a request waits, an approval lasts and a denial stands (default 30m)")
	flags.StringVar(&config.Webhook.URL, "approval-webhook", "", "post each change of an approval to this URL, signed with keys/webhook")
	flags.DurationVar(&config.AuditRetention, retentionFlag, 0, "how long audit events are kept, 48h at least (default: as before, at first 90 days)")
	flags.StringVar(&config.NATS, "nats-listen", "", "let subscribers to the audit and approval subjects connect at this address")
	flags.TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error")
	command.Flags().AddFlagSet(flags)
	return command
}

func chromeFlag(flags *pflag.FlagSet, browser *mesh.Chrome) {
	flags.StringVar(&browser.Path, "chrome", "", "the browser to run (default: Chromium or Chrome, on PATH or in a usual place)")
}

// fromEnvironment gives each flag that was not set the value of its variable, if that is not empty.
func fromEnvironment(flags *pflag.FlagSet) error {
	var failures []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "AHCP_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !flag.Changed {
			if err := flag.Value.Set(value); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", name, err))
			}
			flag.Changed = true
		}
	})
	return errors.Join(failures...)
}

func serve(ctx context.Context, config mesh.Config, kept settings) error {
	host, err := mesh.Start(ctx, config)
	if err != nil {
		return untilStopped(ctx, err)
	}
	if err := kept.write(config.Home); err != nil {
		return errors.Join(err, host.Close())
	}
	// Starting leaves garbage that an idle host would not collect for minutes. The first collection only empties the pools.
	runtime.GC()
	debug.FreeOSMemory()
	ready := []any{"http", host.HTTP, "grpc", host.GRPC, "home", config.Home}
	if host.NATS != "" {
		ready = append(ready, "nats", host.NATS)
	}
	config.Logger.Info("ready", ready...)
	select {
	case <-ctx.Done():
	case <-host.Stopping():
	}
	config.Logger.Info("stopping")
	return host.Close()
}
