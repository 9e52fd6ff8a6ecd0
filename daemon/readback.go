package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
	"onlooker/policy"
)

const (
	readTimeout = 15 * time.Second
	// Retries start quickly, for a store that lags a little, and slow down.
	firstRetry, slowestRetry = 200 * time.Millisecond, time.Second
)

// readBack sends the reads that the policy wants, until it wants no more or, without retries, only those.
func (s *session) readBack(ctx context.Context, v *view, retries bool, report func(Progress)) error {
	began, delay := s.journal.Last(), firstRetry
	isRetry := func(w policy.Want) bool { return w.Retry }
	for s.policy != nil && ctx.Err() == nil {
		history, err := s.restateBaselines(v)
		if err != nil {
			return err
		}
		wants := s.policy.WantedReads(history, v.bodies, began)
		fresh := slices.DeleteFunc(slices.Clone(wants), isRetry)
		switch {
		case len(fresh) > 0:
			report(Progress{Waiting: "reading the record back"})
			wants = fresh
		case len(wants) == 0 || !retries:
			return nil
		case s.host.ctx.Err() != nil:
			s.abandonReads(wants)
			return nil //nolint:nilerr // a host that is stopping still gives a verdict on what it has
		default:
			report(Progress{Waiting: "the record is not as the policy asks yet; reading it again"})
			pause(ctx, delay)
			delay = min(2*delay, slowestRetry)
		}
		if !s.readAll(ctx, wants) {
			break
		}
	}
	return nil
}

// abandonReads records retries that will not be sent. The record might still have come right, so the
// last answer must not decide.
func (s *session) abandonReads(wants []policy.Want) {
	for _, want := range wants {
		s.Record(evidence.Record{Read: &evidence.Read{Of: want.Of, Purpose: want.Purpose, URL: want.URL, After: s.journal.Last(),
			Error: "onlooker was stopped before the time to read again was up"}})
	}
}

// readAll reports whether the reads were recorded. If not, asking for them again would never end.
func (s *session) readAll(ctx context.Context, wants []policy.Want) bool {
	const atOnce = 4
	before := s.journal.Last()
	for batch := range slices.Chunk(wants, atOnce) {
		var wg sync.WaitGroup
		for _, want := range batch {
			wg.Go(func() { s.read(ctx, want) })
		}
		wg.Wait()
	}
	return s.journal.Last() > before
}

// signInFor returns what a read of a URL is sent with now, and its tag.
func (s *session) signInFor(url string) (with signIn, tag string, err error) {
	s.authMu.Lock()
	defer s.authMu.Unlock()
	if with = (signIn{secret: s.auth}); s.auth == nil {
		with = s.credentials.forURL(url)
	}
	if fingerprint := with.fingerprint(); fingerprint != "" {
		tag = s.redactor.Tag(fingerprint)
	}
	return with, tag, s.authErr
}

func (s *session) read(ctx context.Context, want policy.Want) {
	read := &evidence.Read{Of: want.Of, Step: want.Step, Purpose: want.Purpose, URL: want.URL, After: s.journal.Last()}
	with, tag, err := s.signInFor(want.URL)
	switch want.Purpose {
	case evidence.ForBaseline:
		s.baselines.used.Store(tag, with)
	case evidence.ForControl:
		earlier, _ := s.baselines.used.Load(want.Credentials)
		with, _ = earlier.(signIn)
		tag = want.Credentials
	}
	read.Credentials = tag
	address, revealed := s.redactor.Reveal(want.URL, url.QueryEscape)
	if !revealed {
		err = errors.New("its address holds a secret that is no longer known")
	}
	if err == nil && want.Render {
		err = s.render(ctx, address, with, read)
	} else if err == nil {
		err = s.get(ctx, address, want.Accept, with, read)
	}
	if ctx.Err() != nil {
		return // the caller has gone, which says nothing about the record
	} else if err != nil {
		read.Error = err.Error()
	}
	s.Record(evidence.Record{Read: read})
}

// get follows no redirect, so credentials cannot be led out of the origin.
func (s *session) get(ctx context.Context, address, accept string, with signIn, read *evidence.Read) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header = http.Header{"Accept": {accept}, "User-Agent": {"onlooker/" + Version},
		"Cache-Control": {"no-cache, no-store"}, "Pragma": {"no-cache"}}
	maps.Copy(request.Header, with.traits)
	maps.Copy(request.Header, with.secret)
	response, err := s.host.upstream.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the server said nothing for %s", readTimeout)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	capture, lost := evidence.NewCapture(response.ContentLength), ""
	if _, err := io.Copy(capture, io.LimitReader(response.Body, evidence.MaxBody+1)); err != nil {
		lost = "the response was cut off"
	}
	read.Status, read.Header = response.StatusCode, webtext.NewHeader(response.Header)
	read.Body = capture.Body(read.Header, lost)
	return nil
}

// restateBaselines redacts the baselines again. A secret recognised since would otherwise be a tag in
// the latest read and plain in the baseline, and the two would seem to differ.
func (s *session) restateBaselines(v *view) (*evidence.History, error) {
	history, err := v.refresh()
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
		data, missing := read.Body.Load(v.bodies)
		if missing != "" {
			continue
		}
		read.Body = evidence.NewBody(data, read.Body.Type)
		if s.redactor.Body(read.Body, false); read.Body.Redacted {
			s.journal.Append(evidence.Record{Restates: n, Read: &read})
		}
	}
	return v.refresh()
}

// baselines keeps writes back until the record has been read with the credentials that the browser holds.
type baselines struct {
	mu    sync.Mutex
	state policy.BaselineState
	// tags are those of the credentials that each URL was last read with.
	tags map[string]string
	used sync.Map // the credentials behind each tag, for a control
}

// takeBaselines reads what the policy wants. The caller holds the lock.
func (s *session) takeBaselines(ctx context.Context) {
	b := &s.baselines
	if s.policy == nil || b.tags != nil && b.state == policy.BaselinesSettled {
		return
	}
	tagFor := func(url string) string {
		_, tag, _ := s.signInFor(url)
		return tag
	}
	v, began := s.view(), s.journal.Last()
	for b.tags = maps.Collect(maps.All(b.tags)); ctx.Err() == nil; {
		history, err := s.restateBaselines(v)
		if err != nil {
			return
		}
		var wants []policy.Want
		wants, b.state = s.policy.WantedBaselines(history, v.bodies, began, tagFor)
		for _, want := range wants {
			if want.Step == 0 {
				b.tags[want.URL] = tagFor(want.URL)
			}
		}
		if len(wants) == 0 || !s.readAll(ctx, wants) {
			return
		}
	}
}

// holdForBaselines holds a write, or a socket that could carry one, while the baselines are read again.
func (s *session) holdForBaselines(request *evidence.Request) {
	mayChange := !evidence.IsSafe(request.Method) || strings.EqualFold(request.Header.Get("Upgrade"), "websocket")
	if s.policy == nil || !mayChange || !slices.Contains(s.policy.Origins(), webtext.ParseURL(request.URL).Origin) {
		return
	}
	b := &s.baselines
	b.mu.Lock()
	defer b.mu.Unlock()
	due := b.state == policy.BaselinesMissing
	for url, was := range b.tags {
		_, tag, _ := s.signInFor(url)
		due = due || tag != was
	}
	if due {
		s.takeBaselines(s.host.ctx) // later writes rely on this, even if the page gives this one up
	}
}
