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
	const hint = "Find the cause. If it is harmless, add it to [errors].ignore."
	errors := &offences{noun: "error", expected: "none", hint: hint, doubtHint: hint}
	r.addRequests(j, errors)
	r.addMessages(j, errors)
	return errors.verdict(j.gapsOf(r))
}

// watches leaves out the icon that browsers ask for by themselves.
func (r *errorsRule) watches(u webtext.URL) bool { return r.app.Has(u) && u.Path != "/favicon.ico" }

func (r *errorsRule) addRequests(j *judge, errors *offences) {
	for _, op := range j.log.Operations() {
		if op.Inherited || !r.watches(op.URL) {
			continue
		}
		brokeDown := op.Failure() != "" && !op.IsStream()
		wentWrong := brokeDown || op.Status() >= http.StatusBadRequest
		if !wentWrong && evidence.IsSafe(op.Request.Method) {
			continue
		}
		for _, call := range op.Calls() {
			isError := logic.Yes
			if !wentWrong {
				isError = errorInside(call)
			}
			if offends := isError.And(r.ignoresCall(j, call).Not()); !offends.IsNo() {
				errors.add(offends, op.Sent, func() string { return r.app.CallLine(call) })
			}
		}
	}
}

// errorInside is never yes: an error inside a success may be the application's way to ask for other input.
// An answer that the page did not wait for is no error either.
func errorInside(call *traffic.Call) logic.Answer {
	if why := call.ErrorInside(); why != "" {
		return logic.Ambiguous(why)
	}
	return logic.No
}

func (r *errorsRule) ignoresCall(j *judge, call *traffic.Call) logic.Answer {
	// An entry about a response cannot excuse there being none.
	entries := slices.DeleteFunc(slices.Clone(r.ignoredRequests), func(entry traffic.Entry) bool {
		return call.Response == nil && len(entry.Sample.Response) > 0
	})
	return j.fitsAny(entries, call)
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
