package witness

import (
	"context"
	"slices"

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

// arm sends a target all the commands that turn observation on, without waiting between them.
// A new tab answers only after it has been resumed, so waiting for a reply first would stall it.
func (o *Observer) arm(t *watched) {
	c, s := o.conn, t.session
	const postData, kept = 1 << 20, 2 * evidence.MaxBody
	buffers := network.EnableParams{
		MaxPostDataSize:       new(int64(postData)),
		MaxTotalBufferSize:    new(int64(kept)),
		MaxResourceBufferSize: new(int64(evidence.MaxBody)),
	}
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
				Source: pageScript(o.world, o.options.Scope), WorldName: o.world, RunImmediately: new(true)}).done)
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

// confirm waits for a target's replies to arm, for as long as the target lives.
// If it refuses a command that is not optional, a gap is opened.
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
		o.Sync(ctx) // a target that refused because it is closing is marked gone by the time this returns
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
		address := t.url
		if t.isPrivate() {
			address = elsewhere
		}
		t.gap = &evidence.Gap{
			Key:    string(t.session),
			Reason: "the " + t.kind + " at " + address + " " + what,
			Reach:  o.blindTo(),
			Tab:    t.tabID(),
			Since:  t.since,
			Open:   true,
		}
		if !t.isPrivate() {
			t.gap.Origin = t.origin()
		}
		o.recordGap(*t.gap)
	}
}

func (o *Observer) closeGap(t *watched) {
	if t.gap != nil {
		t.gap.Open = false
		o.record(evidence.Record{Gap: t.gap})
		t.gap = nil
	}
}

// awaitExisting waits for the pages that were open before the observer, and opens a gap for each silent one.
func (o *Observer) awaitExisting(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	silent := func(t *watched) bool { return !t.answered && t.showsWebPage() && !t.isPrivate() }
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
