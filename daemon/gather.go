package daemon

import (
	"cmp"
	"context"
	"time"

	"onlooker/daemon/internal/recorder"
	"onlooker/daemon/internal/wait"
	"onlooker/witness"
)

const (
	// writePatience bounds the wait for writes in flight.
	writePatience = 10 * time.Second
	// A page often follows one request with another, and sends a beacon as it closes. Judging waits for
	// a short quiet, but a page that never stops must not hold it up.
	quiet, quietPatience = 100 * time.Millisecond, time.Second
)

// gather records all that a verdict needs: the writes' ends, the pages' states and the reads.
func (s *session) gather(ctx context.Context, v *recorder.View, report func(Progress)) error {
	if s.offline {
		return nil
	}
	s.browser.Each(ctx, func(*witness.Observer) {}) // takes in what the browsers have sent so far
	if err := s.settle(ctx, v, report); err != nil {
		return err
	}
	s.browser.Each(ctx, func(observer *witness.Observer) {
		observer.Snapshot(ctx)
		s.keepCredentials(ctx, observer)
	})
	err := s.sender.SendUntilSettled(ctx, v, func(retry bool) {
		if retry {
			report(Progress{Waiting: "the record is not as the policy asks yet; reading it again", Long: true})
		} else {
			report(Progress{Waiting: "reading the record back"})
		}
	})
	s.browser.Each(ctx, func(observer *witness.Observer) { observer.Refresh(ctx) })
	return cmp.Or(err, ctx.Err())
}

// settle waits until the requests in flight have been answered and the browser has been quiet for a moment.
func (s *session) settle(ctx context.Context, v *recorder.View, report func(Progress)) error {
	began, sentBy := time.Now(), uint64(0)
	for quietFrom := began; ; {
		history, err := v.Refresh()
		if err != nil {
			return err
		}
		delay := quiet - s.recorder.QuietFor()
		if sentBy == 0 || time.Since(began) < quietPatience {
			sentBy = s.recorder.Journal.Last()
		}
		if s.policy != nil && time.Since(began) < writePatience && s.policy.AwaitsAnswers(history, v.Bodies, sentBy) {
			report(Progress{Waiting: "waiting for a write to be answered", Long: true})
			s.recorder.MarkBusy()
			delay, quietFrom = wait.Poll, time.Now()
		}
		if delay <= 0 || time.Since(quietFrom) > quietPatience || !wait.For(ctx, delay) {
			return ctx.Err()
		}
	}
}
