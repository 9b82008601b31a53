package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/services/validator"
	"github.com/ahcp-mesh/ahcp/surface"
)

// validation is the command line of "ahcp validate".
type validation struct {
	validator.Options
	schema, catalog string
	reportFiles
}

func (a *app) validateCommand() *cobra.Command {
	var v validation
	command := &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a surface package against the five gates, with no host",
		Long: `Check a surface package, in JSON or YAML, against the five gates. It needs no host. FILE may be "-".

It exits with 0 if the package passed, 1 if it failed, and 2 if the check could not be made.`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.action(func(_ context.Context, words []string) error {
			if (len(words) == 1) == (v.File != "") {
				return usageError{errors.New("name one package, as FILE or with --surface")}
			} else if len(words) == 1 {
				v.File = words[0]
			}
			report, err := a.validate(v)
			if err == nil {
				err = a.showReport(report, v.reportFiles)
			}
			if err != nil {
				a.report(err)
				return exit(exitUsage)
			}
			return failedIf(!report.OK)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&v.File, "surface", "", "the package, instead of FILE")
	flags.StringVar(&v.schema, "schema", "", "a JSON Schema that the package must satisfy as well as the built-in one")
	flags.StringVar(&v.catalog, "host-catalog", "", `the ids that the host dispatches, for gate 4: {"commands": [ids]} or an array`)
	flags.BoolVar(&v.RequireFullCoverage, "require-full-parity-coverage", false, "fail on gate 3 whatever badge is claimed")
	v.addFlags(flags)
	return command
}

func (a *app) validate(v validation) (*validator.Report, error) {
	var schemaErr, catalogErr error
	if v.schema != "" {
		v.Schema, schemaErr = parseFile(a, v.schema, validator.ReadSchema)
	}
	if v.catalog != "" {
		v.Catalog, catalogErr = parseFile(a, v.catalog, validator.ReadCatalog)
	}
	content, err := a.readText(v.File)
	if err := errors.Join(err, schemaErr, catalogErr); err != nil {
		return nil, err
	}
	report, _ := validator.Validate(content, v.Options)
	return report, nil
}

func parseFile[T any](a *app, path string, parse func([]byte) (T, error)) (parsed T, err error) {
	content, err := a.readText(path)
	if err != nil {
		return parsed, err
	}
	if parsed, err = parse(content); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return parsed, err
}

// readPackage returns a valid package as JSON. An invalid one fails with all its problems.
func (a *app) readPackage(path string) (jsontext.Value, error) {
	content, err := a.readText(path)
	if err != nil {
		return nil, err
	}
	report, document := validator.Validate(content, validator.Options{File: path})
	if report.OK {
		return document, nil
	}
	for i, problem := range report.Errors {
		report.Errors[i] = oneLine(problem)
	}
	return nil, surface.Errorf(surface.InvalidArgument, "%s is not a valid package:\n  %s", path, strings.Join(report.Errors, "\n  "))
}

// reportFiles are the files to which a report is written too.
type reportFiles struct{ json, junit, badge string }

func (f *reportFiles) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.json, "write-report", "", "write the report to this file, as JSON")
	flags.StringVar(&f.junit, "write-junit", "", "write it to this file as JUnit XML")
	flags.StringVar(&f.badge, "write-badge", "", "draw the badge in this file, as SVG")
}

// showReport prints a report before it writes the files, so that a path that cannot be written does not lose it.
func (a *app) showReport(report *validator.Report, files reportFiles) error {
	err := a.showValue(report, func() { a.printf("%s", report.Text()) })
	write := func(path string, render func() ([]byte, error)) error {
		if path == "" {
			return nil
		}
		content, err := render()
		if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
			return err
		}
		return os.WriteFile(path, content, 0o666)
	}
	svg := func() ([]byte, error) { return report.SVG(), nil }
	return errors.Join(err, write(files.json, report.JSON), write(files.junit, report.JUnit), write(files.badge, svg))
}

func (a *app) verifyCommand() *cobra.Command {
	var files reportFiles
	var last bool
	command := &cobra.Command{
		Use:   "verify NAME",
		Short: "Prove a hosted surface by running its parity tasks",
		Long: `Prove a hosted surface by running its parity tasks through the gateway. It needs the admin role.

The commands really run, as a throw-away agent in a session that is erased afterwards. Running this approves the surface's
own commands for that agent, and is audited. Deny rules and the network guard still apply.`,
		Args: cobra.ExactArgs(1),
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, words []string) error {
			text, err := a.fetchReport(ctx, ahcpv1.NewValidatorServiceClient(host.Conn()), words[0], last)
			if err != nil {
				return err
			}
			var report validator.Report
			if err := json.Unmarshal(text, &report); err != nil {
				return fmt.Errorf("reading the host's report: %w", err)
			}
			if err := a.showReport(&report, files); err != nil {
				return err
			}
			return failedIf(!report.OK)
		}),
	}
	command.Flags().BoolVar(&last, "last", false, "run nothing, and show the latest report on the active revision")
	files.addFlags(command.Flags())
	return command
}

func (a *app) fetchReport(ctx context.Context, service ahcpv1.ValidatorServiceClient, name string, last bool) ([]byte, error) {
	if last {
		response, err := service.GetReport(ctx, &ahcpv1.GetReportRequest{Name: name})
		return response.GetDocument(), err
	}
	stream, err := service.Verify(ctx, &ahcpv1.VerifyRequest{Name: name})
	for err == nil {
		var news *ahcpv1.VerifyResponse
		if news, err = stream.Recv(); news.GetReport() != nil {
			return news.GetReport(), nil
		} else if p := news.GetProgress(); p != nil {
			a.printProgress(p)
		}
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("the host ended the verification without a report")
	}
	return nil, err
}

func (a *app) printProgress(p *ahcpv1.TaskProgress) {
	a.notef("[%d/%d] %s %s", p.GetDone(), p.GetTotal(), p.GetStatus(), oneLine(p.GetTaskId()))
	if p.GetFailure() != "" {
		a.notef("      %s", oneLine(p.GetFailure()))
	}
	if p.GetOutput() != "" {
		a.notef("      output: %s", p.GetOutput())
	}
}
