package witness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"
	"github.com/coder/websocket"

	"onlooker/internal/webtext"
)

// handshakeTimeout leaves a cloud time to start a browser, and a person time to allow the connection.
const handshakeTimeout = time.Minute

// ConnectOptions say how to reach someone else's browser.
type ConnectOptions struct {
	// Header is sent to the address's own host, and to no other.
	Header http.Header
	// Transport may be nil for one that connects directly.
	Transport http.RoundTripper
}

// Remote is the one connection to a browser that onlooker did not start.
//
// A cloud may allow only one connection, or give each a browser of its own, and Chrome may ask its user about each.
// So the observer and every agent share this one, and it is never made again. That is also what makes it
// certain that they are all in the same browser.
type Remote struct {
	endpoint *url.URL
	shared   *switchboard
	// own carries the commands with which agents are given sessions, and with which /json is answered.
	own *conn
}

var remoteMethods = []string{
	"Browser.getVersion", "Target.getTargets", "Target.attachToBrowserTarget", "Target.attachToTarget",
	"Target.detachFromTarget", "Target.createTarget", "Target.activateTarget", "Target.closeTarget",
}

// Connect connects to the browser at an http, https, ws or wss URL. Its errors name the host alone, since
// any other part of the address may be a secret.
func Connect(ctx context.Context, address string, options ConnectOptions) (*Remote, error) {
	given, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	client := &http.Client{
		Transport:     options.Transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if client.Transport == nil {
		client.Transport = upgrading.Transport
	}
	endpoint, err := discover(ctx, client, given, options.Header)
	if err != nil {
		return nil, unreachable(given, err)
	}
	dialling := &websocket.DialOptions{HTTPClient: client}
	if endpoint.Host == given.Host {
		dialling.HTTPHeader, dialling.Host = options.Header, options.Header.Get("Host")
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	socket, response, err := websocket.Dial(ctx, endpoint.String(), dialling) //nolint:bodyclose // the library owns it
	if response != nil && response.StatusCode != http.StatusSwitchingProtocols {
		err = statusError(response.StatusCode)
	}
	if err != nil {
		return nil, unreachable(endpoint, withoutURL(err))
	}
	r := &Remote{endpoint: endpoint, shared: newSwitchboard(socket)}
	r.own = newConn(lineTransport{r.shared.operator}, remoteMethods)
	go r.own.read(func(*cdproto.Message) {})
	return r, nil
}

// unreachable gives a failure to connect its likeliest remedy.
func unreachable(u *url.URL, err error) error {
	status, answered := errors.AsType[statusError](err)
	var remedy string
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		remedy = "; check the address's token and the headers, or allow the connection when Chrome asks"
	case answered:
		remedy = "; check the address, and that no other client has the browser's only connection"
	case errors.Is(err, context.DeadlineExceeded):
		remedy = "; if Chrome asks whether to allow remote debugging, allow it"
	case errors.Is(err, syscall.ECONNREFUSED):
		remedy = "; " + allowDebugging
	}
	return fmt.Errorf("no browser answers at %s://%s (%w)%s", u.Scheme, u.Host, err, remedy)
}

// Observe is the package's Observe for this browser, and may be called once. Closing the Observer closes the Remote.
// A Relay that is given the Observer puts its agents on the same connection.
func (r *Remote) Observe(ctx context.Context, options ObserveOptions) (*Observer, error) {
	return observe(ctx, newConn(lineTransport{r.shared.root}, passiveMethods), r, options)
}

// Close disconnects, and leaves the browser running.
func (r *Remote) Close() {
	r.shared.close()
	<-r.own.done
}

// LocalAddress is the browser's host and port if it seems to be on this machine, and otherwise empty.
func (r *Remote) LocalAddress() string {
	if !webtext.IsLoopback(r.endpoint.Hostname()) || r.endpoint.Port() == "" {
		return ""
	}
	return r.endpoint.Host
}

var getTargets = cdp.Command[cdp.Empty, struct {
	All []targetInfo `json:"targetInfos"`
}]{Method: target.GetTargets.Method}

// Tabs lists the open tabs, without observing them.
func (r *Remote) Tabs(ctx context.Context) (tabs []Tab, _ error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	targets, err := send(r.own, "", getTargets, cdp.Empty{})(ctx)
	if err != nil {
		return nil, fmt.Errorf("the browser does not list its tabs: %w", err)
	}
	for _, info := range targets.All {
		if info.Type == "page" {
			tabs = append(tabs, Tab{ID: string(info.TargetID), URL: info.URL, Title: info.Title})
		}
	}
	return tabs, nil
}

// CheckSharing fails if agents could not be put on the connection.
func (r *Remote) CheckSharing(ctx context.Context) error {
	trial, err := r.openLine(ctx, "")
	if err != nil {
		return fmt.Errorf("the browser cannot give the agent a session of its own (Target.attachToBrowserTarget: %w); "+
			"give the address of a whole Chromium browser, not of one page", err)
	}
	return trial.CloseNow()
}

// openLine gives an agent what it would get from a connection of its own to the browser, or to one page.
func (r *Remote) openLine(ctx context.Context, page target.ID) (*line, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	browser, err := send(r.own, "", target.AttachToBrowserTarget, cdp.Empty{})(ctx)
	if err != nil {
		return nil, err
	}
	// Detaching undoes all that a disconnection would: interception, emulation, and contexts that go with their client.
	detach := func() {
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		defer cancel()
		_ = send(r.own, "", target.DetachFromTarget, target.DetachFromTargetParams(browser)).done(ctx)
	}
	if page == "" {
		return r.shared.addLine(browser.SessionID, detach), nil
	}
	flat := target.AttachToTargetParams{TargetID: page, Flatten: new(true)}
	attached, err := send(r.own, browser.SessionID, target.AttachToTarget, flat)(ctx)
	if err != nil {
		detach()
		return nil, err
	}
	return r.shared.addLine(attached.SessionID, detach), nil
}
