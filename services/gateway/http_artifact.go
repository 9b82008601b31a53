package gateway

import (
	"io"
	"mime"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"google.golang.org/grpc"

	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// artifactRoutes streams raw bodies to and from the ArtifactService.
type artifactRoutes struct {
	*Gateway
	mesh grpc.ClientConnInterface
}

func (a artifactRoutes) upload(w http.ResponseWriter, r *http.Request) {
	mediaType := r.Header.Get("Content-Type")
	// curl sends this for any body unless it is told otherwise, so the name says more.
	if mediaType == "application/x-www-form-urlencoded" {
		mediaType = ""
	}
	file, err := wire.Upload(r.Context(), asSender{a.mesh, r.Header}, "", r.URL.Query().Get("name"), mediaType, r.Body)
	var body []byte
	if err == nil {
		body, err = json.Marshal(file)
	}
	if err != nil {
		a.writeFailure(w, r, err)
		return
	}
	a.writeResult(w, r, surface.Envelope{Code: surface.OK}, body)
}

func (a artifactRoutes) download(w http.ResponseWriter, r *http.Request) {
	file, content, err := wire.Download(r.Context(), asSender{a.mesh, r.Header}, "", r.PathValue("id"))
	if err != nil {
		a.writeFailure(w, r, err)
		return
	}
	defer content.Close()
	header := w.Header()
	header.Set("Content-Type", file.MediaType)
	header.Set("Content-Length", strconv.FormatInt(file.Size, 10))
	// The content is a stranger's, and must never run as a page of this origin.
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
	header.Set("Content-Security-Policy", "sandbox")
	header.Set("X-Content-Type-Options", "nosniff")
	// A body that is shorter than its Content-Length is how the client learns of a failure now.
	_, _ = io.Copy(w, content)
}
