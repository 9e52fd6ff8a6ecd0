package proxy

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
)

const headDelay = 2 * time.Millisecond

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
	if err == nil && response.ContentLength < 0 && response.Body != http.NoBody && x.r.Context().Err() != nil {
		err = errClientGone // a server that learns of the abort may still end its stream neatly, and early
	}
	lost := ""
	if err != nil {
		end.Error, end.Cancelled = err.Error(), errors.Is(err, errClientGone) || x.r.Context().Err() != nil
		lost = "the response was cut off"
	} else if response.StatusCode == http.StatusPartialContent && len(webtext.ContentEncodings(framing)) > 0 {
		lost = "it is only a range of an encoded body" // which may well decode, to a part or to nonsense
	}
	// Before the last bytes go: what the page does next then comes later in the journal, and any secret
	// in this body is known by then.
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

var errClientGone = errors.New("the client went away")

// stream forwards a body as it comes, except for the last bytes read, which last sends.
func (x *exchange) stream(response *http.Response, framing webtext.Header, capture *evidence.Capture) (last func(), err error) {
	control := http.NewResponseController(x.w)
	left := response.ContentLength
	next := func() ([]byte, error) {
		read, err := capture.Next(response.Body)
		if left -= int64(len(read)); left == 0 && err == nil && len(read) > 0 {
			// The body is whole; reading on only collects the trailers and frees the connection.
			_, _ = io.Copy(io.Discard, response.Body)
			err = io.EOF
		}
		return read, err
	}
	relay := &lagReader{next: next, send: func(p []byte) error {
		if _, err := x.w.Write(p); err != nil || control.Flush() != nil {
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
		// After a failed write, the server's goroutine may still be looking at the bytes.
		if _, unsent := x.w.Write(relay.held); unsent == nil && err == nil {
			capture.Release()
		}
		if response.ContentLength < 0 {
			_ = control.Flush() // or net/http would count the body and add a Content-Length
		}
	}, err
}

// lagReader forwards what it reads, but only when it is asked for more. Whoever parses the stream
// has therefore recorded a message before its last byte moves on.
type lagReader struct {
	next func() ([]byte, error)
	send func([]byte) error

	held, unread []byte
	err          error
}

func (l *lagReader) fill() {
	if len(l.held) > 0 {
		if l.err = l.send(l.held); l.err != nil {
			l.held, l.unread = nil, nil
			return
		}
	}
	l.held, l.err = l.next()
	l.unread = l.held
}

func (l *lagReader) Read(p []byte) (int, error) {
	for len(l.unread) == 0 {
		if l.err != nil {
			return 0, l.err
		}
		l.fill()
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}

// finish forwards the rest of the stream unparsed, up to the bytes that came with its end.
func (l *lagReader) finish() error {
	for l.err == nil {
		l.fill()
	}
	if errors.Is(l.err, io.EOF) {
		return nil
	}
	return l.err
}
