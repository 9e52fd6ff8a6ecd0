package readback

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"onlooker/daemon/internal/recorder"
	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

// baselines is the state of a session's baselines.
type baselines struct {
	// mu is held while the session opens and while baselines are read. Writes wait for it, which is what holds them back.
	mu    sync.Mutex
	first uint64 // the number of the session's first record
	state policy.BaselineState
	// tags are those of the credentials that each URL was last read with. It is nil until baselines have been taken.
	tags map[string]string

	used sync.Map // the credentials behind each tag, for a control read
}

// Begin calls open, which records the session's start and returns the number of its first record.
// If the policy is pinned before the work, it then takes the baselines. Writes are held back throughout.
func (s *Sender) Begin(ctx context.Context, pinned bool, open func() (first uint64)) {
	b := &s.baselines
	b.mu.Lock()
	defer b.mu.Unlock()
	b.first, b.state = open(), policy.BaselinesSettled
	if pinned {
		s.takeBaselines(ctx)
	}
}

// Resume takes up a session after a gap, before any other call. No more baselines are taken, because
// anything may have changed meanwhile.
func (s *Sender) Resume(first uint64) {
	b := &s.baselines
	b.first, b.state, b.tags = first, policy.BaselinesSettled, map[string]string{}
}

// ViewAfterBaselines returns a view of the session, once it has begun and no baseline is being read.
func (s *Sender) ViewAfterBaselines() *recorder.View {
	s.baselines.mu.Lock()
	defer s.baselines.mu.Unlock()
	return s.Recorder.View(s.baselines.first)
}

// TakeBaselines sends the baseline reads that the policy still wants.
func (s *Sender) TakeBaselines(ctx context.Context) {
	s.baselines.mu.Lock()
	defer s.baselines.mu.Unlock()
	s.takeBaselines(ctx)
}

// takeBaselines is TakeBaselines for a caller that holds the lock.
func (s *Sender) takeBaselines(ctx context.Context) {
	b := &s.baselines
	if s.Policy == nil || b.tags != nil && b.state == policy.BaselinesSettled {
		return
	}
	tagFor := func(url string) string {
		_, tag, _ := s.Credentials.For(url)
		return tag
	}
	v, began := s.Recorder.View(b.first), s.Recorder.Journal.Last()
	if b.tags == nil {
		b.tags = map[string]string{}
	}
	for ctx.Err() == nil {
		history, err := s.restateBaselines(v)
		if err != nil {
			return
		}
		var wants []policy.Want
		wants, b.state = s.Policy.WantedBaselines(history, v.Bodies, began, tagFor)
		for _, want := range wants {
			if want.Step == 0 {
				b.tags[want.URL] = tagFor(want.URL)
			}
		}
		if len(wants) == 0 || !s.sendAll(ctx, wants) {
			return
		}
	}
}

// HoldForBaselines holds a write, or a socket that could carry one, while the baselines are read again.
func (s *Sender) HoldForBaselines(request *evidence.Request) {
	mayChange := !evidence.IsSafe(request.Method) || strings.EqualFold(request.Header.Get("Upgrade"), "websocket")
	if s.Policy == nil || !mayChange || !slices.Contains(s.Policy.Origins(), webtext.ParseURL(request.URL).Origin) {
		return
	}
	b := &s.baselines
	b.mu.Lock()
	defer b.mu.Unlock()
	due := b.state == policy.BaselinesMissing
	for url, was := range b.tags {
		_, tag, _ := s.Credentials.For(url)
		due = due || tag != was
	}
	if due {
		s.takeBaselines(s.Lifetime) // later writes rely on this, even if the page gives this one up
	}
}

// restateBaselines redacts the baselines again. A secret recognised since would otherwise be a tag in
// the latest read and plain in the baseline, and the two would seem to differ.
func (s *Sender) restateBaselines(v *recorder.View) (*evidence.History, error) {
	history, err := v.Refresh()
	if err != nil {
		return nil, err
	}
	latest := map[uint64]*evidence.Read{}
	for _, r := range history.Of(evidence.KindRead) {
		if r.Read.Purpose != evidence.ForVerdict {
			latest[cmp.Or(r.Restates, r.N)] = r.Read
		}
	}
	for _, n := range slices.Sorted(maps.Keys(latest)) {
		read := *latest[n]
		data, missing := read.Body.Load(v.Bodies)
		if missing != "" {
			continue
		}
		read.Body = evidence.NewBody(data, read.Body.Type)
		s.Recorder.Redactor.Body(read.Body, false)
		if read.Body.Redacted {
			s.Recorder.Journal.Append(evidence.Record{Restates: n, Read: &read})
		}
	}
	return v.Refresh()
}
