package surface

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Connection says how the http, grpc and mcp adapters reach the software, their upstream.
type Connection struct {
	// URL is the base of an HTTP API, or the endpoint of an MCP server.
	URL string `json:"url,omitzero"`
	// Address is the HOST:PORT of a gRPC server, which is reached with TLS unless Plaintext is set.
	Address   string `json:"address,omitzero"`
	Plaintext bool   `json:"plaintext,omitzero"`
	// Command starts an MCP server on stdio, in the folder Dir, which is read from the package's folder.
	Command []string `json:"command,omitzero"`
	Dir     string   `json:"dir,omitzero"`
	// Shared gives all agents one session of an MCP server that would otherwise have one for each agent session.
	Shared bool `json:"shared,omitzero"`
	// The values of Headers, Query and Env may refer to credentials. See [ExpandCredentials].
	Headers map[string]string `json:"headers,omitempty"`
	Query   map[string]string `json:"query,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	// Descriptors is the FileDescriptorSet of a gRPC server, as it was at import.
	Descriptors []byte         `json:"descriptors,omitzero"`
	Unknown     jsontext.Value `json:",embed"`
}

// Lacks names what the adapter of a kind needs and the connection does not have, or returns "".
func (c *Connection) Lacks(kind string) string {
	switch {
	case kind == KindHTTP && c.URL == "":
		return `a "url"`
	case kind == KindGRPC && (c.Address == "" || len(c.Descriptors) == 0):
		return `an "address" and "descriptors"`
	case kind == KindMCP && (c.URL == "") == (len(c.Command) == 0):
		return `either a "url" or a "command"`
	}
	return ""
}

// ParseURL reads the URL of an upstream. Its errors do not quote it, since it may hold a password.
func ParseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	switch {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return nil, errors.New("the URL must begin with http:// or https:// and a host")
	case parsed.User != nil:
		return nil, errors.New("the URL holds a user name or password, which every agent could read in the package")
	}
	return parsed, nil
}

// Credential is a reference to a value that the executor has and the package does not: {env:NAME} or {file:PATH}.
// Before the closing brace, "|base64" encodes the value, and "?" lets it be missing.
type Credential struct {
	// Source is "env" or "file".
	Source, Name     string
	Base64, Optional bool
}

var credential = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{(env|file):([^{}|?]+)(\|base64)?(\?)?\}`) })

// ExpandCredentials replaces each reference in a text with what value gives for it.
func ExpandCredentials(text string, value func(Credential) string) string {
	return credential().ReplaceAllStringFunc(text, func(match string) string {
		parts := credential().FindStringSubmatch(match)
		return value(Credential{Source: parts[1], Name: parts[2], Base64: parts[3] != "", Optional: parts[4] != ""})
	})
}

// HasCredential reports whether a text refers to a credential.
func HasCredential(text string) bool { return credential().MatchString(text) }

// Remote is the implementation of a command of the kind KindHTTP, KindGRPC or KindMCP.
type Remote struct {
	Kind string `json:"kind"`
	// Method is an HTTP method, or a gRPC method as "/package.Service/Method".
	Method string `json:"method,omitzero"`

	// Path follows the connection's URL. Each {name} in it is a parameter.
	Path       string          `json:"path,omitzero"`
	Parameters []HTTPParameter `json:"parameters,omitempty"`
	// MediaType is that of the request's body.
	MediaType string `json:"media_type,omitzero"`
	Accept    string `json:"accept,omitzero"`
	// ReplyHeaders names the headers of a reply that are part of the output.
	ReplyHeaders []string `json:"reply_headers,omitempty"`

	// Tool is the name of an MCP tool, and Digest that of its definition at import.
	Tool   string `json:"tool,omitzero"`
	Digest string `json:"digest,omitzero"`
}

// HTTPParameter puts one argument into a request.
type HTTPParameter struct {
	Name string `json:"name"`
	// In is "path", "query", "header", "cookie", "form" for one field of the body, or "body" for all of it.
	In string `json:"in"`
	// Arg names the argument. It defaults to Name.
	Arg string `json:"arg,omitzero"`
	// Style and Explode say how a list or an object is written, as in OpenAPI. The style "json" writes the value as JSON.
	Style   string `json:"style,omitzero"`
	Explode bool   `json:"explode,omitzero"`
	// Slashes lets a value in the path span segments.
	Slashes bool `json:"slashes,omitzero"`
	// File is true for an argument that is a file, or a list of them.
	File bool `json:"file,omitzero"`
}

// Remote reads an implementation of the kind KindHTTP, KindGRPC or KindMCP.
func (c *Command) Remote() (*Remote, error) {
	var r Remote
	if err := json.Unmarshal(c.Implementation, &r); err != nil {
		return nil, fmt.Errorf("reading the implementation: %w", err)
	}
	switch {
	case r.Kind == KindMCP && r.Tool == "":
		return nil, errors.New(`the implementation names no "tool"`)
	case r.Kind != KindMCP && r.Method == "":
		return nil, errors.New(`the implementation names no "method"`)
	case r.Kind == KindHTTP:
		return &r, r.checkHTTP()
	}
	return &r, nil
}

// PathParameter matches the placeholders of an HTTP path.
var PathParameter = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{[^{}]+\}`) })

func (r *Remote) checkHTTP() error {
	if !strings.HasPrefix(r.Path, "/") || slices.Contains(strings.Split(r.Path, "/"), "..") {
		return errors.New(`the "path" must begin with "/", and may not hold ".."`)
	}
	for _, placeholder := range PathParameter().FindAllString(r.Path, -1) {
		if !slices.ContainsFunc(r.Parameters, func(p HTTPParameter) bool { return p.In == "path" && "{"+p.Name+"}" == placeholder }) {
			return fmt.Errorf("no parameter fills %s in the path", placeholder)
		}
	}
	for _, p := range r.Parameters {
		if p.In == "header" && IsReservedHeader(p.Name) {
			return fmt.Errorf("an argument may not set the header %s", p.Name)
		}
	}
	return nil
}

// IsReservedHeader reports whether a header could change where a request goes, what it does or where it ends.
func IsReservedHeader(name string) bool {
	return MatchAny([]string{
		"host", "forwarded", "x-forwarded-*", "x-original-url", "x-rewrite-url", "x-http-method*", "x-method-override",
		"connection", "upgrade", "content-length", "transfer-encoding", "accept-encoding", "proxy-*",
	}, strings.ToLower(name))
}
