package policy

import (
	"net/http"
	"slices"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
	"onlooker/internal/tomldoc"
)

type errorsRule struct {
	ignore []*deferred[*selector]
}

func (c *compiler) errors(n *tomldoc.Node) rule {
	c.fields(n, "[errors]", nil, "ignore")
	r := &errorsRule{}
	if list := n.Get("ignore"); list != nil {
		for _, entry := range list.Items() {
			r.ignore = append(r.ignore, compile(c, entry, (*compiler).ignored))
		}
	}
	// An entry without its capture excuses nothing. It does not keep the others from being judged.
	c.needs = nil
	return r
}

func (c *compiler) ignored(n *tomldoc.Node) *selector {
	console := n.Get("console")
	if console == nil {
		return c.entry(n)
	}
	if len(n.Children) > 1 {
		c.Errorf(n, "an entry is about the console or about a request; make it two entries")
	}
	return &selector{console: c.matcher(console, matching{substring: true})}
}

func (r *errorsRule) judge(j *judge) outcome {
	var offences offences
	described := map[string]bool{}
	for _, x := range j.history.Exchanges {
		if x.Page != nil {
			described[x.Page.Request.ID] = true
		}
		if x.Inherited || !j.inOrigin(x.URL) || x.URL.Path == "/favicon.ico" {
			continue
		}
		if x.Status() >= http.StatusBadRequest || x.Failure() != "" && !x.IsStream() {
			offences.add(j.fitsAny(r.excusing(x), x).not(), x.Sent, func() string { return exchangeLine(x, j.Policy) })
		}
	}
	for _, record := range consoleLines(j) {
		line := record.Console
		// A line about a request is judged as that request, unless the request is not in the history.
		if line.Level != "error" || line.Request != "" && (described[line.Request] || !r.aboutUnseenRequest(j, line)) {
			continue
		}
		ignored := anyOf(r.ignore, func(entry *deferred[*selector]) answer {
			s, ready := resolve(j, entry)
			if s.console == nil {
				return isNo
			} else if ready.truth != yes {
				return ready
			}
			return s.console.test(consoleText(line))
		})
		offences.add(ignored.not(), record.N, func() string { return describeConsole(line) })
	}
	gaps := append(j.gaps(evidence.ReachConsole, j.origins), j.gaps(evidence.ReachRequests, j.origins)...)
	return offences.verdict("none", "error", gaps, "Find the cause. If it is harmless, add it to [errors].ignore.")
}

// excusing lists the entries that could excuse an exchange. One about a response cannot excuse there being none.
func (r *errorsRule) excusing(x *evidence.Exchange) []*deferred[*selector] {
	return slices.DeleteFunc(slices.Clone(r.ignore), func(entry *deferred[*selector]) bool {
		return x.Response == nil && len(entry.sample.response) > 0
	})
}

func (r *errorsRule) aboutUnseenRequest(j *judge, line *evidence.Console) bool {
	u := webtext.ParseURL(line.Source)
	return j.inOrigin(u) && u.Path != "/favicon.ico" && !j.history.Session.Proxied
}

// consoleLines are the application's console messages, without the rejections that it handled after all.
func consoleLines(j *judge) []*evidence.Record {
	all := j.history.Of(evidence.KindConsole)
	revoked := map[string]bool{}
	for _, r := range all {
		if r.Console.Revoked && r.Console.Exception != "" {
			revoked[r.Console.Exception] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(r *evidence.Record) bool {
		return r.Console.Revoked || revoked[r.Console.Exception] || r.Console.Origin != "" && !slices.Contains(j.origins, r.Console.Origin)
	})
}

var messageCut = unseen("the message was too long to keep whole")

func consoleText(line *evidence.Console) found {
	if line.Cut {
		return foundNothingSure(messageCut)
	}
	return foundText(line.Text)
}

func describeConsole(line *evidence.Console) string {
	if line.Exception != "" {
		return "exception " + show(line.Text)
	}
	return "console " + line.Level + " " + show(line.Text)
}
