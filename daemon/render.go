package daemon

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
	"onlooker/proxy"
	"onlooker/witness"
)

// renderer is a browser of our own for rendered readbacks; a context inside the agent's would be
// visible to the agent. Its traffic is in no journal, and its writes are refused.
type renderer struct {
	mu       sync.Mutex
	proxy    *proxy.Proxy
	browser  *witness.Browser
	observer *witness.Observer
	visit    atomic.Pointer[visit]
	release  []func()
}

func (r *renderer) Record(record evidence.Record) {
	if v := r.visit.Load(); v != nil {
		v.note(record)
	}
}

func (*renderer) Sync()                           {}
func (*renderer) Password(string, string, string) {}
func (*renderer) Hidden(string, string)           {}

func (s *session) startRenderer(ctx context.Context) (err error) {
	r := &s.renderer
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return err
	}
	r.release = append(r.release, s.host.upstream.Reserve(listener.Addr().(*net.TCPAddr).Port))
	r.proxy = proxy.Serve(listener, proxy.Options{CA: s.host.ca, Upstream: s.host.upstream, Recorder: r,
		Gate: func(_ context.Context, request *evidence.Request, body func() *evidence.Body) error {
			if !evidence.IsSafe(request.Method) && !s.policy.OnlyReads(request, body()) {
				return errors.New("a readback may not write; if this request only reads, list it in reads")
			}
			return nil
		},
		Amend: func(request *http.Request) {
			request.Header.Set("Cache-Control", "no-cache")
			if v := r.visit.Load(); v != nil && webtext.ParseURL(request.URL.Scheme+"://"+request.URL.Host).Origin == v.origin {
				maps.Copy(request.Header, v.with.traits)
				for name, values := range v.with.secret {
					if request.Header.Get(name) == "" {
						request.Header[name] = values
					}
				}
			}
		}})
	if r.browser, err = s.host.launch(ctx, listener.Addr().String(), browserOptions{headless: true}); err != nil {
		return err
	}
	r.release = append(r.release, s.host.upstream.Reserve(r.browser.Port))
	r.observer, err = witness.Observe(ctx, r.browser.URL, witness.ObserveOptions{Sink: r, Proxied: true})
	return err
}

func (s *session) render(ctx context.Context, address string, with signIn, read *evidence.Read) error {
	r := &s.renderer
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.observer == nil || !r.observer.Connected() {
		r.stop()
		if err := s.startRenderer(ctx); err != nil {
			return err
		}
	}
	// The time is the page's own: waiting for a turn or for the browser does not use it up.
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	driver, err := witness.DriveAlone(r.browser.URL)
	if err != nil {
		return err
	}
	defer driver.Close()
	if err := driver.SignIn(ctx, with.identity); err != nil {
		return err
	}
	r.observer.Sync(ctx)
	v := &visit{origin: webtext.ParseURL(address).Origin, with: with, inFlight: map[string]*evidence.Request{}}
	r.visit.Store(v)
	defer r.visit.Store(nil)
	// A page with an error status fails to load, and is an answer all the same.
	loadErr := driver.Visit(ctx, address)
	if !v.settle(ctx, r.observer.Snapshot) {
		return errors.New("the page was still loading")
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	for _, request := range v.inFlight {
		// There is no telling a long poll from the record that is slow to come.
		if v.carriesData(request) && v.stalled {
			v.broken = "its request for " + request.URL + " was not answered in time; read the record back without render"
		}
	}
	switch {
	case v.document == nil:
		return errors.Join(errors.New("the page did not load"), loadErr)
	case v.document.Status < http.StatusBadRequest && (v.broken != "" || v.state == nil):
		return errors.New(strings.TrimSuffix("the page did not load whole: "+v.broken, ": "))
	case v.state != nil:
		read.Landed, read.Body = v.state.URL, v.state.DOM
	}
	read.Status, read.Header = v.document.Status, slices.Clone(v.document.Header)
	return nil
}

func (r *renderer) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stop()
}

func (r *renderer) stop() {
	if r.proxy != nil {
		r.proxy.Close()
	}
	if r.browser != nil {
		r.browser.Close()
	}
	if r.observer != nil {
		r.observer.Close()
	}
	for _, release := range r.release {
		release()
	}
	r.proxy, r.browser, r.observer, r.release = nil, nil, nil, nil
}
