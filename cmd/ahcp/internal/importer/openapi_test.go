package importer_test

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/cmd/ahcp/internal/importer"
	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/surface"
)

// mirror answers with the request as text, unless the last segment of its path asks for something else.
func mirror(w http.ResponseWriter, r *http.Request) {
	what := r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]
	body, _ := io.ReadAll(r.Body)
	status, _ := strconv.Atoi(what)
	switch {
	case status >= 300:
		w.Header().Set("Retry-After", "2")
		w.Header().Set("Location", r.URL.Query().Get("to"))
		http.Error(w, "refused "+r.Header.Get("X-Key")+string(body), status)
	case what == "json":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id": 9007199254740993, "name": 5, "key": "%s"}`, strings.ReplaceAll(r.Header.Get("X-Key"), "s", `\u0073`))
	case what == "png":
		w.Header().Set("Content-Type", "image/png")
		fmt.Fprint(w, "\x89PNG\xff"+r.Header.Get("X-Key"))
	case what == "drop":
		panic(http.ErrAbortHandler)
	default:
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintf(w, "%s %s trace=%s cookie=%s key=%d type=%s body=%s",
			r.Method, r.RequestURI, r.Header.Get("X-Trace"), r.Header.Get("Cookie"), len(r.Header.Get("X-Key")), r.Header.Get("Content-Type"), body)
	}
}

func listen(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func openAPI(t *testing.T, description, baseURL string) *importer.Description {
	t.Helper()
	return must(importer.OpenAPI("shop", importer.OpenAPISource{Content: []byte(description), BaseURL: baseURL}, surface.Connection{}))(t)
}

func shop(t *testing.T) (lab, *httptest.Server) {
	server := listen(t, http.HandlerFunc(mirror))
	return serve(t, openAPI(t, string(must(os.ReadFile("testdata/shop.yaml"))(t)), server.URL)), server
}

func TestAnImportHasReadableIDsAndCautiousSensitivitiesAndListsWhatItLeavesOut(t *testing.T) {
	l, _ := shop(t)
	want := []string{"shop.peek", "shop.act", "shop.get_item_by_id", "shop.save_put", "shop.delete_items_by_id", "shop.account.log_in",
		"shop.save_post", "shop.upload_photo", "shop.put_photo"}
	if !slices.Equal(ids(l.pkg), want) || l.pkg.Badge != surface.BadgePartial {
		t.Errorf("the ids are %v, and the badge is %s", ids(l.pkg), l.pkg.Badge)
	}
	l.traits("shop.peek", surface.Low, true)
	l.traits("shop.act", surface.Operator, false)
	l.traits("shop.delete_items_by_id", surface.High, false)
	l.lists("GET /broken", "leads nowhere")
	l.lists("TRACE /items/{id}", "credentials")
}

func TestIDsKeepTheWordsOfAnOperation(t *testing.T) {
	for given, want := range map[string]string{
		"listUserIDs": "list_user_ids", "getHTTPStatus": "get_http_status", "userGetOAuth2Application": "user_get_oauth2_application",
		"Pets_ListV2": "pets_list_v2", "créerÉlève": "creer_eleve", "宠物": "get_a", "getAUser": "get_a_user", "listURLsByID": "list_urls_by_id",
	} {
		result := must(importer.Write(openAPI(t, "openapi: 3.1.0\npaths: {/a: {get: {operationId: "+given+"}}}", "http://127.0.0.1:1"), nil))(t)
		if got := ids(must(surface.Parse(result.Document))(t))[0]; got != "shop."+want {
			t.Errorf("%s became %s; want %s", given, got, want)
		}
	}
}

func TestArgumentsGoWhereTheDescriptionSays(t *testing.T) {
	l, _ := shop(t)
	l.gives("shop.get_item_by_id",
		`{"id": "a b/c?d#e", "query_id": 9007199254740993, "tag": ["x&y=z", 2], "size": [1, 2],
			"filter": {"a": {"b": 1}}, "X-Trace": "t", "theme": "a;b"}`,
		"GET /v1/items/a%20b%2Fc%3Fd%23e?id=9007199254740993&tag=x%26y%3Dz&tag=2&size=1%7C2&filter%5Ba%5D%5Bb%5D=1 trace=t cookie=theme=a%3Bb ")
	l.gives("shop.save_put", `{"id": "1", "body": {"name": null, "count": 9007199254740993, "parts": [{"name": "x"}]}}`,
		`type=application/json body={\"name\":null,\"count\":9007199254740993,`)
	l.fails("shop.save_put", `{"id": "1", "body": {"name": "a", "parts": [{"name": "b", "count": 0}]}}`, surface.InvalidArgument,
		"/body/parts/0/count")
	l.gives("shop.save_post", `{"body": {"purrs": true}}`)
	l.fails("shop.save_post", `{"body": {}}`, surface.InvalidArgument, "purrs")
	l.gives("shop.account.log_in", `{"user": "a&b", "roles": ["x", "y"]}`,
		"type=application/x-www-form-urlencoded body=roles=x&roles=y&user=a%26b")
	l.gives("shop.upload_photo", `{"photo": {"name": "a\r\nb.png", "media_type": "image/png", "data": "aGk="}, "meta": {"a": 1}, "note": "n"}`,
		`filename=\"a`, `b.png\"\r\nContent-Type: image/png\r\n\r\nhi\r\n`, `application/json\r\n\r\n{\"a\":1}`, `name=\"note\"\r\n\r\nn\r\n`)
	l.gives("shop.put_photo", `{"body": {"name": "a", "media_type": "image/gif", "data": "aGk="}}`, "type=image/gif body=hi")
}

func TestSwaggerIsReadAlike(t *testing.T) {
	l := serve(t, openAPI(t, `{"swagger": "2.0", "host": "shop.example", "basePath": "/api",
		"consumes": ["text/plain", "application/json"], "paths": {
		"/a": {"post": {"operationId": "a", "parameters": [{"name": "x", "in": "body", "schema": {"$ref": "#/definitions/X"}},
			{"name": "csv", "in": "query", "type": "array", "items": {"type": "string"}, "enum": ["p", "q"]},
			{"name": "many", "in": "query", "type": "array", "collectionFormat": "multi"}]}},
		"/b": {"post": {"operationId": "b", "parameters": [{"name": "f", "in": "formData", "type": "file", "required": true}]}}},
		"definitions": {"X": {"properties": {"n": {"type": "integer", "required": true}}}}}`, listen(t, http.HandlerFunc(mirror)).URL))
	l.gives("shop.a", `{"body": {"n": 1}, "csv": ["p", "q"], "many": [1, 2]}`, "POST /api/a?csv=p,q&many=1&many=2 ",
		`application/json body={\"n\":1}`)
	l.gives("shop.b", `{"f": {"name": "f.txt", "data": "aGk="}}`, "type=multipart/form-data", `filename=\"f.txt\"`)
}

func TestTheServerThatMostOperationsHaveIsTheUpstream(t *testing.T) {
	l := serve(t, openAPI(t, `openapi: 3.1.0
paths: {/a: {servers: [{url: /v2/}], get: {}, put: {}, post: {servers: [{url: /uploads}]}}}`, listen(t, http.HandlerFunc(mirror)).URL))
	l.gives("shop.put_a", `{}`, "PUT /v2/a ")
	l.lists("POST /a", "a server of its own")
}

func TestADescriptionMayBeSplitOverTheFilesOfItsFolder(t *testing.T) {
	files := fstest.MapFS{
		"paths/a.yaml": {Data: []byte(`post: {operationId: a, requestBody: {content: {application/json: {schema: {$ref: ../x.yaml#/X}}}}}`)},
		"x.yaml":       {Data: []byte("X: {properties: {y: {$ref: '#/Y'}}}\nY: {type: integer}")},
	}
	l := serve(t, must(importer.OpenAPI("shop", importer.OpenAPISource{
		Content: []byte("openapi: 3.1.0\npaths: {/a: {$ref: ./paths/a.yaml}, /b: {$ref: ../b.yaml}, /c: {$ref: 'http://127.0.0.1:1/c'}}"),
		Read:    func(name string) ([]byte, error) { return fs.ReadFile(files, name) }, BaseURL: "http://127.0.0.1:1",
	}, surface.Connection{}))(t))
	l.fails("shop.a", `{"body": {"y": "text"}}`, surface.InvalidArgument, "/body/y must be integer")
	l.lists("/b", "own folder")
	l.lists("/c", "own folder")
}

func TestASchemaThatFansOutSinksOnlyItsOperation(t *testing.T) {
	description := "openapi: 3.1.0\npaths: {/a: {get: {}, post: {requestBody: {content: {application/json: {schema: {$ref: '#/s0'}}}}}}}" +
		"\ns40: {}\n"
	for i := range 40 {
		description += fmt.Sprintf("s%d: {allOf: [{$ref: '#/s%d'}, {$ref: '#/s%[2]d'}]}\n", i, i+1)
	}
	l := serve(t, openAPI(t, description, "http://127.0.0.1:1"))
	l.command("shop.get_a")
	l.lists("POST /a", "apply to one value")
}

func TestArgumentsCannotClimbThePathOrSetAnotherHeader(t *testing.T) {
	l, _ := shop(t)
	for _, id := range []string{"", ".", "..", "../admin", "a/../../b", `..\\admin`, "%2e%2e", "%252E%252e%252fadmin", "..;/admin", "/"} {
		l.fails("shop.get_item_by_id", `{"id": "`+id+`"}`, surface.InvalidArgument, "/id")
	}
	l.gives("shop.get_item_by_id", `{"id": "//other.example/a..b"}`, "GET /v1/items/%2F%2Fother.example%2Fa..b ")
	l.fails("shop.get_item_by_id", `{"id": "a", "X-Trace": "a\r\nX-Key: b"}`, surface.InvalidArgument, "/X-Trace")
	l.fails("shop.get_item_by_id", `{"id": "a", "Host": "other.example"}`, surface.InvalidArgument, "/Host")
}

func TestRepliesAreJSONTextOrFilesAndFailuresHaveCodes(t *testing.T) {
	l, server := shop(t)
	l.gives("shop.get_item_by_id", `{"id": "json"}`, `"status":200`, `"body":{"id":9007199254740993,"name":5,`)
	l.gives("shop.peek", `{"what": "png"}`, `"file":{"name":"reply.png","media_type":"image/png","size":5,"data":"iVBOR/8="}`)
	for status, code := range map[int]surface.Code{
		400: surface.InvalidArgument, 401: surface.PermissionDenied, 404: surface.NotFound, 409: surface.CommandFailed, 413: surface.TooLarge,
		429: surface.RateLimited, 500: surface.CommandFailed, 503: surface.CommandFailed, 504: surface.Timeout,
	} {
		l.fails("shop.act", fmt.Sprintf(`{"what": "%d"}`, status), code, "refused", `"retry_after_ms":2000`)
	}
	l.fails("shop.peek", `{"what": "503"}`, surface.Unavailable)
	l.fails("shop.act", `{"what": "drop"}`, surface.OutcomeUnknown)
	server.Close()
	if envelope := l.fails("shop.act", `{"what": "x"}`, surface.Unavailable); strings.Contains(envelope, "127.0.0.1") {
		t.Errorf("the failure names the upstream's address: %s", envelope)
	}
}

func TestCredentialsAreSentAndNeverComeBack(t *testing.T) {
	t.Setenv("SHOP_KEY", "hush-hush")
	t.Setenv("SHOP_SIGNATURE", "hush+sig/")
	l, server := shop(t)
	said := l.gives("shop.peek", `{"what": "x"}`, "?sig=[secret] ", "key=9") + l.gives("shop.peek", `{"what": "json"}`, `"key":"[secret]"`) +
		l.fails("shop.peek", `{"what": "500"}`, surface.CommandFailed, "refused [secret]") +
		l.fails("shop.peek", `{"what": "png"}`, surface.CommandFailed, "credential") +
		l.fails("shop.save_put", `{"id": "400", "body": {"name": "a", "password": "hushed-up"}}`, surface.InvalidArgument)
	server.Close()
	said += l.fails("shop.peek", `{"what": "x"}`, surface.Unavailable) + l.log.String() + string(l.Document)
	if strings.Contains(said, "hush") {
		t.Errorf("a secret shows in: %s", said)
	}
}

func TestAShortCredentialSpoilsNeitherAFileNorTheShapeOfTheOutput(t *testing.T) {
	t.Setenv("SHOP_KEY", "")
	t.Setenv("SHOP_SIGNATURE", "iVBO")
	l, _ := shop(t)
	l.gives("shop.peek", `{"what": "png"}`, `"data":"iVBOR/8="`)
	t.Setenv("SHOP_SIGNATURE", "status")
	l.gives("shop.peek", `{"what": "x"}`, `"status":200`, "sig=[secret]")
}

func TestACredentialFileIsReadForEachCallAndAMissingOneRunsNothing(t *testing.T) {
	path := t.TempDir() + "/key"
	d := openAPI(t, "openapi: 3.1.0\npaths: {/a: {get: {}}}", listen(t, http.HandlerFunc(mirror)).URL)
	d.Connection.Headers = map[string]string{"X-Key": "{file:" + path + "}"}
	l := serve(t, d)
	l.fails("shop.get_a", `{}`, surface.Unavailable, "credential for X-Key is missing")
	for _, key := range []string{"first", "rotated"} {
		must(0, os.WriteFile(path, []byte(key+"\r\n"), 0o600))(t)
		l.gives("shop.get_a", `{}`, fmt.Sprintf("key=%d ", len(key)))
	}
}

func TestRedirectsPassTheGuardAndCarryNoCredential(t *testing.T) {
	t.Setenv("SHOP_KEY", "hush-hush")
	var visits atomic.Int32
	other := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		visits.Add(1)
		mirror(w, r)
	}))
	l, _ := shop(t)
	away := string(must(json.Marshal(map[string]string{"what": "302", "to": other.URL + "/there"}))(t))
	l.gives("shop.peek", `{"what": "302", "to": "/here"}`, "GET /here ", "key=9")
	if l.fails("shop.peek", away, surface.SSRFBlocked, "ahcp allow"); visits.Load() != 0 {
		t.Error("the refused destination was reached")
	}
	l.executor.OnNetwork(executorkit.NetworkRules{OnlyAllowed: true, Allow: []string{other.Listener.Addr().String()}})
	l.gives("shop.peek", away, "GET /there ", "key=0")
}
