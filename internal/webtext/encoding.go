package webtext

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	// MaxEncodings is how many content encodings one body may have.
	MaxEncodings = 4
	// Browsers refuse a larger zstd window (RFC 9659); the library would allocate far more.
	maxZstdWindow = 8 << 20
)

// ErrTooManyEncodings is the error for a body with more than MaxEncodings.
var ErrTooManyEncodings = fmt.Errorf("more than %d content encodings", MaxEncodings)

// ContentEncodings lists the encodings applied to a body, in the order they were applied.
func ContentEncodings(h Header) []string {
	var encodings []string
	for _, line := range h.Values("Content-Encoding") {
		for name := range strings.SplitSeq(line, ",") {
			if name = strings.ToLower(strings.TrimSpace(name)); name != "" && name != "identity" {
				encodings = append(encodings, name)
			}
		}
	}
	return encodings
}

// Decoder undoes content encodings. It reads from r only while it is being read, on the same goroutine.
func Decoder(r io.Reader, encodings []string) (io.ReadCloser, error) {
	if len(encodings) > MaxEncodings {
		return nil, ErrTooManyEncodings
	}
	d := &decoder{Reader: r}
	for _, name := range slices.Backward(encodings) {
		if err := d.push(name); err != nil {
			_ = d.Close()
			return nil, err
		}
	}
	return d, nil
}

type decoder struct {
	io.Reader
	release []func()
}

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

func (d *decoder) push(encoding string) error {
	switch encoding {
	case "gzip", "x-gzip":
		z := gzipReaders.Get().(*gzip.Reader)
		d.release = append(d.release, func() { gzipReaders.Put(z) })
		members := &gzipMembers{z: z, source: bufio.NewReader(d.Reader)}
		d.Reader = members
		return members.next()
	case "deflate":
		// Servers send it both with and without zlib's wrapper, and browsers take either.
		buffered := bufio.NewReader(d.Reader)
		if head, _ := buffered.Peek(2); len(head) == 2 && head[0]&0x0f == 8 && (int(head[0])<<8|int(head[1]))%31 == 0 {
			z, err := zlib.NewReader(buffered)
			d.Reader = z
			return err
		}
		d.Reader = flate.NewReader(buffered)
	case "br":
		d.Reader = brotli.NewReader(d.Reader)
	case "zstd":
		z, err := zstd.NewReader(d.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return err
		}
		d.Reader, d.release = z, append(d.release, z.Close)
	default:
		return fmt.Errorf("unknown content encoding %q", encoding)
	}
	return nil
}

// gzipMembers reads one member after another. The library would hold back the end of a member
// until the next began, and with it the latest event of a stream.
type gzipMembers struct {
	z      *gzip.Reader
	source *bufio.Reader
	ended  bool
}

func (g *gzipMembers) next() error {
	err := g.z.Reset(g.source)
	g.z.Multistream(false)
	g.ended = err != nil
	return err
}

func (g *gzipMembers) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if g.ended {
			err = g.next()
		} else if n, err = g.z.Read(p); errors.Is(err, io.EOF) {
			g.ended, err = true, nil
		}
	}
	return n, err
}

func (d *decoder) Close() error {
	for _, release := range d.release {
		release()
	}
	d.release = nil
	return nil
}
