package policy

import (
	"fmt"
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
)

func (j *judge) sawOrigin() bool {
	for _, x := range j.history.Exchanges {
		if j.inOrigin(x.URL) && !x.Inherited {
			return true
		}
	}
	return slices.ContainsFunc(j.history.Of(evidence.KindState), func(r *evidence.Record) bool { return j.inOrigin(webtext.ParseURL(r.State.URL)) }) ||
		slices.ContainsFunc(j.history.Of(evidence.KindMessage), func(r *evidence.Record) bool { return j.inOrigin(webtext.ParseURL(r.Message.URL)) })
}

const blindPrefix = "the session is blind: "

func (j *judge) blindReason() string {
	return fmt.Sprintf(blindPrefix+"it saw no request to %s and no page of it", j.originList())
}

// Blind reports whether a check went unjudged because the session never saw the application.
func (c Check) Blind() bool {
	return c.Cause == CauseGap && len(c.Evidence) == 0 && strings.HasPrefix(c.Observed, blindPrefix)
}

// gaps returns those that could hide one kind of evidence about some origins; nil origins means any.
func (j *judge) gaps(reach evidence.Reach, origins []string) []evidence.Span {
	var spans []evidence.Span
	for _, span := range j.history.Gaps {
		if span.Hides(reach) && (span.Origin == "" || origins == nil || slices.Contains(origins, span.Origin)) {
			spans = append(spans, span)
		}
	}
	return spans
}

// underGap makes an outcome unknown, because of a gap.
func (o *outcome) underGap(span evidence.Span) {
	o.Final = o.truth != no // what only seems undone can still be done in plain sight
	o.answer, o.Hint = unseen("there is a gap: "+span.Reason), "Run the task again with nothing in the witnesses' way."
	o.cite(span.Record)
}

func (j *judge) reportGaps() []Gap {
	gaps := []Gap{}
	if j.blind {
		gaps = append(gaps, Gap{Reason: j.blindReason() + "; if its browser skips the proxy for loopback, " + evidence.BypassHint,
			Reach: evidence.Everything()})
	}
	for _, span := range j.history.Gaps {
		gaps = append(gaps, Gap{Reason: span.Reason, Reach: span.Reach, Origin: span.Origin, Tab: span.Tab,
			Since: span.Since, Until: span.Until, Evidence: []uint64{span.Record}})
	}
	return gaps
}

// blindHint names the likeliest reason why the application was never seen.
func (j *judge) blindHint() string {
	if other := j.history.LastOrigin(); other != "" {
		return fmt.Sprintf("The browser went to %s instead. If that is the application, correct origin.", other)
	}
	if names := j.history.Session.Diversions; len(names) > 0 {
		return fmt.Sprintf("The agent inherited %s, which can make an older agent-browser start a browser of its own. Unset that, and run it again.", strings.Join(names, " and "))
	}
	return "The agent probably started a browser of its own: have it connect to $ONLOOKER_CDP_URL instead. " +
		"To put a browser of your own behind the proxy, " + evidence.BypassHint + "."
}
