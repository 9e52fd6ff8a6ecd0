package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"
)

// TLS moves 16 KiB at a time, and a system call for each costs more than encrypting it. So a large
// body is read and written in batches beneath TLS.
const (
	batchSize  = 128 << 10
	batchDelay = time.Millisecond // the longest that bytes wait for a batch to fill
)

var batches = sync.Pool{New: func() any { return new([2 * batchSize]byte) }}

// tunnelConn is the inside of a CONNECT. Its local address is the one that the client asked for.
type tunnelConn struct {
	net.Conn
	reader *bufio.Reader
	target string

	// mu guards what follows, and is held during a write. No other lock is taken under it.
	mu       sync.Mutex
	batching int // how many large bodies are being written
	batch    []byte
	due      *time.Timer
	err      error
}

func (c *tunnelConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
func (c *tunnelConn) LocalAddr() net.Addr        { return targetAddr(c.target) }

func (c *tunnelConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.batching == 0 || len(p) > batchSize {
		c.flush()
		if c.err != nil {
			return 0, c.err
		}
		return c.Conn.Write(p)
	}
	if c.batch == nil {
		c.batch = batches.Get().(*[2 * batchSize]byte)[:0]
		c.due.Reset(batchDelay)
	}
	c.batch = append(c.batch, p...)
	if len(c.batch) >= batchSize {
		c.flush()
	}
	return len(p), c.err
}

func (c *tunnelConn) flush() {
	if c.batch != nil {
		if c.err == nil {
			_, c.err = c.Conn.Write(c.batch)
		}
		batches.Put((*[2 * batchSize]byte)(c.batch[:2*batchSize]))
		c.batch = nil
	}
}

// beginBatching collects writes into batches until end is called. end sends what is left.
func (c *tunnelConn) beginBatching() (end func()) {
	change := func(by int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.batching += by
		c.flush()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.batching++
	if c.due == nil {
		c.due = time.AfterFunc(batchDelay, func() { change(0) })
	}
	return func() { change(-1) }
}

type tunnelKey struct{}

// withTunnel lets a handler find the connection beneath its request.
func withTunnel(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, tunnelKey{}, conn)
}

type targetAddr string

func (a targetAddr) Network() string { return "tcp" }
func (a targetAddr) String() string  { return string(a) }

// eagerConn is a connection to a server. When a read fills the caller's buffer, a large body is probably
// arriving, so the next read takes a whole batch. An idle connection holds no buffer.
type eagerConn struct {
	net.Conn
	busy   bool // the last read was large
	buffer *[2 * batchSize]byte
	ahead  []byte // the part of buffer that the caller has not had yet
}

func (c *eagerConn) Read(p []byte) (int, error) {
	const large = 8 << 10
	if len(c.ahead) == 0 && c.busy {
		c.buffer = batches.Get().(*[2 * batchSize]byte)
		n, err := c.Conn.Read(c.buffer[:])
		c.ahead, c.busy = c.buffer[:n], n >= batchSize/4
		if n == 0 {
			return 0, err
		}
	} else if len(c.ahead) == 0 {
		n, err := c.Conn.Read(p)
		c.busy = n == len(p) && n >= large
		return n, err
	}
	n := copy(p, c.ahead)
	c.ahead = c.ahead[n:]
	if len(c.ahead) == 0 {
		batches.Put(c.buffer)
		c.buffer, c.ahead = nil, nil
	}
	return n, nil
}
