package proxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// drainTime bounds the wait for the rest of a body that the server will never read.
const drainTime = time.Second

// upload records a request's body as it passes. The record is written before the last byte is
// handed on, so a server that has the whole body has nothing that the journal lacks.
// A request without a body has a nil upload, on which readAhead and drain may still be called.
//
// Lock order: reading, then mu, then the Recorder's own locks. They are separate because a read can wait
// for the client for a long time, and drain must be able to ask whether the body is recorded meanwhile.
type upload struct {
	x      *exchange
	header webtext.Header

	// reading is held during a read, and guards the fields down to withdrawn.
	reading sync.Mutex
	source  io.Reader
	left    int64 // negative if the length is unknown
	whole   bool  // the transport was given all of it
	// withdrawn stops the transport's reads, which would otherwise send a body with holes where drain read.
	withdrawn bool

	mu      sync.Mutex
	capture *evidence.Capture // nil once recorded
}

func newUpload(x *exchange) *upload {
	return &upload{
		x:       x,
		header:  webtext.NewHeader(x.r.Header),
		source:  &stickyReader{source: x.r.Body},
		left:    x.r.ContentLength,
		capture: evidence.NewCapture(x.r.ContentLength),
	}
}

func (u *upload) Read(p []byte) (int, error) {
	u.reading.Lock()
	defer u.reading.Unlock()
	if !u.withdrawn {
		return u.read(p)
	} else if u.whole {
		return 0, io.EOF
	}
	return 0, io.ErrUnexpectedEOF
}

func (u *upload) read(p []byte) (int, error) {
	n, err := u.source.Read(p)
	u.left -= int64(n)
	u.mu.Lock()
	if u.capture != nil {
		_, _ = u.capture.Write(p[:n])
	}
	u.mu.Unlock()
	ended := u.left == 0 || errors.Is(err, io.EOF)
	u.whole = ended && !u.withdrawn
	if ended && u.finish("") {
		u.x.Recorder.Sync()
	}
	return n, err
}

// Close leaves the client's body open, so that what the transport did not want can still be recorded.
func (u *upload) Close() error { return nil }

// finish records the body, unless that has been done. lost says why it is not whole, if it is not.
func (u *upload) finish(lost string) (recorded bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.capture == nil {
		return false
	}
	u.x.record(evidence.Record{Upload: &evidence.Upload{ID: u.x.id, Body: u.capture.Body(u.header, lost)}})
	u.capture = nil
	return true
}

// readAhead returns the body before it is forwarded.
func (u *upload) readAhead() *evidence.Body {
	if u == nil {
		return &evidence.Body{}
	}
	data, err := io.ReadAll(io.LimitReader(u.source, evidence.MaxBody+1))
	u.source = io.MultiReader(bytes.NewReader(data), u.source)
	capture, lost := evidence.NewCapture(int64(len(data))), ""
	_, _ = capture.Write(data)
	if err != nil {
		lost = "the client stopped sending it"
	}
	return capture.Body(u.header, lost)
}

// drain reads what the server did not, since an attempt is evidence too. Nothing else reads the
// client's body after it, so the handler may return.
func (u *upload) drain() {
	if u == nil {
		return
	}
	if !u.recorded() {
		// This also ends a read that the transport is waiting in.
		_ = http.NewResponseController(u.x.w).SetReadDeadline(time.Now().Add(drainTime))
	}
	u.reading.Lock()
	defer u.reading.Unlock()
	u.withdrawn = true
	if !u.recorded() {
		_, _ = io.CopyN(io.Discard, readerFunc(u.read), evidence.MaxBody+1)
		u.finish("the exchange ended before all of it was sent")
	}
}

func (u *upload) recorded() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.capture == nil
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }

// stickyReader repeats its first error. net/http reports a cut-off body once, and a clean end after that.
type stickyReader struct {
	source io.Reader
	err    error
}

func (s *stickyReader) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.source.Read(p)
	}
	return n, s.err
}
