package profiletest

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestMain(m *testing.M) { chrometest.Main(m) }

type args = chrometest.Args

const demo = "http://demo.ahcp.test"

// shared is the package's browser, without the history, downloads and passwords of earlier tests.
func shared(t *testing.T) *chrometest.Session {
	s := chrometest.Shared(t)
	s.OK("chrome.data.clear", args{"types": []string{"history", "downloads", "passwords"}})
	return s
}

func file(name, content string) surface.File {
	return surface.File{Name: name, Size: int64(len(content)), Data: []byte(content)}
}

// column joins one field of each item of a list.
func column(list chrometest.Output, field string) string {
	var values []string
	for _, item := range list.List() {
		values = append(values, item.Text(field))
	}
	return strings.Join(values, " ")
}

func expect(t testing.TB, what, got, want string) {
	t.Helper()
	if got != want {
		same := 0
		for same < min(len(got), len(want)) && got[same] == want[same] {
			same++
		}
		const context = 200
		got, want = got[max(0, same-context):], want[max(0, same-context):]
		t.Errorf("%s:\n got %.600s\nwant %.600s", what, got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// becomes waits until one field of a command's list has some values.
func becomes(t testing.TB, s *chrometest.Session, id string, in args, list, field, want string) {
	t.Helper()
	chrometest.Eventually(t, fmt.Sprintf("the %s of %s was %q", field, id, want), func() bool {
		return column(s.OK(id, in).Get(list), field) == want
	})
}

// archive zips files, given as names and contents in turn.
func archive(t testing.TB, namesAndContents ...string) string {
	var zipped bytes.Buffer
	writer := zip.NewWriter(&zipped)
	for pair := range slices.Chunk(namesAndContents, 2) {
		entry, err := writer.Create(pair[0])
		must(t, err)
		_, err = io.WriteString(entry, pair[1])
		must(t, err)
	}
	must(t, writer.Close())
	return zipped.String()
}

func manifest(name, more string) string {
	return `{"manifest_version":3,"name":"` + name + `","version":"1.0"` + more + `}`
}

func install(s *chrometest.Session, zipped string) (id string) {
	return s.OK("chrome.extension.install", args{"file": file("extension.zip", zipped)}).Text("id")
}

func utf16File(text string) string {
	encoded := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return string(encoded)
}
