package policy

import (
	"net/http"
	"strconv"
	"time"

	"onlooker/internal/webtext"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/phrase"
	"onlooker/policy/internal/reading"
)

const (
	staleHint = "Read an address that is not cached, or raise within until the copy has expired."
	// clockSlack allows for headers that count whole seconds, and for servers whose clocks differ a little.
	clockSlack = 2 * time.Second
)

// isFresh requires that no page of a reading is a cache's copy from before the last change. A baseline,
// or a reading of an application that nothing was sent to, must be no older than the session.
func (r *readbackRule) isFresh(j *judge, got *reading.Reading, _ []*match.Field) *doubt {
	changed, serverChanged, what := j.log.Records[0].Time.Add(-clockSlack), time.Time{}, "the session"
	if isForVerdict(got) {
		for _, a := range r.actsBefore(j, got) {
			if at := timeOf(j, max(a.done(), a.Sent)); !at.Before(changed) {
				changed, what = at, r.app.RequestLine(a.Exchange)
			}
			if a.isWrite && a.Response != nil && a.URL.Origin == r.origin() {
				serverChanged, _ = http.ParseTime(a.Response.Header.Get("Date"))
			}
		}
	}
	for _, page := range got.Pages() {
		sent := page.Sent
		if sent.IsZero() {
			sent = got.First().Time
		}
		if sign := staleSign(page.Header, sent.Sub(changed), serverChanged); sign != "" {
			why := "the answer is a cache's copy (" + phrase.Clip(sign, phrase.Length) + ") that may be older than " + what
			return unsettled(why, staleHint).passing(0)
		}
	}
	return nil
}

// staleSign returns the header which shows that an answer may be older than a change, or "".
// sinceChange is by our clock, and serverChanged by the server's own.
func staleSign(header webtext.Header, sinceChange time.Duration, serverChanged time.Time) string {
	date, err := http.ParseTime(header.Get("Date"))
	if err == nil && date.Add(clockSlack).Before(serverChanged) {
		return "Date: " + header.Get("Date")
	}
	hit, missed := header.CacheVerdict()
	age := header.Get("Age")
	isFirstHand := age == "0" && missed && hit == ""
	if age == "" || isFirstHand {
		return hit
	}
	seconds, err := strconv.ParseUint(age, 10, 31)
	if oldest := time.Duration(seconds+1) * time.Second; err != nil || oldest > sinceChange {
		return "Age: " + age
	}
	return ""
}
