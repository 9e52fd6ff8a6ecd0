package hunt

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"sync"
)

// Network is one machine's loopback, in memory. The port alone says where a connection goes.
type Network struct {
	mu        sync.Mutex
	listeners map[string]*listener // by port
}

// NewNetwork returns a network on which nothing listens.
func NewNetwork() *Network { return &Network{listeners: map[string]*listener{}} }

// Listen is net.Listen.
func (n *Network) Listen(_, address string) (net.Listener, error) {
	at, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	l := &listener{address: net.TCPAddrFromAddrPort(at), conns: make(chan net.Conn)}
	l.open, l.close = context.WithCancel(context.Background())
	if l.address.Port == 0 {
		const firstFreePort = 40000
		l.address.Port = firstFreePort + len(n.listeners)
	}
	n.listeners[strconv.Itoa(l.address.Port)] = l
	return l, nil
}

// Dial is net.Dialer's DialContext.
func (n *Network) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	_, port, _ := net.SplitHostPort(address)
	n.mu.Lock()
	l := n.listeners[port]
	n.mu.Unlock()
	if l == nil {
		return nil, fmt.Errorf("nothing listens at %s", address)
	}
	client, server := net.Pipe()
	select {
	case l.conns <- server:
		return client, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type listener struct {
	address *net.TCPAddr
	conns   chan net.Conn
	open    context.Context
	close   context.CancelFunc
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.close()
	return nil
}

func (l *listener) Addr() net.Addr { return l.address }
