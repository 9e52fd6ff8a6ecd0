package catch

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

// frontDriver runs ChromeDriver on a port of its own, and serves the port that was meant for it. ChromeDriver
// starts the browser itself, out of the hooks' reach, so each new session is made to name the stand-in.
func frontDriver(program string, arguments []string, port string) error {
	spare, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	behind := spare.Addr().(*net.TCPAddr)
	_ = spare.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	driver := exec.CommandContext(ctx, program, append(arguments, "--port="+strconv.Itoa(behind.Port))...)
	driver.Stdout, driver.Stderr = os.Stdout, os.Stderr
	if err := driver.Start(); err != nil {
		return err
	}
	go func() {
		defer stop()
		complain(serveDriver(ctx, net.JoinHostPort("127.0.0.1", port), behind.String()))
	}()
	if err := driver.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func serveDriver(ctx context.Context, address, driver string) error {
	// Selenium takes an open port to mean that the driver is ready.
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", driver); err == nil {
			_ = conn.Close()
			break
		}
	}
	forward := &httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		ErrorLog:  log.New(io.Discard, "", 0),
		// The Host header stays, because the driver refuses web pages by it.
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", driver
			if r.In.Method == http.MethodPost && r.In.URL.Path == "/session" {
				body, _ := io.ReadAll(r.In.Body) // the driver refuses one that was cut short
				body = nameStandIn(body, os.Getenv(standInVariable))
				r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			}
		},
	}
	server := &http.Server{Addr: address, Handler: forward, ReadHeaderTimeout: time.Minute}
	return server.ListenAndServe()
}

type object = map[string]any

// nameStandIn rewrites a request for a new session. One that it cannot read is left for the driver to refuse.
func nameStandIn(body []byte, standIn string) []byte {
	const key = "goog:chromeOptions"
	var request object
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	_ = decoder.Decode(&request)
	capabilities, ok := request["capabilities"].(object)
	if !ok {
		return body
	}
	always, ok := capabilities["alwaysMatch"].(object)
	if !ok {
		always = object{}
	}
	capabilities["alwaysMatch"] = always
	// The options may stand among the alternatives or in alwaysMatch, but not in both.
	holders, _ := capabilities["firstMatch"].([]any)
	if always[key] != nil || len(holders) == 0 {
		holders = []any{always}
	}
	for _, holder := range holders {
		if holder, ok := holder.(object); ok {
			options, _ := holder[key].(object)
			holder[key] = withStandIn(options, standIn)
		}
	}
	rewritten, _ := json.Marshal(request)
	return rewritten
}

func withStandIn(options object, standIn string) object {
	if options == nil {
		options = object{}
	}
	if launchesNothing := options["debuggerAddress"] != nil || options["androidPackage"] != nil; launchesNothing {
		return options
	}
	if binary, _ := options["binary"].(string); binary != "" && binary != standIn {
		arguments, _ := options["args"].([]any)
		options["args"] = append(arguments, programFlag+binary)
	}
	options["binary"] = standIn
	return options
}
