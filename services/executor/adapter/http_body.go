package adapter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/surface"
)

// field is one field of a form.
type field struct {
	surface.HTTPParameter
	value any
}

// attachBody writes the whole body before the request is sent, so that its length is known and a bad file means that nothing ran.
// A body that may hold files waits on disk until release.
func (c httpCommand) attachBody(request *http.Request, call executorkit.Call, args arguments) (release func(), err error) {
	var memory bytes.Buffer
	var disk *os.File
	body, release := io.Writer(&memory), func() {}
	if slices.ContainsFunc(c.Parameters, func(p surface.HTTPParameter) bool { return p.File }) {
		if disk, err = os.CreateTemp("", "ahcp-body-"); err != nil {
			return nil, err
		}
		body, release = disk, func() { _ = errors.Join(disk.Close(), os.Remove(disk.Name())) }
	}
	mediaType, err := c.writeBody(request.Context(), body, call, args)
	if err != nil || mediaType == "" {
		release()
		return func() {}, err
	}
	content, size := io.ReaderAt(bytes.NewReader(memory.Bytes())), int64(memory.Len())
	if disk != nil {
		content = disk
		size, _ = disk.Seek(0, io.SeekCurrent) // It has just been written.
	}
	request.Header.Set("Content-Type", mediaType)
	if request.ContentLength = size; size > 0 {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(content, 0, size)), nil }
		request.Body, _ = request.GetBody()
	}
	return release, nil
}

// writeBody returns the media type of what it wrote, or "" if the call has no body.
func (c httpCommand) writeBody(ctx context.Context, w io.Writer, call executorkit.Call, args arguments) (string, error) {
	var fields []field
	for _, p := range c.Parameters {
		value, given := args.values[argOf(p)]
		members, isObject := value.(map[string]any)
		switch {
		case p.In == "form" && value != nil:
			fields = append(fields, field{p, value})
		case p.In != "body" || !given:
		case p.File:
			return c.writeFile(ctx, w, call, value)
		case surface.IsForm(c.MediaType) && isObject:
			for _, name := range slices.Sorted(maps.Keys(members)) {
				fields = append(fields, field{surface.HTTPParameter{Name: name, Style: p.Style, Explode: true}, members[name]})
			}
		case surface.IsJSON(cmp.Or(c.MediaType, "application/json")):
			// As the caller wrote it, with its members in their order.
			var raw map[string]jsontext.Value
			if err := json.Unmarshal(args.line, &raw); err != nil {
				return "", err
			}
			_, err := w.Write(raw[argOf(p)])
			return cmp.Or(c.MediaType, "application/json"), err
		default:
			_, err := io.WriteString(w, argumentText(value))
			return c.MediaType, err
		}
	}
	if len(fields) == 0 {
		return "", nil
	} else if strings.HasPrefix(c.MediaType, "multipart/") {
		return writeMultipart(ctx, w, call, fields)
	}
	var pairs []string
	for _, f := range fields {
		pairs = append(pairs, encodePairs(f.HTTPParameter, f.value)...)
	}
	_, err := io.WriteString(w, strings.Join(pairs, "&"))
	return "application/x-www-form-urlencoded", err
}

func (c httpCommand) writeFile(ctx context.Context, w io.Writer, call executorkit.Call, value any) (mediaType string, err error) {
	file, content, err := openFile(ctx, call, value)
	if err != nil {
		return "", err
	}
	defer content.Close()
	if mediaType = c.MediaType; mediaType == "" || strings.Contains(mediaType, "*") {
		mediaType = mediaTypeOf(file)
	}
	_, err = io.Copy(w, content)
	return mediaType, err
}

// mediaTypeOf returns the caller's word for a file's type, if it is one that a header can hold.
func mediaTypeOf(file surface.File) string {
	if _, _, err := mime.ParseMediaType(file.MediaType); err != nil || !httpguts.ValidHeaderFieldValue(file.MediaType) {
		return "application/octet-stream"
	}
	return file.MediaType
}

func writeMultipart(ctx context.Context, w io.Writer, call executorkit.Call, fields []field) (mediaType string, err error) {
	form := multipart.NewWriter(w)
	oneLine := strings.NewReplacer("\r", " ", "\n", " ").Replace
	write := func(disposition, mediaType string, content io.Reader) {
		header := textproto.MIMEHeader{"Content-Disposition": {oneLine(disposition)}}
		if mediaType != "" {
			header.Set("Content-Type", mediaType)
		}
		part, failed := form.CreatePart(header)
		if failed == nil {
			_, failed = io.Copy(part, content)
		}
		err = cmp.Or(err, failed)
	}
	for _, f := range fields {
		if f.File {
			for _, value := range listOf(f.value) {
				file, content, err := openFile(ctx, call, value)
				if err != nil {
					return "", err
				}
				write(multipart.FileContentDisposition(f.Name, cmp.Or(file.Name, "file")), mediaTypeOf(file), content)
				content.Close()
			}
			continue
		}
		partType := ""
		if _, isObject := f.value.(map[string]any); f.Style == "json" || isObject && f.Style == "" {
			f.Style, partType = "json", "application/json"
		}
		eachPair(f.HTTPParameter, f.value, func(text string) string { return text }, func(name, text string) {
			write(`form-data; name="`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name)+`"`, partType, strings.NewReader(text))
		})
	}
	return form.FormDataContentType(), cmp.Or(err, form.Close())
}
