package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"

	"github.com/elazarl/goproxy"
)

// tlsRecordByte is the first byte of a TLS handshake.
const tlsRecordByte = 0x16

const established = "HTTP/1.1 200 Connection established\r\n\r\n"

// connect takes over a CONNECT. Nothing is dialled yet: each request inside names its own host.
func (p *Proxy) connect(r *http.Request, client net.Conn, _ *goproxy.ProxyCtx) {
	release := context.AfterFunc(p.ctx, func() { _ = client.Close() })
	defer release()
	if p.Upstream.tunnels(r.URL.Hostname()) {
		p.tunnel(client, r.URL.Host)
		return
	}
	conn, err := p.intercept(client, r)
	if err != nil {
		_ = client.Close()
		return
	}
	select {
	case p.tunnels.conns <- conn:
	case <-p.ctx.Done():
		_ = client.Close()
	}
}

// intercept accepts a CONNECT and returns the connection inside it, decrypted if the client starts TLS.
func (p *Proxy) intercept(client net.Conn, r *http.Request) (net.Conn, error) {
	if _, err := io.WriteString(client, established); err != nil {
		return nil, err
	}
	peeked := &tunnelConn{Conn: client, reader: bufio.NewReaderSize(client, 16), target: r.URL.Host}
	first, err := peeked.reader.Peek(1)
	if err != nil || first[0] != tlsRecordByte {
		return peeked, err
	}
	secure := tls.Server(peeked, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"},
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if hello.ServerName != "" {
				return p.CA.Leaf(hello.ServerName)
			}
			return p.CA.Leaf(r.URL.Hostname())
		},
	})
	ctx, cancel := context.WithTimeout(p.ctx, handshakeTimeout)
	defer cancel()
	return secure, secure.HandshakeContext(ctx)
}

// tunnel passes a connection on unread.
func (p *Proxy) tunnel(client net.Conn, address string) {
	defer client.Close()
	server, err := p.Upstream.dialTunnel(p.ctx, address)
	if err != nil {
		_, _ = io.WriteString(client, "HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
		return
	}
	defer server.Close()
	if _, err := io.WriteString(client, established); err == nil {
		splice(client, server, func() { _, _ = io.Copy(server, client) }, func() { _, _ = io.Copy(client, server) })
	}
}

// splice runs both directions of a connection, and ends the other when one ends.
func splice(client, server io.Closer, directions ...func()) {
	var wg sync.WaitGroup
	for _, direction := range directions {
		wg.Go(func() {
			direction()
			_, _ = client.Close(), server.Close()
		})
	}
	wg.Wait()
}

// handoff is a listener whose connections come from CONNECTs.
type handoff struct {
	conns chan net.Conn
	done  <-chan struct{}
	addr  net.Addr
}

func (l *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.done:
		return nil, net.ErrClosed
	}
}

func (l *handoff) Close() error   { return nil }
func (l *handoff) Addr() net.Addr { return l.addr }
