package witness

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"onlooker/internal/webtext"

	"github.com/chromedp/cdproto/runtime"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"onlooker/internal/evidence"
)

//go:embed observe.js
var observeJS string

func pageScript(binding string) string { return observeJS + "\nobserve(" + binding + ");" }

// report is a message from observe.js; its Report type says which kinds have which fields.
type report struct {
	Kind     string         `json:"kind"`
	URL      string         `json:"url"`
	Title    string         `json:"title"`
	Charset  string         `json:"charset"`
	Viewport string         `json:"viewport"`
	Locale   string         `json:"locale"`
	Nodes    jsontext.Value `json:"nodes"`
	Lines    []string       `json:"lines"`
	Action   string         `json:"action"`
	ID       int            `json:"id"`
	Name     string         `json:"name"`
	Value    string         `json:"value"`
	Secret   bool           `json:"secret"`
	Fetched  bool           `json:"fetched"`
}

func (o *Observer) scriptReported(t *watched, e *struct {
	Name    string `json:"name"`
	Payload string `json:"payload"`
	World   int64  `json:"executionContextId"`
}) {
	var r report
	if e.Name != o.world || t.tab == nil || json.Unmarshal([]byte(e.Payload), &r, lenient) != nil {
		return
	}
	tab := t.tab
	switch r.Kind {
	case "password":
		if w := t.worlds[e.World]; w != nil {
			w.hasPasswords = true
		}
		o.options.Sink.Password(fmt.Sprint(t.session, t.loads, e.World, r.ID), r.Name, r.Value)
	case "hidden":
		o.options.Sink.Hidden(r.Name, r.Value)
	case "action":
		tab.usedAt, tab.leaving = time.Now(), false
		o.record(evidence.Record{Action: &evidence.Action{Kind: r.Action, Tab: tab.tabID(), URL: r.URL, Target: r.Name, Value: r.Value, Secret: r.Secret}})
	case "submitting":
		o.photograph(tab, beforeWrite)
	case "text":
		o.record(evidence.Record{Text: &evidence.Text{Tab: tab.tabID(), URL: r.URL, Title: r.Title, Lines: r.Lines}})
	case "dirty":
		tab.dirty = true
	case "unchanged", "state":
		o.stateReported(tab, &r)
	case "late":
		o.arrivedLate(t, &r)
	}
}

func (o *Observer) stateReported(tab *watched, r *report) {
	tab.dirty, tab.stateAt = false, time.Now()
	if r.Kind == "state" {
		if r.Viewport != o.browser.Viewport || r.Locale != o.browser.Locale {
			o.browser.Viewport, o.browser.Locale = r.Viewport, r.Locale
			o.recordBrowser()
		}
		tab.title = r.Title
		o.record(evidence.Record{State: &evidence.State{Tab: tab.tabID(), URL: r.URL, Title: r.Title, Charset: r.Charset,
			DOM: evidence.NewBody(r.Nodes, "application/json")}})
	}
	if tab.wrote {
		tab.wrote = false
		o.photograph(tab, afterWrite)
	}
}

// arrivedLate takes word that a document was already there when our script reached it. The browser
// replays its console, but not what it showed or sent.
func (o *Observer) arrivedLate(t *watched, r *report) {
	main := t.kind == "page" && r.Name == "top"
	frame := "unknown"
	if main {
		if frame, t.url = string(t.id), r.URL; !t.existing && !t.everNavigated {
			o.noteNavigation(t, r.URL)
		}
		t.everNavigated = true
	}
	o.recordNavigation(t, frame, r.URL, "")
	if r.Fetched {
		o.record(evidence.Record{Tab: &evidence.Tab{ID: t.tabID(), Event: evidence.TabFound}})
	}
	if !t.existing && !o.options.Proxied {
		o.record(evidence.Record{Gap: &evidence.Gap{Reason: "the page at " + r.URL + " loaded before it could be observed", Tab: t.tabID(),
			Since: t.since.Add(-time.Second), Reach: o.blindTo()}})
	}
}

func (t *watched) mainWorld() *world {
	for _, w := range t.worlds {
		if w.ours && t.isMainFrame(w.frame) {
			return w
		}
	}
	return nil
}

func (o *Observer) evaluate(t *watched, w *world, expression string) pending[runtime.EvaluateResult] {
	return send(o.conn, t.session, runtime.Evaluate, runtime.EvaluateParams{Expression: expression, UniqueContextID: w.uniqueID, ReturnByValue: new(true)})
}

// inEachWorld evaluates an expression in some of our worlds at once, and returns the values that came in time.
func (o *Observer) inEachWorld(ctx context.Context, expression string, wanted func(*watched, *world) bool) (values []jsontext.Value) {
	var replies []pending[runtime.EvaluateResult]
	o.mu.Lock()
	for _, t := range o.targets() {
		for _, w := range t.worlds {
			if w.ours && t.dialog == nil && wanted(t, w) {
				replies = append(replies, o.evaluate(t, w, expression))
			}
		}
	}
	o.mu.Unlock()
	for _, reply := range replies {
		if result, err := reply(ctx); err == nil && result.Result != nil && result.ExceptionDetails == nil {
			values = append(values, result.Result.Value)
		}
	}
	return values
}

// Snapshot records the state of every tab now. A tab that does not answer is a gap.
func (o *Observer) Snapshot(ctx context.Context) {
	o.snapshot(ctx, true, func(*watched) bool { return true })
}

// Refresh records the state of the tabs that have changed since their last.
func (o *Observer) Refresh(ctx context.Context) {
	o.snapshot(ctx, false, func(t *watched) bool { return t.dirty })
}

func (o *Observer) snapshot(ctx context.Context, always bool, wanted func(tab *watched) bool) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	o.Sync(ctx)
	var wg sync.WaitGroup
	o.mu.Lock()
	for _, t := range o.targets() {
		if t.kind == "page" && wanted(t) {
			wg.Go(func() { o.snapshotTab(ctx, t, always) })
		}
	}
	o.mu.Unlock()
	wg.Wait()
	o.await(ctx, func() bool { return o.reading == 0 })
}

func (o *Observer) snapshotTab(ctx context.Context, t *watched, always bool) {
	var tried *world
	for {
		var w *world
		var blank, blocked bool
		// While a tab navigates it has no world of ours, or one that is about to go.
		ready := o.await(ctx, func() bool {
			w, blank, blocked = t.mainWorld(), t.gone || t.crashed || !webtext.ParseURL(t.url).IsWeb(), t.dialog != nil
			return blank || blocked || w != nil && w != tried
		})
		if blank {
			return
		} else if !ready || blocked {
			break
		}
		result, err := o.evaluate(t, w, fmt.Sprintf("onlooker.snapshot(%t)", always))(ctx)
		if err == nil && result.ExceptionDetails == nil {
			return
		}
		tried = w
	}
	o.locked(func() {
		if t.dialog != nil {
			o.pageGap(t, "could not be read while its dialog was open")
		} else if !t.gone {
			o.pageGap(t, "did not answer")
		}
	})
}

// CollectSecrets returns when what is in the pages' password inputs has been reported, or very soon.
// The proxy calls it before it records a request that may carry one. A page that is navigating cannot
// be asked, but has reported them already.
func (o *Observer) CollectSecrets(ctx context.Context, navigating bool) {
	hasPasswords := func(_ *watched, w *world) bool { return w.hasPasswords }
	o.mu.Lock()
	present := slices.ContainsFunc(o.targets(), func(t *watched) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(t.worlds)), func(w *world) bool { return w.hasPasswords })
	})
	o.mu.Unlock()
	if !present {
		return
	}
	const patience = 250 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if o.Sync(ctx); !navigating {
		o.inEachWorld(ctx, "onlooker.secrets()", hasPasswords)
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
