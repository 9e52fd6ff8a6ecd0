package evidence

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"onlooker/internal/webtext"
)

// Capture collects a body as it passes, up to the limit.
type Capture struct {
	wire, decoded buffer
	overflow      bool
}

// NewCapture makes a capture for a body of the given length, or -1.
func NewCapture(length int64) *Capture {
	const usual, mostAhead = 32 << 10, 4 << 20 // a length is only a claim
	if length < 0 {
		length = usual
	}
	return &Capture{wire: newBuffer(int(min(length, mostAhead)))}
}

// Write never fails: what does not fit is only marked.
func (c *Capture) Write(p []byte) (int, error) {
	room := MaxBody - len(c.wire)
	c.overflow = c.overflow || len(p) > room
	c.wire = append(c.wire, p[:min(len(p), room)]...)
	return len(p), nil
}

// Next reads once from r, straight into the capture. The bytes are the caller's until its next call.
func (c *Capture) Next(r io.Reader) ([]byte, error) {
	read, err := c.wire.next(r)
	if len(c.wire) > MaxBody {
		c.wire, c.overflow = c.wire[:MaxBody], true
	}
	return read, err
}

// Release gives the capture's memory, and with it the Data of its Body, to later captures.
func (c *Capture) Release() {
	c.wire.release()
	c.decoded.release()
}

// Body decodes what has been collected. lost says why it is not the whole body, if it is not.
func (c *Capture) Body(h webtext.Header, lost string) *Body {
	body := &Body{Data: c.wire, Type: h.Get("Content-Type")}
	if encodings := webtext.ContentEncodings(h); len(encodings) > 0 && len(c.wire) > 0 {
		var err error
		c.decoded, err = decodeAll(c.wire, encodings)
		body = NewBody(c.decoded, body.Type)
		if err != nil {
			body.Lost = fmt.Sprintf("it is not valid %s", strings.Join(encodings, ", "))
			// Mislabelled text is worth keeping. Compressed bytes are not: they could hide a secret.
			if len(c.decoded) == 0 && utf8.Valid(c.wire) {
				body.Data = c.wire
			}
		}
	}
	switch {
	case c.overflow:
		body.Lost = TooLarge
	case lost != "":
		body.Lost = lost
	}
	return body
}

// decodeAll undoes one encoding at a time, so that the limit bounds the work of the inner ones too.
func decodeAll(data buffer, encodings []string) (_ buffer, err error) {
	if len(encodings) > webtext.MaxEncodings {
		return nil, webtext.ErrTooManyEncodings
	}
	for i, encoding := range slices.Backward(encodings) {
		if data, err = decodeOnce(data, encoding); i > 0 && (err != nil || len(data) > MaxBody) {
			return nil, cmp.Or(err, errors.New(TooLarge))
		}
	}
	return data, err
}

// decodeOnce stops soon after the limit.
func decodeOnce(wire []byte, encoding string) (buffer, error) {
	r, err := webtext.Decoder(bytes.NewReader(wire), []string{encoding})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	const usualRatio = 6
	decoded := newBuffer(min(usualRatio*len(wire), MaxBody))
	for err == nil && len(decoded) <= MaxBody {
		_, err = decoded.next(r)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return decoded, err
}

// buffer is memory that can be used again. Fresh memory for every body costs as much as decrypting it.
type buffer []byte

// spares holds released buffers of up to 4 MiB, by the power of two of their capacity.
var spares [23]sync.Pool

func newBuffer(capacity int) buffer {
	power := bits.Len(uint(max(capacity, bytes.MinRead) - 1))
	if power >= len(spares) {
		return make(buffer, 0, capacity)
	} else if spare, ok := spares[power].Get().(*buffer); ok {
		return *spare
	}
	return make(buffer, 0, 1<<power)
}

func (b *buffer) release() {
	if power := bits.Len(uint(cap(*b))) - 1; power >= 0 && power < len(spares) {
		spares[power].Put(new((*b)[:0]))
	}
	*b = nil
}

// next appends one read from r and returns it. There is always room for a read past MaxBody.
func (b *buffer) next(r io.Reader) ([]byte, error) {
	const pastLimit = 64 << 10
	held := len(*b)
	if held == cap(*b) {
		larger := append(newBuffer(min(2*held, MaxBody+pastLimit)), *b...)
		b.release()
		*b = larger
	}
	n, err := r.Read((*b)[held:cap(*b)])
	*b = (*b)[:held+n]
	return (*b)[held:], err
}
