package daemon_test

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
)

// A daemon without a browser witnesses an HTTP client through its proxy, and reads the record back itself.
func Example() {
	var ready atomic.Bool
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			ready.Store(true)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"ready": %t}`, ready.Load())
	}))
	defer app.Close()

	dir := must(os.MkdirTemp("", "onlooker"))
	defer os.RemoveAll(dir) //nolint:errcheck // it is a temporary folder
	home := must(daemon.HomeAt(dir))
	config := "[proxy]\nallow_hosts = ['127.0.0.1']\n[browser]\nlaunch = false\n"
	if err := daemon.WriteFile(home.ConfigFile(), []byte(config)); err != nil {
		log.Panic(err)
	}
	host := must(daemon.Start(home, daemon.Options{}))
	defer host.Close()

	ctx, client := context.Background(), host.Client()
	started := must(client.Start(ctx, daemon.Terms{PolicyName: "order.toml", Policy: fmt.Appendf(nil, `
		task = "Mark the order ready"
		origin = %q

		[request.save]
		match = "POST /order"

		[readback.order]
		get = "/order"
		json.ready = true
	`, app.URL)}))

	// The agent does its work through the session's proxy.
	agent := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(must(url.Parse(started.ProxyURL)))}}
	response, err := agent.Do(must(http.NewRequestWithContext(ctx, http.MethodPost, app.URL+"/order", nil)))
	if err != nil {
		log.Panic(err)
	}
	defer response.Body.Close()

	outcome := must(client.Finish(ctx, daemon.Judging{}))
	fmt.Println(outcome.Verdict)
	// Output: verified
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
