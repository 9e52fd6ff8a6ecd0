package proxy

import (
	"context"
	"crypto/rand"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/elazarl/goproxy"

	"onlooker/internal/evidence"
)

const handshakeTimeout = 30 * time.Second

// Recorder stores what the proxy sees. Its methods are called from many goroutines at once.
type Recorder interface {
	// Record takes one record. The proxy reuses the bytes of a response's body once the call returns,
	// so a Recorder that keeps them must copy them.
	Record(Record)
	// Sync returns when the records so far would survive a crash.
	Sync()
}

// Gate sees each request before it is recorded or forwarded. It may hold the request by not returning,
// or refuse it with an error. body reads the request's body ahead, for a gate that needs it.
// It may also set the request's Fault to "lose-write", "fail-write" or "lose-answer", which the proxy then causes.
type Gate func(ctx context.Context, request *Request, body func() *Body) error

// Options configure a Proxy. Gate may be nil.
type Options struct {
	CA       *CA
	Upstream *Upstream
	Recorder Recorder
	Gate     Gate
	// Patience, if set, is asked when a client gives a request up, and says how much longer to wait for the
	// server's answer. A write is always waited for a second. Close does not wait.
	Patience func(*Request) time.Duration
	// Amend, if set, may change a request after it has been recorded.
	Amend func(*http.Request)
	// Withhold, if set, is asked about each WebSocket message that a page sends, and drops it by returning true.
	// Sent messages are then neither recorded nor compressed.
	Withhold func(url string, message []byte) bool
}

// Proxy serves one listener.
type Proxy struct {
	Options
	front    *http.Server // serves the listener: plain requests and CONNECTs
	inner    *http.Server // serves the requests inside each CONNECT
	tunnels  *handoff
	idPrefix string // differs between runs, because a cache can replay an exchange ID from an earlier one
	lastID   atomic.Uint64
	// ctx ends when the proxy closes. That also closes hijacked connections, which the servers no longer track.
	ctx    context.Context
	cancel context.CancelFunc

	// mu keeps a handler from starting once Close has begun to wait. No other lock is taken under it.
	mu       sync.RWMutex
	handlers sync.WaitGroup
}

// Serve starts a proxy on a listener, which it then owns.
func Serve(listener net.Listener, options Options) *Proxy {
	p := &Proxy{Options: options, idPrefix: strings.ToLower(rand.Text()[:10]) + "-"}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.tunnels = &handoff{conns: make(chan net.Conn), done: p.ctx.Done(), addr: listener.Addr()}
	quiet := log.New(io.Discard, "", 0)

	connects := goproxy.NewProxyHttpServer()
	connects.Logger = quiet
	connects.OnRequest().HandleConnectFunc(func(host string, _ *goproxy.ProxyCtx) (*goproxy.ConnectAction, string) {
		return &goproxy.ConnectAction{Action: goproxy.ConnectHijack, Hijack: p.connect}, host
	})
	server := func(handler http.HandlerFunc) *http.Server {
		return &http.Server{
			Handler:                      handler,
			ErrorLog:                     quiet,
			ReadHeaderTimeout:            5 * time.Minute,
			DisableGeneralOptionsHandler: true,
			BaseContext:                  func(net.Listener) context.Context { return p.ctx },
		}
	}
	p.front = server(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect && r.URL.IsAbs() {
			p.forward(w, r, r.URL.Scheme, r.URL.Host)
			return
		}
		connects.ServeHTTP(w, r)
	})
	p.inner = server(func(w http.ResponseWriter, r *http.Request) {
		scheme, host := "http", r.Host
		if r.TLS != nil {
			scheme = "https"
		}
		if host == "" {
			host = r.Context().Value(http.LocalAddrContextKey).(net.Addr).String()
		}
		p.forward(w, r, scheme, host)
	})
	p.inner.ConnContext = withTunnel
	go func() { _ = p.front.Serve(listener) }()
	go func() { _ = p.inner.Serve(p.tunnels) }()
	return p
}

// Close ends every connection, and returns when nothing more will be recorded.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	_, _ = p.front.Close(), p.inner.Close()
	p.handlers.Wait()
}

// enter adds a handler to those that Close waits for. It returns false if the proxy has closed.
func (p *Proxy) enter() bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.ctx.Err() != nil {
		return false
	}
	p.handlers.Add(1)
	return true
}

func (p *Proxy) newID() string { return p.idPrefix + strconv.FormatUint(p.lastID.Add(1), 10) }

func (p *Proxy) record(r evidence.Record) {
	r.Witness = evidence.ByProxy
	p.Recorder.Record(r)
}
