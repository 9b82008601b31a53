package main

import (
	"bufio"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/surface"
)

// maxEditors bounds the processes. None is ended to make room, since it may hold work that is not saved.
const maxEditors = 64

// scriptName is in a session's folder until the session is closed. Found without an editor, it shows that one was lost.
const scriptName = "server.lua"

//go:embed server.lua
var server []byte

// editors holds the editor of each session.
type editors struct {
	program, dir string

	mu        sync.Mutex
	bySession map[executorkit.Session]*editor
}

// editor is one process, which takes a line of JSON and gives one. It ends when its requests do, so also with this process.
type editor struct {
	// turn admits one call at a time.
	turn     chan struct{}
	kill     func()
	exited   chan struct{}
	requests *os.File
	replies  *bufio.Reader
}

func (all *editors) folder(session executorkit.Session) string {
	return filepath.Join(all.dir, fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q%q", session.Agent, session.Name))))
}

func (all *editors) of(session executorkit.Session) (*editor, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if e := all.bySession[session]; e != nil {
		select {
		case <-e.exited:
			delete(all.bySession, session)
		default:
			return e, nil
		}
	}
	if os.Remove(filepath.Join(all.folder(session), scriptName)) == nil {
		return nil, surface.Errorf(surface.SessionLost,
			"the editor has ended, and what was not saved is gone. Nothing ran; the next call starts another")
	} else if len(all.bySession) >= maxEditors {
		return nil, surface.Errorf(surface.Unavailable, "%d editors are open already: close a session", maxEditors)
	}
	e, err := start(all.program, all.folder(session))
	if err == nil {
		all.bySession[session] = e
	}
	return e, executorkit.Refuse(err)
}

func start(program, folder string) (*editor, error) {
	work, script := filepath.Join(folder, "work"), filepath.Join(folder, scriptName)
	theirRequests, requests, requestsErr := os.Pipe()
	replies, theirReplies, repliesErr := os.Pipe()
	defer theirRequests.Close()
	defer theirReplies.Close()
	cmd := exec.Command(program, "--clean", "--noplugin", "-n", "-l", script)
	cmd.Dir, cmd.ExtraFiles = work, []*os.File{theirRequests, theirReplies}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + folder, "LANG=C.UTF-8"}
	err := errors.Join(requestsErr, repliesErr, os.MkdirAll(work, 0o700), os.WriteFile(script, server, 0o600))
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, requests.Close(), replies.Close())
	}
	e := &editor{turn: make(chan struct{}, 1), exited: make(chan struct{}), requests: requests, replies: bufio.NewReader(replies)}
	e.kill = func() {
		_ = cmd.Process.Kill() // It may have ended already.
		<-e.exited
	}
	go func() {
		defer close(e.exited)
		_ = errors.Join(cmd.Wait(), requests.Close(), replies.Close()) // However it ended, the session is lost.
	}()
	return e, nil
}

func (all *editors) end(_ context.Context, session executorkit.Session, erase bool) error {
	all.mu.Lock()
	e := all.bySession[session]
	delete(all.bySession, session)
	all.mu.Unlock()
	if e != nil {
		e.kill()
	}
	if erase {
		return os.RemoveAll(all.folder(session))
	}
	return os.RemoveAll(filepath.Join(all.folder(session), scriptName))
}

// ask runs one function of server.lua. An editor that does not answer in time cannot be interrupted, so it is ended.
func (e *editor) ask(ctx context.Context, function string, in, out any) error {
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return executorkit.Refuse(ctx.Err())
	}
	defer context.AfterFunc(ctx, e.kill)()
	request, err := json.Marshal([]any{function, in})
	if err != nil {
		return err
	}
	_, _ = e.requests.Write(append(request, '\n')) // If it fails, so does reading.
	line, err := e.replies.ReadBytes('\n')
	if err != nil {
		if e.kill(); ctx.Err() != nil {
			return ctx.Err()
		}
		return surface.Errorf(surface.CommandFailed, "the editor ended during the call")
	}
	reply := struct {
		Output any    `json:"output"`
		Error  string `json:"error"`
	}{Output: out}
	if err := json.Unmarshal(line, &reply, jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	} else if reply.Error != "" {
		return surface.Errorf(surface.CommandFailed, "%s", reply.Error)
	}
	return nil
}
