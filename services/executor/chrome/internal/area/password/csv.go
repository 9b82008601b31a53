package password

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/intake"
	"github.com/ahcp-mesh/ahcp/surface"
)

// mostImported is Chrome's own limit on the rows of one file.
const mostImported = 3000

// row is a login of a file.
type row struct {
	login
	line int
}

// columns are the places of a file's fields. That of the note is -1 if there is none.
type columns struct{ url, username, password, note, count int }

func columnsOf(header []string) (c columns, ok bool) {
	var plain []string
	for _, name := range header {
		plain = append(plain, strings.NewReplacer(" ", "", "_", "", "-", "").Replace(strings.ToLower(strings.TrimSpace(name))))
	}
	// The likeliest name comes first.
	at := func(names ...string) int {
		for _, name := range names {
			if i := slices.Index(plain, name); i >= 0 {
				return i
			}
		}
		return -1
	}
	c = columns{
		url:      at("url", "website", "origin", "hostname", "loginuri"),
		username: at("username", "loginusername", "loginname", "user", "login", "account"),
		password: at("password", "loginpassword"),
		note:     at("note", "notes", "comment", "comments", "extra"),
		count:    len(header),
	}
	return c, min(c.url, c.username, c.password) >= 0
}

// findHeader returns a reader that stands after the header. It may follow a title, and it tells the separator.
func findHeader(text string) (reader *csv.Reader, c columns, linesAbove int, err error) {
	const mostAbove = 20
	for ; linesAbove < mostAbove && text != ""; linesAbove++ {
		for _, separator := range ",;\t|" {
			reader = csv.NewReader(strings.NewReader(text))
			reader.Comma, reader.FieldsPerRecord = separator, -1
			header, _ := reader.Read() // A line that cannot be read is no header.
			if c, ok := columnsOf(header); !ok {
				continue
			} else if slices.ContainsFunc(header[1:], func(name string) bool { return !strings.HasPrefix(name, " ") }) {
				return reader, c, linesAbove, nil
			}
			return nil, c, 0, command.Refuse(surface.InvalidArgument,
				"/file has a space after each separator, so it is not clear where a password begins: remove those spaces")
		}
		_, text, _ = strings.Cut(text, "\n")
	}
	return nil, c, 0, command.Refuse(surface.InvalidArgument, "/file has no header line with the columns url, username and password")
}

// parseFile trims only addresses, since a space may be part of a password. No message of its quotes the file.
func parseFile(text string, report *intake.Report) (rows []row, err error) {
	if first, _, _ := strings.Cut(text, "\n"); strings.Contains(strings.TrimRight(first, "\r"), "\r") { // As Excel for the Mac ends lines.
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	reader, c, linesAbove, err := findHeader(text)
	if err != nil {
		return nil, err
	}
	for {
		fields, err := reader.Read()
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, command.Refuse(surface.InvalidArgument, "/file is not valid CSV at line %d: %v", linesAbove+broken.StartLine, broken.Err)
		} else if err != nil {
			return rows, nil //nolint:nilerr // It is the end of the text.
		}
		line, _ := reader.FieldPos(0)
		switch line += linesAbove; {
		case strings.TrimSpace(strings.Join(fields, "")) == "":
		case len(rows) == mostImported:
			return nil, command.Refuse(surface.TooLarge, "/file may hold %d passwords: split it", mostImported)
		case len(fields) <= max(c.url, c.username, c.password):
			report.Skip(line, "it has too few fields")
		case strings.Join(fields[min(c.count, len(fields)):], "") != "":
			report.Skip(line, "it has more fields than the header: a field with a separator in it needs quotation marks")
		default:
			r := row{login{URL: strings.TrimSpace(fields[c.url]), Username: fields[c.username], Password: fields[c.password]}, line}
			if c.note >= 0 && c.note < len(fields) {
				r.Note = fields[c.note]
			}
			rows = append(rows, r)
		}
	}
}

// problem says why a row cannot be saved, or is "".
func (r row) problem() string {
	switch {
	case !strings.HasPrefix(r.realm, "http"):
		return "its url is not the address of a web site"
	case r.Password == "":
		return "it has no password"
	case max(utf8.RuneCountInString(r.Username), utf8.RuneCountInString(r.Password), utf8.RuneCountInString(r.Note)) > longest:
		return fmt.Sprintf("a field is over %d characters", longest)
	}
	return ""
}

type importArgs struct {
	File      surface.File `json:"file" jsonschema_extras:"x-secret=true"`
	Overwrite bool         `json:"overwrite,omitzero"`
}

func importFile(ctx context.Context, call command.Call, in importArgs) (report intake.Report, err error) {
	const mostMiB = 16
	text, err := intake.Text(ctx, call.Call, in.File, mostMiB)
	if err != nil {
		return report, err
	}
	rows, err := parseFile(text, &report)
	if err != nil {
		return report, err
	}
	s, done := openStore(call.Browser)
	defer done()
	var addresses []string
	for _, r := range rows {
		addresses = append(addresses, r.URL)
	}
	realms, err := s.realms(ctx, addresses...)
	if err != nil {
		return report, err
	}
	all, err := s.revealAll(ctx)
	if err != nil {
		return report, err
	}
	saved, inFile := map[key]login{}, map[key]row{}
	for _, l := range all {
		saved[l.key()] = l
	}
	var fresh, changed []login
	for i, r := range rows {
		r.realm = realms[i]
		old, isSaved := saved[r.key()]
		earlier, isRepeat := inFile[r.key()]
		switch {
		case r.problem() != "":
			report.Skip(r.line, r.problem())
			continue
		case isRepeat && earlier.Password != r.Password:
			report.Skip(r.line, fmt.Sprintf("line %d has another password for the same site and user name", earlier.line))
			continue
		case isRepeat, isSaved && old.Password == r.Password && (r.Note == "" || r.Note == old.Note):
			report.Unchanged++
		case isSaved && !in.Overwrite:
			report.Skip(r.line, "it is saved with another password or note: set /overwrite to replace that")
		case isSaved:
			r.Note = cmp.Or(r.Note, old.Note)
			changed = append(changed, r.login)
		default:
			fresh = append(fresh, r.login)
		}
		inFile[r.key()] = r
	}
	for _, l := range changed {
		// Each change may regroup the entries, so the login is looked up afresh.
		old, err := s.find(ctx, l.realm, &l.Username)
		if err == nil {
			err = s.replace(ctx, old, l)
		}
		if err != nil {
			return report, err
		}
	}
	slices.SortStableFunc(report.Problems, func(x, y intake.Skip) int { return x.Line - y.Line })
	report.Imported = len(fresh) + len(changed)
	return report, s.add(ctx, fresh...)
}

type exportOutput struct {
	File  surface.File `json:"file" jsonschema_extras:"x-secret=true"`
	Count int          `json:"count"`
}

// exportFile writes every field as it is. Guarding one that begins with = from a spreadsheet would make it another password.
func exportFile(ctx context.Context, call command.Call, _ command.None) (out exportOutput, err error) {
	s, done := openStore(call.Browser)
	defer done()
	all, err := s.revealAll(ctx)
	if err != nil {
		return out, err
	}
	records := [][]string{{"name", "url", "username", "password", "note"}}
	for _, l := range all {
		_, site, _ := strings.Cut(l.realm, "://")
		records = append(records, []string{strings.TrimSuffix(site, "/"), l.URL, l.Username, l.Password, l.Note})
	}
	var file bytes.Buffer
	if err := csv.NewWriter(&file).WriteAll(records); err != nil {
		return out, err
	}
	out.Count = len(all)
	out.File, err = call.Save(ctx, "Chrome Passwords.csv", "text/csv", &file)
	return out, err
}
