package policy

import (
	"fmt"
	"slices"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
)

const (
	noReadback = "no-readback"
	noProxy    = "no-proxy"
	mocked     = "mocked"
)

var weaknessNames = []string{noReadback, noProxy, mocked}

func (j *judge) weaknesses(outcomes []outcome) []Weakness {
	found := []Weakness{}
	add := func(name, reason, remedy string, records ...uint64) {
		found = append(found, Weakness{Name: name, Accepted: slices.Contains(j.accept, name), Reason: reason, Evidence: records,
			Hint: fmt.Sprintf("%s, or accept this with accept = [%q] or --accept %s.", remedy, name, name)})
	}
	if i := slices.IndexFunc(outcomes, func(o outcome) bool { return o.unstored != 0 }); i >= 0 && !j.has(kindReadback) {
		add(noReadback, "nothing read the record back, and "+outcomes[i].Name+" does not show what is stored",
			"Add a [readback]", outcomes[i].unstored)
	}
	if j.boundsRequests() && j.unproxied() {
		add(noProxy, "the history does not come from the proxy, so it may lack requests that the policy forbids",
			"Run the task under onlooker run")
	}
	var tampered outcome
	for _, x := range j.history.Exchanges {
		if x.Tampered() && (j.inOrigin(x.URL) || x.Page != nil && j.inOrigin(x.Page.URL)) {
			tampered.relate(x.Sent, requestLine(x, j.Policy))
		}
	}
	if len(tampered.Related) > 0 {
		add(mocked, "the agent made up, altered or redirected the response to "+tampered.Related[0].Text,
			"Run the task without intercepting requests", tampered.Evidence...)
	}
	return found
}

func (j *judge) boundsRequests() bool {
	return j.has(kindWrites) || j.has(kindHosts) || slices.ContainsFunc(j.checks, func(check *definition) bool {
		r, ok := check.rule.sample.(*requestRule)
		return ok && (r.bounded() || r.last)
	})
}

func (j *judge) unproxied() bool {
	session := j.history.Session
	return !session.Proxied || slices.ContainsFunc(j.history.Exchanges, func(x *evidence.Exchange) bool {
		return x.Route == evidence.RouteUnproxied && webtext.MatchHost(session.Tunnelled, x.URL.Host) && j.has(kindHosts)
	}) || slices.ContainsFunc(j.watchedOrigins(), func(origin string) bool {
		return webtext.MatchHost(session.Tunnelled, webtext.ParseURL(origin).Host)
	})
}

// watchedOrigins are the application's and any others that a request check names.
func (j *judge) watchedOrigins() []string {
	origins := slices.Clone(j.origins)
	for _, check := range j.checks {
		if r, ok := check.rule.sample.(*requestRule); ok {
			origins = append(origins, r.origins(j.Policy)...)
		}
	}
	return origins
}
