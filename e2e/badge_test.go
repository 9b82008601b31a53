package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/services/validator"
)

func TestChromeEarnsTheFullBadgeOnADefaultHostOffline(t *testing.T) {
	m := newMachine(t)
	m.serve()
	var proof validator.Report
	m.ahcp("verify", "chrome").ok(`"ok":true`, `"badge":"full"`, `"proven_feature_coverage":1,`).into(&proof)
	if proof.CommandCount <= 100 {
		t.Errorf("the surface has %d commands", proof.CommandCount)
	}

	var live struct {
		Commands []struct {
			ID string `json:"id"`
		} `json:"commands"`
	}
	must(t, json.Unmarshal([]byte(m.fetch(http.MethodGet, "/ahcp/v1/surface.json", m.token("agent"), "").Body), &live))
	var ids []string
	for _, command := range live.Commands {
		ids = append(ids, command.ID)
	}
	sample := m.fetch(http.MethodGet, "/ahcp/v1/samples/browser.surface.json", "", "").Body
	m.ahcp("validate", "--require-full-parity-coverage", "--surface", m.file("chrome.json", sample),
		"--host-catalog", m.file("catalog.json", `["`+strings.Join(ids, `","`)+`"]`)).
		ok(`"ok":true`, `"parity_feature_coverage":1,`, `"dispatch_aligned":true`)

	// The tasks saved these passwords and this cookie, and read them back.
	trail := m.ahcp("audit", "export").ok("chrome.password.export").stdout
	for _, secret := range []string{"first-flush", "second-flush", `"value":"smoky"`} {
		if strings.Contains(trail, secret) {
			t.Errorf("the audit trail has %s", secret)
		}
	}
}

func TestInGuardedModeChromesSensitiveCommandsWaitForApproval(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.serve()
	const site, file = `"url":"http://demo.ahcp.test/"`, `{"file":{"name":"f","data":"aHVudGVyMg=="}}`
	for command, args := range map[string]string{
		"password.list": `{}`, "password.export": `{}`, "password.fill": `{}`, "password.import": file,
		"password.add":    `{` + site + `,"username":"u","password":"hunter2"}`,
		"password.update": `{` + site + `,"password":"hunter2"}`,
		"password.reveal": `{` + site + `}`, "password.remove": `{` + site + `}`,
		"extension.install": `{"file":{"name":"f","data":""}}`, "data.clear": `{"types":["cache"]}`, "cookie.list": `{}`,
		"site_permission.set": `{` + site + `,"permission":"clipboard","setting":"allow"}`,
	} {
		m.ahcp("call", "chrome."+command, "--args", args).exits(1, "ahcp.approval_required")
	}
	pending := m.ahcp("approval", "list").ok("chrome.password.add", "chrome.password.import").stdout
	if strings.Contains(pending, "hunter2") || strings.Contains(pending, "aHVudGVyMg") || m.browsers() > 0 {
		t.Errorf("%d browser processes run, and the approver sees %s", m.browsers(), pending)
	}
}
