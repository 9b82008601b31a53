package main

import (
	"context"
	"path/filepath"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/surface"
)

// state is where the editor stands after a command.
type state struct {
	Path      string `json:"path"`
	Modified  bool   `json:"modified"`
	LineCount int    `json:"line_count"`
	Line      int    `json:"line"`
	Column    int    `json:"column"`
}

type stateAndText struct {
	state
	Text string `json:"text"`
}

type file struct {
	Path string `json:"path" jsonschema:"minLength=1" jsonschema_description:"A path in the session's folder. The file need not exist."`
}

type span struct {
	First *int `json:"first,omitzero" jsonschema:"minimum=1" jsonschema_description:"The first line, from 1. The default is 1."`
	Last  *int `json:"last,omitzero" jsonschema:"minimum=0" jsonschema_description:"The last line. The default is the buffer's last."`
}

type edit struct {
	span
	Text string `json:"text"`
}

type search struct {
	Pattern string `json:"pattern" jsonschema:"minLength=1" jsonschema_description:"A Vim pattern, matched within each line."`
}

type matches struct {
	Matches []struct {
		Line int    `json:"line"`
		Text string `json:"text"`
	} `json:"matches"`
}

type replace struct {
	search
	Replacement string `json:"replacement" jsonschema_description:"As in :substitute, where & is the match."`
}

type buffers struct {
	Buffers []struct {
		Path     string `json:"path"`
		Modified bool   `json:"modified"`
	} `json:"buffers"`
}

type undo struct {
	Redo bool `json:"redo,omitzero"`
}

type closing struct {
	Discard bool `json:"discard,omitzero" jsonschema_description:"Close it even if it has changes that are not saved."`
}

type keys struct {
	Keys string `json:"keys" jsonschema_description:"Keys as a mapping writes them, from Normal mode: ggcwHello<Esc>."`
}

type ex struct {
	Command string `json:"command"`
}

// bind makes a command of a function of server.lua.
func bind[In, Out any](all *editors, function string, spec executorkit.Spec) executorkit.Command {
	spec.Errors = []surface.Code{surface.CommandFailed, surface.SessionLost}
	return executorkit.Define(spec, func(ctx context.Context, call executorkit.Call, in In) (out Out, err error) {
		if f, opens := any(in).(file); opens && !filepath.IsLocal(f.Path) {
			return out, executorkit.Refuse(surface.Errorf(surface.InvalidArgument, "/path must stay inside the session's folder"))
		}
		e, err := all.of(call.Session)
		if err == nil {
			err = e.ask(ctx, function, in, &out)
		}
		return out, err
	})
}

func neovim(all *editors) executorkit.Surface {
	spec := func(id, title, humanPath string, sensitivity surface.Sensitivity, sideEffects ...string) executorkit.Spec {
		return executorkit.Spec{ID: "nvim." + id, Title: title, HumanPath: humanPath, Sensitivity: sensitivity, SideEffects: sideEffects}
	}
	return executorkit.Surface{
		Software: "Neovim",
		Vendor:   "ahcp",
		Commands: []executorkit.Command{
			bind[file, state](all, "open", spec("buffer.open", "Open a file, or go to its buffer", ":edit", surface.Low, "editor")),
			bind[span, stateAndText](all, "read", spec("buffer.read", "Read lines of the buffer", "Look at the window", surface.Low)),
			bind[edit, state](all, "edit",
				spec("buffer.edit", "Replace lines; with last before first, insert", "c, o, d", surface.Operator, "editor")),
			bind[search, matches](all, "search", spec("buffer.search", "Find matches, and go to the first", "/", surface.Low, "editor")),
			bind[replace, state](all, "replace", spec("buffer.replace", "Replace every match", ":%s", surface.Operator, "editor")),
			bind[undo, state](all, "undo", spec("buffer.undo", "Undo or redo one call's change", "u, Ctrl-R", surface.Operator, "editor")),
			bind[struct{}, state](all, "save", spec("buffer.save", "Save the buffer", ":write", surface.Operator, "filesystem")),
			bind[struct{}, buffers](all, "list", spec("buffer.list", "List the open files", ":ls", surface.Low)),
			bind[closing, state](all, "close", spec("buffer.close", "Close the buffer", ":bwipeout", surface.Operator, "editor")),
			// These two reach all that a person can, the shell included.
			bind[keys, state](all, "keys", spec("keys.type", "Type any keys", "The keyboard", surface.High, "editor", "system")),
			bind[ex, stateAndText](all, "ex", spec("command.run", "Run any Ex command", ":", surface.High, "editor", "system")),
		},
		Tasks: tasks(),
		OutOfScope: []surface.Exclusion{
			{Title: "The screen: colours, the mouse and prompts", Reason: "The editor runs without a user interface."},
			{Title: "The user's plugins and settings", Reason: "Each session starts clean, so that opening a file runs nothing."},
		},
	}
}

func tasks() []surface.ParityTask {
	step := func(command, args, expect string) surface.Step {
		return surface.Step{Command: "nvim." + command, Args: []byte(args), Expect: expect}
	}
	holds := func(text string) surface.Step { return step("buffer.read", `{}`, "output.text == '"+text+"'") }
	return []surface.ParityTask{{
		ID: "edit-and-save", Title: "Write a file, change it, undo, save, and open it again",
		Steps: []surface.Step{
			step("buffer.open", `{"path": "notes/list|one.txt"}`, ""),
			step("buffer.edit", `{"text": "green tea\nblack tea"}`, "output.modified && output.line_count == 2"),
			step("buffer.edit", `{"first": 1, "last": 0, "text": "water"}`, ""),
			step("buffer.search", `{"pattern": "b\\w\\+"}`, "output.matches == [{'line': 3, 'text': 'black'}]"),
			step("buffer.replace", `{"pattern": "tea", "replacement": "&s"}`, ""),
			holds(`water\ngreen teas\nblack teas`),
			step("buffer.undo", `{}`, ""),
			{Command: "nvim.buffer.close", ExpectCode: surface.CommandFailed},
			step("buffer.save", `{}`, "!output.modified"),
			step("buffer.list", `{}`, "output.buffers == [{'path': 'notes/list|one.txt', 'modified': false}]"),
			step("buffer.close", `{}`, ""),
			step("buffer.list", `{}`, "output.buffers == []"),
			step("buffer.open", `{"path": "notes/list|one.txt"}`, ""),
			holds(`water\ngreen tea\nblack tea`),
		},
	}, {
		ID: "keys", Title: "Record a macro, play it in a later call, and sort the lines",
		Steps: []surface.Step{
			step("buffer.open", `{"path": "macro.txt"}`, ""),
			step("keys.type", `{"keys": "ib<CR>a<Esc>ggqqA!<Esc>jq"}`, "output.line == 2"),
			step("keys.type", `{"keys": "@q"}`, ""),
			step("command.run", `{"command": "sort | echo line('$')"}`, "output.text == '2'"),
			holds(`a!\nb!`),
		},
	}}
}
