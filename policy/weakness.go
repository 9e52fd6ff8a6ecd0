package policy

import (
	"fmt"
	"slices"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

const (
	noReadback = "no-readback"
	noProxy    = "no-proxy"
	mocked     = "mocked"
)

var weaknessNames = []string{noReadback, noProxy, mocked}

func findWeaknesses(j *judge, outcomes []outcome) []Weakness {
	found := []Weakness{}
	add := func(name, reason, remedy string, records ...uint64) {
		found = append(found, Weakness{
			Name: name, Accepted: slices.Contains(j.accept, name), Reason: reason, Evidence: records,
			Hint: fmt.Sprintf("%s, or accept this with accept = [%q] or --accept %s.", remedy, name, name),
		})
	}
	unstored := slices.IndexFunc(outcomes, func(o outcome) bool { return o.unstored != 0 })
	if unstored >= 0 && !j.any(func(t traits) bool { return t.readsBack }) {
		o := outcomes[unstored]
		remedy := "Add a [readback]"
		if shown := j.log.At(o.unstored); shown != nil && (shown.State != nil || shown.Text != nil) {
			remedy += ", load the page again after the last input and the last write"
		}
		add(noReadback, "nothing read the record back, and "+o.Name+" does not show what is stored", remedy, o.unstored)
	}
	if j.any(func(t traits) bool { return t.limitsRequests }) && missedByProxy(j) {
		add(noProxy, "the history does not come from the proxy, so it may lack requests that the policy forbids",
			"Run the task under onlooker run without --cdp")
	}
	if tampered := tamperedResponses(j); len(tampered.Related) > 0 {
		add(mocked, "the agent made up, altered or redirected the response to "+tampered.Related[0].Text,
			"Run the task without intercepting requests", tampered.Evidence...)
	}
	return found
}

// tamperedResponses cites the application's responses that the agent came between.
func tamperedResponses(j *judge) (cited outcome) {
	for _, x := range j.log.Exchanges {
		pageAskedApplication := x.Page != nil && j.app.Has(x.Page.URL)
		if x.Tampered() && (j.app.Has(x.URL) || pageAskedApplication) {
			cited.relate(x.Sent, j.app.RequestLine(x))
		}
	}
	return cited
}

// missedByProxy reports whether there was no proxy, or it passed on unread what some check is about.
func missedByProxy(j *judge) bool {
	session := j.log.Session
	if !session.Proxied {
		return true
	}
	isTunnelled := func(origin string) bool { return webtext.MatchHost(session.Tunnelled, webtext.ParseURL(origin).Host) }
	wasTunnelled := func(x *evidence.Exchange) bool {
		return x.Route == evidence.RouteUnproxied && isTunnelled(x.URL.Origin)
	}
	return slices.ContainsFunc(j.app, isTunnelled) || j.any(func(t traits) bool {
		return slices.ContainsFunc(t.origins, isTunnelled) || t.anyHost && slices.ContainsFunc(j.log.Exchanges, wasTunnelled)
	})
}
