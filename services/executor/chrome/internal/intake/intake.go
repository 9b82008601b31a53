// Package intake reads the files that commands import, and says what of them was left out.
package intake

import (
	"bytes"
	"context"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Bytes reads a caller's file of at most mostMiB.
func Bytes(ctx context.Context, call executorkit.Call, file surface.File, mostMiB int) ([]byte, error) {
	content, err := call.Open(ctx, file)
	if err != nil {
		return nil, executorkit.Refuse(err)
	}
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, int64(mostMiB)<<20+1))
	if len(data) > mostMiB<<20 {
		return nil, command.Refuse(surface.TooLarge, "/file is over the limit of %d MiB", mostMiB)
	}
	return data, err
}

// Text is Bytes for a file in UTF-8 or, with a byte order mark, UTF-16. No other encoding is guessed at.
func Text(ctx context.Context, call executorkit.Call, file surface.File, mostMiB int) (string, error) {
	data, err := Bytes(ctx, call, file, mostMiB)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", command.Refuse(surface.InvalidArgument, "/file is not text in UTF-8: save it in that encoding")
	}
	return string(data), nil
}

// Report is the output of an import.
type Report struct {
	Imported  int    `json:"imported"`
	Unchanged int    `json:"unchanged" jsonschema_description:"How many were there already."`
	Skipped   int    `json:"skipped"`
	Problems  []Skip `json:"problems,omitzero" jsonschema_description:"Why the first 100 were skipped."`
}

// Skip is an entry of a file that was not imported.
type Skip struct {
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}

// Skip counts an entry that is left out.
func (r *Report) Skip(line int, reason string) {
	const mostProblems = 100
	if r.Skipped++; len(r.Problems) < mostProblems {
		r.Problems = append(r.Problems, Skip{line, reason})
	}
}
