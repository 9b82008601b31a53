package render

import (
	"testing"

	"github.com/ahcp-mesh/ahcp/surface"
)

func TestOutputIsRenderedWithItsStringsVerbatim(t *testing.T) {
	for output, want := range map[string]string{
		`{}`:                    "ok",
		`{"text":"a \"b\"\nc"}`: "a \"b\"\nc",
		`{"text":"page","title":"A \u0026 B","n":9007199254740993,"none":""}`: "title: A & B\nn: 9007199254740993\nnone: \"\"\npage",
		`{"tabs":[{"id":1,"url":"x"},{"id":2,"tags":["a","b"]}],"empty":[]}`:  "tabs:\n- {id: 1, url: x}\n- {id: 2, tags: [a, b]}\nempty: []",
		`{"value":{"a":null}}`: "value: {a: null}",
		`[1,"two"]`:            "[1, two]",
	} {
		if got, _ := Envelope(surface.Success("a.b", "c", []byte(output))); got != want {
			t.Errorf("%s gave %q, want %q", output, got, want)
		}
	}
}

func TestAFilesDataIsTakenOutOfTheText(t *testing.T) {
	text, files := Envelope(surface.Success("a.b", "c", []byte(`{"file":{"name":"a.png","media_type":"image/png","size":2,"data":"aGk="}}`)))
	if text != "file: {name: a.png, media_type: image/png, size: 2}" || len(files) != 1 || string(files[0].Data) != "hi" {
		t.Errorf("got %q and %+v", text, files)
	}
}

func TestAFailureIsRenderedWithItsCodeAndDetails(t *testing.T) {
	text, _ := Envelope(surface.Failure("a.b", "c", surface.Errorf(surface.NotFound, "no tab").With("tab_id", 7)))
	if text != "ahcp.not_found: no tab\ntab_id: 7" {
		t.Errorf("got %q", text)
	}
}
