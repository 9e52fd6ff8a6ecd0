package policy

import (
	"net/http"
	"slices"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
	"onlooker/policy/internal/traffic"
)

// errorsRule is [errors]: no request to the application went wrong, and none of its pages logged an error.
// An entry of ignore that lacks its capture excuses nothing, and does not keep the check from being judged.
type errorsRule struct {
	app             traffic.Application
	ignoredRequests []traffic.Entry
	ignoredMessages []*syntax.Deferred[*match.Matcher]
}

func compileErrors(c *syntax.Compiler, check *definition) rule {
	r := &errorsRule{app: check.app}
	match.Schema{}.Compile(c, check.node, check.heading(), "ignore")
	list := check.node.Get("ignore")
	if list == nil {
		return r
	}
	for _, n := range list.Items() {
		console := n.Get("console")
		if console == nil {
			r.ignoredRequests = append(r.ignoredRequests, traffic.CompileEntry(c, check.app, n))
			continue
		}
		if len(n.Children) > 1 {
			c.Errorf(n, "an entry is about the console or about a request; make it two entries")
		}
		r.ignoredMessages = append(r.ignoredMessages, syntax.Defer(c, func(c *syntax.Compiler) *match.Matcher {
			return match.CompileSubstring(c, console)
		}))
	}
	return r
}

func (r *errorsRule) traits() traits { return traits{aboutAbsence: true} }

func (r *errorsRule) touchedBy(gap evidence.Span) bool {
	return hides(gap, evidence.ReachConsole, r.app) || hides(gap, evidence.ReachRequests, r.app)
}

func (r *errorsRule) judge(j *judge) outcome {
	errors := &offences{noun: "error", expected: "none", hint: "Find the cause. If it is harmless, add it to [errors].ignore."}
	r.addRequests(j, errors)
	r.addMessages(j, errors)
	return errors.verdict(j.gapsOf(r))
}

// watches leaves out the icon that browsers ask for by themselves.
func (r *errorsRule) watches(u webtext.URL) bool { return r.app.Has(u) && u.Path != "/favicon.ico" }

func (r *errorsRule) addRequests(j *judge, errors *offences) {
	for _, x := range j.log.Exchanges {
		brokeDown := x.Failure() != "" && !x.IsStream()
		wentWrong := brokeDown || x.Status() >= http.StatusBadRequest
		if x.Inherited || !wentWrong || !r.watches(x.URL) {
			continue
		}
		// An entry about a response cannot excuse there being none.
		excuses := slices.DeleteFunc(slices.Clone(r.ignoredRequests), func(entry traffic.Entry) bool {
			return x.Response == nil && len(entry.Sample.Response) > 0
		})
		errors.add(j.fitsAny(excuses, x).Not(), x.Sent, func() string { return r.app.ExchangeLine(x) })
	}
}

func (r *errorsRule) addMessages(j *judge, errors *offences) {
	recorded := map[string]bool{}
	for _, x := range j.log.Exchanges {
		if x.Page != nil {
			recorded[x.Page.Request.ID] = true
		}
	}
	for _, record := range consoleLines(j) {
		line := record.Console
		// The browser's remark about a request is judged as that request, unless the history lacks it.
		isOnlyTrace := !recorded[line.Request] && !j.log.Session.Proxied && r.watches(webtext.ParseURL(line.Source))
		if line.Level == "error" && (line.Request == "" || isOnlyTrace) {
			errors.add(r.ignores(j, line).Not(), record.N, func() string { return describeConsole(line) })
		}
	}
}

func (r *errorsRule) ignores(j *judge, line *evidence.Console) logic.Answer {
	return logic.Any(r.ignoredMessages, func(entry *syntax.Deferred[*match.Matcher]) logic.Answer {
		matcher, ready := resolve(j, entry)
		if !ready.IsYes() {
			return ready
		}
		return matcher.Test(consoleText(line))
	})
}
