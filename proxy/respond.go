package proxy

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// headDelay is how long a response's head waits for the first bytes of its body, so that both go in one write.
const headDelay = 2 * time.Millisecond

// respond records a response and passes it to the client.
func (x *exchange) respond(response *http.Response) {
	recorded := webtext.NewHeader(response.Header)
	// Redaction changes the record's copy, and decoding needs the true values.
	framing := slices.Clone(recorded)
	x.record(evidence.Record{Response: &evidence.Response{ID: x.id, Status: response.StatusCode, Header: recorded}})
	response.Header[evidence.ExchangeHeader] = []string{x.id}
	if response.StatusCode == http.StatusSwitchingProtocols {
		x.upgrade(response)
		return
	}
	if response.StatusCode == http.StatusNoContent || response.StatusCode == http.StatusNotModified {
		// Go's HTTP/2 client takes their Content-Length for that of a body that went missing.
		defer response.Body.Close()
		response.Body = http.NoBody
		delete(response.Header, "Content-Length")
	}

	removeHopHeaders(response.Header)
	header := x.w.Header()
	header["Date"], header["Content-Type"] = nil, nil // or net/http would invent them
	for name, values := range response.Header {
		header[name] = values
	}
	for name := range response.Trailer {
		header.Add("Trailer", name)
	}
	x.w.WriteHeader(response.StatusCode)

	if tunnel, ok := x.r.Context().Value(tunnelKey{}).(*tunnelConn); ok && response.ContentLength > batchSize {
		defer tunnel.beginBatching()()
	}
	capture := evidence.NewCapture(response.ContentLength)
	end := &evidence.End{ID: x.id}
	last, err := x.stream(response, framing, capture)
	lengthUnknown := response.ContentLength < 0 && response.Body != http.NoBody
	aborted := x.r.Context().Err() != nil
	if x.outlivesClient() {
		aborted = response.Request.Context().Err() != nil
	}
	if err == nil && lengthUnknown && aborted {
		// A server that learns of the abort may end its stream early without an error, so the body may be partial.
		err = errClientGone
	}
	lost := ""
	if err != nil {
		end.Error, end.Cancelled = err.Error(), errors.Is(err, errClientGone) || x.r.Context().Err() != nil
		lost = "the response was cut off"
	} else if response.StatusCode == http.StatusPartialContent && len(webtext.ContentEncodings(framing)) > 0 {
		lost = "it is only a range of an encoded body" // decoding it could succeed and give the wrong bytes
	}
	// The end is recorded before the last bytes are sent. What the page does next then comes later in
	// the journal, and any secret in this body is known by then.
	end.Body = capture.Body(framing, lost)
	x.record(evidence.Record{End: end})
	last()
	if err != nil {
		_ = http.NewResponseController(x.w).Flush()
		panic(http.ErrAbortHandler) // a cut-off body must not look complete
	}
	for name, values := range response.Trailer {
		header[http.TrailerPrefix+name] = values
	}
}

// outlivesClient reports whether the body is still read once the client has gone. A write's is, since it may hold an error.
func (x *exchange) outlivesClient() bool { return !evidence.IsSafe(x.r.Method) }

var errClientGone = errors.New("the client went away")

// stream forwards a body as it comes, but holds back the last bytes read. Calling last sends those.
func (x *exchange) stream(
	response *http.Response, framing webtext.Header, capture *evidence.Capture,
) (last func(), err error) {
	control := http.NewResponseController(x.w)
	left := response.ContentLength
	next := func() ([]byte, error) {
		read, err := capture.Next(response.Body)
		left -= int64(len(read))
		if left == 0 && err == nil && len(read) > 0 {
			// The body is whole; reading on only collects the trailers and frees the connection.
			_, _ = io.Copy(io.Discard, response.Body)
			err = io.EOF
		}
		return read, err
	}
	clientGone := false
	relay := &lagReader{next: next, send: func(p []byte) error {
		if !clientGone {
			_, err := x.w.Write(p)
			clientGone = err != nil || control.Flush() != nil
		}
		if clientGone && !x.outlivesClient() {
			return errClientGone
		}
		return nil
	}}
	// The head goes out with the first bytes of the body, unless those keep it waiting.
	flushed := make(chan struct{})
	impatience := time.AfterFunc(headDelay, func() {
		_ = control.Flush()
		close(flushed)
	})
	relay.fill()
	if !impatience.Stop() {
		<-flushed
	}
	if webtext.MediaType(framing.Get("Content-Type")) == "text/event-stream" && response.Body != http.NoBody {
		x.readEvents(relay, webtext.ContentEncodings(framing))
	}
	err = relay.finish()
	return func() {
		// The buffer is reused only after a good write. After a failed one, net/http may still be reading it.
		if _, unsent := x.w.Write(relay.held); unsent == nil && err == nil && !clientGone {
			capture.Release()
		}
		if response.ContentLength < 0 {
			_ = control.Flush() // or net/http would count the body and add a Content-Length
		}
	}, err
}
