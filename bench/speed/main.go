// Command speed measures the built onlooker beside its peers, on loopback, and prints a Markdown table.
// It is a module of its own so that no peer is a dependency of the product. bench/run builds and runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// A bench is one run: its settings, its scratch folder and the origin that takes its load.
type bench struct {
	onlooker           string
	rounds             int
	scale              float64
	burst, soak        time.Duration
	agent, app, policy string

	scratch string
	origin  *origin
}

func main() {
	log.SetFlags(log.Ltime)
	var b bench
	rows := flag.String("rows", "1,2,3,4,5,6,7", "the rows to measure")
	peer := flag.String("serve", "", "be this peer, martian or goproxy, with the port and the CA's file as arguments")
	flag.StringVar(&b.onlooker, "onlooker", "onlooker", "the binary to measure")
	flag.IntVar(&b.rounds, "rounds", 3, "interleaved rounds, of which the median is shown")
	flag.Float64Var(&b.scale, "scale", 1, "multiplies the requests and history of rows 3, 6 and 7; 0.01 for a quick try")
	flag.DurationVar(&b.burst, "burst", 600*time.Millisecond, "how long each proxy is loaded in a round of rows 1 and 2")
	flag.DurationVar(&b.soak, "soak", 90*time.Second, "the longest that row 3 goes on past its first tenth")
	flag.StringVar(&b.agent, "agent", "", "shell `COMMAND` for rows 4 and 5: a playwright-core agent that connects to "+
		"$ONLOOKER_CDP_URL, works at $BASE and closes the browser (default: the Request Desk's)")
	flag.StringVar(&b.app, "app", "",
		"shell `COMMAND` that serves the agent's application on 127.0.0.1:$PORT, with its data in the empty $DIR")
	flag.StringVar(&b.policy, "policy", "", "the agent's policy `FILE`, whose ${base} is the application")
	flag.Parse()
	if *peer != "" {
		log.Fatal(servePeer(*peer, flag.Arg(0), flag.Arg(1)))
	}
	if err := b.run(*rows); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(wanted string) (err error) {
	switch {
	case runtime.GOOS != "linux":
		return errors.New("CPU time and memory are read from /proc, so this needs Linux")
	case b.rounds < 1, b.scale <= 0, b.burst <= 0, b.soak <= 0:
		return errors.New("-rounds, -scale, -burst and -soak must be above 0")
	case wanted == "" || strings.Trim(wanted, "1234567,") != "":
		return errors.New("-rows takes numbers from 1 to 7, such as 1,2,6")
	case (b.agent == "") != (b.app == "") || (b.agent == "") != (b.policy == ""):
		return errors.New("-agent, -app and -policy go together")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.scratch, err = os.MkdirTemp("", "speed")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.scratch) }()
	b.origin, err = serveOrigin(b.scratch)
	if err != nil {
		return err
	}
	defer b.origin.Close()

	var table []row
	for _, m := range []struct {
		rows    string
		measure func(context.Context) ([]row, error)
	}{
		{"1", b.smallRequests},
		{"2", b.largeResponses},
		{"3", b.memory},
		{"45", b.browserTask},
		{"6", b.judging},
		{"7", b.olderHistory},
	} {
		if !strings.ContainsAny(wanted, m.rows) || ctx.Err() != nil {
			continue
		}
		start := time.Now()
		rows, failure := m.measure(ctx)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("row %c: %w", m.rows[0], failure))
		}
		log.Printf("row %c took %.0f s", m.rows[0], time.Since(start).Seconds())
		table = append(table, rows...)
	}
	printTable(table, b.rounds)
	return errors.Join(err, ctx.Err())
}

func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }
