package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
)

// exchange is one request on its way through.
type exchange struct {
	*Proxy
	id, url string
	w       http.ResponseWriter
	r       *http.Request
	upload  *upload // nil if the request has no body

	mu       sync.Mutex
	answered bool // after this, the transport's goroutines must leave w alone
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, scheme, host string) {
	if !p.enter() {
		panic(http.ErrAbortHandler)
	}
	defer p.handlers.Done()
	target := requestTarget(r)
	x := &exchange{Proxy: p, id: p.newID(), url: scheme + "://" + host + target, w: w, r: r}
	request := &evidence.Request{ID: x.id, Method: r.Method, URL: x.url}
	if isHousekeeping(r, webtext.ParseURL(x.url)) {
		request.Housekeeping = true
		p.record(evidence.Record{Request: request})
		x.fail(http.StatusForbidden, evidence.End{Error: "the browser's own housekeeping is not forwarded", Refused: true})
		return
	}
	request.Header, request.HasBody = webtext.NewHeader(r.Header), r.ContentLength != 0
	if request.HasBody {
		x.upload = newUpload(x)
		defer x.upload.drain()
	}

	var refusal error
	if p.Gate != nil {
		refusal = p.Gate(r.Context(), request, x.upload.readAhead)
	}
	p.record(evidence.Record{Request: request})
	if refusal != nil {
		x.upload.drain()
		x.fail(http.StatusForbidden, evidence.End{Error: refusal.Error(), Refused: true})
		return
	}
	if !evidence.IsSafe(r.Method) {
		p.Recorder.Sync()
	}
	x.send(scheme, host, target)
}

// requestTarget is the path and query exactly as the client wrote them.
func requestTarget(r *http.Request) string {
	target := r.RequestURI
	if _, rest, absolute := strings.Cut(target, "://"); absolute && !strings.HasPrefix(target, "/") {
		target = ""
		if i := strings.IndexAny(rest, "/?"); i >= 0 {
			target = rest[i:]
		}
	}
	if !strings.HasPrefix(target, "/") {
		target = "/" + target
	}
	var out strings.Builder
	for i, c := range target {
		if c == '\ufffd' && !strings.HasPrefix(target[i:], "\ufffd") { // a record must be valid text
			fmt.Fprintf(&out, "%%%02X", target[i])
		} else {
			out.WriteRune(c)
		}
	}
	return out.String()
}

// answerGrace is how long a write outlives its client. A page that saves and navigates at once cancels
// the request, and without the answer nobody could say whether it was stored.
const answerGrace = time.Second

var errSecondAttempt = errors.New("the connection broke after the request was sent, and a write is never sent twice")

func (x *exchange) send(scheme, host, target string) {
	ctx, trace := x.r.Context(), &httptrace.ClientTrace{Got1xxResponse: x.inform}
	if !evidence.IsSafe(x.r.Method) {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(x.ctx)
		defer cancel(nil)
		defer context.AfterFunc(x.r.Context(), func() { time.AfterFunc(answerGrace, func() { cancel(nil) }) })()
		refuseSecondAttempt(trace, cancel)
	}
	out := x.outbound(scheme, host, target).WithContext(httptrace.WithClientTrace(ctx, trace))
	if x.Amend != nil {
		x.Amend(out)
	}
	response, err := x.Upstream.RoundTrip(out)
	x.mu.Lock()
	x.answered = true
	x.mu.Unlock()
	if err != nil {
		status := http.StatusBadGateway
		if _, notAllowed := errors.AsType[notAllowedError](err); notAllowed || errors.Is(err, errOwnListener) {
			status = http.StatusForbidden
		}
		if errors.Is(context.Cause(ctx), errSecondAttempt) {
			err = errSecondAttempt
		}
		cancelled := x.r.Context().Err() != nil
		x.upload.drain()
		// An answer of our own, because Chromium sends a POST again if the connection just drops.
		x.fail(status, evidence.End{Error: err.Error(), Cancelled: cancelled})
		return
	}
	defer response.Body.Close()
	x.respond(response)
}

func (x *exchange) outbound(scheme, host, target string) *http.Request {
	to := &url.URL{Scheme: scheme, Host: host}
	path, query, hasQuery := strings.Cut(target, "?")
	to.RawQuery, to.ForceQuery = query, hasQuery
	// Opaque is sent untouched, but one that starts with two slashes would be read as a host.
	if to.Opaque = path; strings.HasPrefix(path, "//") {
		to.Opaque, to.Path, to.RawPath = "", webtext.Unescape(path), path
	}
	header := x.r.Header // the record has its own copy
	upgrade, wantsTrailers := header.Get("Upgrade"), strings.Contains(header.Get("Te"), "trailers")
	removeHopHeaders(header)
	if strings.EqualFold(upgrade, "websocket") { // any other protocol would carry requests past us
		header["Connection"], header["Upgrade"] = []string{"Upgrade"}, []string{upgrade}
	}
	if wantsTrailers {
		header["Te"] = []string{"trailers"}
	}
	if _, has := header["User-Agent"]; !has {
		header["User-Agent"] = nil
	}
	out := &http.Request{Method: x.r.Method, URL: to, Host: host, Header: header, ContentLength: x.r.ContentLength, Trailer: x.r.Trailer}
	if x.upload != nil {
		out.Body = x.upload
		_ = http.NewResponseController(x.w).EnableFullDuplex()
	}
	return out
}

// refuseSecondAttempt stops Go's transport from repeating a write that it believes safe to repeat. Every
// attempt begins by asking for a connection, and an attempt whose context has ended is given none.
func refuseSecondAttempt(trace *httptrace.ClientTrace, cancel context.CancelCauseFunc) {
	var wrote atomic.Bool
	trace.WroteHeaders = func() { wrote.Store(true) }
	trace.GetConn = func(string) {
		if wrote.Load() {
			cancel(errSecondAttempt)
		}
	}
	// Should an idle connection win the race against the ended context, it must carry nothing.
	trace.GotConn = func(info httptrace.GotConnInfo) {
		if wrote.Load() {
			cancel(errSecondAttempt)
			closeIfHTTP1(info.Conn)
		}
	}
}

// inform passes on an interim response, such as 103 Early Hints.
func (x *exchange) inform(status int, header textproto.MIMEHeader) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.answered && status != http.StatusContinue { // our server sends its own 100 when the body is read
		for name, values := range header {
			x.w.Header()[name] = values
		}
		x.w.WriteHeader(status)
		clear(x.w.Header())
	}
	return nil
}

// closeIfHTTP1 spares an HTTP/2 connection, which others share and which checks the context itself.
func closeIfHTTP1(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); !ok || secure.ConnectionState().NegotiatedProtocol != "h2" {
		_ = conn.Close()
	}
}

var hopHeaders = []string{"Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade"}

func removeHopHeaders(header http.Header) {
	for _, line := range header["Connection"] {
		for name := range strings.SplitSeq(line, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range hopHeaders {
		delete(header, name)
	}
}

// fail answers with a page of our own. It is recorded as no answer.
func (x *exchange) fail(status int, end evidence.End) {
	message := end.Error
	end.ID = x.id
	x.record(evidence.Record{End: &end})
	header := x.w.Header()
	header.Set(evidence.ExchangeHeader, x.id)
	header.Set("Cache-Control", "no-store")
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("X-Content-Type-Options", "nosniff")
	x.w.WriteHeader(status)
	_, _ = io.WriteString(x.w, "onlooker: "+message+"\n")
}
