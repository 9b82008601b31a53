package importer

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/services/validator"
	"github.com/ahcp-mesh/ahcp/surface"
)

// recordVersion is that of a package's "imported" field, which holds a digest of each field as the last import gave it.
// A field that no longer has its digest has been edited.
const recordVersion = 1

// Previous is the package that an import replaces.
type Previous struct {
	// Connection is never nil. The vendor owns it: an import changes only what it is told to.
	Connection *surface.Connection
	fields     object
	digests    map[string]string
}

// ReadPrevious reads a package, or a file that holds only edits.
func ReadPrevious(content []byte) (*Previous, error) {
	decoded, err := validator.ReadDocument(content)
	if err != nil {
		return nil, err
	}
	p := &Previous{fields: obj(decoded)}
	has := func(key string) bool { return p.fields[key] != nil }
	if !slices.ContainsFunc([]string{"ahcp_version", "commands", "features", "parity_tasks", "connection"}, has) {
		return nil, errors.New("it is not a surface package")
	}
	var own struct {
		Connection surface.Connection `json:"connection"`
		Imported   struct {
			Version int               `json:"version"`
			Digests map[string]string `json:"digests"`
		} `json:"imported"`
	}
	encoded, _ := strictjson.Encode(decoded) // What was decoded can be encoded.
	if err = json.Unmarshal(encoded, &own); own.Imported.Version > recordVersion {
		err = errors.New("a newer ahcp imported it: use that one")
	}
	p.Connection, p.digests = &own.Connection, own.Imported.Digests
	return p, err
}

// ids returns the id of each entry of a list by its source.
func (p *Previous) ids(listName, idField string) map[string]string {
	ids := map[string]string{}
	for _, entry := range list(p.fields[listName]) {
		if source := text(obj(entry)["source"]); source != "" {
			ids[source] = text(obj(entry)[idField])
		}
	}
	return ids
}

// merger is a three-way merge of the vendor's package, the fresh one, and the digests of their common ancestor.
type merger struct {
	*Previous
	next  object
	notes []string
	// orphans holds the entries whose operation has gone from the source, by list.
	orphans map[string][]object
}

// generated names the lists whose entries come from operations, and the field by which an edit without a "source" finds its entry.
func generated() [][2]string {
	return [][2]string{{"commands", "id"}, {"features", "feature_id"}, {"uncovered_features", "source"}}
}

func (p *Previous) merge(fresh object) (merged object, notes []string) {
	m := &merger{Previous: p, next: object{}, orphans: map[string][]object{}}
	mine, theirs := maps.Clone(p.fields), maps.Clone(fresh)
	for _, key := range []string{"commands", "features", "uncovered_features", "imported"} {
		delete(mine, key)
		delete(theirs, key)
	}
	merged = m.entry("package", mine, theirs)
	for _, g := range generated() {
		merged[g[0]] = m.list(g[0], g[1], list(fresh[g[0]]))
	}
	m.retire(merged)
	merged["imported"] = object{"version": recordVersion, "digests": m.next}
	return merged, m.notes
}

// list keeps the vendor's order, and adds new entries at the end. An entry that the vendor has deleted stays deleted.
func (m *merger) list(name, idField string, fresh []any) []any {
	bySource, byID := map[string]object{}, map[string]string{}
	for _, entry := range fresh {
		source := text(obj(entry)["source"])
		bySource[source], byID[text(obj(entry)[idField])] = obj(entry), source
	}
	merged := []any{}
	for _, entry := range list(m.fields[name]) {
		source := cmp.Or(text(obj(entry)["source"]), byID[text(obj(entry)[idField])])
		key := name + " " + source
		if theirs := bySource[source]; theirs != nil {
			entry = m.entry(key, obj(entry), theirs)
			delete(bySource, source)
		} else if _, imported := m.digests[key]; imported && m.next[key] == nil {
			m.orphans[name] = append(m.orphans[name], obj(entry))
		}
		merged = append(merged, entry)
	}
	for _, entry := range fresh {
		source := text(obj(entry)["source"])
		if key := name + " " + source; bySource[source] != nil {
			if m.next[key] = digestsOf(flatten(obj(entry))).String(); m.digests[key] == "" {
				merged = append(merged, entry)
			}
		}
	}
	return merged
}

func (m *merger) entry(key string, mine, theirs object) object {
	base, merged, fresh := parseDigests(m.digests[key]), flatten(mine), flatten(theirs)
	have, offered := digestsOf(merged), digestsOf(fresh)
	m.next[key] = offered.String()
	places := slices.AppendSeq(slices.Collect(maps.Keys(merged)), maps.Keys(fresh))
	slices.Sort(places)
	for _, at := range slices.Compact(places) {
		switch field := digest(at); {
		case have[field] == base[field] && offered[field] == "":
			delete(merged, at)
		case have[field] == base[field]:
			merged[at] = fresh[at]
		case len(base) > 0 && offered[field] != base[field] && offered[field] != have[field]:
			m.notes = append(m.notes, fmt.Sprintf("%s: the source has changed %s, and so have you; yours is kept",
				cmp.Or(text(theirs["source"]), key), at))
		}
	}
	return unflatten(merged)
}

// retire removes what has gone from the source. What the vendor has edited or tests is kept, as a command that is not shipped.
func (m *merger) retire(merged object) {
	needed := m.neededSources(merged)
	dropped := map[any]bool{}
	for _, g := range generated() {
		gone := map[string]bool{}
		for _, orphan := range m.orphans[g[0]] {
			source := text(orphan["source"])
			key := g[0] + " " + source
			if gone[source] = !needed[source] || g[0] == "uncovered_features"; gone[source] {
				if g[0] == "commands" {
					dropped[text(orphan["id"])], m.notes = true, append(m.notes, source+": it has gone from the source, and is removed")
				}
				continue
			}
			base := parseDigests(m.digests[key])
			if g[0] == "commands" {
				orphan["runtime"], base[digest(jsontext.Pointer("/runtime"))] = "removed", digest("removed")
				m.notes = append(m.notes, source+`: it has gone from the source; you edit or test it, so it is kept with the runtime "removed"`)
			}
			m.next[key] = base.String()
		}
		merged[g[0]] = slices.DeleteFunc(list(merged[g[0]]), func(entry any) bool { return gone[text(obj(entry)["source"])] })
	}
	for _, feature := range list(merged["features"]) {
		if ids := list(obj(feature)["commands"]); ids != nil {
			obj(feature)["commands"] = slices.DeleteFunc(ids, func(id any) bool { return dropped[text(id)] })
		}
	}
}

func (m *merger) neededSources(merged object) map[string]bool {
	inTask := map[string]bool{}
	for _, task := range list(merged["parity_tasks"]) {
		for _, id := range texts(obj(task)["features"]) {
			inTask["features "+id] = true
		}
		for _, step := range list(obj(task)["steps"]) {
			inTask["commands "+text(obj(step)["command"])] = true
		}
	}
	needed := map[string]bool{}
	for _, g := range generated()[:2] {
		for _, orphan := range m.orphans[g[0]] {
			source := text(orphan["source"])
			edited := digestsOf(flatten(orphan)).String() != m.digests[g[0]+" "+source]
			needed[source] = needed[source] || edited || inTask[g[0]+" "+text(orphan[g[1]])]
		}
	}
	return needed
}

// flatten returns the fields that are merged one by one: an entry's own, its input schema's, and each argument.
func flatten(entry object) map[jsontext.Pointer]any {
	fields := map[jsontext.Pointer]any{}
	var add func(at jsontext.Pointer, members object)
	add = func(at jsontext.Pointer, members object) {
		for key, value := range members {
			if at := at.AppendToken(key); (at == "/input_schema" || at == "/input_schema/properties") && len(obj(value)) > 0 {
				add(at, obj(value))
			} else {
				fields[at] = value
			}
		}
	}
	add("", entry)
	return fields
}

func unflatten(fields map[jsontext.Pointer]any) object {
	entry := object{}
	for _, at := range slices.Sorted(maps.Keys(fields)) {
		parent := entry
		for token := range at.Parent().Tokens() {
			if obj(parent[token]) == nil {
				parent[token] = object{}
			}
			parent = obj(parent[token])
		}
		parent[at.LastToken()] = fields[at]
	}
	return entry
}

// digests maps the digest of each field's place to that of its value. As text, it is those pairs in order.
type digests map[string]string

const digestLength = 8

func digest(value any) string {
	encoded, _ := strictjson.Encode(value) // It was decoded from JSON.
	sum := sha256.Sum256(encoded)
	return base64.RawURLEncoding.EncodeToString(sum[:])[:digestLength]
}

func digestsOf(fields map[jsontext.Pointer]any) digests {
	d := digests{}
	for at, value := range fields {
		d[digest(at)] = digest(value)
	}
	return d
}

func parseDigests(written string) digests {
	d := digests{}
	for ; len(written) >= 2*digestLength; written = written[2*digestLength:] {
		d[written[:digestLength]] = written[digestLength : 2*digestLength]
	}
	return d
}

func (d digests) String() string {
	var written strings.Builder
	for _, field := range slices.Sorted(maps.Keys(d)) {
		written.WriteString(field + d[field])
	}
	return written.String()
}
