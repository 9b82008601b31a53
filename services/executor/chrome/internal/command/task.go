package command

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/netguard"
	"github.com/ahcp-mesh/ahcp/surface"
)

// DemoSite is where parity tasks run, offline.
const DemoSite = "http://" + netguard.DemoHost

// Task makes a parity task. It covers the features of its steps' commands, and must pass whatever ran before it.
func Task(id, title string, steps ...surface.Step) surface.ParityTask {
	return surface.ParityTask{ID: id, Title: title, Steps: steps}
}

// Step calls a command with JSON arguments. expect is CEL over output and steps, or empty.
func Step(id, args, expect string) surface.Step {
	return surface.Step{Command: id, Args: jsontext.Value(args), Expect: expect}
}

// Saved makes a step's output available to later ones as steps.NAME.
func Saved(name string, step surface.Step) surface.Step {
	step.SaveAs = name
	return step
}

// Visit opens a page of the demo site.
func Visit(path string) surface.Step {
	return Step("chrome.nav.open_url", `{"url":"`+DemoSite+path+`"}`, "output.status == 200")
}

// Shows expects the page's visible text to hold some words, which contain no apostrophe.
func Shows(words string) surface.Step {
	return Step("chrome.page.read_text", `{}`, "output.text.contains('"+words+"')")
}
