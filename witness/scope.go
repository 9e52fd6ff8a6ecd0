package witness

import (
	"slices"
	"strings"
	"time"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// Scope limits an Observer to the tabs on some origins, in a browser where other tabs are none of its business.
//
// Every tab is still attached, since any may come to those origins. But our script does not start in the others,
// and nothing that they report is recorded. Gaps stand for what was left out, and name no address of theirs.
type Scope struct {
	Origins []string
	// MayBe reports whether a URL could lead to the same server as one of the Origins. IsNear reports whether it is
	// on the same site. If they are nil, only the Origins themselves count.
	MayBe, IsNear func(url string) bool
}

// elsewhere is recorded as the address of a tab that has left the scope.
const elsewhere = "about:elsewhere"

// has is true of every URL if there is no scope.
func (s *Scope) has(url string) bool {
	return s == nil || slices.Contains(s.Origins, webtext.ParseURL(url).Origin)
}

// hasCookie reports whether a cookie could be sent to one of the origins.
func (s *Scope) hasCookie(k Cookie) bool {
	return s == nil || slices.ContainsFunc(s.Origins, func(origin string) bool {
		return strings.HasSuffix("."+webtext.ParseURL(origin).Host, "."+strings.Trim(k.Domain, ".[]"))
	})
}

// isPrivate reports whether a target is outside the scope. A frame or worker is, once its tab has been.
func (t *watched) isPrivate() bool { return t.outside || t.parent != nil && t.parent.isPrivate() }

func isBlank(url string) bool { return url == "" || url == "about:blank" }

// placeNew decides whether a target that has just been attached is in the scope.
func (o *Observer) placeNew(t *watched) {
	openedFromInside := func(opener *watched) bool { return opener.id == t.opener && !opener.isPrivate() }
	switch {
	case o.options.Scope == nil:
	case t.parent != nil:
		t.outside = t.parent.isPrivate()
	case isBlank(t.url):
		t.outside = !slices.ContainsFunc(o.targets(), openedFromInside)
	default:
		o.place(t, t.url)
	}
}

// place decides anew for a tab that has come to a URL. A blank page belongs to whoever emptied the tab.
func (o *Observer) place(t *watched, url string) {
	if !isBlank(url) {
		t.outside = !o.options.Scope.has(url)
	}
	if t.outside && webtext.ParseURL(url).IsWeb() {
		o.noteOthers()
	}
}

// admits reports whether a request is recorded. A tab's navigation goes by where it leads, and the rest by who sent it.
func (o *Observer) admits(t *watched, e *requestEvent) bool {
	scope, byMainFrame := o.options.Scope, t.isMainFrame(e.FrameID)
	switch {
	case byMainFrame && e.Type == "Document":
		return scope.has(e.Request.URL)
	case byMainFrame && webtext.ParseURL(e.DocumentURL).IsWeb():
		return scope.has(e.DocumentURL)
	}
	return !t.isPrivate()
}

// omitRequest records the gaps that stand for a request from outside the scope.
func (o *Observer) omitRequest(url string, mayWrite bool) {
	o.noteOthers()
	scope := o.options.Scope
	mayReachApplication := scope.has(url) || scope.MayBe != nil && scope.MayBe(url)
	writesNearby := mayWrite && scope.IsNear != nil && scope.IsNear(url)
	if mayReachApplication {
		for _, origin := range scope.Origins {
			o.openOnce(evidence.Gap{
				Key: "other tabs to " + origin, Origin: origin,
				Reason: "a tab on another origin, which is not recorded, sent the application a request" + allTabsHint,
				Reach:  []evidence.Reach{evidence.ReachRequests, evidence.ReachMessages},
			})
		}
	} else if writesNearby {
		o.openOnce(evidence.Gap{
			Key: "other tabs nearby", Except: scope.Origins, Nearby: true,
			Reason: "a tab that is not recorded wrote to another origin of the application's site" + allTabsHint,
			Reach:  []evidence.Reach{evidence.ReachRequests},
		})
	}
}

const allTabsHint = "; --all-tabs records every tab"

// noteOthers records that the browser has had a tab, or a worker, outside the scope.
func (o *Observer) noteOthers() {
	o.openOnce(evidence.Gap{
		Key: "other tabs", Except: o.options.Scope.Origins, Reach: evidence.Everything(),
		Reason: "tabs that are not on the policy's origins were not recorded" + allTabsHint,
	})
}

// openOnce records a gap that lasts from now on, unless it has been recorded. The caller holds o.mu.
func (o *Observer) openOnce(gap evidence.Gap) {
	if !slices.Contains(o.scopeGaps, gap.Key) {
		o.scopeGaps = append(o.scopeGaps, gap.Key)
		gap.Open, gap.Since = true, time.Now()
		o.recordGap(gap)
	}
}

// hideSource takes from a request to the application all that tells which private page led to it.
func hideSource(head *evidence.Request) {
	head.Initiator = ""
	head.Header = slices.DeleteFunc(head.Header, func(f webtext.Field) bool { return f.Name == "Referer" || f.Name == "Origin" })
}

// admitsPaused reports whether what the agent does to a request that it has paused is recorded.
func (o *Observer) admitsPaused(id string, paused pausedRequest) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.options.Scope == nil || o.requests[paused.NetworkID] != nil {
		return true
	}
	// The observer may not have heard of the request yet.
	if paused.Type == "Document" {
		return o.options.Scope.has(paused.Request.URL)
	}
	return slices.ContainsFunc(o.targets(), func(t *watched) bool { return string(t.id) == id && !t.isPrivate() })
}
