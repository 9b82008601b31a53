// Command browser times browser operations through `ahcp mcp` beside three other agent browsers, on the same Chrome,
// and checks that each took effect. It prints a Markdown table of medians.
//
// Run it from the repository's root, on Debian: it installs the peers from npm and the Python manual from apt, under .tools/.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
)

// targets gives, for each row in order, how many times better than the best peer ahcp means to be.
var targets = []struct {
	row   string
	ratio float64
}{
	{rowClick, 2}, {rowFill, 2}, {rowEvaluate, 2}, {rowReadForm, 2}, {rowReadManual, 5}, {rowReadTable, 5}, {rowTask, 1.4},
	{rowNavigate, 1}, {rowScreenshot, 1}, {rowColdStart, 1}, {rowManualSize, 2}, {rowToolsSize, 2}, {rowMemory, 2},
}

func main() {
	only := flag.String("only", "", "measure only the peers whose name holds this `text`, beside ahcp")
	flag.Parse()
	if err := compare(*only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func compare(only string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	r, err := setUp(ctx)
	if err != nil {
		return err
	}
	defer os.RemoveAll(r.scratch)
	defer r.site.Close()

	var names []string
	var columns []map[string]float64
	for i, e := range r.entrants() {
		if i > 0 && !strings.Contains(e.name, only) {
			continue
		}
		fmt.Fprintln(os.Stderr, "measuring", e.name)
		figures, err := r.run(ctx, e)
		if err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
		names, columns = append(names, e.name), append(columns, figures)
	}
	printTable(names, columns)
	return nil
}

func printTable(names []string, columns []map[string]float64) {
	fmt.Printf("| | %s | Best peer ÷ ahcp | Target |\n|---%s|\n", strings.Join(names, " | "), strings.Repeat("|--:", len(names)+2))
	for _, target := range targets {
		var figures []float64
		fmt.Print("| ", target.row)
		for _, column := range columns {
			figures = append(figures, column[target.row])
			fmt.Printf(" | %.1f", column[target.row])
		}
		if len(figures) == 1 {
			fmt.Printf(" | | %g |\n", target.ratio)
			continue
		}
		ratio, verdict := slices.Min(figures[1:])/figures[0], "met"
		if ratio < target.ratio {
			verdict = "missed"
		}
		fmt.Printf(" | %.2f | %g, %s |\n", ratio, target.ratio, verdict)
	}
}
