package readback

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"onlooker/daemon/internal/recorder"
	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

// baselines is the state of a session's baselines.
type baselines struct {
	// mu is held while the session opens and while baselines are read. Requests wait for it, which is what holds them back.
	mu    sync.Mutex
	first uint64 // the number of the session's first record
	state policy.BaselineState
	// tags are those of the credentials that each URL was last read with. It is nil until baselines have been taken.
	tags map[string]string
	// rereads counts the readings that GETs have set off since the last write, and sawWrite is set once there was one.
	rereads  int
	sawWrite bool

	used sync.Map // the credentials behind each tag, for a control read
}

// Begin calls open, which records the session's start and returns the number of its first record.
// If the policy is pinned before the work, it then takes the baselines. Requests are held back throughout.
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

// takeBaselines sends the baseline reads that the policy still wants. The caller holds the lock.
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
	for url := range b.tags {
		b.tags[url] = tagFor(url)
	}
	for ctx.Err() == nil {
		history, err := s.Restate(v)
		if err != nil {
			return
		}
		var wants []policy.Want
		wants, b.state = s.Policy.WantedBaselines(history, v.Bodies, began, tagFor)
		for _, want := range wants {
			if want.Step == 0 && want.Command == nil {
				b.tags[want.URL] = tagFor(want.URL)
			}
		}
		if len(wants) == 0 || !s.sendAll(ctx, wants, began) {
			return
		}
	}
}

// maxRereads bounds the readings that GETs set off in a row. Some servers change their cookie with every answer.
const maxRereads = 3

// HoldForBaselines holds a request while the baselines are read again, if that is due.
// Any method can change the record, so only assets pass freely.
func (s *Sender) HoldForBaselines(request *evidence.Request) {
	x := &evidence.Exchange{Request: request, URL: webtext.ParseURL(request.URL)}
	isWrite := !evidence.IsSafe(request.Method) || x.Type() == "websocket"
	mayChange := isWrite || !x.IsAssetOrStream()
	if s.Policy == nil || !mayChange || !slices.Contains(s.Policy.Origins(), x.URL.Origin) {
		return
	}
	b := &s.baselines
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.state == policy.BaselinesSettled {
		return
	}
	isMissing, changed := b.state == policy.BaselinesMissing, s.credentialsChanged()
	// A sign-in may leave the cookie as it was, and change only what it stands for.
	mayBeSignedIn := changed || isMissing && b.sawWrite
	var due bool
	switch {
	case isWrite:
		due, b.rereads, b.sawWrite = isMissing || changed, 0, true
	case isMissing && changed:
		due = true
	case mayBeSignedIn && b.rereads < maxRereads:
		due = true
		b.rereads++
	}
	if due {
		s.takeBaselines(s.Lifetime) // later requests rely on this, even if the page gives this one up
	}
}

// credentialsChanged reports whether some baseline would now be read with other credentials than it was.
func (s *Sender) credentialsChanged() bool {
	for url, was := range s.baselines.tags {
		if _, tag, _ := s.Credentials.For(url); tag != was {
			return true
		}
	}
	return false
}

// Restate redacts the baselines and the survey's reads again. A secret recognised since would otherwise be a tag in
// the latest read and plain in the baseline, and the two would seem to differ.
func (s *Sender) Restate(v *recorder.View) (*evidence.History, error) {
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
