package proxy_test

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"

	"onlooker/proxy"
)

// printer is a Recorder that prints each exchange.
type printer struct{}

func (printer) Record(r proxy.Record) {
	switch {
	case r.Request != nil:
		fmt.Println("request:", r.Request.Method)
	case r.Response != nil:
		fmt.Println("response:", r.Response.Status)
	case r.End != nil && r.End.Body != nil:
		fmt.Printf("body: %s\n", r.End.Body.Data)
	}
}

func (printer) Sync() {}

func Example() {
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "order 4817 is ready")
	}))
	defer shop.Close()

	authority, err := proxy.GenerateCA()
	if err != nil {
		log.Panic(err)
	}
	ca, err := proxy.LoadCA(authority) // an HTTPS client must trust ca.PEM()
	if err != nil {
		log.Panic(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	upstream := proxy.NewUpstream(proxy.Settings{AllowHosts: []string{"127.0.0.1"}})
	defer upstream.Close()
	p := proxy.Serve(listener, proxy.Options{CA: ca, Upstream: upstream, Recorder: printer{}})
	defer p.Close()

	via := &url.URL{Scheme: "http", Host: listener.Addr().String()}
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(via)}}
	response, err := client.Get(shop.URL)
	if err != nil {
		log.Panic(err)
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		log.Panic(err)
	}
	// Output:
	// request: GET
	// response: 200
	// body: order 4817 is ready
}
