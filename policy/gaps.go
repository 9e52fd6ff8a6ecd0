package policy

import (
	"fmt"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/traffic"
)

// hides reports whether a gap could hide one kind of evidence about some origins.
func hides(gap evidence.Span, reach evidence.Reach, origins traffic.Application) bool {
	mayBeTheirs := gap.Origin == "" || origins.MayBe(webtext.ParseURL(gap.Origin))
	return gap.Hides(reach) && mayBeTheirs && !spares(gap, origins)
}

// spares reports whether a gap says that it hides nothing of any of some origins.
func spares(gap evidence.Span, origins traffic.Application) bool {
	isExposed := func(origin string) bool { return !slices.Contains(gap.Except, origin) }
	return len(gap.Except) > 0 && len(origins) > 0 && !slices.ContainsFunc(origins, isExposed)
}

// coversTab reports whether a gap is in one tab, or in all of them.
func coversTab(gap evidence.Span, tab *evidence.TabHistory) bool {
	return gap.Tab == "" || gap.Tab == tab.ID
}

// anyCovers reports whether a record falls within one of some gaps.
func anyCovers(gaps []evidence.Span, record uint64) bool {
	return slices.ContainsFunc(gaps, func(gap evidence.Span) bool { return gap.From <= record && record <= gap.To })
}

func reportGaps(j *judge) []Gap {
	gaps := []Gap{}
	if j.blind {
		reason := blindReason(j.app) + "; if its browser skips the proxy for loopback, " + evidence.BypassHint
		gaps = append(gaps, Gap{Reason: reason, Reach: evidence.Everything()})
	}
	for _, span := range j.log.Gaps {
		gaps = append(gaps, Gap{
			Reason: span.Reason, Reach: span.Reach, Origin: span.Origin, Tab: span.Tab,
			Since: span.Since, Until: span.Until, Evidence: []uint64{span.Record},
		})
	}
	return gaps
}

// sawApplication reports whether a history has a request to the application, a page of it or a message from it.
func sawApplication(history *evidence.History, app traffic.Application) bool {
	isRequest := func(x *evidence.Exchange) bool { return app.Has(x.URL) && !x.Inherited }
	isPage := func(r *evidence.Record) bool { return app.HasAddress(r.State.URL) }
	isMessage := func(r *evidence.Record) bool { return app.HasAddress(r.Message.URL) }
	return slices.ContainsFunc(history.Exchanges, isRequest) ||
		slices.ContainsFunc(history.Of(evidence.KindState), isPage) ||
		slices.ContainsFunc(history.Of(evidence.KindMessage), isMessage)
}

func blindReason(app traffic.Application) string {
	return fmt.Sprintf("the session is blind: it saw no request to %s and no page of it", app)
}

// blindHint names the likeliest reason why the application was never seen.
func blindHint(history *evidence.History) string {
	if other := history.LastOrigin(); other != "" {
		return fmt.Sprintf("The browser went to %s instead. If that is the application, correct origin.", other)
	}
	if names := history.Session.Diversions; len(names) > 0 {
		return fmt.Sprintf("The agent inherited %s, which can make an older agent-browser start a browser of its own. "+
			"Unset that, and run it again.", strings.Join(names, " and "))
	}
	return "The agent probably started a browser of its own that was not caught. onlooker run catches a Chromium " +
		"that Node.js or Python launches, unless --no-catch is given; have any other agent connect to $ONLOOKER_CDP_URL. " +
		"To put a browser of your own behind the proxy, " + evidence.BypassHint + "."
}
