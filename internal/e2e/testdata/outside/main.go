// This program is built as a module of its own, so it cannot import onlooker's internal packages.
// It implements the public interfaces, sends one request through the proxy, and prints what was recorded.
package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"

	"onlooker/proxy"
	"onlooker/receipts"
	"onlooker/witness"
)

type printer struct{}

var (
	_ proxy.Recorder  = printer{}
	_ witness.Sink    = printer{}
	_ receipts.Bodies = printer{}

	_ func(receipts.Stretch, receipts.Bodies, *receipts.Key, string) (*receipts.Receipt, []byte, error) = receipts.Issue
)

func (printer) Record(r witness.Record) {
	switch {
	case r.Request != nil:
		fmt.Println("request", r.Request.Method, r.Request.Header.Get("Content-Type"))
	case r.Upload != nil:
		printBody("upload", r.Upload.Body)
	case r.Response != nil:
		fmt.Println("response", r.Response.Status)
	case r.End != nil:
		printBody("end", r.End.Body)
	}
}

func (printer) Sync()                      { fmt.Println("sync") }
func (printer) Password(_, _, _ string)    {}
func (printer) Hidden(_, _ string)         {}
func (printer) Body(string) ([]byte, bool) { return nil, false }

func printBody(label string, body *proxy.Body) { fmt.Printf("%s %s\n", label, body.Data) }

func gate(_ context.Context, request *proxy.Request, body func() *proxy.Body) error {
	printBody("gate "+request.Method, body())
	return nil
}

func main() {
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "saved %s", must(io.ReadAll(r.Body)))
	}))
	defer shop.Close()

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	p := proxy.Serve(listener, proxy.Options{
		CA:       must(proxy.LoadCA(must(proxy.GenerateCA()))),
		Upstream: proxy.NewUpstream(proxy.Settings{AllowHosts: []string{"127.0.0.1"}}),
		Recorder: printer{},
		Gate:     gate,
	})
	defer p.Close()

	via := &url.URL{Scheme: "http", Host: listener.Addr().String()}
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(via)}}
	response := must(client.Post(shop.URL, "text/plain", strings.NewReader("order 4817")))
	defer response.Body.Close()
	fmt.Printf("client %s\n", must(io.ReadAll(response.Body)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
