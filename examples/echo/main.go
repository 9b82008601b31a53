// Echo is the smallest executor: two commands that return their text.
//
//	AHCP_ADDR=127.0.0.1:7421 AHCP_TOKEN=… go run ./examples/echo
//	ahcp call echo.say --args '{"text":"hello"}'
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/surface"
)

type message struct {
	Text string `json:"text" jsonschema_description:"Any text."`
}

func echo(_ context.Context, _ executorkit.Call, in message) (message, error) {
	return in, nil
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	executor, err := executorkit.New(executorkit.Surface{
		Software: "Echo",
		Vendor:   "ahcp",
		Commands: []executorkit.Command{
			executorkit.Define(executorkit.Spec{
				ID:          "echo.say",
				Title:       "Say some text",
				HumanPath:   "Type the text, and read it",
				Sensitivity: surface.Low,
			}, echo),
			executorkit.Define(executorkit.Spec{
				ID:          "echo.write",
				Title:       "Say some text, at most once for each call id",
				HumanPath:   "Type the text, and send it",
				SideEffects: []string{"output"},
				Sensitivity: surface.Low,
			}, echo),
		},
		Tasks: []surface.ParityTask{{
			ID:    "echo",
			Title: "Get the same text back",
			Steps: []surface.Step{
				{Command: "echo.say", Args: []byte(`{"text":"one"}`), Expect: `output.text == "one"`},
				{Command: "echo.write", Args: []byte(`{"text":"two"}`), Expect: `output.text == "two"`},
			},
		}},
	})
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return executorkit.Serve(ctx, executorkit.Config{Ready: func(name string) { log.Println("serving", name) }}, executor)
}
