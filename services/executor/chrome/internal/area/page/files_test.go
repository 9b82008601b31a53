package page_test

import (
	"bytes"
	"image"
	"image/color"
	_ "image/png"
	"testing"

	"github.com/ahcp-mesh/ahcp/surface"
)

func TestFilesAreUploadedByInputButtonOrOpenChooser(t *testing.T) {
	a := visit(t, `<input type="file" id="one" hidden><button id="pick" onclick="many.click()">Attach</button><p id="text">Text</p><script>
		const many = Object.assign(document.createElement("input"), { type: "file", multiple: true });
		one.onchange = many.onchange = async ({ target }) => {
			for (const file of target.files) report(file.name + " " + (await file.text()));
		};</script>`)
	first, second := args{"name": "../../résumé.txt", "data": []byte("one")}, args{"name": "b.txt", "data": []byte("two")}
	a.do("upload", args{"selector": "#one", "files": []args{first}})
	a.Expect("résumé.txt one")
	a.do("upload", args{"selector": "#pick", "files": []args{first, second}})
	a.Expect("résumé.txt one", "b.txt two")
	a.refused("upload", args{"files": []args{second}}, "has not asked for files")
	same(t, a.do("click", args{"selector": "#pick"}).Text("file_chooser"), "true")
	a.do("upload", args{"files": []args{second}})
	a.Expect("b.txt two")

	a.refused("upload", args{"selector": "#one", "files": []args{first, second}}, "only one file")
	a.refused("upload", args{"selector": "#text", "files": []args{first}}, "did not ask for files")
	a.Fails(surface.InvalidArgument, "chrome.page.upload", args{"selector": "#one", "files": []args{{"name": "..", "data": []byte("x")}}})
}

func (a agent) picture(in args) image.Image {
	a.t.Helper()
	picture, _, err := image.Decode(bytes.NewReader(a.do("screenshot", in).Get("file.data").Bytes()))
	if err != nil {
		a.t.Fatal(err)
	}
	return picture
}

func TestScreenshotsShowTheViewAnElementThePageAndRefs(t *testing.T) {
	a := visit(t, `<body style="margin:0;height:3000px;background:white">
		<a href="/" style="position:absolute;left:100px;top:100px;width:50px;height:50px"></a>
		<div id="red" style="position:absolute;left:30px;top:2000px;width:120px;height:80px;background:red"></div>`)
	tab := a.Browser().Current().ID
	a.OK("chrome.tab.open", nil) // It must work in the background too.
	pixel := func(p image.Image, x, y int, want color.RGBA) {
		t.Helper()
		if got := color.RGBAModel.Convert(p.At(x, y)); got != want {
			t.Errorf("the pixel at %d, %d of %v is %v, want %v", x, y, p.Bounds(), got, want)
		}
	}
	red, white, mark := color.RGBA{255, 0, 0, 255}, color.RGBA{255, 255, 255, 255}, color.RGBA{0xd6, 0, 0x6e, 255}
	pixel(a.picture(args{"tab_id": tab, "refs": true}), 125, 151, mark)
	pixel(a.picture(args{"tab_id": tab}), 125, 151, white)
	pixel(a.picture(args{"tab_id": tab, "full_page": true}), 40, 2010, red)
	element := a.picture(args{"tab_id": tab, "selector": "#red"})
	same(t, element.Bounds().Size().String(), "(120,80)")
	pixel(element, 0, 0, red)
	pixel(element, 119, 79, red)

	a.do("zoom", args{"tab_id": tab, "percent": 200})
	defer a.do("zoom", args{"tab_id": tab, "percent": 100})
	element = a.picture(args{"tab_id": tab, "selector": "#red"})
	pixel(element, 1, 1, red)
	pixel(element, 238, 158, red)
	same(t, a.do("click", args{"tab_id": tab, "selector": "a"}).Text("navigated"), "true")
}

func TestThePageIsSavedAsPDFAndArchive(t *testing.T) {
	a := visit(t, `<title>Receipt</title>Paid in full`)
	has(t, string(a.do("print_pdf", nil).Get("file.data").Bytes()), "%PDF-", "/Title (Receipt)", "%%EOF")
	has(t, string(a.do("save", nil).Get("file.data").Bytes()), "multipart/related", "Paid in full")
}
