// Package survey reads the application before and after the work, so that what changed can be shown.
//
// It repeats the reads that the browser made, and tries the neighbours of each write. Reads come into view all
// through a run, so a [Surveyor] holds each request that may act while it reads what it has not read yet.
// It only records the answers: facts.Surveyed compares them.
package survey

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"onlooker/daemon/internal/readback"
	"onlooker/daemon/internal/recorder"
	"onlooker/daemon/internal/wait"
	"onlooker/internal/evidence"
	"onlooker/internal/facts"
	"onlooker/internal/webtext"
)

// The limits of a survey. docs/changes.md states them.
const (
	maxAddresses  = 60 // that the browser read
	maxNeighbours = 20
	maxAnswer     = 2 << 20
	maxBytes      = 64 << 20
	// maxReads bounds the reads during the run. The second half is kept for addresses that have not been read yet.
	maxReads = 400
	// maxHeld bounds how long the run is held in all, and is halved in the same way.
	maxHeld = time.Minute
	// maxHold is how long one request is held. A rendered read may take maxRound.
	maxHold, maxRound = 10 * time.Second, 30 * time.Second
)

// tick is the pause between the last readings, in which a clock that shows seconds moves on.
const tick = 1100 * time.Millisecond

// Surveyor makes the survey of one session. Set its fields before the first call.
type Surveyor struct {
	Recorder *recorder.Recorder
	// Sender must send the browser's own credentials, since the answers are compared with the browser's.
	Sender *readback.Sender
	// View returns an empty view of the session.
	View func() *recorder.View
	// Origins are those of the policy, if there is one.
	Origins []string
	// CatchUp records what the browser has reported so far, and Prepare copies its cookies and storage.
	CatchUp, Prepare func(context.Context)

	// mu is held for a whole round of reads. Requests wait for it, which is what holds them back.
	mu        sync.Mutex
	view      *recorder.View
	seen      observations
	lastInput uint64 // the last input that a request was held for
	reads     int
	bytes     int
	held      time.Duration
	finished  bool

	sites   sync.Map // the origins that have a source, which can be asked for during a round
	skipped map[facts.Skip]bool
}

// Sites returns the origins that are read.
func (s *Surveyor) Sites() (origins []string) {
	for origin := range s.sites.Range {
		origins = append(origins, origin.(string))
	}
	return origins
}

// Hold holds a request back while the reads that must come before it are made.
func (s *Surveyor) Hold(ctx context.Context, request *evidence.Request) {
	x := &evidence.Exchange{Request: request, URL: webtext.ParseURL(request.URL)}
	isWrite := !evidence.IsSafe(request.Method)
	if !isWrite && x.IsAssetOrStream() {
		return
	}
	s.hold(ctx, func(followsInput bool) bool {
		if isWrite {
			s.seen.addNeighbours(x)
		}
		return isWrite || followsInput || facts.AddressMayAct(x.URL) != ""
	})
}

// HoldMessage does the same for a message that a page sends on a socket.
func (s *Surveyor) HoldMessage(ctx context.Context) {
	s.hold(ctx, func(followsInput bool) bool {
		if followsInput {
			s.seen.addRenderedPage()
		}
		return followsInput
	})
}

func (s *Surveyor) hold(ctx context.Context, mayAct func(followsInput bool) bool) {
	s.CatchUp(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.finished || !s.observe() || !mayAct(s.seen.lastInput > s.lastInput) {
		return
	}
	s.lastInput = s.seen.lastInput
	unread, stale := s.seen.due()
	if len(stale) > 0 && (s.reads >= maxReads/2 || s.held >= maxHeld/2) {
		stale = nil
		s.skip("", "the limit on reads between writes was reached, so a change may be put down to a later write")
	}
	if len(unread) > 0 && (s.reads >= maxReads || s.held >= maxHeld) {
		unread = nil
		s.skip("", fmt.Sprintf("the limit of %d reads or %s during the run was reached", maxReads, maxHeld))
	}
	began, due, limit := time.Now(), slices.Concat(unread, stale), maxHold
	if slices.ContainsFunc(due, isRendered) {
		limit = maxRound
	}
	// The second reading shows what varies by itself. A rendered one would hold the page for too long.
	s.round(ctx, limit, due, slices.DeleteFunc(unread, isRendered))
	s.held += time.Since(began)
}

// Finish makes the last readings, after which nothing more is held or read. It reports whether the
// browser acted while they were made.
func (s *Surveyor) Finish(ctx context.Context) (actedMeanwhile bool) {
	s.mu.Lock()
	again := s.finished
	s.finished = true // from here on no request touches the surveyor, so none has to wait for it
	s.mu.Unlock()
	if again {
		return false
	}
	began := s.Recorder.Journal.Last()
	for waiting := time.Now(); s.observe() && s.seen.awaitsAnswer && time.Since(waiting) < maxHold; {
		if !wait.For(ctx, wait.Poll) {
			break
		}
	}
	sources := s.seen.readable()
	s.round(ctx, maxRound, sources)
	// An answer that is as it has always been needs no more readings. One that differs gets up to two more, to
	// tell what varies by itself from what the server finished late.
	for range 2 {
		sources = slices.DeleteFunc(sources, func(each *source) bool { return !each.moved })
		if len(sources) == 0 || !wait.For(ctx, tick) {
			break
		}
		s.round(ctx, maxRound, sources)
	}
	_, _ = s.Sender.Restate(s.view) // a journal that cannot be read fails the verdict too
	for _, skip := range s.seen.skips {
		if skip.URL == "" || s.seen.isApplication(webtext.ParseURL(skip.URL).Origin) {
			s.skip(skip.URL, skip.Why)
		}
	}
	return s.observe() && max(s.seen.lastAct, s.seen.lastMessage) > began
}

// observe takes in what has been recorded, and reports whether that could be read.
func (s *Surveyor) observe() bool {
	if s.view == nil {
		s.view, s.skipped = s.View(), map[facts.Skip]bool{}
		s.seen = newObservations(s.Origins, s.view.Bodies)
	}
	history, err := s.view.Refresh()
	if err != nil {
		return false
	}
	s.seen.update(history)
	for _, each := range s.seen.sources {
		s.sites.Store(each.origin, true)
	}
	return true
}

// skip records, once, that something was not read. The address is "" if it is about the survey as a whole.
func (s *Surveyor) skip(address, why string) {
	if key := (facts.Skip{URL: address, Why: why}); !s.skipped[key] {
		s.skipped[key] = true
		s.Recorder.Record(evidence.Record{Read: &evidence.Read{
			Purpose: evidence.ForSurvey, URL: address, After: s.Recorder.Journal.Last(), Error: facts.NotRead + why,
		}})
	}
}
