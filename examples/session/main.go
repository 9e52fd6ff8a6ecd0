// Session shows onlooker as a Go library: it starts a session, does a task, finishes the session and
// checks the receipt. It needs no browser, since its agent is an HTTP client behind the proxy.
//
//	go run ./examples/session
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"sync/atomic"

	"onlooker/daemon"
	"onlooker/receipts"
)

const config = `
[proxy]
allow_hosts = ["127.0.0.1"]

[browser]
launch = false
`

const policy = `
task = "Mark order 4817 ready"
origin = "${base}"

[request.save]
match = "POST /orders/4817/ready"
count = 1

[readback.order]
get = "/orders/4817"
before.json.ready = false
json.ready = true
`

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	shop := httptest.NewServer(shopHandler())
	defer shop.Close()

	// A daemon of our own, in a throwaway home. daemon.FindHome and daemon.Dial reach the user's instead.
	dir, err := os.MkdirTemp("", "onlooker")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	home, err := daemon.HomeAt(dir)
	if err != nil {
		return err
	}
	if err := os.WriteFile(home.ConfigFile(), []byte(config), 0o600); err != nil {
		return err
	}
	host, err := daemon.Start(home, daemon.Options{})
	if err != nil {
		return err
	}
	defer host.Close()

	client := host.Client()
	started, err := client.Start(ctx, daemon.Terms{
		Policy:     []byte(policy),
		PolicyName: "order.toml",
		Vars:       map[string]string{"base": shop.URL},
	})
	if err != nil {
		return err
	}
	if err := markReady(started.ProxyURL, shop.URL); err != nil {
		return err
	}
	outcome, err := client.Finish(ctx, daemon.Judging{Session: started.Session, Claim: "The order is ready."})
	if err != nil {
		return err
	}

	// Checking needs only the file. To accept only certain signers, pass their key IDs as further arguments.
	receipt, err := receipts.CheckFile(outcome.Receipt)
	if err != nil {
		return err
	}
	fmt.Printf("%s: %s\n", receipt.Result.Task, receipt.Result.Verdict)
	for _, check := range receipt.Result.Checks {
		fmt.Printf("  %s: %s\n", check.Name, check.Verdict)
	}
	return nil
}

// markReady plays the agent. An agent with a browser would connect to the session's CDPURL.
func markReady(proxyURL, shop string) error {
	proxy, err := url.Parse(proxyURL)
	if err != nil {
		return err
	}
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}
	defer client.CloseIdleConnections()
	response, err := client.Post(shop+"/orders/4817/ready", "", nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func shopHandler() http.Handler {
	var ready atomic.Bool
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders/4817/ready", func(http.ResponseWriter, *http.Request) { ready.Store(true) })
	mux.HandleFunc("GET /orders/4817", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"ready": %t}`, ready.Load())
	})
	return mux
}
