package survey

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"onlooker/internal/evidence"
	"onlooker/policy"
)

// The Accept headers are those of a readback, so that a policy gets the answers that the survey saw.
const (
	acceptAnything = "*/*"
	acceptJSON     = "application/json, application/*+json;q=0.9, text/plain;q=0.5"
)

func isRendered(s *source) bool { return s.render }

// round reads each pass of sources in turn, within one time limit.
func (s *Surveyor) round(ctx context.Context, limit time.Duration, passes ...[]*source) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if slices.ContainsFunc(slices.Concat(passes...), isRendered) {
		s.Prepare(ctx)
	}
	atOnce := 4
	if len(s.seen.rotatesCookies) > 0 {
		atOnce = 1 // each read needs the cookie that the last one was given
	}
	for _, pass := range passes {
		pass = slices.DeleteFunc(slices.Clone(pass), func(each *source) bool { return each.dropped })
		for batch := range slices.Chunk(pass, atOnce) {
			if s.bytes > maxBytes {
				s.skip("", fmt.Sprintf("the limit of %d MiB in all was reached", maxBytes>>20))
				return
			}
			reads := make([]*evidence.Read, len(batch))
			var wg sync.WaitGroup
			for i, each := range batch {
				wg.Go(func() { reads[i] = s.Sender.Fetch(ctx, each.want()) })
			}
			wg.Wait()
			for i, each := range batch {
				s.record(each, reads[i], limit)
			}
		}
	}
}

func (s *source) want() policy.Want {
	want := policy.Want{Of: s.id, Purpose: evidence.ForSurvey, URL: s.url, Render: s.render, Accept: acceptAnything}
	if s.isJSON {
		want.Accept = acceptJSON
	}
	if s.send != nil {
		want.Via, want.Send = evidence.ViaPost, string(s.send)
	}
	return want
}

// record stores a reading. read is nil if the time ran out.
func (s *Surveyor) record(of *source, read *evidence.Read, limit time.Duration) {
	of.moved = false
	if read == nil {
		s.skip(of.url, fmt.Sprintf("the limit of %s for one round of reads was reached", limit))
		return
	}
	var answer []byte
	if read.Body != nil {
		answer = read.Body.Data
	}
	s.reads, s.bytes = s.reads+1, s.bytes+len(answer)
	if len(answer) > maxAnswer {
		of.dropped = true
		s.skip(of.url, tooLarge)
		return
	}
	if s.seen.rotatesCookies[of.origin] {
		const id = "survey"
		s.Recorder.Keyring.NoteRequest(&evidence.Request{ID: id, Method: http.MethodGet, URL: of.url})
		s.Recorder.Keyring.NoteResponse(id, read.Header)
	}
	digest := fmt.Sprint(read.Status, evidence.Digest(answer))
	of.moved, of.digest = digest != of.digest, digest
	// A guess that the server does not take for a read is not tried again.
	of.dropped = of.isGuess && (read.Status == http.StatusMethodNotAllowed || read.Status == http.StatusBadRequest)
	of.lastRead = s.Recorder.Append(evidence.Record{Read: read})
}
