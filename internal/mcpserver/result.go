package mcpserver

import (
	"context"
	jsonv1 "encoding/json"
	"io"
	"mime"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/internal/render"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// The sizes of the largest files that are put before a model. Model APIs refuse larger media, and a longer text would fill
// a conversation unasked. The envelope names every file either way.
const (
	maxMedia = 5 << 20
	maxText  = 32 << 10
)

func (h Host) result(ctx context.Context, envelope surface.Envelope) *mcp.CallToolResult {
	text, files := render.Envelope(envelope)
	result := &mcp.CallToolResult{
		Content:           []mcp.Content{&mcp.TextContent{Text: text}},
		StructuredContent: jsonv1.RawMessage(envelope.JSON()),
		IsError:           !envelope.OK,
	}
	for _, file := range files {
		if content := h.content(ctx, file); content != nil {
			result.Content = append(result.Content, content)
		}
	}
	return result
}

// content returns a file as content that a model can take in, or nil.
func (h Host) content(ctx context.Context, file surface.File) mcp.Content {
	mediaType, _, _ := mime.ParseMediaType(file.MediaType)
	switch {
	case slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType):
		if data := h.read(ctx, file, maxMedia); len(data) > 0 {
			return &mcp.ImageContent{Data: data, MIMEType: mediaType}
		}
	case strings.HasPrefix(mediaType, "audio/"):
		if data := h.read(ctx, file, maxMedia); len(data) > 0 {
			return &mcp.AudioContent{Data: data, MIMEType: mediaType}
		}
	case strings.HasPrefix(mediaType, "text/"), strings.HasSuffix(mediaType, "json"), strings.HasSuffix(mediaType, "xml"):
		if data := h.read(ctx, file, maxText); len(data) > 0 && utf8.Valid(data) {
			return &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "ahcp:///" + url.PathEscape(file.Name), MIMEType: mediaType, Text: string(data)}}
		}
	}
	return nil
}

// read returns a file's content, or nil if that is over a limit or cannot be had.
func (h Host) read(ctx context.Context, file surface.File, limit int64) []byte {
	if max(file.Size, int64(len(file.Data))) > limit {
		return nil
	} else if file.Data != nil {
		return file.Data
	}
	stored, content, err := wire.Download(ctx, h.Conn, "", file.ArtifactID)
	if err != nil {
		return nil
	}
	defer content.Close()
	if data, err := io.ReadAll(io.LimitReader(content, limit)); err == nil && stored.Size <= limit {
		return data
	}
	return nil
}
