// Package demosite is a small shop that needs no network. The demo and the parity tasks run on it.
package demosite

import (
	"archive/zip"
	"embed"
	"io/fs"
	"net/http"
	"strconv"
	"time"
)

//go:embed pages
var embedded embed.FS

// Handler serves the site. It keeps no state.
func Handler() http.Handler {
	pages, err := fs.Sub(embedded, "pages")
	if err != nil {
		panic(err) // The folder is embedded above.
	}
	files := http.FileServerFS(pages)
	mux := http.NewServeMux()
	mux.Handle("/", files)
	mux.HandleFunc("/files/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Disposition", "attachment")
		files.ServeHTTP(w, r)
	})
	mux.HandleFunc("/files/slow.bin", slowDownload)
	mux.HandleFunc("/files/extension.zip", func(w http.ResponseWriter, _ *http.Request) { sampleExtension(w, pages) })
	return mux
}

// slowDownload takes a minute, which leaves time to pause, resume and cancel it.
func slowDownload(w http.ResponseWriter, r *http.Request) {
	const chunks, chunkSize = 600, 4096
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", "attachment")
	w.Header().Set("Content-Length", strconv.Itoa(chunks*chunkSize))
	chunk := make([]byte, chunkSize)
	for range chunks {
		if _, err := w.Write(chunk); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-time.After(time.Minute / chunks):
		}
	}
}

// sampleExtension zips an extension that marks this site's pages.
func sampleExtension(w http.ResponseWriter, pages fs.FS) {
	w.Header().Set("Content-Type", "application/zip")
	w.Header().Set("Content-Disposition", "attachment")
	archive := zip.NewWriter(w)
	if files, err := fs.Sub(pages, "extension"); err == nil && archive.AddFS(files) == nil {
		_ = archive.Close() // The browser may have left.
	}
}
