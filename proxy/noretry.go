package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http/httptrace"
	"sync/atomic"
)

var errSecondAttempt = errors.New("the connection broke after the request was sent, and a write is never sent twice")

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
	// The transport may pick an idle connection before it notices that the context has ended.
	// Closing that connection keeps the write from being sent on it.
	trace.GotConn = func(info httptrace.GotConnInfo) {
		if wrote.Load() {
			cancel(errSecondAttempt)
			closeIfHTTP1(info.Conn)
		}
	}
}

// closeIfHTTP1 closes a connection unless it is HTTP/2. Other requests share an HTTP/2 connection,
// and its transport checks the context before it sends.
func closeIfHTTP1(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); !ok || secure.ConnectionState().NegotiatedProtocol != "h2" {
		_ = conn.Close()
	}
}
