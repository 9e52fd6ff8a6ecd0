package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync"
	"sync/atomic"
	"time"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// exchange is one request on its way through.
type exchange struct {
	*Proxy
	id, url string
	w       http.ResponseWriter
	r       *http.Request
	upload  *upload // nil if the request has no body

	// mu guards answered. It is held while an interim response is written, so tunnelConn.mu comes after it.
	mu       sync.Mutex
	answered bool // the final response has begun, so the transport's goroutines must not write to w any more
}

// forward records a request, lets the gate refuse it, and sends it on. A write is on disk before it is sent.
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
	if request.Fault == evidence.FaultLoseWrite || request.Fault == evidence.FaultFailWrite {
		x.answerInstead(request.Fault)
		return
	}
	if !evidence.IsSafe(r.Method) {
		p.Recorder.Sync()
	}
	x.send(request, scheme, host, target)
}

// answerGrace is how long a write outlives its client. A page that saves and navigates at once cancels
// the request, and without the answer nobody could say whether it was stored.
const answerGrace = time.Second

// outlive calls cancel once the client has gone and the wait for the server's answer is over, unless ctx ends first.
func (x *exchange) outlive(ctx context.Context, request *evidence.Request, cancel context.CancelCauseFunc) (stop func() bool) {
	return context.AfterFunc(x.r.Context(), func() {
		var patience time.Duration
		if x.Patience != nil {
			patience = x.Patience(request)
		}
		if !evidence.IsSafe(request.Method) {
			patience = max(patience, answerGrace)
		}
		select {
		case <-time.After(patience):
			cancel(nil)
		case <-ctx.Done():
		}
	})
}

// send passes the request to the server, and its response to the client.
func (x *exchange) send(request *evidence.Request, scheme, host, target string) {
	ctx, cancel := context.WithCancelCause(x.ctx)
	defer cancel(nil)
	defer x.outlive(ctx, request, cancel)()
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{Got1xxResponse: x.inform, GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	isSafe := evidence.IsSafe(x.r.Method)
	if !isSafe { // two traces are joined by reflection, which a read is spared
		once := &httptrace.ClientTrace{}
		refuseSecondAttempt(once, cancel)
		ctx = httptrace.WithClientTrace(ctx, once)
	}
	out := x.outbound(scheme, host, target).WithContext(httptrace.WithClientTrace(ctx, trace))
	if x.Withhold != nil {
		// A compressed message may refer back to one that was dropped.
		out.Header.Del("Sec-WebSocket-Extensions")
	}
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
		// The client gets an error page, because Chromium sends a POST again if the connection just drops.
		x.fail(status, evidence.End{Error: err.Error(), Cancelled: cancelled, Unsent: !connected.Load()})
		return
	}
	defer response.Body.Close()
	if isSafe { // its answer has come, and nobody needs the rest of an abandoned body
		defer context.AfterFunc(x.r.Context(), func() { cancel(nil) })()
	}
	if request.Fault == evidence.FaultLoseAnswer {
		x.loseAnswer(response)
		return
	}
	x.respond(response)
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

// fail gives the client an error page. The record shows an exchange that ended without a response.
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
