package witness_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"

	"onlooker/witness"
)

// lastState is a Sink that keeps the title of the last page state.
type lastState struct {
	mu    sync.Mutex
	title string
}

func (s *lastState) Record(r witness.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.State != nil {
		s.title = r.State.Title
	}
}

func (*lastState) Password(_, _, _ string) {}
func (*lastState) Hidden(_, _ string)      {}

func Example() {
	ctx := context.Background()
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<title>Order 4817</title><p>Ready</p>")
	}))
	defer shop.Close()

	path, err := witness.Find("")
	if err != nil {
		log.Panic(err)
	}
	browser, err := witness.Launch(ctx, witness.LaunchOptions{Path: path, Headless: true, AllowHosts: []string{"127.0.0.1"}})
	if err != nil {
		log.Panic(err)
	}
	defer browser.Close()
	var seen lastState
	observer, err := witness.Observe(ctx, browser.URL, witness.ObserveOptions{Sink: &seen})
	if err != nil {
		log.Panic(err)
	}

	// A Driver stands in for the agent.
	tab, err := witness.Drive(browser.URL)
	if err != nil {
		log.Panic(err)
	}
	defer tab.Close()
	if err := tab.Visit(ctx, shop.URL); err != nil {
		log.Panic(err)
	}

	observer.Snapshot(ctx)
	observer.Close() // nothing is recorded after this
	fmt.Println(seen.title)
	// Output: Order 4817
}
