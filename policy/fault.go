package policy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/traffic"
)

// The kinds of fault that onlooker can cause on purpose.
const (
	FaultNone       = "none"
	FaultLoseWrite  = evidence.FaultLoseWrite
	FaultFailWrite  = evidence.FaultFailWrite
	FaultLoseAnswer = evidence.FaultLoseAnswer
)

// Fault is something that is made to go wrong with one write.
type Fault struct {
	Kind string `json:"kind"`
	// Check is the one whose write was asked for, or "" for the task's first.
	Check string `json:"check,omitempty"`
}

// FaultResult is what became of a session's fault. It changes no verdict.
type FaultResult struct {
	Fault
	Fired bool `json:"fired"`
	// Resent means that a later write with the same method and address went to the server.
	Resent bool `json:"resent"`
	// Text says all this in a sentence.
	Text     string   `json:"text"`
	Evidence []uint64 `json:"evidence"`
}

func (f Fault) String() string { return strings.TrimSuffix(f.Kind+":"+f.Check, ":") }

// ParseFault reads KIND or KIND:CHECK. It returns nil for "" and "none". The policy may be nil.
func ParseFault(text string, p *Policy) (*Fault, error) {
	kind, check, namesCheck := strings.Cut(text, ":")
	switch {
	case text == "", text == FaultNone:
		return nil, nil
	case !slices.Contains([]string{FaultLoseWrite, FaultFailWrite, FaultLoseAnswer}, kind):
		return nil, fmt.Errorf("%q is not a kind of fault; use lose-write, fail-write or lose-answer", kind)
	case p == nil || len(p.app) == 0:
		return nil, fmt.Errorf("the fault %s needs a policy with an origin, to tell which write is meant; give --policy", kind)
	case !namesCheck:
		return &Fault{Kind: kind}, nil
	}
	var names []string
	for _, candidate := range p.expectingWrites() {
		if candidate.name == check || candidate.name == "request."+check {
			return &Fault{Kind: kind, Check: candidate.name}, nil
		}
		names = append(names, candidate.name)
	}
	if names == nil {
		return nil, fmt.Errorf("the fault names %q, and the policy has no check that expects a write; use plain %s", check, kind)
	}
	return nil, fmt.Errorf("the fault names %q, which is not a check that expects a write; use %s",
		check, strings.Join(names, " or "))
}

// expectingWrites lists the request checks that need a write.
func (p *Policy) expectingWrites() (checks []*definition) {
	methods := []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	for _, check := range p.checks {
		r, isRequest := check.rule.Sample.(*requestRule)
		takes := func(method string) bool { return !r.selector.MatchesMethod(traffic.Bodiless(method, p.app[0])).IsNo() }
		if isRequest && r.bounds.min > 0 && slices.ContainsFunc(methods, takes) {
			checks = append(checks, check)
		}
	}
	return checks
}

// IsTarget reports whether a request that has not been sent yet is the kind of write that a fault is meant for.
func (p *Policy) IsTarget(
	f Fault, request *evidence.Request, body func() *evidence.Body, history *evidence.History, bodies evidence.Bodies,
) bool {
	held, j := traffic.Held(request, body), newJudge(p, history, bodies)
	if !held.Reaches(p.app.Has) || logic.Any(held.Calls(), j.ledger.callWrites).IsNo() {
		return false
	}
	if f.Check == "" && incidentalPath.MatchString(held.URL.Path) {
		return false
	}
	expecting := slices.DeleteFunc(p.expectingWrites(), func(check *definition) bool {
		if f.Check != "" {
			return check.name != f.Check
		}
		return incidentalPath.MatchString(check.rule.Sample.(*requestRule).selector.String())
	})
	if len(expecting) > 0 {
		return slices.ContainsFunc(expecting, func(check *definition) bool {
			test := resolveGuard(j, check)
			fits, _ := test.run(held)
			return test.hasCaptures.IsYes() && !fits.IsNo()
		})
	}
	if isIncidental(held.Whole(), body().Data) {
		return false
	}
	return logic.Any(held.Calls(), j.ledger.callIsAllowed).IsNo() || p.readsNear(held.URL) || followsInput(history, held.URL)
}

// readsNear reports whether a readback reads the address that is written to, its collection or one of its records.
func (p *Policy) readsNear(written webtext.URL) bool {
	within := func(inner, outer string) bool {
		outer = strings.TrimSuffix(outer, "/")
		return outer != "" && strings.HasPrefix(inner+"/", outer+"/")
	}
	return slices.ContainsFunc(p.checks, func(check *definition) bool {
		r, isReadback := check.rule.Sample.(*readbackRule)
		if !isReadback || r.source.Via() != "" {
			return false
		}
		read := webtext.ParseURL(r.source.URL).Path
		return within(written.Path, read) || within(read, written.Path)
	})
}

// followsInput reports whether the agent has just clicked or typed, in a page that has not written to this address by itself.
func followsInput(history *evidence.History, written webtext.URL) bool {
	const promptly = 3 * time.Second
	actions := history.Of(evidence.KindAction)
	if len(actions) == 0 {
		return false
	}
	last, now := actions[len(actions)-1], history.Records[len(history.Records)-1].Time
	isRoutine := slices.ContainsFunc(history.Exchanges, func(x *evidence.Exchange) bool {
		sameWrite := x.Proxied && !evidence.IsSafe(x.Request.Method) && x.URL == written
		return sameWrite && x.Sent < last.N && !strings.Contains(written.Path, "graphql")
	})
	ledToPage := slices.ContainsFunc(history.Of(evidence.KindNavigation), func(r *evidence.Record) bool {
		return r.N > last.N && r.Navigation.Request != "" && r.Navigation.Frame == ""
	})
	isRecentInput := last.Action.Kind != evidence.ActionNavigate && now.Sub(last.Time) <= promptly
	return isRecentInput && !isRoutine && !ledToPage
}

// reportFault is nil if the session had no fault.
func reportFault(j *judge) *FaultResult {
	kind, check, _ := strings.Cut(j.log.Session.Fault, ":")
	at := slices.IndexFunc(j.log.Exchanges, func(x *evidence.Exchange) bool { return x.Request.Fault != "" && !x.Inherited })
	if at < 0 && kind == "" {
		return nil
	}
	result := &FaultResult{Fault: Fault{kind, check}, Evidence: []uint64{}}
	if at < 0 {
		result.Text = result.String() + " never fired, because no write that it is meant for was sent. This run did not test it."
		return result
	}
	hit := j.log.Exchanges[at]
	result.Kind, result.Fired, result.Evidence = hit.Request.Fault, true, []uint64{hit.Sent}
	sequel := "It was not sent again."
	for _, x := range j.log.Exchanges[at+1:] {
		isAlike := x.Request.Method == hit.Request.Method && x.URL == hit.URL
		if isAlike && x.ToServer() && j.ledger.mayWrite(x) {
			result.Resent, result.Evidence, sequel = true, append(result.Evidence, x.Sent), "It was sent again."
			break
		}
	}
	line, effect := j.app.RequestLine(hit), evidence.DescribeFault(result.Kind)
	result.Text = fmt.Sprintf("%s on %s: %s. %s", result.Kind, line, effect, sequel)
	return result
}
