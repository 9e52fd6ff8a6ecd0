package witness

import (
	"context"
	"slices"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"

	"onlooker/internal/evidence"
)

const (
	// holdLimit is the longest that the agent waits for the observer.
	holdLimit = 5 * time.Second
	// courtesy is the longest that the observer waits for the agent.
	courtesy = time.Second
	// workerGrace is how long a worker gets to acknowledge. A service worker does not until it is resumed.
	workerGrace = 100 * time.Millisecond
)

// gate holds the state of a new, paused target. The target runs as soon as either the observer or the agent
// resumes it, so each waits until the other is ready. Observer.mu guards it.
type gate struct {
	armed        bool // the observer will see what the target does
	agentWaits   bool // the agent has been told of the target
	agentResumed bool // the agent has asked to resume it
}

func (o *Observer) gate(id target.ID) *gate {
	if o.gates[id] == nil {
		o.gates[id] = &gate{}
	}
	return o.gates[id]
}

// release resumes a target whose enables have been dispatched.
func (o *Observer) release(t *watched, g *gate) {
	// A tab or frame takes the commands of all sessions in order, so ours come before the agent's resume.
	// A worker does not, so it counts as armed only further down.
	if t.hasFrames() {
		o.locked(func() { g.armed = true })
	}
	ctx, cancel := context.WithTimeout(o.ctx, courtesy)
	o.await(ctx, func() bool { return !g.agentWaits || g.agentResumed || t.gone })
	cancel()
	resumed := send(o.conn, t.session, runtime.RunIfWaitingForDebugger, cdp.Empty{})

	ctx, cancel = context.WithTimeout(o.ctx, workerGrace)
	defer cancel()
	o.await(ctx, func() bool { return t.answered || t.gone })
	o.locked(func() { g.armed = true })
	_ = resumed.done(ctx)
}

// expectAgent notes that the agent has been told of a paused target.
func (o *Observer) expectAgent(id target.ID) { o.locked(func() { o.gate(id).agentWaits = true }) }

// admit holds the agent's resume until the observer is armed. If that takes too long, it records a gap.
func (o *Observer) admit(ctx context.Context, id target.ID) {
	began := time.Now()
	var g *gate
	o.locked(func() {
		g = o.gates[id]
		if g != nil {
			g.agentResumed = true
		}
	})
	if g == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, holdLimit)
	defer cancel()
	armedOrGone := func() bool { return g.armed || o.gates[id] != g }
	if !o.await(ctx, armedOrGone) && o.ctx.Err() == nil {
		o.recordGap(evidence.Gap{
			Reason: "a new tab, frame or worker ran before the observer was ready",
			Reach:  o.blindTo(),
			Since:  began,
		})
	}
}

// awaitAnswer holds a navigation until a new tab has answered the observer's commands. Otherwise they could
// reach the next document after it has loaded. If the wait runs out, our script reports that it arrived late.
func (o *Observer) awaitAnswer(ctx context.Context, id target.ID) {
	ctx, cancel := context.WithTimeout(ctx, holdLimit)
	defer cancel()
	o.await(ctx, func() bool {
		return !slices.ContainsFunc(o.targets(), func(t *watched) bool { return t.id == id && !t.existing && !t.answered })
	})
}

// forgetGate drops the gate of a target that went before the observer ever heard of it.
func (o *Observer) forgetGate(id target.ID) {
	o.locked(func() {
		if g := o.gates[id]; g != nil && !g.armed {
			delete(o.gates, id)
		}
	})
}
