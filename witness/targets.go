package witness

import (
	"context"
	"maps"
	"slices"
	"time"

	"onlooker/internal/webtext"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"

	"onlooker/internal/evidence"
)

// watched is a tab, a cross-site frame or a worker.
type watched struct {
	id       target.ID
	session  target.SessionID
	kind     string
	url      string
	opener   target.ID
	context  cdp.BrowserContextID
	parent   *watched
	tab      *watched // itself for a tab; nil for a shared or service worker
	since    time.Time
	existing bool // it was there before the observer
	answered bool // it has acknowledged every enable
	gone     bool
	worlds   map[int64]*world
	gap      *evidence.Gap // an open gap about it
	tabState
}

func (t *watched) tabID() string {
	if t.tab == nil {
		return ""
	}
	return string(t.tab.id)
}

func (t *watched) hasFrames() bool { return t.kind == "page" || t.kind == "iframe" }

// origin is that of the target's own URL, or else of what holds it.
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
	OpenerID         target.ID            `json:"openerId"`
	BrowserContextID cdp.BrowserContextID `json:"browserContextId"`
}

type attachedEvent struct {
	SessionID target.SessionID `json:"sessionId"`
	Info      targetInfo       `json:"targetInfo"`
	Waiting   bool             `json:"waitingForDebugger"`
}

// autoAttach covers a target's children. Shared and service workers come from the browser, or they would come twice.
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
	t := &watched{id: e.Info.TargetID, session: e.SessionID, kind: e.Info.Type, url: e.Info.URL, opener: e.Info.OpenerID,
		context: e.Info.BrowserContextID, parent: parent, since: time.Now(), existing: !o.started, worlds: map[int64]*world{}}
	o.sessions[t.session] = t
	if t.kind == "page" {
		t.tab = t
		o.record(evidence.Record{Tab: &evidence.Tab{ID: t.tabID(), Event: evidence.TabOpened, Opener: string(t.opener)}})
	} else if parent != nil {
		t.tab = parent.tab
	}
	o.arm(t)
}

// arm enables every domain at once. Awaiting each would stall a new tab, which answers only once resumed.
func (o *Observer) arm(t *watched) {
	c, s := o.conn, t.session
	const postData, kept = 1 << 20, 2 * evidence.MaxBody
	buffers := network.EnableParams{MaxPostDataSize: new(int64(postData)), MaxTotalBufferSize: new(int64(kept)), MaxResourceBufferSize: new(int64(evidence.MaxBody))}
	enables := []func(context.Context) error{
		send(c, s, network.Enable, buffers).done,
		send(c, s, runtime.Enable, cdp.Empty{}).done,
	}
	optional := []func(context.Context) error{
		send(c, s, log.Enable, cdp.Empty{}).done,
		send(c, s, target.SetAutoAttach, autoAttach(t)).done,
	}
	if t.hasFrames() {
		enables = append(enables,
			send(c, s, page.Enable, page.EnableParams{}).done,
			send(c, s, runtime.AddBinding, runtime.AddBindingParams{Name: o.world, ExecutionContextName: o.world}).done,
			send(c, s, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
				Source: pageScript(o.world), WorldName: o.world, RunImmediately: new(true)}).done)
		optional = append(optional, send(c, s, inspector.Enable, cdp.Empty{}).done)
	}
	// The browser takes one connection's commands in order, so this reply means that the rest are on their way.
	dispatched := send(c, "", browser.GetVersion, cdp.Empty{})
	g := o.gate(t.id)
	o.spawn(func() {
		_ = dispatched.done(o.ctx)
		o.release(t, g)
	})
	o.spawn(func() { o.confirm(t, enables, optional) })
}

// confirm waits for a target's replies, for as long as it lives. One that refuses a domain is a gap.
func (o *Observer) confirm(t *watched, enables, optional []func(context.Context) error) {
	ctx, cancel := context.WithCancel(o.ctx)
	defer cancel()
	go func() {
		o.await(ctx, func() bool { return t.gone })
		cancel()
	}()
	var refusal error
	for _, done := range enables {
		if err := done(ctx); err != nil && ctx.Err() == nil {
			refusal = err
		}
	}
	if refusal != nil {
		o.Sync(ctx) // if it refused because it is closing, that is known after this
	}
	o.locked(func() {
		t.answered = true
		if refusal == nil {
			o.closeGap(t)
		} else if !t.gone {
			o.openGap(t, "refused to be observed: "+refusal.Error())
		}
	})
	for _, done := range optional {
		_ = done(ctx)
	}
}

// openGap records that a target is not being observed.
func (o *Observer) openGap(t *watched, what string) {
	if t.gap == nil {
		t.gap = &evidence.Gap{Key: string(t.session), Open: true, Tab: t.tabID(), Origin: t.origin(), Since: t.since, Reach: o.blindTo(),
			Reason: "the " + t.kind + " at " + t.url + " " + what}
		opened := *t.gap
		o.record(evidence.Record{Gap: &opened})
	}
}

func (o *Observer) closeGap(t *watched) {
	if t.gap != nil {
		t.gap.Open = false
		o.record(evidence.Record{Gap: t.gap})
		t.gap = nil
	}
}

func (o *Observer) awaitExisting(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	silent := func(t *watched) bool { return !t.answered && webtext.ParseURL(t.url).IsWeb() }
	o.await(ctx, func() bool { return !slices.ContainsFunc(o.targets(), silent) })
	o.locked(func() {
		o.started = true
		for _, t := range o.targets() {
			if silent(t) {
				o.openGap(t, "does not answer")
			}
		}
	})
}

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
	if t.kind == "page" {
		o.noteUnrecordedChange(t, why)
		o.record(evidence.Record{Tab: &evidence.Tab{ID: t.tabID(), Event: evidence.TabClosed}})
	}
}

// restarted resumes a shared or service worker, which keeps its sessions when it stops and waits for them when it starts again.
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
	if t.hasFrames() { // the browser says the same of a worker that has merely stopped
		o.record(evidence.Record{Gap: &evidence.Gap{Reason: "the " + t.kind + " at " + t.url + " crashed", Tab: t.tabID(), Origin: t.origin(),
			Since: time.Now().Add(-time.Second), Reach: o.blindTo()}})
	}
	clear(t.worlds)
	o.abandonRequests(func(r *request) bool { return r.target == t })
	if t.kind == "page" {
		t.crashed, t.dirty = true, false
		o.record(evidence.Record{Tab: &evidence.Tab{ID: t.tabID(), Event: evidence.TabCrashed}})
	}
}
