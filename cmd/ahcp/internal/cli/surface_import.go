package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/cmd/ahcp/internal/importer"
	"github.com/ahcp-mesh/ahcp/internal/netguard"
	"github.com/ahcp-mesh/ahcp/internal/upstream"
	"github.com/ahcp-mesh/ahcp/surface"
)

// importTimeout leaves a server that is fetched on first use the time to install itself.
const importTimeout = 3 * time.Minute

// importJob is what the importers share: their flags, and the connection that the package is to have.
type importJob struct {
	name, out           string
	headers, query, env []string
	connection          surface.Connection
}

func (a *app) surfaceImport() *cobra.Command {
	return group("import", "Write a surface from an API description, a server or an AGPK package, keeping your edits to the last one",
		a.importOpenAPI(), a.importGRPC(), a.importMCP(), a.importAGPK())
}

// readSource reads what an importer's arguments name.
type readSource func(ctx context.Context, words []string) (*importer.Description, error)

func (a *app) importCommand(use, short string, job *importJob, read readSource) *cobra.Command {
	run := func(ctx context.Context, words []string) error {
		previous, err := job.prepare()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, importTimeout)
		defer cancel()
		description, err := read(ctx, words)
		if err != nil {
			return err
		}
		result, err := importer.Write(description, previous)
		if err == nil {
			err = os.MkdirAll(filepath.Dir(job.out), 0o755)
		}
		if err == nil {
			err = atomic.WriteFile(job.out, bytes.NewReader(result.Document))
		}
		if err != nil {
			return err
		}
		return a.showValue(result, func() { a.printImport(job.out, result, description.Connection) })
	}
	command := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), RunE: a.action(run)}
	command.Flags().StringVar(&job.name, "name", "", "the surface's name, with which its command ids begin")
	command.Flags().StringVar(&job.out, "out", "", "the package to write, as JSON; what you have edited in it is kept")
	_ = command.MarkFlagRequired("out") // The flag is there.
	return command
}

// withConnection adds the flags of an importer whose package has a connection.
func withConnection(command *cobra.Command, job *importJob) *cobra.Command {
	command.Flags().StringArrayVar(&job.headers, "header", nil,
		"a header with a credential: 'Authorization: Bearer {env:NAME}' or {file:PATH}")
	_ = command.MarkFlagRequired("name") // The flag is there.
	return command
}

// prepare reads the package that is to be replaced, if there is one, and puts the flags over its connection.
func (j *importJob) prepare() (previous *importer.Previous, err error) {
	if slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(j.out))) {
		return nil, usageError{errors.New("--out is written as JSON: end its name with .json")}
	}
	content, err := os.ReadFile(j.out)
	if len(bytes.TrimSpace(content)) > 0 {
		if previous, err = importer.ReadPrevious(content); err != nil {
			return nil, fmt.Errorf("%s exists and its edits cannot be kept, so nothing is written: %w", j.out, err)
		}
		j.connection = *previous.Connection
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return previous, errors.Join(
		setCredentials(&j.connection.Headers, "--header", ":", j.headers),
		setCredentials(&j.connection.Query, "--query", "=", j.query),
		setCredentials(&j.connection.Env, "--env", "=", j.env))
}

// setCredentials refuses a value that refers to no credential: most often it is one, which a shell has expanded.
func setCredentials(settings *map[string]string, flag, separator string, given []string) error {
	for _, setting := range given {
		name, value, valued := strings.Cut(setting, separator)
		if !valued && flag == "--env" {
			value = "{env:" + name + "}"
		}
		if !surface.HasCredential(value) {
			return usageError{fmt.Errorf("%s takes NAME%sTEXT, with {env:VARIABLE} or {file:PATH} in the text: "+
				"every agent can read a package, so it holds no credential itself. Write other values into its \"connection\"", flag, separator)}
		}
		if *settings == nil {
			*settings = map[string]string{}
		}
		name = strings.TrimSpace(name)
		maps.DeleteFunc(*settings, func(other, _ string) bool { return flag == "--header" && strings.EqualFold(other, name) })
		(*settings)[name] = strings.TrimSpace(value)
	}
	return nil
}

func (j *importJob) reach(connection surface.Connection) (*upstream.Upstream, error) {
	return upstream.New(connection, filepath.Dir(j.out), netguard.New(netguard.Config{}))
}

// fromPackage writes a folder as the package refers to it: relative if it is inside the package's own, so that they can move together.
func (j *importJob) fromPackage(dir string) (string, error) {
	dir, dirErr := filepath.Abs(dir)
	home, homeErr := filepath.Abs(filepath.Dir(j.out))
	if relative, err := filepath.Rel(home, dir); err == nil && filepath.IsLocal(relative) {
		dir = filepath.ToSlash(relative)
	}
	return dir, errors.Join(dirErr, homeErr)
}

func (a *app) printImport(path string, result *importer.Result, connection *surface.Connection) {
	a.printf("Wrote %s: the surface %s, with %d commands.\n", path, result.Name, result.Commands)
	if c := connection; c != nil {
		a.printf("  upstream: %s\n", oneLine(cmp.Or(c.URL, c.Address, strings.Join(c.Command, " "))))
		for _, settings := range []map[string]string{c.Headers, c.Query, c.Env} {
			for _, name := range slices.Sorted(maps.Keys(settings)) {
				a.printf("  sends %s\n", oneLine(name+": "+settings[name]))
			}
		}
	}
	for _, u := range result.Unsupported {
		a.printf("  not supported: %s\n", oneLine(u.Source+": "+u.Reason))
	}
	for _, note := range result.Notes {
		a.printf("  note: %s\n", oneLine(note))
	}
	a.printf("Review its sensitivities, then serve it: ahcp executor run %s\n", path)
}

func (a *app) importOpenAPI() *cobra.Command {
	job, source := &importJob{}, importer.OpenAPISource{}
	read := func(ctx context.Context, words []string) (_ *importer.Description, err error) {
		if strings.Contains(words[0], "://") {
			err = job.fetchDescription(ctx, words[0], &source)
		} else {
			source.Content, err = a.readText(words[0])
			source.Read = func(name string) ([]byte, error) {
				file, err := os.OpenInRoot(filepath.Dir(words[0]), name)
				if err != nil {
					return nil, err
				}
				defer file.Close()
				return io.ReadAll(io.LimitReader(file, surface.MaxPackage+1))
			}
		}
		if err != nil {
			return nil, err
		}
		return importer.OpenAPI(job.name, source, job.connection)
	}
	command := a.importCommand("openapi FILE|URL", "Import OpenAPI 3 or Swagger 2.0", job, read)
	command.Flags().StringVar(&source.BaseURL, "base-url", "", "where the service is (default: where the description says)")
	command.Flags().StringArrayVar(&job.query, "query", nil, "a query parameter with a credential: 'key={env:NAME}'")
	return withConnection(command, job)
}

// fetchDescription sends the service's credentials along only if the service itself serves its description, and they are there.
func (j *importJob) fetchDescription(ctx context.Context, address string, source *importer.OpenAPISource) error {
	site, err := j.reach(surface.Connection{URL: address})
	if err != nil {
		return err
	}
	service, err := url.Parse(cmp.Or(source.BaseURL, j.connection.URL, address))
	own := err == nil && site.Owns(service)
	get := func(target *url.URL) ([]byte, error) {
		content, status, err := fetch(ctx, site, target)
		if own && (status == http.StatusUnauthorized || status == http.StatusForbidden) {
			site.Headers, site.Query = j.connection.Headers, j.connection.Query
			content, _, err = fetch(ctx, site, target)
		}
		return []byte(site.Scrub(string(content))), err
	}
	source.Origin, source.Read = site.Base, func(name string) ([]byte, error) { return get(site.Base.ResolveReference(&url.URL{Path: name})) }
	source.Content, err = get(site.Base)
	return err
}

func fetch(ctx context.Context, site *upstream.Upstream, target *url.URL) (content []byte, status int, err error) {
	response, err := site.HTTP.Do((&http.Request{Method: http.MethodGet, URL: target, Header: http.Header{}}).WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, response.StatusCode, fmt.Errorf("%s answered %s", target, response.Status)
	}
	content, err = io.ReadAll(io.LimitReader(response.Body, surface.MaxPackage+1))
	return content, response.StatusCode, err
}

func (a *app) importGRPC() *cobra.Command {
	job := &importJob{}
	var plaintext bool
	var setPath string
	read := func(ctx context.Context, words []string) (_ *importer.Description, err error) {
		var set []byte
		if setPath != "" {
			if set, err = os.ReadFile(setPath); err != nil {
				return nil, err
			}
		}
		job.connection.Address, job.connection.Plaintext = words[0], plaintext
		server, err := job.reach(job.connection)
		if err != nil {
			return nil, err
		}
		return importer.GRPC(ctx, job.name, server, set)
	}
	command := a.importCommand("grpc ADDR", "Import the unary methods of a gRPC server", job, read)
	command.Flags().BoolVar(&plaintext, "plaintext", false, "connect without TLS")
	command.Flags().StringVar(&setPath, "descriptor-set", "", "read this FileDescriptorSet instead of asking the server by reflection")
	return withConnection(command, job)
}

func (a *app) importMCP() *cobra.Command {
	job := &importJob{}
	var command *cobra.Command
	var shared bool
	read := func(ctx context.Context, words []string) (_ *importer.Description, err error) {
		c := &job.connection
		c.Shared = c.Shared || shared
		if command.ArgsLenAtDash() == 0 {
			c.URL, c.Command = "", words
			c.Dir, err = job.fromPackage(".")
		} else if c.URL, c.Command, c.Dir = words[0], nil, ""; len(words) > 1 || !strings.Contains(c.URL, "://") {
			err = usageError{errors.New("give the server's URL, or -- and then the command that starts it")}
		}
		if err != nil {
			return nil, err
		}
		server, err := job.reach(*c)
		if err != nil {
			return nil, err
		}
		return importer.MCP(ctx, job.name, server)
	}
	command = a.importCommand("mcp URL|-- COMMAND…", "Import the tools of an MCP server", job, read)
	command.Args = cobra.MinimumNArgs(1)
	command.Flags().StringArrayVar(&job.env, "env", nil, "a variable with a credential for the command: NAME, or 'NAME={file:PATH}'")
	command.Flags().StringArrayVar(&job.query, "query", nil, "a query parameter with a credential: 'key={env:NAME}'")
	command.Flags().BoolVar(&shared, "shared", false, "give all agents one session of a stateful server, and with it one state")
	return withConnection(command, job)
}

func (a *app) importAGPK() *cobra.Command {
	job := &importJob{}
	read := func(_ context.Context, words []string) (*importer.Description, error) {
		dir, err := job.fromPackage(words[0])
		if err != nil {
			return nil, err
		}
		return importer.AGPK(job.name, words[0], dir)
	}
	return a.importCommand("agpk DIR", "Import the commands of an unpacked AGPK package, without running its install scripts", job, read)
}
