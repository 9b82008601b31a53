package driver

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/domdebugger"
	"github.com/chromedp/cdproto/runtime"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
)

// A survey finds what no script can see, and tells the page script: listeners, closed shadow roots and frames.

// What an element listens for. script/clickable.js has the same flags.
const (
	clicks = 1 << iota
	hovers
	drops
	everything
)

const (
	// manyTypes is how many listeners on one node make it a framework's root.
	manyTypes = 20
	// manyListeners is how many new nodes with listeners are worth sorting before they are handed over.
	manyListeners = 300
)

// These commands are cdproto's, with results cut down to what is needed: on a large page the rest is megabytes.
var (
	getListeners = cdp.Command[domdebugger.GetEventListenersParams, listenerList]{Method: domdebugger.CommandGetEventListeners}
	getMarkup    = cdp.Command[dom.GetOuterHTMLParams, markup]{Method: dom.CommandGetOuterHTML}
	getTree      = cdp.Command[dom.DescribeNodeParams, struct {
		Node treeNode `json:"node"`
	}]{Method: dom.CommandDescribeNode}
)

type listenerList struct {
	Listeners []struct {
		Type string            `json:"type"`
		Node cdp.BackendNodeID `json:"backendNodeId"`
	} `json:"listeners"`
}

type markup struct {
	Encoded jsontext.Value `json:"outerHTML"`
}

type treeNode struct {
	ID          cdp.BackendNodeID  `json:"backendNodeId"`
	Mode        cdp.ShadowRootType `json:"shadowRootType"`
	Children    []treeNode         `json:"children"`
	ShadowRoots []treeNode         `json:"shadowRoots"`
}

// findings are what a document's script has been told so far.
type findings struct {
	root      runtime.RemoteObjectID
	commit    int
	listeners map[cdp.BackendNodeID]int // nil before the first survey
	frames    map[cdp.FrameID]bool
	// size is the length of the document's markup, with which the cost of a survey grows.
	size int
}

func findingsOf(d *browser.Document) *findings { return browser.Attached[findings](&d.Attachments) }

// listening is a question about listeners that is under way.
type listening struct {
	document *browser.Document
	own      protocol.Reply[listenerList]
	// framed are the listeners in frames of the same process, which Chrome counts among the document's own.
	framed []protocol.Reply[listenerList]
}

func surveyListeners(ctx context.Context, d *browser.Document) (l listening, err error) {
	l.document = d
	if l.own, err = askListeners(ctx, d); err != nil {
		return l, err
	}
	for _, child := range d.Children() {
		if child.Session != d.Session {
			continue
		}
		if framed, err := askListeners(ctx, child); err == nil { // Otherwise the frame has gone, with its listeners.
			l.framed = append(l.framed, framed)
		}
	}
	return l, nil
}

func askListeners(ctx context.Context, d *browser.Document) (reply protocol.Reply[listenerList], err error) {
	if err := findRoot(ctx, d); err != nil {
		return reply, err
	}
	params := domdebugger.GetEventListenersParams{ObjectID: findingsOf(d).root, Depth: new(int64(-1)), Pierce: new(true)}
	return protocol.Send(d.Session, getListeners, params), nil
}

// findRoot gets a handle on the document's node. A new tab's first page can keep the world of the blank one before it.
func findRoot(ctx context.Context, d *browser.Document) error {
	known, commit := findingsOf(d), d.Tab.Commits()
	if known.root != "" && known.commit == commit {
		return nil
	}
	params := runtime.EvaluateParams{Expression: "document", UniqueContextID: d.World.UniqueID}
	root, err := protocol.Call(ctx, d.Session, runtime.Evaluate, params)
	if err != nil {
		return inDocument(d, err)
	}
	known.root, known.commit = root.Result.ObjectID, commit
	return nil
}

// finish tells the script which listeners are new or gone, and reports whether any were.
func (l listening) finish(ctx context.Context) (news bool, err error) {
	d, known := l.document, findingsOf(l.document)
	listed, err := l.own.Wait(ctx)
	if err != nil {
		return false, inDocument(d, err)
	}
	now := listed.flags()
	// A frame's node must not be resolved here: it would keep this document's prototypes, and be a stranger in its own.
	for _, reply := range l.framed {
		framed, _ := reply.Wait(ctx) // A frame that has gone has none.
		for _, listener := range framed.Listeners {
			delete(now, listener.Node)
		}
	}
	facts := map[cdp.BackendNodeID]any{}
	for node := range known.listeners {
		if now[node] == 0 {
			facts[node] = 0
		}
	}
	for node, flags := range now {
		if known.listeners[node] != flags {
			facts[node] = flags
		}
	}
	if len(facts) > manyListeners {
		err = dropControls(ctx, d, facts)
	}
	if err == nil {
		err = adopt(ctx, d, facts)
	}
	if err == nil {
		known.listeners = now
	}
	return len(facts) > 0, err
}

// dropControls leaves out the buttons, links and fields, which have refs whatever they listen for. Handing a node to the
// script is slow, so for many it pays to have Chrome list the listeners again, with one of ours on each control.
func dropControls(ctx context.Context, d *browser.Document, facts map[cdp.BackendNodeID]any) error {
	defer tell(d, "tagControls")
	if _, err := call[none](ctx, d, "tagControls", map[string]bool{"on": true}); err != nil {
		return err
	}
	reply, err := askListeners(ctx, d)
	if err != nil {
		return err
	}
	listed, err := reply.Wait(ctx)
	for _, listener := range listed.Listeners {
		if listener.Type == "ahcp" {
			delete(facts, listener.Node)
		}
	}
	return inDocument(d, err)
}

// askMarkup follows findRoot. The markup is a cheap way to count closed roots; the tree, which says where they are, is not.
func askMarkup(d *browser.Document) protocol.Reply[markup] {
	return protocol.Send(d.Session, getMarkup, dom.GetOuterHTMLParams{ObjectID: findingsOf(d).root, IncludeShadowDOM: new(true)})
}

// finishRoots hands the script the closed roots if there are more than it knows of, and reports whether there were.
func finishRoots(ctx context.Context, d *browser.Document, reply protocol.Reply[markup], known int) (news bool, err error) {
	page, err := reply.Wait(ctx)
	if err != nil {
		return false, inDocument(d, err)
	}
	findingsOf(d).size = len(page.Encoded)
	if bytes.Count(page.Encoded, []byte(`shadowrootmode=\"closed\"`)) <= known {
		return false, nil
	}
	return true, adoptClosedRoots(ctx, d)
}

func (l listenerList) flags() map[cdp.BackendNodeID]int {
	flags, types := map[cdp.BackendNodeID]int{}, map[cdp.BackendNodeID]int{}
	for _, listener := range l.Listeners {
		switch listener.Type {
		case "click", "dblclick", "auxclick", "contextmenu", "mousedown", "mouseup", "pointerdown", "pointerup":
			flags[listener.Node] |= clicks
		case "mouseenter", "mouseover", "pointerenter", "pointerover":
			flags[listener.Node] |= hovers
		case "drop":
			flags[listener.Node] |= drops
		}
		if types[listener.Node]++; types[listener.Node] > manyTypes {
			flags[listener.Node] |= everything
		}
	}
	return flags
}

func adoptClosedRoots(ctx context.Context, d *browser.Document) error {
	// Chrome cannot encode a reply that nests too deeply, so the tree is fetched in layers.
	const layer = 40
	roots := map[cdp.BackendNodeID]any{}
	pending := []dom.DescribeNodeParams{{ObjectID: findingsOf(d).root}}
	var collect func(n treeNode, depth int)
	collect = func(n treeNode, depth int) {
		if n.Mode == cdp.ShadowRootTypeClosed {
			roots[n.ID] = nil
		}
		if depth == layer-1 {
			pending = append(pending, dom.DescribeNodeParams{BackendNodeID: n.ID})
			return
		}
		for _, inner := range slices.Concat(n.ShadowRoots, n.Children) {
			collect(inner, depth+1)
		}
	}
	for i := 0; i < len(pending); i++ {
		params := pending[i]
		params.Depth, params.Pierce = new(int64(layer)), new(true)
		tree, err := protocol.Call(ctx, d.Session, getTree, params)
		if err != nil {
			return inDocument(d, err)
		}
		collect(tree.Node, 0)
	}
	return adopt(ctx, d, roots)
}

// surveyRoots finds the closed roots alone, which is all that a selector needs.
func surveyRoots(ctx context.Context, d *browser.Document) error {
	if err := findRoot(ctx, d); err != nil {
		return err
	}
	page := askMarkup(d)
	known, err := call[int](ctx, d, "closedRoots", none{})
	if err == nil {
		_, err = finishRoots(ctx, d, page, known)
	}
	return err
}

// adoptFrames tells a document's script which element holds which frame.
func adoptFrames(ctx context.Context, d *browser.Document) error {
	known := findingsOf(d)
	current := map[cdp.FrameID]bool{}
	owners := map[cdp.BackendNodeID]any{}
	for _, child := range d.Children() {
		if current[child.Frame] = true; known.frames[child.Frame] {
			continue
		}
		owner, err := protocol.Call(ctx, d.Session, dom.GetFrameOwner, dom.GetFrameOwnerParams{FrameID: child.Frame})
		if _, removed := protocol.Refusal(err); removed {
			continue
		} else if err != nil {
			return inDocument(d, err)
		}
		owners[owner.BackendNodeID] = child.Frame
	}
	err := adopt(ctx, d, owners)
	if err == nil {
		known.frames = current
	}
	return err
}

// adopt hands nodes to the script, each with a fact about it. See adopt in script/main.js.
func adopt(ctx context.Context, d *browser.Document, facts map[cdp.BackendNodeID]any) error {
	const group, batch = "ahcp-survey", 2000
	for nodes := range slices.Chunk(slices.Collect(maps.Keys(facts)), batch) {
		replies := make([]protocol.Reply[dom.ResolveNodeResult], len(nodes))
		for i, node := range nodes {
			params := dom.ResolveNodeParams{BackendNodeID: node, ObjectGroup: group, ExecutionContextID: d.World.ID}
			replies[i] = protocol.Send(d.Session, dom.ResolveNode, params)
		}
		arguments := []*runtime.CallArgument{{}}
		var told []any
		for i, reply := range replies {
			// A node that does not resolve has gone.
			if resolved, err := reply.Wait(ctx); err == nil && resolved.Object.ObjectID != "" {
				arguments, told = append(arguments, &runtime.CallArgument{ObjectID: resolved.Object.ObjectID}), append(told, facts[nodes[i]])
			}
		}
		encoded, err := json.Marshal(told)
		if err != nil {
			return err
		}
		arguments[0].Value = encoded
		err = protocol.Do(ctx, d.Session, runtime.CallFunctionOn,
			runtime.CallFunctionOnParams{FunctionDeclaration: "ahcp.adopt", UniqueContextID: d.World.UniqueID, Arguments: arguments})
		protocol.Post(d.Session, runtime.ReleaseObjectGroup, runtime.ReleaseObjectGroupParams{ObjectGroup: group})
		if err != nil {
			return inDocument(d, err)
		}
	}
	return nil
}
