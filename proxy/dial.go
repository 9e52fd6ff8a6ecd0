package proxy

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"syscall"
	"time"

	"onlooker/internal/webtext"
)

func (u *Upstream) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if dial := u.current.Load().Dial; dial != nil {
		return dial(ctx, network, address)
	}
	dialer := net.Dialer{Timeout: handshakeTimeout, Control: u.refuseReserved}
	host, port, _ := net.SplitHostPort(address)
	if !webtext.IsLoopback(host) || net.ParseIP(host) != nil {
		return dialer.DialContext(ctx, network, address)
	}
	// Browsers take every name under localhost to be this machine, without asking a resolver.
	conn, err := dialer.DialContext(ctx, network, net.JoinHostPort("127.0.0.1", port))
	if errors.Is(err, syscall.ECONNREFUSED) {
		if conn, err := dialer.DialContext(ctx, network, net.JoinHostPort("::1", port)); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

// refuseReserved stops a connection to one of onlooker's own listeners. It runs after the host has been
// resolved, so it also catches a name that points at loopback.
func (u *Upstream) refuseReserved(_, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if ip := to.Addr().Unmap(); err == nil && (ip.IsLoopback() || ip.IsUnspecified()) {
		if _, ours := u.reserved.Load(int(to.Port())); ours {
			return errOwnListener
		}
	}
	return nil
}

// dialTunnel connects to a host that is passed on unread, through the upstream proxy if there is one.
func (u *Upstream) dialTunnel(ctx context.Context, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	if err := u.allow(host); err != nil {
		return nil, err
	}
	via := u.current.Load().Via
	if via == nil || webtext.IsLoopback(host) {
		return u.dial(ctx, "tcp", address)
	}
	conn, err := u.dial(ctx, "tcp", via.Host)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	reader := bufio.NewReader(conn)
	if err := requestTunnel(conn, reader, via, address); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &tunnelConn{Conn: conn, reader: reader, target: address}, conn.SetDeadline(time.Time{})
}

// requestTunnel sends a CONNECT to the upstream proxy, and reads its answer.
func requestTunnel(conn net.Conn, reader *bufio.Reader, via *url.URL, address string) error {
	request := &http.Request{
		Method: http.MethodConnect,
		URL:    &url.URL{Opaque: address},
		Host:   address,
		Header: http.Header{},
	}
	if via.User != nil {
		password, _ := via.User.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(via.User.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return errors.New("the upstream proxy answered " + strconv.Itoa(response.StatusCode))
	}
	return nil
}
