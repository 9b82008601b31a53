package gateway_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestAFileOfAnySizeGoesToAnExecutorAndBack(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	for _, size := range []int{0, 1, 64 << 10, surface.MaxInlineFile, surface.MaxInlineFile + 1, 5 << 20} {
		content := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		uploaded := h.Fetch("POST", "/ahcp/v1/artifacts?name=r%C3%A9sum%C3%A9.pdf", h.AgentToken, string(content))
		var output report
		must(t, h.Call("lab.write", `{"copy":`+uploaded.Body+`}`).Decode(&output))

		copied := output.File.Data
		if inline := size <= surface.MaxInlineFile; inline != (copied != nil) {
			t.Fatalf("%d bytes came back as %s", size, output.File.ArtifactID)
		} else if !inline {
			response := h.Fetch("GET", "/ahcp/v1/artifacts/"+output.File.ArtifactID, h.AgentToken, "")
			if copied = []byte(response.Body); !strings.HasPrefix(response.Header.Get("Content-Disposition"), "attachment") {
				t.Errorf("it is served with %v", response.Header)
			}
		}
		if f := output.File; !bytes.Equal(copied, content) || f.Name != "copy-résumé.pdf" || f.MediaType != "application/pdf" || f.Size != int64(size) {
			t.Errorf("%d bytes came back as %d, in %s of %s", size, len(copied), f.Name, f.MediaType)
		}
	}
}

func TestAnArtifactBelongsToItsAgent(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	file, err := h.Agent.Upload(t.Context(), "a.txt", "", strings.NewReader("mine"))
	must(t, err)
	text, err := json.Marshal(file)
	must(t, err)
	path, other := "/ahcp/v1/artifacts/"+file.ArtifactID, h.Token("other", auth.Agent)
	want(t, envelopeOf(t, h.Fetch("GET", path, other, "")), surface.NotFound)
	want(t, envelopeOf(t, h.Fetch("DELETE", path, other, "")), surface.NotFound)
	want(t, h.Client(other).Call(t.Context(), request("lab.read", `{"copy":`+string(text)+`}`, "")), surface.NotFound)
	want(t, h.Call("lab.read", `{"copy":{"name":"a","size":2,"artifact_id":"`+file.ArtifactID+`"}}`), surface.InvalidArgument, "4 bytes")

	h = h.Restart()
	if got := h.Fetch("GET", path, h.AgentToken, ""); got.Body != "mine" {
		t.Errorf("after a restart: %+v", got)
	}
	h.Fetch("DELETE", path, h.AgentToken, "")
	want(t, envelopeOf(t, h.Fetch("GET", path, h.AgentToken, "")), surface.NotFound)
}

func TestABadFileIsRefused(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	for _, name := range []string{"", "..", "a%2Fb", "a%5Cb", "a%0Ab"} {
		want(t, envelopeOf(t, h.Fetch("POST", "/ahcp/v1/artifacts?name="+name, h.AgentToken, "x")), surface.InvalidArgument, "name")
	}
	broken := errors.New("the disk failed")
	cut := io.MultiReader(bytes.NewReader(make([]byte, 1<<20)), iotest.ErrReader(broken))
	if _, err := h.Agent.Upload(t.Context(), "a", "", cut); !errors.Is(err, broken) {
		t.Errorf("a file that could not be read whole gave %v", err)
	}
	want(t, h.Call("lab.read", `{"copy":{"name":"a"}}`), surface.InvalidArgument, "either data or artifact_id")
	want(t, h.Call("lab.read", `{"copy":{"name":"a","data":"%%%"}}`), surface.InvalidArgument, "/copy/data")
	want(t, h.Call("lab.read", `{"copy":{"name":"a","data":"aGk=","size":3}}`), surface.InvalidArgument, "2 bytes of data, not 3")
}
