//go:build full

package page_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/ahcp-mesh/ahcp/internal/install"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
)

// Each step names only what a read has shown. What is true is what Gitea's API says afterwards.
func TestWorkInGitea(t *testing.T) {
	gitea := install.StartGitea(t)
	a := arrive(t)
	a.Allow(gitea.Addr)
	api := func(path string) chrometest.Output {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, gitea.URL+"/api/v1/repos/"+gitea.User+"/pantry"+path, http.NoBody)
		request.Header.Set("Authorization", "token "+gitea.Token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		return answer
	}
	fill := func(after, value string) { a.do("fill", args{"ref": a.ref(after), "value": value}) }
	clickInMain := func(after string) {
		a.do("click", args{"ref": refIn(t, a.do("read_structure", args{"selector": "[role=main]"}).Text("text"), after)})
	}
	var names agreement
	compare := func() { names.add(a, a.Browser().Current().URL()) }

	a.Open(gitea.URL)
	a.click(`link "Sign In"`)
	compare()
	fill(`textbox "Username`, gitea.User)
	fill(`textbox "Password`, gitea.Password)
	a.do("press", args{"key": "Enter"})
	compare()

	a.click(`"Create…"`)
	a.click(`"New Repository"`)
	compare()
	fill(`textbox "Repository Name`, "pantry")
	a.do("check", args{"ref": a.ref(`checkbox "Initialize Repository`)})
	fill(`hint="License"`, "MIT-0")
	a.click(`option "MIT-0"`)
	a.click(`button "Create Repository"`)
	compare()
	has(t, api("/raw/LICENSE").String(), "MIT No Attribution")

	clickInMain(`link "Issues`)
	a.click(`link "Labels"`)
	a.click(`button "New Label"`)
	compare()
	fill(`textbox "Label name"`, "urgent")
	a.do("fill", args{"ref": refIn(t, a.click(`button "Save"`).Text("invalid"), "textbox"), "value": "#d6006e"})
	a.click(`button "Save"`)
	clickInMain(`link "Issues`)
	a.click(`link "New Issue"`)
	compare()
	fill(`textbox "Title"`, "Out of Assam")
	fill(`textbox "Leave a comment"`, "Order **two** kilos")
	a.do("upload", args{"ref": a.ref(`"Drop files`), "files": []args{{"name": "stock.txt", "data": []byte("none")}}})
	a.click(`"Labels"`)
	a.click(`"urgent"`)
	a.do("press", args{"key": "Escape"})
	a.click(`button "Create Issue"`)
	compare()
	a.click(`button "Close Issue"`)
	issue := api("/issues/1")
	same(t, issue.Text("title")+issue.Text("body")+issue.Text("labels.0.name")+issue.Text("assets.0.name")+issue.Text("state"),
		"Out of AssamOrder **two** kilosurgentstock.txtclosed")

	a.click(`link "Code"`)
	a.click(`link "README.md"`)
	a.click(`link "Edit File"`)
	a.do("wait_for", args{"selector": ".monaco-editor"})
	compare()
	fill(`textbox "Editor content`, "# Pantry\n\nTea only.\n")
	a.do("check", args{"ref": a.ref(`radio "Create a new branch`)})
	a.click(`button "Propose file change"`)
	a.click(`button "New Pull Request"`)
	a.click(`button "Create Pull Request"`)
	a.do("wait_for", args{"text": "can be merged automatically", "wait_ms": 30000})
	compare()
	a.click(`button "Create merge commit"`)
	a.click(`button "Create merge commit"`)
	same(t, api("/raw/README.md").String(), "# Pantry\n\nTea only.\n")
	names.require(t, "Gitea's pages", 0.88)
}
