package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
	"onlooker/policy"
	"onlooker/witness"
)

const (
	defaultURLWatch = 15 * time.Second
	lookInterval    = 100 * time.Millisecond
	watchReadPause  = time.Second
)

// Verification asks for a verdict on work that was done without a session. Its criteria are the
// Terms' policy or, if there is none, Expect.
type Verification struct {
	Terms
	Expect Expectations `json:"expect"`
	// Watch is how long to go on looking, for VerifyURL and VerifyCDP.
	Watch time.Duration `json:"watch,omitempty"`
	// Page picks a tab by a part of its URL or title, for VerifyCDP.
	Page string `json:"page,omitempty"`
	// Since is how far back to look, for VerifySince.
	Since time.Duration `json:"since,omitempty"`
}

// check is Home.check with the expectations compiled for the page's origin.
func (v Verification) check(home Home, pageOrigin string) (_ checked, err error) {
	if v.PolicyName == "" && v.Policy == nil {
		if v.Expect.Empty() {
			return checked{}, errors.New("there is nothing to verify; give --policy, or an --expect flag")
		}
		v.PolicyName = "--expect"
		if v.Policy, err = v.Expect.policy(pageOrigin); err != nil {
			return checked{}, err
		}
	}
	return home.check(v.Terms)
}

// VerifyURL opens a page in a browser of our own, looks until the criteria hold, and judges.
// When ctx ends it stops looking, and still judges.
func (h *Host) VerifyURL(ctx context.Context, url string, v Verification, report func(Progress)) (*Outcome, error) {
	u := webtext.ParseURL(url)
	if !u.IsWeb() {
		return nil, fmt.Errorf("%q is not a web address; write it with http:// or https://", url)
	}
	terms, err := v.check(h.home, u.Origin)
	if err != nil {
		return nil, err
	}
	report(Progress{Waiting: "starting the browser"})
	s, err := h.ownBrowser(ctx, v.Terms)
	if err != nil {
		return nil, err
	}
	defer s.close()
	browser, _, err := s.ensureBrowser(ctx)
	if err != nil {
		return nil, err
	}
	driver, err := witness.Drive(browser.URL)
	if err != nil {
		return nil, err
	}
	defer driver.Close()
	open, err := s.begin(ctx, sourceVerify, terms, evidence.Session{ID: s.name})
	if err != nil {
		return nil, err
	}
	watching, cancel := context.WithTimeout(ctx, cmp.Or(v.Watch, defaultURLWatch))
	defer cancel()
	report(Progress{Waiting: "loading the page"})
	_ = driver.Visit(watching, url) // how that went is in the records
	reason := open.watch(watching, true, report)
	open.noteUnloaded()
	return open.finish(context.WithoutCancel(ctx), Judging{StopReason: reason}, report)
}

// noteUnloaded records a gap if the only page is an error of our own, which says nothing of the application.
func (s *session) noteUnloaded() {
	history, err := s.view().refresh()
	if err != nil {
		return
	}
	for _, x := range slices.Backward(history.Exchanges) {
		if x.Type() == "document" && x.Page != nil && x.Page.Request.Frame == "" {
			if x.Response == nil {
				s.Record(evidence.Record{Gap: &evidence.Gap{Open: true, Reach: evidence.Everything(),
					Reason: "the page could not be loaded: " + cmp.Or(x.Failure(), "the server did not answer in time")}})
			}
			return
		}
	}
}

// VerifyCDP observes someone else's browser, and leaves every tab as it was. With a Watch the session is
// that stretch of time; without, all that the browser did before is a gap. When ctx ends it still judges.
func (h *Host) VerifyCDP(ctx context.Context, address string, v Verification, report func(Progress)) (*Outcome, error) {
	if _, err := v.check(h.home, "http://localhost"); err != nil {
		return nil, err
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	if allowed, host := h.config.Load().upstream.AllowHosts, webtext.ParseURL(address).Host; allowed != nil && !webtext.MatchHost(allowed, host) {
		return nil, fmt.Errorf("%s is not in proxy.allow_hosts; add it there to let it be reached", host)
	}
	connecting, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	endpoint, err := witness.Endpoint(connecting, address)
	if err != nil {
		return nil, fmt.Errorf("no browser answers at %s (%w); start it with --remote-debugging-port", address, err)
	}
	s, err := h.openStation(newSessionID())
	if err != nil {
		return nil, err
	}
	open, err := s.attach(ctx, endpoint, v)
	if err != nil {
		s.discard()
		return nil, err
	}
	defer s.close()
	reason := "judged as it stood"
	if v.Watch > 0 {
		watching, cancel := context.WithTimeout(ctx, v.Watch)
		defer cancel()
		reason = open.watch(watching, !open.policy.AboutAbsence(), report)
	}
	s.noteLostBrowser(endpoint)
	return open.finish(context.WithoutCancel(ctx), Judging{StopReason: reason}, report)
}

// noteLostBrowser records a gap if someone else's browser has outlived our connection to it.
func (s *station) noteLostBrowser(endpoint string) {
	observer := s.observer.Load()
	if observer.Connected() {
		return
	}
	<-observer.Done()
	address, err := url.Parse(endpoint)
	for lost := time.Now(); err == nil && address.Port() != "" && time.Since(lost) < exitGrace; time.Sleep(lookInterval) {
		if conn, err := net.DialTimeout("tcp", address.Host, exitGrace); err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			return
		}
	}
	s.Record(evidence.Record{Gap: &evidence.Gap{Open: true, Reach: evidence.Everything(), Since: observer.LastHeard(),
		Reason: "the connection to the browser was lost, and the browser may have gone on"}})
}

func (s *station) attach(ctx context.Context, endpoint string, v Verification) (*session, error) {
	// The policy's names for secrets must be known before the first record.
	if early, err := v.check(s.host.home, "http://localhost"); err == nil {
		configure(s.redactor, early.policy)
	}
	opened := evidence.Session{ID: s.name, From: 1}
	if v.Watch == 0 {
		allButPages := slices.DeleteFunc(evidence.Everything(), func(reach evidence.Reach) bool { return reach == evidence.ReachPages })
		s.Record(evidence.Record{Gap: &evidence.Gap{Reach: allButPages, Reason: "what the browser did before onlooker attached was not seen; " +
			"use --watch, onlooker run or the daemon. To put a browser of your own behind the proxy, " + evidence.BypassHint}})
	}
	if err := s.observe(ctx, endpoint); err != nil {
		return nil, err
	}
	observer := s.observer.Load()
	observer.Snapshot(ctx)
	tab, err := chooseTab(observer.Tabs(), v)
	if err != nil {
		return nil, err
	}
	terms, err := v.check(s.host.home, webtext.ParseURL(tab.URL).Origin)
	if err != nil {
		return nil, err
	}
	if v.Page != "" {
		opened.Tab = tab.ID
	}
	if opened.Pinned = v.Watch > 0; !opened.Pinned {
		s.noteUnseenPages(observer.Tabs(), terms.policy.Origins())
	}
	open, err := s.begin(ctx, sourceVerify, terms, opened)
	s.session.Store(open)
	return open, err
}

// noteUnseenPages records the past of each tab as a gap of its own. What a tab shows now is known, so
// a check of that can still fail; one gap over all tabs would leave it in doubt.
func (s *station) noteUnseenPages(tabs []witness.Tab, origins []string) {
	tabs = slices.DeleteFunc(tabs, func(tab witness.Tab) bool { return !slices.Contains(origins, webtext.ParseURL(tab.URL).Origin) })
	if len(tabs) == 0 {
		tabs = []witness.Tab{{}}
	}
	for _, tab := range tabs {
		s.Record(evidence.Record{Gap: &evidence.Gap{Tab: tab.ID, Reach: []evidence.Reach{evidence.ReachPages},
			Reason: "what a tab showed before onlooker attached was not seen"}})
	}
}

// chooseTab finds the tab that --page names, or the one to take the origin from.
func chooseTab(tabs []witness.Tab, v Verification) (witness.Tab, error) {
	var listing string
	var fitting []witness.Tab
	for _, tab := range tabs {
		if u := webtext.ParseURL(tab.URL); u.IsWeb() {
			listing += fmt.Sprintf("\n  %s%s  %q", u.Origin, u.Path, tab.Title)
			if strings.Contains(tab.URL, v.Page) || strings.Contains(tab.Title, v.Page) {
				fitting = append(fitting, tab)
			}
		}
	}
	needsOrigin := v.PolicyName == "" && v.Expect.Origin == ""
	otherOrigin := func(tab witness.Tab) bool {
		return webtext.ParseURL(tab.URL).Origin != webtext.ParseURL(fitting[0].URL).Origin
	}
	switch {
	case len(fitting) == 0 && v.Page != "":
		return witness.Tab{}, fmt.Errorf("no tab has %q in its address or title. The tabs are:%s", v.Page, cmp.Or(listing, " none"))
	case len(fitting) == 0:
		return witness.Tab{}, nil
	case len(fitting) > 1 && (v.Page != "" || needsOrigin && slices.ContainsFunc(fitting, otherOrigin)):
		return witness.Tab{}, fmt.Errorf("more than one tab could be meant; choose with --page TEXT. The tabs are:%s", listing)
	}
	return fitting[0], nil
}

// watch reports the checks as they change until ctx ends, the browser goes or, if it may end early,
// they all hold. It returns why it stopped.
func (s *session) watch(ctx context.Context, mayEndEarly bool, report func(Progress)) string {
	v := s.view()
	var shown []policy.Check
	var readAt time.Time
	for {
		observer := s.watching(ctx)
		if observer == nil {
			return "the browser went away"
		}
		observer.Refresh(ctx)
		if time.Since(readAt) > watchReadPause {
			s.keepCredentials(ctx, observer)
			_ = s.readBack(ctx, v, false, func(Progress) {}) // an unreadable history stops finish too
			readAt = time.Now()
		}
		if result, err := s.judge(v); err == nil {
			if !reflect.DeepEqual(verdicts(result.Checks), shown) {
				shown = verdicts(result.Checks)
				report(Progress{Result: result})
			}
			if mayEndEarly && result.FirstUnmet() == nil {
				return "the criteria held"
			}
		}
		if !pause(ctx, lookInterval) {
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return "the watch ran out"
			}
			return "interrupted"
		}
	}
}

func verdicts(checks []policy.Check) []policy.Check {
	brief := make([]policy.Check, len(checks))
	for i, check := range checks {
		brief[i] = policy.Check{Verdict: check.Verdict, Observed: check.Observed}
	}
	return brief
}

// VerifySince judges what the daemon has recorded in the last while, with readbacks made now.
func (c *Client) VerifySince(ctx context.Context, v Verification) (*Outcome, error) {
	return call[Outcome](ctx, c, "since", v)
}

func (h *Host) verifySince(ctx context.Context, v Verification, report func(Progress)) (*Outcome, error) {
	s := h.standing
	if s == nil {
		return nil, errNoDaemon
	}
	// Held throughout, so that no other session's opening falls between this one's and its close.
	h.opening.Lock()
	defer h.opening.Unlock()
	if open := s.session.Load(); open != nil {
		return nil, fmt.Errorf("session %s is open; judge it with onlooker check, or end it with onlooker finish", open.info.ID)
	}
	cutoff := s.journal.Now().Add(-v.Since)
	if observer := s.watching(ctx); observer != nil {
		observer.Snapshot(ctx)
	}
	reader := s.journal.Reader()
	first, pruned, err := reader.Since(cutoff)
	if err != nil {
		return nil, err
	}
	work, err := reader.Read(first, 0)
	if err != nil {
		return nil, err
	}
	terms, err := v.check(h.home, evidence.Join(work.Records).LastOrigin())
	if err != nil {
		return nil, err
	}
	inherited, err := reader.Inherited(first)
	if err != nil {
		return nil, err
	}
	if pruned {
		inherited = append(inherited, evidence.Record{Gap: &evidence.Gap{Reason: "the start of that time has been pruned from the history", Reach: evidence.Everything()}})
	}
	open, err := s.begin(ctx, sourceVerify, terms, evidence.Session{ID: newSessionID(), From: first}, inherited...)
	if err != nil {
		return nil, err
	}
	return open.finish(context.WithoutCancel(ctx), Judging{StopReason: "judged the last " + v.Since.String()}, report)
}
