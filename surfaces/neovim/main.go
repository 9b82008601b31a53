// Neovim serves the editor of that name as a surface, on the Go SDK. Each session has an editor of its own, which keeps its
// buffers, cursor and undo history from call to call, and a folder for its files.
//
//	AHCP_ADDR=127.0.0.1:7421 AHCP_TOKEN=… go run ./surfaces/neovim -dir FOLDER
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/ahcp-mesh/ahcp/executorkit"
)

func main() {
	dir := flag.String("dir", "", "the folder that holds each session's files")
	flag.Parse()
	if err := run(*dir); err != nil {
		log.Fatal(err)
	}
}

func run(dir string) error {
	if dir == "" {
		return errors.New("give -dir, the folder that holds each session's files")
	}
	program, lookErr := exec.LookPath("nvim")
	dir, err := filepath.Abs(dir)
	if err := errors.Join(lookErr, err); err != nil {
		return err
	}
	all := &editors{program: program, dir: dir, bySession: map[executorkit.Session]*editor{}}
	executor, err := executorkit.New(neovim(all))
	if err != nil {
		return err
	}
	executor.EndSession = all.end
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return executorkit.Serve(ctx, executorkit.Config{Ready: func(name string) { log.Println("serving", name) }}, executor)
}
