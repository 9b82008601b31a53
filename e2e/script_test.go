package e2e

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

type order struct {
	Name     string         `json:"name" jsonschema_description:"Who orders."`
	Zip      string         `json:"zip,omitzero"`
	Count    int64          `json:"count,omitzero" jsonschema:"default=1"`
	Gift     bool           `json:"gift,omitzero"`
	Size     string         `json:"size,omitzero" jsonschema:"enum=small,enum=large"`
	Teas     []string       `json:"teas,omitempty"`
	Note     jsontext.Value `json:"note,omitzero"`
	Dotted   string         `json:"x.y,omitzero"`
	Receipts []surface.File `json:"receipts,omitempty"`
	Deliver  struct {
		Floor int    `json:"floor,omitzero"`
		Door  string `json:"door,omitzero"`
	} `json:"deliver,omitzero"`
}

// shop is the surface that the scripts call. Its order comes back as the executor got it, files fetched and stored anew.
func shop(t testing.TB) executorkit.Executor {
	place := func(ctx context.Context, call executorkit.Call, in order) (order, error) {
		for i, file := range in.Receipts {
			content, err := call.Open(ctx, file)
			if err == nil {
				in.Receipts[i], err = call.Save(ctx, in.Zip+file.Name, file.MediaType, content)
				content.Close()
			}
			if err != nil {
				return order{}, err
			}
		}
		return in, nil
	}
	brew := func(_ context.Context, call executorkit.Call, _ struct{}) (struct{}, error) {
		call.Progress(executorkit.Progress{Done: 1, Total: 2, Message: "boiling\x1b[2J"})
		call.Progress(executorkit.Progress{Done: 2, Total: 2, Message: "steeping"})
		return struct{}{}, nil
	}
	executor, err := executorkit.New(executorkit.Surface{
		Software: "Shop", Vendor: "ahcp",
		Commands: []executorkit.Command{
			executorkit.Define(executorkit.Spec{ID: "shop.order.place", Title: "Place an order", HumanPath: "Basket → Buy", Sensitivity: surface.Low}, place),
			executorkit.Define(executorkit.Spec{ID: "shop.tea.brew", Title: "Brew \x1b]0;owned\x07tea", HumanPath: "Kettle", Sensitivity: surface.Low}, brew),
		},
		Tasks: []surface.ParityTask{{ID: "order", Title: "Order", Steps: []surface.Step{
			{Command: "shop.order.place", Args: []byte(`{"name":"A & B","zip":"10115","count":2,"teas":["green"]}`), Expect: "output.count == 2"},
		}}},
	})
	must(t, err)
	return executor
}

func TestScripts(t *testing.T) {
	h := meshtest.Start(t, mesh.Config{Executors: []executorkit.Executor{shop(t)}})
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("AGENTX_HOME", string(h.Config.Home))
			return os.WriteFile(env.WorkDir+"/large.txt", []byte(strings.Repeat("large\n", 400_000)), 0o600)
		},
	})
}
