package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ahcp-mesh/ahcp/internal/render"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// harmless spells out the characters with which text from a page, a vendor or an agent could drive a terminal or reorder a line.
func harmless(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// oneLine keeps a stranger's text from forging another line or column.
func oneLine(text string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(text)
}

// printf prints text for a person.
func (a *app) printf(format string, args ...any) {
	fmt.Fprint(a.stdout, harmless(fmt.Sprintf(format, args...)))
}

// notef prints a remark that is no part of the result.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, harmless(fmt.Sprintf(format, args...)))
}

func (a *app) printJSON(text []byte) {
	fmt.Fprintf(a.stdout, "%s\n", text)
}

// show prints a response as JSON, or calls forPeople.
func (a *app) show(response proto.Message, forPeople func()) error {
	text, err := wire.JSON(response, nil)
	if err != nil {
		return err
	}
	return a.showValue(text, forPeople)
}

// showValue is show for any value.
func (a *app) showValue(value any, forPeople func()) error {
	if !a.json {
		forPeople()
		return nil
	}
	text, err := json.Marshal(value, json.Deterministic(true))
	if err == nil {
		a.printJSON(text)
	}
	return err
}

// showEnvelope prints a result, and fails if it is a failure.
func (a *app) showEnvelope(envelope surface.Envelope) error {
	if a.json {
		a.printJSON(envelope.JSON())
	} else {
		a.printEnvelope(envelope)
	}
	return failedIf(!envelope.OK)
}

func (a *app) printEnvelope(envelope surface.Envelope) {
	if !envelope.OK {
		a.notef("%s: %s", envelope.Code, envelope.Message)
		return
	}
	text, _ := render.Envelope(envelope)
	a.printf("%s\n", strings.TrimSuffix(text, "\n"))
}

func failedIf(failed bool) error {
	if failed {
		return exit(exitFailure)
	}
	return nil
}

// table prints rows in columns. With no rows it prints empty instead.
func (a *app) table(empty string, header []string, rows [][]string) {
	if len(rows) == 0 {
		a.printf("%s\n", empty)
		return
	}
	w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	defer w.Flush()
	if header != nil {
		fmt.Fprintln(w, strings.Join(header, "\t"))
	}
	for _, row := range rows {
		for i, cell := range row {
			row[i] = harmless(oneLine(cell))
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
}

func localTime(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Local().Format(time.DateTime)
}

// openText opens a file, or standard input for "-", as UTF-8 whatever byte order mark it has.
func (a *app) openText(path string) (io.ReadCloser, error) {
	source := io.NopCloser(a.stdin)
	if path != "-" {
		var err error
		if source, err = os.Open(path); err != nil {
			return nil, err
		}
	}
	return struct {
		io.Reader
		io.Closer
	}{transform.NewReader(source, xunicode.BOMOverride(transform.Nop)), source}, nil
}

// maxText is above the limit on anything that is read whole and sent to a host.
const maxText = 48 << 20

// readText reads all of what openText opens.
func (a *app) readText(path string) ([]byte, error) {
	source, err := a.openText(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	text, err := io.ReadAll(io.LimitReader(source, maxText+1))
	if len(text) > maxText {
		return nil, surface.Errorf(surface.TooLarge, "%s is over %d MiB", path, maxText>>20)
	}
	return text, err
}
