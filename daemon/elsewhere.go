package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"onlooker/daemon/internal/browser"
	"onlooker/daemon/internal/config"
	"onlooker/daemon/internal/store"
	"onlooker/internal/evidence"
	"onlooker/internal/redact"
	"onlooker/witness"
)

// stationFor starts the station of a run.
func (h *Host) stationFor(ctx context.Context, terms checked, report func(Progress)) (*station, error) {
	if terms.CDP == "" {
		report(Progress{Waiting: "starting the browser"})
		return h.ownBrowser(ctx, terms.Terms)
	}
	if err := terms.workElsewhere(); err != nil {
		return nil, err
	}
	remote, err := h.connect(ctx, terms.Terms, report)
	if err != nil {
		return nil, err
	}
	if err := remote.CheckSharing(ctx); err != nil {
		remote.Close()
		return nil, err
	}
	s, err := h.remoteStation(terms, remote)
	if err != nil {
		return nil, err
	}
	err = s.browser.Attach(ctx, browser.Attachment{Remote: remote, Scope: terms.scope()})
	if err == nil {
		err = s.serveRelay(config.AnyPort)
	}
	if err != nil {
		s.discard()
		return nil, err
	}
	return s, nil
}

// pinnedSession opens a run. In someone else's browser, what was found on attaching is a part of the session.
func (s *station) pinnedSession() evidence.Session {
	opened := evidence.Session{ID: s.name, Pinned: true}
	if s.proxy == nil {
		opened.From = 1
	}
	return opened
}

// workElsewhere refuses what only onlooker's own browser or its proxy could do.
func (c checked) workElsewhere() error {
	const noProxy = "needs onlooker's proxy, which a browser given with --cdp does not use"
	switch {
	case c.policy == nil && !c.AllTabs:
		return errors.New("with --cdp only tabs on the policy's origins are recorded; give --policy, or --all-tabs")
	case c.policy != nil && c.policy.Guards() != nil:
		return fmt.Errorf("the guard of %s %s, so it would stop nothing; remove the guard, or leave out --cdp",
			strings.Join(c.policy.Guards(), " and "), noProxy)
	case c.fault != nil:
		return errors.New("--fault " + noProxy + "; leave one of them out")
	case c.Changes:
		return errors.New("--changes " + noProxy + "; leave one of them out")
	case c.Identity != nil:
		return errors.New("--storage-state would change a browser that is not onlooker's; sign that browser in yourself")
	}
	return nil
}

// connect reaches someone else's browser by the same way out as every other request.
func (h *Host) connect(ctx context.Context, terms Terms, report func(Progress)) (*witness.Remote, error) {
	address, err := witness.Locate(terms.CDP)
	if err != nil {
		return nil, err
	}
	report(Progress{Waiting: "connecting to the browser, which may ask you to allow that"})
	return witness.Connect(ctx, address, witness.ConnectOptions{Header: terms.CDPHeader, Transport: h.launcher.Upstream})
}

// remoteStation opens a station that knows its secrets before its first record. If it fails, it closes the connection.
func (h *Host) remoteStation(terms checked, remote *witness.Remote) (*station, error) {
	s, err := h.openStation(store.NewSessionID())
	if err != nil {
		remote.Close()
		return nil, err
	}
	configure(s.recorder.Redactor, terms.policy)
	for _, secret := range terms.secrets {
		s.recorder.Redactor.Learn(secret)
	}
	learnAccess(s.recorder.Redactor, terms.CDP, terms.CDPHeader)
	return s, nil
}

// learnAccess teaches a redactor what lets one into a browser. onlooker records none of it, but the agent's
// command, a label or a page may hold it too.
func learnAccess(redactor *redact.Redactor, address string, header http.Header) {
	for _, values := range header {
		for _, value := range values {
			redactor.Learn(value[strings.LastIndexByte(value, ' ')+1:]) // without a scheme, such as Bearer
		}
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return
	}
	password, _ := u.User.Password()
	redactor.Learn(password)
	redactor.Learn(u.User.Username())
	// A provider may call its token anything, or put it in the path. Short parts, such as "devtools", are seldom tokens.
	const shortestUnnamed = 16
	parts := strings.Split(u.Path, "/")
	for name, values := range u.Query() {
		for _, value := range values {
			redactor.LearnHidden(name, value)
		}
		parts = append(append(parts, name), values...)
	}
	for _, part := range parts {
		if len(part) >= shortestUnnamed {
			redactor.Learn(part)
		}
	}
}

// scope is what may be recorded of someone else's browser.
func (c checked) scope() *witness.Scope {
	if c.AllTabs {
		return nil
	}
	return &witness.Scope{Origins: c.policy.Origins(), MayBe: c.policy.MayBeApplication, IsNear: c.policy.IsNear}
}
