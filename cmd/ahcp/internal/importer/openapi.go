package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/ahcp-mesh/ahcp/services/validator"
	"github.com/ahcp-mesh/ahcp/surface"
)

// OpenAPISource is a description in OpenAPI 3 or Swagger 2.0.
type OpenAPISource struct {
	Content []byte
	// Read reads the other files of a description that has several.
	Read Reader
	// Origin is where the description was fetched from, or nil.
	Origin *url.URL
	// BaseURL, if set, replaces the connection's.
	BaseURL string
}

// api is a description that is being read.
type api struct {
	root object
	refs *references
	// credentials holds "header NAME" and the like, in lower case, for the parameters that the executor supplies.
	credentials map[string]bool
	// server is the one that the surface reaches.
	server string
}

// OpenAPI reads a description. A connection without a URL gets the description's, and one without credentials gets
// references to the environment for those that the description asks for.
func OpenAPI(name string, source OpenAPISource, connection surface.Connection) (*Description, error) {
	decoded, err := validator.ReadDocument(source.Content)
	if err != nil {
		return nil, fmt.Errorf("the description cannot be read: %w", err)
	}
	a := &api{root: obj(decoded), refs: newReferences(decoded, source.Read), credentials: map[string]bool{}}
	if version := text(a.root["openapi"]); !strings.HasPrefix(version, "3") && !a.isSwagger() {
		return nil, errors.New(`the description has neither "openapi": "3.x" nor "swagger": "2.0"`)
	}
	info := obj(a.root["info"])
	d := &Description{
		Name: name, Software: text(info["title"]), Version: text(info["version"]), Vendor: text(obj(info["contact"])["name"]),
		Connection: &connection, kind: surface.KindHTTP,
	}
	a.server = a.mainServer()
	first := connection.URL == ""
	if first || source.BaseURL != "" {
		if connection.URL, err = a.baseURL(source); err != nil {
			return nil, err
		}
	}
	a.readSecurity(d, first && len(connection.Headers)+len(connection.Query) == 0)

	paths := obj(a.root["paths"])
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if !strings.HasPrefix(path, "x-") {
			a.readPath(d, path, paths[path])
		}
	}
	for name := range obj(a.root["webhooks"]) {
		d.skip("webhook "+name, "it is a request that the service makes, not one that it takes")
	}
	for _, ref := range slices.Sorted(maps.Keys(a.refs.broken))[:min(len(a.refs.broken), 20)] {
		d.Notes = append(d.Notes, a.refs.broken[ref].Error())
	}
	return d, nil
}

func (a *api) isSwagger() bool { return strings.HasPrefix(text(a.root["swagger"]), "2") }

// baseURL prefers the operator's word. A bare host gets the path that the description states apart from any host.
func (a *api) baseURL(source OpenAPISource) (string, error) {
	stated, path := a.server, ""
	if a.isSwagger() {
		if stated, path = "/"+strings.TrimPrefix(text(a.root["basePath"]), "/"), text(a.root["basePath"]); a.root["host"] != nil {
			schemes := texts(a.root["schemes"])
			plain := len(schemes) > 0 && !slices.Contains(schemes, "https")
			stated = map[bool]string{true: "http://", false: "https://"}[plain] + text(a.root["host"]) + stated
		}
	} else if strings.HasPrefix(stated, "/") && !strings.HasPrefix(stated, "//") {
		path = stated
	}
	base := source.BaseURL
	if reference, err := url.Parse(cmp.Or(stated, "/")); base == "" && err == nil {
		base, path = cmp.Or(source.Origin, &url.URL{}).ResolveReference(reference).String(), ""
	}
	parsed, err := surface.ParseURL(base)
	switch {
	case err != nil && source.BaseURL == "":
		return "", errors.New("the description does not say where the service is: give --base-url")
	case err != nil:
		return "", fmt.Errorf("--base-url: %w", err)
	case parsed.RawQuery != "":
		return "", errors.New("--base-url takes no query: give its credentials with --query")
	case parsed.Path == "":
		parsed.Path = path
	}
	return strings.TrimSuffix(parsed.String(), "/"), nil
}

// mainServer is the description's first server or, if only its operations have servers, the one that most of them have.
func (a *api) mainServer() (main string) {
	if servers := serversOf(a.root); servers != nil {
		return servers[0]
	}
	votes := map[string]int{}
	for _, item := range obj(a.root["paths"]) {
		for _, method := range methods() {
			if spec := obj(obj(item)[strings.ToLower(method)]); spec != nil {
				votes[append(serversOf(spec, obj(item)), "")[0]]++
			}
		}
	}
	for _, server := range slices.Sorted(maps.Keys(votes)) {
		if votes[server] > votes[main] {
			main = server
		}
	}
	return main
}

// serversOf returns the servers of the first owner that has any, with their variables at the defaults.
func serversOf(owners ...object) (addresses []string) {
	for _, owner := range owners {
		for _, server := range list(owner["servers"]) {
			address := text(obj(server)["url"])
			for name, variable := range obj(obj(server)["variables"]) {
				address = strings.ReplaceAll(address, "{"+name+"}", text(obj(variable)["default"]))
			}
			addresses = append(addresses, strings.TrimSuffix(address, "/"))
		}
		if addresses != nil {
			break
		}
	}
	return addresses
}

func methods() []string {
	return []string{"GET", "HEAD", "OPTIONS", "QUERY", "POST", "PUT", "PATCH", "DELETE", "TRACE"}
}

// readSecurity finds the parameters that are credentials. With propose it gives the connection an optional one for each.
func (a *api) readSecurity(d *Description, propose bool) {
	c := d.Connection
	offered := map[string]map[string]string{"header": {}, "query": {}}
	schemes := obj(firstPresent(a.root["securityDefinitions"], obj(a.root["components"])["securitySchemes"]))
	for _, name := range slices.Sorted(maps.Keys(schemes)) {
		scheme, _ := a.refs.resolve(schemes[name])
		variable := strings.ToUpper(snake(d.Name) + "_" + snake(name))
		in, key, value := "header", "Authorization", "Bearer {env:"+variable+"?}"
		switch kind := text(scheme["type"]); {
		case kind == "apiKey" && scheme["in"] == "cookie":
			a.credentials["cookie "+strings.ToLower(text(scheme["name"]))] = true
			key, value = "Cookie", text(scheme["name"])+"={env:"+variable+"?}"
		case kind == "apiKey":
			in, key, value = text(scheme["in"]), text(scheme["name"]), "{env:"+variable+"?}"
		case kind == "basic" || strings.EqualFold(text(scheme["scheme"]), "basic"):
			value = "Basic {env:" + variable + "|base64?}"
		case kind == "mutualTLS":
			continue
		}
		a.credentials[in+" "+strings.ToLower(key)] = true
		if had := offered[in][key]; offered[in] != nil && key != "" && (had == "" || strings.HasPrefix(had, "Basic ")) {
			offered[in][key] = value
		}
	}
	if propose {
		c.Headers, c.Query = offered["header"], offered["query"]
	}
	for in, settings := range map[string]map[string]string{"header": c.Headers, "query": c.Query} {
		for key := range settings {
			a.credentials[in+" "+strings.ToLower(key)] = true
		}
	}
}

func (a *api) readPath(d *Description, path string, node any) {
	item, err := a.refs.resolve(node)
	if err != nil {
		d.skip(path, err)
	}
	for _, method := range methods() {
		if item[strings.ToLower(method)] == nil {
			continue
		}
		if op, err := a.readOperation(method, path, item); err != nil {
			d.skip(method+" "+path, err)
		} else {
			d.operations = append(d.operations, op)
		}
	}
}

func (a *api) readOperation(method, path string, item object) (op operation, err error) {
	spec, err := a.refs.resolve(item[strings.ToLower(method)])
	switch servers := serversOf(spec, item); {
	case err != nil:
		return op, err
	case method == "TRACE":
		return op, errors.New("its reply would be the request, credentials included")
	case servers != nil && !slices.Contains(servers, a.server):
		return op, errors.New("it has a server of its own, and a surface has one upstream")
	}
	// A fragment only lets a description list one path twice.
	sent, _, _ := strings.Cut(path, "#")
	r := &request{api: a, spec: spec, schemas: newConverter(a.refs), properties: object{}}
	r.Remote = surface.Remote{Kind: surface.KindHTTP, Method: method, Path: "/" + strings.TrimPrefix(sent, "/")}
	if err := r.readParameters(item); err != nil {
		return op, err
	}
	if err := r.readBody(); err != nil {
		return op, err
	}

	stated, located := dotted(text(spec["operationId"])), snake(method+" "+strings.ReplaceAll(path, "{", " by "))
	op = operation{
		source: method + " " + path, ids: []string{located}, title: text(spec["summary"]), description: text(spec["description"]),
		sensitivity: surface.Operator, input: r.schemas.finish(arguments(r.properties, r.required)), output: r.readReplies(),
	}
	if op.implementation = r.Remote; stated != "" {
		op.ids = []string{stated, stated + "_" + strings.ToLower(method), stated + "_" + located}
	}
	if spec["deprecated"] == true {
		op.title, op.description = cmp.Or(op.title, op.description), "Deprecated. "+op.description
	}
	switch method {
	case "GET", "HEAD", "OPTIONS", "QUERY":
		op.sensitivity, op.readOnly = surface.Low, true
	case "DELETE":
		op.sensitivity = surface.High
	}
	return op, nil
}
