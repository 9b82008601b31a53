package gateway_test

import (
	"bytes"
	"encoding/base64"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/surface"
)

// spellings returns a text as it is, and as it would be in base64 from each of the three offsets.
func spellings(text string) []string {
	all := []string{text}
	for offset := range 3 {
		encoded := base64.StdEncoding.EncodeToString([]byte("..."[:offset] + text))
		all = append(all, encoded[4:len(encoded)-4])
	}
	return all
}

func TestAPlantedSecretIsInNoneOfTheHostsFiles(t *testing.T) {
	const secret, marker = "planted-secret-7f3a9c1e", "plain-marker-5b2d8e40"
	dir := home.Dir(t.TempDir())
	log, err := os.Create(dir.Log())
	must(t, err)
	defer log.Close()
	h, _ := startLab(t, mesh.Config{Home: dir, Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	token := h.Token("another", auth.Agent)
	setPolicy(t, h, `rules: [{when: 'session == "ruled" && int(args.password) > 0', effect: allow}]`)

	with := func(more string) string { return `{"password":"` + secret + `"` + more + `}` }
	want(t, h.Call("lab.read", with(`,"value":"`+marker+`"`)), surface.OK, secret)
	want(t, h.Call("lab.write", with("")), surface.OK, secret)
	want(t, h.Call("lab.write", with(`,"value":"`+strings.Repeat("x", 1<<20)+`"`)), surface.OK, secret)
	want(t, h.Call("lab.write", with(`,"fail":"ahcp.command_failed"`)), surface.CommandFailed, secret)
	want(t, h.Call("lab.write", with(`,"fail":"panic"`)), surface.Internal)
	want(t, h.Call("lab.write", with(`,"hold":"yes"`)), surface.InvalidArgument)
	want(t, h.Call("lab.write", `{"pasword":"`+secret+`"}`), surface.InvalidArgument)
	want(t, h.Call("lab.write", `{"password":"`+strings.Repeat(secret, 9)+`"}`), surface.InvalidArgument)
	want(t, h.Call("lab.write", `{"password":`+secret+`}`), surface.InvalidArgument)
	want(t, h.Call("lab.write", `{"`+secret+`":1}`), surface.InvalidArgument)
	want(t, h.Call("lab.write", `{"value":"https://me:`+secret+`@example.com/"}`), surface.OK, secret)
	want(t, h.Call("lab.wriet", with("")), surface.NotFound)
	want(t, h.Client(secret).Call(t.Context(), request("lab.write", with(""), "")), surface.Unauthenticated)
	want(t, h.Agent.Call(t.Context(), surface.Request{CommandID: "lab.write", Args: []byte(with("")), Session: "ruled"}), surface.PermissionDenied)
	id := held(t, h.Agent, request("lab.reveal", with(""), ""))
	must(t, approve(t, h.Admin, id))
	want(t, h.Call("lab.reveal", with("")), surface.OK, secret)
	_, err = h.Agent.Upload(t.Context(), "passwords.csv", "", strings.NewReader(secret))
	must(t, err)

	written := map[string][]byte{
		"the audit export":  export(t, h.Admin),
		"the approval list": []byte(h.Fetch("GET", "/ahcp/v1/approvals?all=true", h.AdminToken, "").Body),
	}
	must(t, h.Close())
	markerStored := false
	must(t, filepath.WalkDir(string(dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			written[path], err = os.ReadFile(path)
			markerStored = markerStored || bytes.Contains(written[path], []byte(marker))
		}
		return err
	}))
	if !markerStored {
		t.Fatal("an argument that is no secret was not found either, so this search proves nothing")
	}
	for where, content := range written {
		for _, text := range append(spellings(secret), token) {
			if bytes.Contains(content, []byte(text)) {
				t.Errorf("%s holds %s", where, text)
			}
		}
	}
}
