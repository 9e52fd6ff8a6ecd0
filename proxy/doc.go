// Package proxy forwards HTTP and HTTPS as faithfully as it can, and records all that passes.
//
// Start with [Serve]. It needs a [CA] to read HTTPS with, an [Upstream] that says which hosts may be
// reached, and a [Recorder] of your own. Most programs want package daemon instead, which runs this proxy
// with a journal, redaction and a judge. A Recorder gets the traffic as it was, secrets included.
//
// # What is recorded
//
// One exchange is a series of records with the same ID:
//
//	Request   the method, URL and header
//	Upload    the request's body, if it has one
//	Response  the status and header, unless no server answered
//	Message   each WebSocket message or server-sent event
//	End       the response's body, or why the exchange failed
//
// Each is recorded before it is passed on in full. For a write (a POST, say), [Recorder.Sync] returns
// before the server has the whole request. A stream whose messages cannot be parsed gets a [Gap].
//
// # How it works
//
// goproxy takes each CONNECT and hands the connection over (connect.go). One http.Server then speaks
// HTTP/1.1 or HTTP/2 on it, so that plain and intercepted requests meet the same handler. To follow a
// request, read forward.go and then respond.go.
package proxy
