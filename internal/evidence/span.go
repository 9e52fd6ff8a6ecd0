package evidence

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sort"
	"strings"
	"time"

	"onlooker/internal/webtext"
)

// Forever is the end of a span that never closed.
const Forever = math.MaxUint64

// BypassHint is the remedy for a browser that goes around the proxy for local addresses.
const BypassHint = "start it with --proxy-bypass-list=<-loopback>"

// Span is a gap placed among the records.
type Span struct {
	Gap
	// Record is the number of the record that shows the gap; From and To bound what it may hide.
	Record, From, To uint64
	Until            time.Time // zero if it never closed
}

// Hides reports whether the gap could hide evidence of a kind.
func (s Span) Hides(reach Reach) bool { return slices.Contains(s.Reach, reach) }

func (h *History) recordedGaps() []Span {
	var spans []Span
	open := map[string]int{}
	records := slices.Concat(h.Of(KindGap), h.Of(KindStart))
	position := func(r *Record) uint64 { return cmp.Or(r.Restates, r.N) }
	slices.SortFunc(records, func(a, b *Record) int { return cmp.Compare(position(a), position(b)) })
	for _, r := range records {
		if r.Start != nil {
			for _, i := range open {
				spans[i].To, spans[i].Until = r.N, r.Time
			}
			clear(open)
			continue
		}
		i, isOpen := open[r.Gap.Key]
		switch {
		case isOpen && r.Gap.Open:
			continue
		case isOpen:
			spans[i].To, spans[i].Until = r.N, r.Time
			delete(open, r.Gap.Key)
			continue
		}
		span := Span{Gap: *r.Gap, Record: r.N, To: r.N, Until: r.Time}
		if r.Restates == 0 && !r.Gap.Since.IsZero() {
			first := sort.Search(len(h.Records), func(i int) bool { return !h.Records[i].Time.Before(r.Gap.Since) })
			span.From = min(h.Records[min(first, len(h.Records)-1)].N, r.N)
		}
		if r.Gap.Open {
			span.To, span.Until = Forever, time.Time{}
			if r.Gap.Key != "" {
				open[r.Gap.Key] = len(spans)
			}
		}
		spans = append(spans, span)
	}
	return spans
}

// impliedGaps finds what each witness's account shows the other to have missed.
func (h *History) impliedGaps() []Span {
	var spans []Span
	noted := map[string]bool{}
	note := func(x *Exchange, reason string, reach ...Reach) {
		if key := x.URL.Origin + string(reach[0]); !noted[key] {
			noted[key] = true
			spans = append(spans, Span{Record: x.Sent, To: Forever,
				Gap: Gap{Reason: reason, Reach: reach, Origin: x.URL.Origin, Open: true}})
		}
	}
	shown := h.shownURLs()
	for _, x := range h.Exchanges {
		unproxied := x.Route == RouteUnproxied
		onlyProxySaw := x.Page == nil && x.Route == RouteNetwork
		switch {
		case x.Inherited:
		case unproxied && h.Session.Proxied && !webtext.MatchHost(h.Session.Tunnelled, x.URL.Host):
			reason := fmt.Sprintf("the browser reached %s around the proxy", x.URL.Origin)
			if webtext.IsLoopback(x.URL.Host) {
				reason += "; if it was not launched by onlooker, " + BypassHint
			}
			note(x, reason, ReachRequests, ReachMessages)
		case unproxied && x.IsStream() && !x.browserReportsMessages():
			note(x, fmt.Sprintf("the browser does not report the events of the stream at %s", x.Request.URL), ReachMessages)
		case onlyProxySaw && x.loadsPage() && !shown[x.URL]:
			note(x, fmt.Sprintf("%s was loaded in a tab that the observer did not see", x.Request.URL), InBrowser()...)
		}
	}
	return spans
}

// browserReportsMessages is false for a stream that a page reads with fetch.
func (x *Exchange) browserReportsMessages() bool {
	return x.Type() == "websocket" || x.Type() == "eventsource"
}

func (h *History) shownURLs() map[webtext.URL]bool {
	shown := map[webtext.URL]bool{}
	for _, r := range h.Of(KindNavigation) {
		shown[webtext.ParseURL(r.Navigation.URL)] = true
	}
	for _, r := range h.Of(KindDownload) {
		shown[webtext.ParseURL(r.Download.URL)] = true
	}
	return shown
}

// loadsPage reports whether the proxy saw a browser take the response as a page.
func (x *Exchange) loadsPage() bool {
	header := x.Request.Header
	navigates := x.Type() == "document" || header.Get("Upgrade-Insecure-Requests") != ""
	if !navigates || header.Get("Sec-Purpose") != "" || x.Response == nil {
		return false
	}
	redirect := x.Status()/100 == 3 && x.Status() != http.StatusNotModified
	return !redirect && x.Status() != http.StatusNoContent &&
		!strings.HasPrefix(x.Response.Header.Get("Content-Disposition"), "attachment")
}
