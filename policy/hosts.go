package policy

import (
	"slices"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
	"onlooker/internal/tomldoc"
)

type hostsRule struct{ allow []string }

func (c *compiler) hosts(n *tomldoc.Node) rule {
	c.fields(n, "[hosts]", nil, "allow")
	r := &hostsRule{}
	if list := n.Get("allow"); list != nil {
		for _, item := range list.Items() {
			host := c.expand(item, asIs)
			if u := webtext.ParseURL(host); u.IsWeb() {
				host = u.Host
			}
			if !webtext.ValidHostPattern(host) {
				c.Errorf(item, `%q is not a host; write a name without a port, such as "cdn.example.com" or "*.example.com"`, host)
			} else if host == "*" {
				c.warn(item, "this allows every host, so [hosts] cannot fail")
			}
			r.allow = append(r.allow, host)
		}
	}
	return r
}

func (r *hostsRule) judge(j *judge) outcome {
	allow := slices.Clone(r.allow)
	for _, origin := range j.origins {
		allow = append(allow, webtext.ParseURL(origin).Host)
	}
	var offences offences
	for _, x := range j.history.Exchanges {
		if x.ToServer() && !x.Inherited && !webtext.MatchHost(allow, x.URL.Host) {
			allow = append(allow, x.URL.Host) // once is enough to cite
			offences.add(isYes, x.Sent, func() string { return x.URL.Host + ": " + requestLine(x, j.Policy) })
		}
	}
	gaps := slices.DeleteFunc(j.gaps(evidence.ReachRequests, nil), func(gap evidence.Span) bool {
		return gap.Origin != "" && !j.inOrigin(webtext.ParseURL(gap.Origin)) && webtext.MatchHost(r.allow, webtext.ParseURL(gap.Origin).Host)
	})
	return offences.verdict("no other host", "other host", gaps, "If the application needs it, add the host to [hosts].allow.")
}
