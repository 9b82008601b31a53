package validator

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

// source is a JSON or YAML file that has been read.
type source struct {
	// json is the content as compact JSON, in the file's order and with its numbers as written.
	json  jsontext.Value
	value any
	// outline is called only when there is a problem to place.
	outline func() *place
}

// place is the line of a value, and the places of what it holds.
type place struct {
	line   int
	inside map[string]*place
}

// lineOf returns the line of the value at a pointer, or of the nearest value around it that exists.
func (p *place) lineOf(at jsontext.Pointer) int {
	for token := range at.Tokens() {
		if p.inside[token] == nil {
			break
		}
		p = p.inside[token]
	}
	return p.line
}

func readSource(content []byte) (*source, *Problem) { return readText(content, false) }

func readText(content []byte, lenient bool) (*source, *Problem) {
	if len(content) > surface.MaxPackage {
		return nil, tooLarge()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		line := lineAt(text, max(0, bytes.IndexAny(text, "\x00\uFFFD")))
		return nil, &Problem{Line: line, Message: "the file is not UTF-8 text", Mend: "Save it as UTF-8."}
	}
	// YAML reads every line end as "\n" and JSON has none inside a string, so this changes only how lines are counted.
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	switch start := bytes.TrimSpace(text); {
	case len(start) == 0:
		return nil, &Problem{Line: 1, Message: "the file is empty", Mend: `"ahcp surface init DIR" writes a package to start from.`}
	case bytes.HasPrefix(start, []byte("```")):
		return nil, &Problem{Line: 1, Message: "the file begins with a Markdown code fence", Mend: "Remove the lines of backticks."}
	case strings.ContainsRune("{[/", rune(start[0])):
		return readJSON(text)
	}
	return readYAML(text, lenient)
}

func tooLarge() *Problem {
	return &Problem{
		Line:    1,
		Message: fmt.Sprintf("the package is over %d MiB", surface.MaxPackage>>20),
		Mend:    "Split it into several surfaces.",
	}
}

func readJSON(text []byte) (*source, *Problem) {
	value, err := strictjson.Decode(text)
	compact := jsontext.Value(bytes.Clone(text))
	if err == nil {
		err = compact.Compact()
	}
	if err != nil {
		problem := refusedJSON(err)
		if refusal, ok := errors.AsType[*strictjson.Error](err); ok {
			offset := min(int(refusal.Offset), len(text))
			problem.Line = lineAt(text, offset)
			if cause, mend := habit(text[offset:]); cause != "" && strings.HasPrefix(refusal.Reason, "invalid JSON") {
				problem.Message, problem.Mend = cause, mend
			}
		}
		return nil, problem
	}
	return &source{json: compact, value: value, outline: func() *place { return outlineJSON(text) }}, nil
}

func refusedJSON(err error) *Problem {
	refusal, ok := errors.AsType[*strictjson.Error](err)
	if !ok {
		return &Problem{Line: 1, Message: err.Error(), Mend: "Correct the JSON."}
	}
	problem := &Problem{Pointer: refusal.Pointer, Message: refusal.Reason, Mend: "Look for a missing or extra comma, quote or bracket here."}
	if refusal.PastLimit {
		problem.Mend = "Stay within the limit."
	} else if refusal.Reason == "duplicate key" {
		problem.Mend = "Keep one of the two."
	}
	return problem
}

// habit names the usual reasons for which JSON written by hand stops being JSON where rest begins.
func habit(rest []byte) (cause, mend string) {
	first, _ := utf8.DecodeRune(rest)
	afterComma := bytes.TrimSpace(bytes.TrimPrefix(rest, []byte(",")))
	switch {
	case first == '/' || first == '#':
		return "JSON has no comments", "Remove the comment, or write the package as YAML."
	case strings.ContainsRune("'‘’“”", first):
		return fmt.Sprintf("JSON does not quote with %c", first), `Use the straight double quote: ".`
	case first == ',' && len(afterComma) > 0 && strings.ContainsRune("}]", rune(afterComma[0])):
		return "JSON allows no comma after the last item", "Remove the comma."
	case first >= 'A' && first <= 'Z':
		return "JSON has no bare words but true, false and null", "Quote text. NaN and Infinity are not JSON numbers."
	case first == '\u00a0':
		return "JSON does not take a no-break space as white space", "Replace it with a plain space."
	}
	return "", ""
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:offset], []byte("\n"))
}

// outlineJSON places the values of a text that is known to be JSON. A member is placed at its key.
func outlineJSON(text []byte) *place {
	var breaks []int64
	for offset, b := range text {
		if b == '\n' {
			breaks = append(breaks, int64(offset))
		}
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	next := func() (jsontext.Token, int) {
		token, _ := dec.ReadToken()
		before, _ := slices.BinarySearch(breaks, dec.InputOffset())
		return token, before + 1
	}
	var read func() *place
	read = func() *place {
		token, line := next()
		p, kind := &place{line: line}, token.Kind()
		if kind != '{' && kind != '[' {
			return p
		}
		p.inside = map[string]*place{}
		for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
			if kind == '[' {
				p.inside[strconv.Itoa(len(p.inside))] = read()
				continue
			}
			token, line := next()
			key := token.String()
			p.inside[key] = read()
			p.inside[key].line = line
		}
		next()
		return p
	}
	return read()
}
