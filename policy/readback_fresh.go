package policy

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"onlooker/internal/evidence"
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
		if sign := staleSign(page.Read, sent.Sub(changed), serverChanged); sign != "" {
			why := "the answer is a cache's copy (" + phrase.Clip(sign, phrase.Length) + ") that may be older than " + what
			return unsettled(why, staleHint).passing(0)
		}
	}
	return nil
}

// staleSign returns the header which shows that an answer may be older than a change, or "".
// sinceChange is by our clock, and serverChanged by the server's own.
func staleSign(read *evidence.Read, sinceChange time.Duration, serverChanged time.Time) string {
	date, err := http.ParseTime(read.Header.Get("Date"))
	if err == nil && date.Add(clockSlack).Before(serverChanged) {
		return "Date: " + read.Header.Get("Date")
	}
	hit, missed := cacheVerdict(read.Header)
	age := read.Header.Get("Age")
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

var (
	// cacheHeader matches X-Cache, CF-Cache-Status, Cache-Status, X-Vercel-Cache and their many relatives.
	cacheHeader = regexp.MustCompile(`(?i)(^|-)cached?(-(status|result|state|lookup|remote))?$`)
	// askedOrigin matches what a cache says when it did go to the server, in words that would pass for a hit.
	askedOrigin = regexp.MustCompile(`refresh_?hit|hit-for-(pass|miss)|fwd=stale`)
	hitWord     = regexp.MustCompile(`(^|[^a-z])(hit|stale|updating|prerender|cached)($|[^a-z])`)
	missWord    = regexp.MustCompile(`miss|pass|dynamic|expired|revalidated|fwd=`)
)

// cacheVerdict returns the header in which some cache says that it answered from its store, and whether one says that it did not.
func cacheVerdict(header webtext.Header) (hit string, missed bool) {
	for _, f := range header {
		value := strings.ToLower(f.Value)
		isHit := false
		switch {
		case strings.EqualFold(f.Name, "Warning"):
			isHit = slices.Contains([]string{"110", "111", "112", "113"}, value[:min(len(value), 3)])
		case strings.EqualFold(f.Name, "X-Varnish"):
			isHit = len(strings.Fields(value)) > 1 // this request's number, and that of the one which filled the cache
			missed = missed || !isHit
		case strings.EqualFold(f.Name, "X-Cache-Hits"):
			isHit = strings.ContainsAny(value, "123456789")
		case cacheHeader.MatchString(f.Name):
			value = askedOrigin.ReplaceAllString(value, "miss")
			isHit, missed = hitWord.MatchString(value), missed || missWord.MatchString(value)
		}
		if isHit {
			hit = f.Name + ": " + f.Value
		}
	}
	return hit, missed
}
