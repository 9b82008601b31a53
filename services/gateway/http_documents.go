package gateway

import (
	"net/http"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// sampleSurface is the surface that AHCP publishes as its sample. It is the only one that anybody may read.
const sampleSurface = "chrome"

// routeDocuments serves the conformance kit, which needs no credential.
func (g *Gateway) routeDocuments(mux *http.ServeMux) error {
	route := func(path string, read func(*http.Request) ([]byte, error)) {
		mux.HandleFunc("GET /ahcp/v1/"+path, func(w http.ResponseWriter, r *http.Request) {
			if document, err := read(r); err != nil {
				g.writeFailure(w, r, err)
			} else {
				g.writeResult(w, r, surface.Envelope{Code: surface.OK}, document)
			}
		})
	}
	documents, err := surface.Documents()
	for path, document := range documents {
		route(path, func(*http.Request) ([]byte, error) { return document, nil })
	}
	route(surface.SamplePath, func(*http.Request) ([]byte, error) {
		sample, hosted := g.catalog.Surface(sampleSurface)
		if !hosted {
			return nil, surface.Errorf(surface.NotFound, "this host does not have the surface %q", sampleSurface)
		}
		return sample.Document, nil
	})
	route(surface.LastReportPath, func(r *http.Request) ([]byte, error) {
		report, err := g.config.Validator.GetReport(r.Context(), &ahcpv1.GetReportRequest{Name: sampleSurface})
		if err != nil {
			return nil, wire.FromStatus(err)
		}
		return report.GetDocument(), nil
	})
	return err
}
