package main

import (
	_ "embed"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
)

//go:embed pages/form.html
var formPage []byte

const tableRows = 5000

// site serves the pages on loopback, and remembers what it was last asked, so that effects can be checked.
type site struct {
	*httptest.Server
	lastVisit, lastOrder atomic.Value
}

func startSite(pythonDocs string) *site {
	s := &site{}
	mux := http.NewServeMux()
	mux.Handle("/python/", http.StripPrefix("/python/", http.FileServer(http.Dir(pythonDocs))))
	mux.HandleFunc("/form", func(w http.ResponseWriter, r *http.Request) {
		s.lastVisit.Store(r.URL.RawQuery)
		_, _ = w.Write(formPage)
	})
	mux.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) {
		order := fmt.Sprint([]string{r.FormValue("name"), r.FormValue("email"), r.FormValue("note"), r.FormValue("size"), r.FormValue("gift")})
		s.lastOrder.Store(order)
		fmt.Fprintf(w, "<!doctype html><title>Thanks</title><h1>Thank you</h1><p>%s", html.EscapeString(order))
	})
	mux.HandleFunc("/table", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!doctype html><title>Stock</title><table><tr><th>Number<th>Item<th>Place<th>Price<th>Action")
		for i := 1; i <= tableRows; i++ {
			fmt.Fprintf(w, `<tr><td>%d<td><a href="/items/%[1]d">Item %[1]d</a><td>Shelf %d<td>%d.50<td><button>Remove</button>`, i, i%40, i%90)
		}
	})
	s.Server = httptest.NewServer(mux)
	return s
}
