package webtext

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// cacheHeader matches X-Cache, CF-Cache-Status, Cache-Status, X-Vercel-Cache and their many relatives.
	cacheHeader = regexp.MustCompile(`(?i)(^|-)cached?(-(status|result|state|lookup|remote|debug))?$`)
	// askedOrigin matches what a cache says when it did go to the server, in words that would pass for a hit.
	askedOrigin = regexp.MustCompile(`refresh_?hit|hit-for-(pass|miss)|fwd=stale`)
	hitWord     = regexp.MustCompile(`(^|[^a-z])(hit|stale|updating|prerender|cached)($|[^a-z])`)
	// hitFlag is a whole value that says so, and timedHit is how a CDN says so in Server-Timing.
	hitFlag  = regexp.MustCompile(`^(1|true|yes|fresh)$`)
	timedHit = regexp.MustCompile(`(cdn-cache|cfcachestatus); *desc="?(hit|stale)|cdn-cache-hit`)
	missWord = regexp.MustCompile(`miss|pass|dynamic|expired|revalidated|fwd=`)
)

// CacheVerdict returns the field in which some cache says that it answered from its store, and whether one says that it did not.
func (h Header) CacheVerdict() (hit string, missed bool) {
	for _, f := range h {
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
		case strings.EqualFold(f.Name, "Server-Timing"):
			isHit = timedHit.MatchString(value)
		case cacheHeader.MatchString(f.Name):
			value = askedOrigin.ReplaceAllString(value, "miss")
			isHit = hitWord.MatchString(value) || hitFlag.MatchString(value)
			missed = missed || missWord.MatchString(value)
		}
		if isHit {
			hit = f.Name + ": " + f.Value
		}
	}
	return hit, missed
}
