package render

import (
	"context"
	"slices"
	"time"

	"onlooker/internal/evidence"
	"onlooker/witness"
)

const (
	// timerHorizon is how far ahead timers are run early. A later one is more likely to sign the page out than to load it.
	timerHorizon = time.Minute
	// streamHorizon is for a page with a socket, whose longer timers take the connection for dead.
	streamHorizon = 3 * time.Second
	timerRounds   = 8
	// roundTime is what must be left of the read's time for another round to begin.
	roundTime = longPoll + time.Second
)

// runTimers runs a settled page's timers early, so that what it would fetch after a pause comes now.
// It notes a doubt if some are left.
func (v *visit) runTimers(ctx context.Context, driver *witness.Driver, look func(context.Context)) {
	deadline, _ := ctx.Deadline()
	for round := 0; ; round++ {
		horizon, isWaiting := v.horizon()
		// A timer that ran while a request is open could be that request's timeout.
		mayRun := round < timerRounds && time.Until(deadline) > roundTime && !isWaiting
		due, err := driver.Timers(ctx, horizon, mayRun)
		if err == nil && due == 0 {
			// The last timer may have run by itself since the page was looked at.
			if look(ctx); v.isQuiet() {
				return
			}
		}
		if !mayRun || !v.settle(ctx, look) {
			break
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.noted = append(v.noted, evidence.Doubt{Kind: evidence.DoubtBusy})
}

func (v *visit) horizon() (horizon time.Duration, isWaiting bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	horizon = timerHorizon
	if slices.ContainsFunc(v.fetches, (*fetch).IsStream) {
		horizon = streamHorizon
	}
	return horizon, len(v.inFlight) > 0 && time.Since(v.busyAt) > longPoll
}

// isQuiet reports whether the page has sent nothing just now.
func (v *visit) isQuiet() bool {
	busyAt, _ := v.latest()
	return time.Since(busyAt) >= renderQuiet
}
