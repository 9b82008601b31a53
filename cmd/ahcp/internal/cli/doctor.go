package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/services/mesh"
)

// finding is the result of one of the doctor's checks.
type finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

func (a *app) doctorCommand() *cobra.Command {
	var browser mesh.Chrome
	var findOnly bool
	command := &cobra.Command{
		Use:     "doctor",
		Short:   "Check the host's folder, Chrome and the host, and say how to mend what is wrong",
		Args:    cobra.NoArgs,
		PreRunE: func(command *cobra.Command, _ []string) error { return fromEnvironment(command.LocalFlags()) },
		RunE: a.action(func(ctx context.Context, _ []string) error {
			if findOnly {
				path, err := browser.Find()
				if err == nil {
					a.printf("%s\n", path)
				}
				return err
			}
			return a.showFindings([]finding{
				examine(ctx, "folder", checkFolder),
				examine(ctx, "chrome", func(ctx context.Context) (string, error) { return checkChrome(ctx, browser) }),
				examine(ctx, "host", checkHost),
			})
		}),
	}
	chromeFlag(command.Flags(), &browser)
	command.Flags().BoolVar(&findOnly, "find-chrome", false, "only print the path of the browser that would be used")
	return command
}

func examine(ctx context.Context, name string, check func(context.Context) (string, error)) finding {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	detail, err := check(ctx)
	if err != nil {
		detail = plainly(err)
	}
	return finding{name, err == nil, detail}
}

func (a *app) showFindings(findings []finding) error {
	healthy := !slices.ContainsFunc(findings, func(f finding) bool { return !f.OK })
	err := a.showValue(map[string]any{"ok": healthy, "checks": findings}, func() {
		for _, f := range findings {
			a.printf("%-4s  %-6s  %s\n", map[bool]string{true: "ok", false: "FAIL"}[f.OK], f.Check, f.Detail)
		}
	})
	if err != nil {
		return err
	}
	return failedIf(!healthy)
}

func checkFolder(context.Context) (string, error) {
	dir, err := home.Find()
	if err == nil {
		err = dir.Prepare()
	}
	if err != nil {
		return "", err
	}
	probe, err := os.CreateTemp(string(dir), "doctor-")
	if err != nil {
		return "", fmt.Errorf("the folder cannot be written: %w", err)
	}
	_, err = probe.Write(make([]byte, 1<<20))
	if err = errors.Join(err, probe.Close(), os.Remove(probe.Name())); err != nil {
		return "", err
	}
	for _, private := range []string{dir.Token(""), dir.Key(""), dir.Store(), dir.Chrome()} {
		info, err := os.Stat(private)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			return "", fmt.Errorf("other users can enter %s: run chmod 700 on it", private)
		}
	}
	return string(dir), nil
}

func checkChrome(ctx context.Context, browser mesh.Chrome) (string, error) {
	path, err := browser.Find()
	if err != nil {
		return "", fmt.Errorf("%w. AHCP_CHROME or --chrome names one that is elsewhere", err)
	}
	if err := browser.Try(ctx); err != nil {
		return "", fmt.Errorf("%s does not work: %w", path, err)
	}
	if os.Geteuid() == 0 {
		return path + " starts, without its sandbox because this is root", nil
	}
	return path + " starts", nil
}

func checkHost(ctx context.Context) (string, error) {
	if dir, err := home.Find(); err == nil && !dir.Occupied() && os.Getenv("AHCP_ADDR") == "" {
		return "not running; `ahcp serve` starts it, and so do `ahcp call` and `ahcp mcp`", nil
	}
	host, err := connect(ctx, asAdmin)
	if err != nil {
		return "", err
	}
	defer host.Close()
	// Any role may ask this, so an agent can use the doctor too.
	if _, err := host.ListCommands(ctx, &ahcpv1.ListCommandsRequest{PageSize: 1}); err != nil {
		return "", err
	}
	surfaces, err := ahcpv1.NewRegistryServiceClient(host.Conn()).ListSurfaces(ctx, &ahcpv1.ListSurfacesRequest{})
	var idle []string
	for _, s := range surfaces.GetSurfaces() {
		if s.GetExecutors() == 0 {
			idle = append(idle, s.GetName())
		}
	}
	if err == nil && len(idle) > 0 {
		return "answers; no executor serves " + strings.Join(idle, ", "), nil
	}
	return "answers, and accepts the token", nil
}
