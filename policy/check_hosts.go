package policy

import (
	"slices"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
	"onlooker/policy/internal/traffic"
)

// hostsRule is [hosts]: no page contacted any host but the application's and those allowed.
type hostsRule struct {
	app   traffic.Application
	allow []string
}

func compileHosts(c *syntax.Compiler, check *definition) rule {
	r := &hostsRule{app: check.app}
	match.Schema{}.Compile(c, check.node, check.heading(), "allow")
	if list := check.node.Get("allow"); list != nil {
		for _, n := range list.Items() {
			host := c.Expand(n, syntax.AsIs)
			if u := webtext.ParseURL(host); u.IsWeb() {
				host = u.Host
			}
			if !webtext.ValidHostPattern(host) {
				c.Errorf(n, `%q is not a host; write a name without a port, such as "cdn.example.com" or "*.example.com"`, host)
			} else if host == "*" {
				c.Warnf(n, "this allows every host, so [hosts] cannot fail")
			}
			r.allow = append(r.allow, host)
		}
	}
	return r
}

func (r *hostsRule) traits() traits {
	return traits{aboutAbsence: true, limitsRequests: true, anyHost: true}
}

// touchedBy leaves out a gap that can hide only requests to an allowed third party.
func (r *hostsRule) touchedBy(gap evidence.Span) bool {
	u := webtext.ParseURL(gap.Origin)
	isHarmless := gap.Origin != "" && !r.app.Has(u) && webtext.MatchHost(r.allow, u.Host)
	return gap.Hides(evidence.ReachRequests) && !isHarmless
}

func (r *hostsRule) judge(j *judge) outcome {
	others := offences{
		noun: "other host", expected: "no other host",
		hint: "If the application needs it, add the host to [hosts].allow.",
	}
	accountedFor := slices.Clone(r.allow)
	for _, origin := range r.app {
		accountedFor = append(accountedFor, webtext.ParseURL(origin).Host)
	}
	for _, x := range j.log.Exchanges {
		if x.ToServer() && !x.Inherited && !webtext.MatchHost(accountedFor, x.URL.Host) {
			accountedFor = append(accountedFor, x.URL.Host) // once is enough to cite
			others.add(logic.Yes, x.Sent, func() string { return x.URL.Host + ": " + r.app.RequestLine(x) })
		}
	}
	return others.verdict(j.gapsOf(r))
}
