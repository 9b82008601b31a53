// Gateway measures the call path against a bare MCP echo server, in one run, on real processes and default settings.
//
//	go run ./bench/gateway [-seconds 3] [-rounds 3] [-only NAME]
//	go run ./bench/gateway -scale
//
// Every reply is checked. The rows take turns, round after round, so that a change in the machine's speed falls on all alike.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

const manyConnections = 32

// row is one way to make a call.
type row struct {
	name string
	// target is the share of the baseline's rate that the row is meant to reach.
	target float64
	// connect opens one connection.
	connect func() (caller, error)

	rates   []float64
	medians []time.Duration
	tails   []time.Duration
}

func main() {
	seconds := flag.Float64("seconds", 3, "how long each row runs in each round")
	rounds := flag.Int("rounds", 3, "how many rounds; the median is reported")
	only := flag.String("only", "", "run only the baseline and the rows whose names contain this")
	baseline := flag.Bool("baseline", false, "be the bare MCP echo server")
	scale := flag.Bool("scale", false, "measure a large catalog and a long audit trail instead")
	flag.Parse()
	if *scale {
		if err := measureScale(); err != nil {
			log.Fatal(err)
		}
		return
	}
	if *baseline {
		log.Fatal(serveBaseline())
	}
	if err := run(time.Duration(*seconds*float64(time.Second)), *rounds, *only); err != nil {
		log.Fatal(err)
	}
}

func run(duration time.Duration, rounds int, only string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	rig, err := startRig(ctx)
	if err != nil {
		return err
	}
	defer rig.close()

	baseline := &row{name: "Bare MCP echo server", connect: func() (caller, error) { return dialMCP(rig.baseline, "", "echo") }}
	rows := slices.DeleteFunc([]*row{
		{name: "MCP → the same server, through the MCP adapter", target: 0.22, connect: func() (caller, error) {
			return dialMCP(rig.host.HTTP, rig.token, "bare_echo")
		}},
		{name: "MCP → echo.say", target: 0.30, connect: func() (caller, error) { return dialMCP(rig.host.HTTP, rig.token, "echo_say") }},
		{name: "HTTP → echo.say", target: 0.45, connect: func() (caller, error) { return dialHTTP(rig.host.HTTP, rig.token, "echo.say") }},
		{name: "gRPC → echo.say", target: 0.60, connect: grpcDialer(rig.host.GRPC, rig.token, "echo.say")},
		{name: "HTTP → echo.write", target: 0.15, connect: func() (caller, error) { return dialHTTP(rig.host.HTTP, rig.token, "echo.write") }},
	}, func(r *row) bool { return !strings.Contains(r.name, only) })
	rows = append([]*row{baseline}, rows...)
	for range rounds {
		for _, r := range rows {
			if err := r.measure(ctx, duration); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
		}
	}
	oneShot, err := rig.oneShot()
	if err != nil {
		return err
	}
	report(rows)
	fmt.Printf("\nIdle host: ready in %s on its first start, %s resident. One-shot `ahcp call`: %s. %d cores, %s.\n",
		milliseconds(rig.readyIn), rig.idleMemory, milliseconds(oneShot), runtime.NumCPU(), runtime.Version())
	return nil
}

func (r *row) measure(ctx context.Context, duration time.Duration) error {
	many, err := load(ctx, r.connect, manyConnections, duration)
	if err != nil {
		return err
	}
	one, err := load(ctx, r.connect, 1, duration/3)
	if err != nil {
		return err
	}
	r.rates = append(r.rates, float64(len(many))/duration.Seconds())
	r.medians, r.tails = append(r.medians, percentile(one, 50)), append(r.tails, percentile(many, 99))
	return nil
}

func report(rows []*row) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer w.Flush()
	fmt.Fprintf(w, "\tcalls/s at %d\tshare\ttarget\tp99 at %[1]d\tmedian at 1\t× baseline\n", manyConnections)
	for _, r := range rows {
		rate, median := percentile(r.rates, 50), percentile(r.medians, 50)
		target := ""
		if r.target > 0 {
			target = fmt.Sprintf("≥ %.2f", r.target)
		}
		fmt.Fprintf(w, "%s\t%.0f\t%.2f\t%s\t%s\t%s\t%.1f\n", r.name, rate, rate/percentile(rows[0].rates, 50), target,
			milliseconds(percentile(r.tails, 50)), milliseconds(median), float64(median)/float64(percentile(rows[0].medians, 50)))
	}
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

func percentile[T float64 | time.Duration](samples []T, p int) T {
	return slices.Sorted(slices.Values(samples))[len(samples)*p/100]
}
