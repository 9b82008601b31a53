package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ahcp-mesh/ahcp/surface"
)

// request is one operation on its way to an implementation and an input schema. Each parameter and form field is an argument,
// and any other body is the argument "body".
type request struct {
	*api
	surface.Remote
	spec       object
	schemas    *converter
	properties object
	required   []string
}

func (r *request) add(p surface.HTTPParameter, schema object, description any, required bool) {
	name := p.Name
	for n := 1; r.properties[name] != nil; n++ {
		name = strings.TrimSuffix(fmt.Sprintf("%s_%s_%d", p.In, p.Name, n), "_1")
		p.Arg = name
	}
	if description := strings.TrimSpace(text(description)); description != "" && !p.File {
		schema["description"] = shorten(description, 1000)
	}
	r.Parameters, r.properties[name] = append(r.Parameters, p), withSecrecy(p.Name, schema)
	if required {
		r.required = append(r.required, name)
	}
}

// readParameters reads the operation's parameters, and those of its path that it does not override.
func (r *request) readParameters(item object) error {
	var all []object
	for _, node := range slices.Concat(list(r.spec["parameters"]), list(item["parameters"])) {
		p, err := r.refs.resolve(node)
		if err != nil {
			return err
		}
		same := func(other object) bool {
			return text(other["name"]) == text(p["name"]) && text(other["in"]) == text(p["in"])
		}
		if !slices.ContainsFunc(all, same) {
			all = append(all, p)
		}
	}
	for _, placeholder := range surface.PathParameter().FindAllString(r.Path, -1) {
		name := strings.Trim(placeholder, "{}")
		if !slices.ContainsFunc(all, func(p object) bool { return p["in"] == "path" && text(p["name"]) == name }) {
			all = append(all, object{"name": name, "in": "path", "type": "string"})
		}
	}
	// Of two with one name, the one in the path keeps it.
	rank := func(p object) int {
		return slices.Index([]string{"query", "header", "cookie", "formData", "body"}, text(p["in"]))
	}
	slices.SortStableFunc(all, func(a, b object) int { return rank(a) - rank(b) })
	for _, p := range all {
		if err := r.readParameter(p); err != nil {
			return err
		}
	}
	return nil
}

func (r *request) readParameter(spec object) error {
	p := surface.HTTPParameter{Name: text(spec["name"]), In: text(spec["in"])}
	required, lower := spec["required"] == true || p.In == "path", strings.ToLower(p.Name)
	consumes := texts(firstPresent(r.spec["consumes"], r.root["consumes"]))
	switch {
	case p.In == "body":
		content := object{}
		for _, mediaType := range consumes {
			content[mediaType] = spec
		}
		// A body parameter is never a form, whatever the description as a whole consumes.
		if maps.DeleteFunc(content, func(mediaType string, _ any) bool { return surface.IsForm(mediaType) }); len(content) == 0 {
			content["application/json"] = spec
		}
		r.addBody(object{"content": content, "required": required, "description": spec["description"]})
		return nil
	case p.In == "formData":
		if r.addField(p.Name, spec, spec, required); r.MediaType == "" {
			r.MediaType = "application/x-www-form-urlencoded"
		}
		if r.Parameters[len(r.Parameters)-1].File || slices.Contains(consumes, "multipart/form-data") && !slices.Contains(consumes, r.MediaType) {
			r.MediaType = "multipart/form-data"
		}
		return nil
	case p.Name == "" || !slices.Contains([]string{"path", "query", "header", "cookie"}, p.In):
		return fmt.Errorf("the parameter %q is in %q, which is not a place in a request", p.Name, p.In)
	case r.credentials[p.In+" "+lower], p.In == "path" && !strings.Contains(r.Path, "{"+p.Name+"}"):
		return nil
	case p.In == "header" && (surface.IsReservedHeader(lower) || slices.Contains([]string{"accept", "content-type", "authorization"}, lower)):
		return nil
	}
	schema := firstPresent(spec["schema"], spec)
	p.Style, p.Explode = r.styleOf(spec, r.refs.flattened(schema), p.In == "query" || p.In == "cookie")
	for mediaType, content := range obj(spec["content"]) {
		if schema = obj(content)["schema"]; surface.IsJSON(mediaType) {
			p.Style, p.Explode = "json", false
		}
	}
	p.Slashes = p.In == "path" && (spec["allowReserved"] == true || spec["x-ms-skip-url-encoding"] == true)
	r.add(p, r.schemas.inline(schema), spec["description"], required)
	return nil
}

// styleOf reads how a parameter or a form field is written. It leaves out what makes no difference to a single value.
func (r *request) styleOf(spec, schema object, explodes bool) (style string, explode bool) {
	if r.isSwagger() {
		format := text(spec["collectionFormat"])
		return map[string]string{"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}[format], format == "multi"
	}
	style = text(spec["style"])
	explode = spec["explode"] == true || spec["explode"] == nil && (style == "form" || style == "" && explodes)
	if slices.Contains([]string{"string", "integer", "number", "boolean"}, text(schema["type"])) && style != "label" && style != "matrix" {
		return "", false
	}
	return style, explode
}

func (r *request) readBody() error {
	body, err := r.refs.resolve(r.spec["requestBody"])
	if len(obj(body["content"])) > 0 {
		r.addBody(body)
	}
	return err
}

// preferred returns the media type that an agent can use best.
func preferred(mediaTypes []string) string {
	rank := func(mediaType string) int {
		return slices.Index([]bool{
			strings.HasPrefix(mediaType, "application/json") && !strings.HasPrefix(mediaType, "application/json-"),
			strings.Contains(mediaType, "merge-patch+json"), surface.IsJSON(mediaType),
			strings.HasPrefix(mediaType, "multipart/form-data"), surface.IsForm(mediaType), true,
		}, true)
	}
	return slices.MinFunc(mediaTypes, func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a, b)) })
}

func (r *request) addBody(body object) {
	r.MediaType = preferred(slices.Collect(maps.Keys(obj(body["content"]))))
	content := obj(obj(body["content"])[r.MediaType])
	flat, required := r.refs.flattened(content["schema"]), body["required"] == true
	fields := obj(flat["properties"])
	if strings.Contains(r.MediaType, "*") && !isBinary(flat) && content["schema"] != nil {
		r.MediaType = "application/json"
	}
	p := surface.HTTPParameter{Name: "body", In: "body"}
	switch {
	case surface.IsForm(r.MediaType) && len(fields) > 0:
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			r.addField(name, fields[name], obj(obj(content["encoding"])[name]), required && slices.Contains(texts(flat["required"]), name))
		}
	case surface.IsForm(r.MediaType):
		r.add(p, typed("object", "The fields of the form."), body["description"], required)
	case surface.IsJSON(r.MediaType) && !isBinary(flat):
		r.add(p, r.schemas.inline(content["schema"]), body["description"], required)
	case surface.IsText(r.MediaType) && !isBinary(flat):
		r.add(p, typed("string", "The body, as "+r.MediaType+"."), body["description"], required)
	default:
		p.File = true
		r.add(p, fileSchema(text(body["description"])), nil, required)
	}
}

func isBinary(schema object) bool {
	return schema["type"] == "file" || schema["format"] == "binary" || schema["contentMediaType"] != nil && schema["contentEncoding"] == nil
}

// addField adds one field of a form. Its encoding says how it is written.
func (r *request) addField(name string, schema any, encoding object, required bool) {
	p, flat := surface.HTTPParameter{Name: name, In: "form"}, r.refs.flattened(schema)
	description := text(flat["description"])
	switch upload := r.isSwagger() || strings.HasPrefix(r.MediaType, "multipart/"); {
	case upload && isBinary(flat):
		p.File = true
		r.add(p, fileSchema(description), nil, required)
	case upload && isBinary(r.refs.flattened(flat["items"])):
		p.File = true
		r.add(p, object{"type": "array", "items": fileSchema(description)}, nil, required)
	default:
		if p.Style, p.Explode = r.styleOf(encoding, flat, true); surface.IsJSON(text(encoding["contentType"])) {
			p.Style, p.Explode = "json", false
		}
		r.add(p, r.schemas.inline(schema), nil, required)
	}
}

// readReplies sets what the request accepts, and returns the output schema.
func (r *request) readReplies() object {
	properties := object{
		"status": typed("integer", "The HTTP status."), "headers": typed("object", "Some of the reply's headers."),
		"text": typed("string", "A reply that is text."), "file": typed("object", "A reply that is a file."),
	}
	replies, headers := obj(r.spec["responses"]), []string{"link", "location"}
	var schema any
	for _, status := range slices.Sorted(maps.Keys(replies)) {
		if !strings.HasPrefix(status, "2") && (status != "default" || r.Accept != "") {
			continue
		}
		reply, _ := r.refs.resolve(replies[status])
		for name := range obj(reply["headers"]) {
			headers = append(headers, strings.ToLower(name))
		}
		content := obj(reply["content"])
		if r.isSwagger() {
			content = object{}
			for _, mediaType := range texts(firstPresent(r.spec["produces"], r.root["produces"], []any{"application/json"})) {
				content[mediaType] = reply
			}
		}
		if len(content) > 0 && schema == nil {
			r.Accept = preferred(slices.Collect(maps.Keys(content)))
			schema = obj(content[r.Accept])["schema"]
		}
	}
	if !surface.IsJSON(r.Accept) || isBinary(r.refs.flattened(schema)) {
		// The server knows best which of its other forms to give.
		r.Accept = ""
	}
	if properties["body"] = outline(r.refs, schema); r.Method == "GET" {
		headers = append(headers, "etag", "x-total-count")
	}
	slices.Sort(headers)
	r.ReplyHeaders = slices.DeleteFunc(slices.Compact(headers), func(name string) bool { return name == "set-cookie" })
	return object{"type": "object", "properties": properties, "required": []string{"status"}}
}
