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

// manyTypes is how many kinds of event make a listener a framework's root.
const manyTypes = 20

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

// survey is one that has been asked for. A read can follow it at once, and is repeated only if it finds news.
type survey struct {
	document  *browser.Document
	listeners protocol.Reply[listenerList]
	markup    protocol.Reply[markup]
	// framed are the listeners in frames of the same process, which Chrome counts among the document's own.
	framed []protocol.Reply[listenerList]
}

func beginSurvey(ctx context.Context, d *browser.Document) (s survey, err error) {
	s.document = d
	if s.listeners, err = askListeners(ctx, d); err != nil {
		return s, err
	}
	s.markup = protocol.Send(d.Session, getMarkup, dom.GetOuterHTMLParams{ObjectID: findingsOf(d).root, IncludeShadowDOM: new(true)})
	for _, child := range d.Children() {
		if child.Session != d.Session {
			continue
		}
		if framed, err := askListeners(ctx, child); err == nil { // Otherwise the frame has gone, with its listeners.
			s.framed = append(s.framed, framed)
		}
	}
	return s, nil
}

func askListeners(ctx context.Context, d *browser.Document) (reply protocol.Reply[listenerList], err error) {
	known := findingsOf(d)
	if commit := d.Tab.Commits(); known.root == "" || known.commit != commit {
		params := runtime.EvaluateParams{Expression: "document", UniqueContextID: d.World.UniqueID}
		root, err := protocol.Call(ctx, d.Session, runtime.Evaluate, params)
		if err != nil {
			return reply, inDocument(d, err)
		}
		known.root, known.commit = root.Result.ObjectID, commit
	}
	params := domdebugger.GetEventListenersParams{ObjectID: known.root, Depth: new(int64(-1)), Pierce: new(true)}
	return protocol.Send(d.Session, getListeners, params), nil
}

// finish tells the script what is new, given how many closed roots it knows of, and reports whether anything was.
func (s survey) finish(ctx context.Context, knownRoots int) (news bool, err error) {
	d, known := s.document, findingsOf(s.document)
	listed, err := s.listeners.Wait(ctx)
	if err != nil {
		return false, inDocument(d, err)
	}
	page, err := s.markup.Wait(ctx)
	if err != nil {
		return false, inDocument(d, err)
	}
	known.size = len(page.Encoded)

	now := listed.flags()
	// A frame's node must not be resolved here: it would keep this document's prototypes, and be a stranger in its own.
	for _, reply := range s.framed {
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
	if err := adopt(ctx, d, facts); err != nil {
		return false, err
	}
	known.listeners = now
	// The markup is a cheap way to count closed roots. The tree, which says where they are, is not cheap.
	if bytes.Count(page.Encoded, []byte(`shadowrootmode=\"closed\"`)) > knownRoots {
		return true, adoptClosedRoots(ctx, d)
	}
	return len(facts) > 0, nil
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

// surveyNow is a whole survey, for when there is no read to overlap it with.
func surveyNow(ctx context.Context, d *browser.Document) error {
	s, err := beginSurvey(ctx, d)
	if err != nil {
		return err
	}
	knownRoots, err := call[int](ctx, d, "closedRoots", none{})
	if err == nil {
		_, err = s.finish(ctx, knownRoots)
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
			replies[i] = protocol.Send(d.Session, dom.ResolveNode, dom.ResolveNodeParams{BackendNodeID: node, ObjectGroup: group, ExecutionContextID: d.World.ID})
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
