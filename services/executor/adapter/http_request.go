package adapter

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

// request turns a call into a request. Call release when its reply has been read.
func (c httpCommand) request(ctx context.Context, call executorkit.Call, raw jsontext.Value) (_ *http.Request, release func(), _ error) {
	args, err := readArguments(raw, nil)
	if err != nil {
		return nil, nil, err
	}
	header := http.Header{}
	if c.Accept != "" {
		header.Set("Accept", c.Accept)
	}
	template, fixedQuery, _ := strings.Cut(c.Path, "?")
	query, cookies := []string{c.Base.RawQuery, fixedQuery}, []string{}
	for _, p := range c.Parameters {
		switch value := args.values[argOf(p)]; {
		case value == nil:
		case p.In == "query":
			query = append(query, encodePairs(p, value)...)
		case p.In == "cookie":
			cookies = append(cookies, encodePairs(p, value)...)
		case p.In == "header":
			text := joined(p, value, ",", func(text string) string { return text })
			if header.Set(p.Name, text); !httpguts.ValidHeaderFieldValue(text) {
				args.refuse(pointerTo(argOf(p)), "must not hold a line break or another control character")
			}
		}
	}
	if len(cookies) > 0 {
		header.Set("Cookie", strings.Join(cookies, "; "))
	}

	// Only the path and the query are set, so nothing in them can name another host.
	target := *c.Base
	target.RawPath = strings.TrimSuffix(c.Base.EscapedPath(), "/") + c.path(template, args)
	target.RawQuery = strings.Join(slices.DeleteFunc(query, func(pair string) bool { return pair == "" }), "&")
	if target.Path, err = url.PathUnescape(target.RawPath); err != nil || args.err() != nil {
		return nil, nil, cmp.Or(args.err(), err)
	}
	request := (&http.Request{Method: c.Method, URL: &target, Header: header}).WithContext(ctx)
	release, err = c.attachBody(request, call, args)
	return request, release, err
}

func argOf(p surface.HTTPParameter) string { return cmp.Or(p.Arg, p.Name) }

// path fills in a path. It refuses a value with which a segment would vanish or climb, even for a server that decodes twice.
func (c httpCommand) path(template string, args arguments) string {
	var segments []string
	for segment := range strings.SplitSeq(template, "/") {
		var filled strings.Builder
		var last string
		end := 0
		for _, span := range surface.PathParameter().FindAllStringIndex(segment, -1) {
			name := segment[span[0]+1 : span[1]-1]
			p := c.Parameters[slices.IndexFunc(c.Parameters, func(p surface.HTTPParameter) bool { return p.In == "path" && p.Name == name })]
			if last = argOf(p); args.values[last] == nil {
				args.refuse(pointerTo(last), "is required")
			}
			filled.WriteString(escapeLiteral(segment[end:span[0]]) + pathValue(p, args.values[last]))
			end = span[1]
		}
		filled.WriteString(escapeLiteral(segment[end:]))
		if last != "" && climbs(filled.String()) {
			args.refuse(pointerTo(last), `is part of a path, so it must not be empty or hold "." or ".." as a segment`)
		}
		segments = append(segments, filled.String())
	}
	return strings.Join(segments, "/")
}

func climbs(segment string) bool {
	for range 3 {
		segment = strings.NewReplacer("%25", "%", "%2e", ".", "%2f", "/", "%5c", "/", "%3b", ";").Replace(strings.ToLower(segment))
	}
	return strings.Trim(segment, "/") == "" || slices.ContainsFunc(strings.Split(segment, "/"), func(part string) bool {
		// Some servers drop what follows a semicolon before they resolve the dots.
		part, _, _ = strings.Cut(part, ";")
		return part == "." || part == ".."
	})
}

func escapeLiteral(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return (&url.URL{Path: plain, RawPath: text}).EscapedPath()
	}
	return url.PathEscape(text)
}

func pathValue(p surface.HTTPParameter, value any) string {
	escape := url.PathEscape
	if p.Slashes {
		escape = func(text string) string { return strings.ReplaceAll(url.PathEscape(text), "%2F", "/") }
	}
	switch {
	case p.Style == "matrix":
		return ";" + strings.Join(encodePairs(p, value), ";")
	case p.Style == "label" && p.Explode:
		return "." + joined(p, value, ".", escape)
	case p.Style == "label":
		return "." + joined(p, value, ",", escape)
	}
	return joined(p, value, ",", escape)
}

// joined writes a value as one text, with a separator between its items or members unless its style has its own.
func joined(p surface.HTTPParameter, value any, separator string, escape func(string) string) string {
	if p.Style == "json" {
		encoded, _ := strictjson.Encode(value) // What was decoded can be encoded.
		return escape(string(encoded))
	}
	if own := map[string]string{"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}[p.Style]; own != "" {
		separator = escape(own)
	}
	var texts []string
	members, isObject := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(members)) {
		texts = append(texts, escape(key)+map[bool]string{true: "=", false: separator}[p.Explode]+escape(argumentText(members[key])))
	}
	for _, item := range listOf(value) {
		if !isObject {
			texts = append(texts, escape(argumentText(item)))
		}
	}
	return strings.Join(texts, separator)
}

// encodePairs writes a value as the NAME=VALUE pairs of a query, a form or a cookie.
func encodePairs(p surface.HTTPParameter, value any) (pairs []string) {
	// A space is %20 because "+" means one only in a query, and there not to every server.
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	eachPair(p, value, escape, func(name, text string) { pairs = append(pairs, escape(name)+"="+text) })
	return pairs
}

func eachPair(p surface.HTTPParameter, value any, escape func(string) string, pair func(name, text string)) {
	members, isObject := value.(map[string]any)
	items, isList := value.([]any)
	deep := p.Style == "deepObject"
	switch {
	case value == nil:
	case isObject && (deep || p.Explode && p.Style != "json"):
		for _, key := range slices.Sorted(maps.Keys(members)) {
			member := surface.HTTPParameter{Name: key}
			if deep {
				member = surface.HTTPParameter{Name: p.Name + "[" + key + "]", Style: p.Style}
			}
			eachPair(member, members[key], escape, pair)
		}
	case isList && deep:
		for i, item := range items {
			eachPair(surface.HTTPParameter{Name: p.Name + "[" + strconv.Itoa(i) + "]", Style: p.Style}, item, escape, pair)
		}
	case isList && p.Explode && p.Style != "json":
		for _, item := range items {
			pair(p.Name, escape(argumentText(item)))
		}
	default:
		pair(p.Name, joined(p, value, ",", escape))
	}
}
