package witness

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// watched is a tab, a cross-site frame or a worker.
type watched struct {
	id        target.ID
	session   target.SessionID
	kind      string
	url       string
	opener    target.ID
	context   cdp.BrowserContextID
	parent    *watched
	tab       *watched // itself for a tab; nil for a shared or service worker
	since     time.Time
	existing  bool // it was there before the observer
	answered  bool // it has acknowledged every enable
	gone      bool
	outside   bool // of the scope; see isPrivate
	announced bool // it is a tab whose opening has been recorded
	worlds    map[int64]*world
	gap       *evidence.Gap // an open gap about it
	tabState
}

func (t *watched) tabID() string {
	if t.tab == nil {
		return ""
	}
	return string(t.tab.id)
}

func (t *watched) showsWebPage() bool { return webtext.ParseURL(t.url).IsWeb() }

func (t *watched) hasFrames() bool { return t.kind == "page" || t.kind == "iframe" }

// origin is that of the target's URL. If the URL has none, as about:blank does not, it is its parent's.
func (t *watched) origin() string {
	for ; t != nil; t = t.parent {
		if origin := webtext.ParseURL(t.url).Origin; origin != "" {
			return origin
		}
	}
	return ""
}

type targetInfo struct {
	TargetID         target.ID            `json:"targetId"`
	Type             string               `json:"type"`
	URL              string               `json:"url"`
	Title            string               `json:"title"`
	OpenerID         target.ID            `json:"openerId"`
	BrowserContextID cdp.BrowserContextID `json:"browserContextId"`
}

type attachedEvent struct {
	SessionID target.SessionID `json:"sessionId"`
	Info      targetInfo       `json:"targetInfo"`
	Waiting   bool             `json:"waitingForDebugger"`
}

// autoAttach asks to be attached to a target's new children, or to the browser's if parent is nil.
// Shared and service workers are asked for only from the browser, or each would be attached twice.
func autoAttach(parent *watched) target.SetAutoAttachParams {
	kinds := []string{"page", "shared_worker", "service_worker"}
	if parent != nil {
		kinds = []string{"iframe", "worker"}
	}
	params := target.SetAutoAttachParams{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true)}
	params.Filter = make(target.Filter, len(kinds))
	for i, kind := range kinds {
		params.Filter[i].Type = kind
	}
	return params
}

func (o *Observer) attached(parent *watched, e *attachedEvent) {
	t := &watched{
		id:       e.Info.TargetID,
		session:  e.SessionID,
		kind:     e.Info.Type,
		url:      e.Info.URL,
		opener:   e.Info.OpenerID,
		context:  e.Info.BrowserContextID,
		parent:   parent,
		since:    time.Now(),
		existing: !o.started,
		worlds:   map[int64]*world{},
	}
	o.placeNew(t)
	o.sessions[t.session] = t
	if t.kind == "page" {
		t.tab = t
		o.announce(t)
	} else if parent != nil {
		t.tab = parent.tab
	}
	o.arm(t)
}

// announce records a tab's opening, once it is in the scope.
func (o *Observer) announce(t *watched) {
	if !t.announced && !t.outside {
		t.announced = true
		o.record(evidence.Record{Tab: &evidence.Tab{ID: t.tabID(), Event: evidence.TabOpened, Opener: string(t.opener)}})
	}
}

// targets lists the watched targets, oldest first. The caller holds o.mu.
func (o *Observer) targets() []*watched {
	return slices.SortedFunc(maps.Values(o.sessions), func(a, b *watched) int { return a.since.Compare(b.since) })
}

func (o *Observer) detached(_ *watched, e *struct {
	SessionID target.SessionID `json:"sessionId"`
}) {
	if t := o.sessions[e.SessionID]; t != nil {
		o.lose(t, "it closed")
	}
}

// lose forgets a target and all that it holds.
func (o *Observer) lose(t *watched, why string) {
	if t.gone {
		return
	}
	t.gone = true
	delete(o.sessions, t.session)
	delete(o.gates, t.id)
	for _, child := range o.sessions {
		if child.parent == t {
			o.lose(child, why)
		}
	}
	if o.closing {
		return
	}
	o.abandonRequests(func(r *request) bool { return r.target == t })
	o.closeGap(t)
	if t.announced {
		o.noteUnrecordedChange(t, why)
		o.record(evidence.Record{Tab: &evidence.Tab{ID: t.tabID(), Event: evidence.TabClosed}})
	}
}

// restarted resumes a shared or service worker. Such a worker keeps its CDP sessions when it stops,
// and when it starts again it stays paused until they resume it.
func (o *Observer) restarted(t *watched, _ *struct{}) {
	if !t.hasFrames() {
		resumed := send(o.conn, t.session, runtime.RunIfWaitingForDebugger, cdp.Empty{})
		o.spawn(func() {
			ctx, cancel := context.WithTimeout(o.ctx, callTimeout)
			defer cancel()
			_ = resumed.done(ctx)
		})
	}
}

func (o *Observer) crashed(t *watched, _ *struct{}) {
	if t.hasFrames() && !t.isPrivate() { // the browser also reports a crash when a worker has merely stopped
		o.recordGap(evidence.Gap{
			Reason: "the " + t.kind + " at " + t.url + " crashed",
			Reach:  o.blindTo(),
			Tab:    t.tabID(),
			Origin: t.origin(),
			Since:  time.Now().Add(-time.Second),
		})
	}
	clear(t.worlds)
	o.abandonRequests(func(r *request) bool { return r.target == t })
	if t.announced {
		t.crashed, t.dirty = true, false
		o.record(evidence.Record{Tab: &evidence.Tab{ID: t.tabID(), Event: evidence.TabCrashed}})
	}
}

// Tab is an open tab.
type Tab struct{ ID, URL, Title string }

// Tabs lists the open tabs, oldest first.
func (o *Observer) Tabs() []Tab {
	o.mu.Lock()
	defer o.mu.Unlock()
	var tabs []Tab
	for _, t := range o.targets() {
		if t.kind == "page" {
			tabs = append(tabs, Tab{t.tabID(), t.url, t.title})
		}
	}
	return tabs
}

func (o *Observer) tabOf(id target.ID) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, t := range o.sessions {
		if t.id == id {
			return t.tabID()
		}
	}
	return ""
}
