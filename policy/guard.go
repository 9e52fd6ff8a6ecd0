package policy

import (
	"cmp"
	"slices"
	"sync"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/traffic"
)

// What a guard does with a request that fits it.
const (
	GuardBlock = "block"
	GuardAsk   = "ask"
)

// Guarding is a guard's hold on a request.
type Guarding struct {
	Check string
	// Action is GuardBlock or GuardAsk.
	Action string
	// Doubt is set if the request is blocked because it could not be told whether it fits.
	Doubt string
}

// guard is a rule that may stop requests before they are sent.
type guard interface {
	// guarded returns "" if it stops none.
	guarded() (action string, selector *traffic.Selector)
}

// heldRequest is a request that the proxy has not forwarded yet. Its body and the history take time to get.
type heldRequest struct {
	head    *evidence.Request
	body    func() *evidence.Body
	history func() (*evidence.History, evidence.Bodies)
}

// Guard returns the guard that stops a request that has not been sent yet, or nil. body and history
// are called only if they are needed.
func (p *Policy) Guard(
	request *evidence.Request, body func() *evidence.Body, history func() (*evidence.History, evidence.Bodies),
) *Guarding {
	held := heldRequest{request, sync.OnceValue(body), history}
	var asking *Guarding
	for check, r := range withAbility[guard](p) {
		action, _ := r.guarded()
		if action == "" {
			continue
		}
		switch fits, unreadable := held.fits(p, check); {
		case fits.IsNo():
		case action == GuardAsk && !unreadable: // any other doubt is for the person to settle
			asking = cmp.Or(asking, &Guarding{Check: check.name, Action: GuardAsk})
		case fits.IsUnknown():
			return &Guarding{Check: check.name, Action: GuardBlock, Doubt: fits.Why}
		default:
			return &Guarding{Check: check.name, Action: GuardBlock}
		}
	}
	return asking
}

// fits tests a check's keys about the request. unreadable means that the body mattered and could not be read.
func (h heldRequest) fits(p *Policy, check *definition) (fits logic.Answer, unreadable bool) {
	x, log := traffic.Unsent(h.head, &evidence.Body{})
	_, selector := check.rule.Sample.(guard).guarded()
	if !selector.CouldMatch(x) {
		return logic.No, false
	}
	hasCaptures := logic.Yes
	if len(check.rule.Needs) > 0 {
		history, bodies := h.history()
		var resolved guard
		resolved, hasCaptures = resolveAs[guard](newJudge(p, history, bodies), check)
		_, selector = resolved.guarded()
	}
	fits, fields := hasCaptures, selector.Request
	if hasCaptures.IsYes() {
		fits = selector.Matches(x)
	}
	inHead := match.Where(fields, func(f *match.Field) bool { return !traffic.IsAboutBody(f) })
	fits = fits.And(testHeld(inHead, log.Subject(x), hasCaptures.IsYes()))
	inBody := match.Where(fields, traffic.IsAboutBody)
	if fits.IsNo() || len(inBody) == 0 {
		return fits, false
	}
	x, log = traffic.Unsent(h.head, h.body())
	content := testHeld(inBody, log.Subject(x), hasCaptures.IsYes())
	return content.And(fits), content.IsUnknown()
}

// testHeld tests some fields. Without the captures, a field that needs one can rule a request out only by being absent.
func testHeld(fields []*match.Field, subject match.Subject, hasCaptures bool) logic.Answer {
	isPresent := func(found match.Found) bool { return len(found.Values) > 0 }
	testable := match.Where(fields, func(f *match.Field) bool {
		switch {
		case hasCaptures:
			return true
		case f.KeyIsCaptured:
			return false
		}
		return !f.ValueIsCaptured || !slices.ContainsFunc(subject.Find(f), isPresent)
	})
	return match.Test(testable, subject).Answer
}

// doubtUnasked withholds a verdict that a guard's question leaves open. A request may still be held, or
// may have gone unasked: around the proxy, or before the policy came.
func doubtUnasked(j *judge, selector *traffic.Selector, o *outcome) {
	approved, released := map[string]bool{}, map[string]bool{}
	for _, record := range j.log.Of(evidence.KindDecision) {
		approved[record.Decision.Request] = record.Decision.Approved
	}
	for _, x := range j.log.Exchanges {
		if x.Proxied {
			released[x.Request.ID] = true
		}
		wasApproved := x.Proxied && approved[x.Request.ID]
		wentUnasked := x.ToServer() && !x.Inherited && !wasApproved
		if wentUnasked && o.answer.IsYes() && !selector.FitsRequest(j.log, x).IsNo() {
			o.answer, o.Final = logic.Unsettled("no guard held it, so nobody approved it"), true
			o.Hint = "Run the task again under this policy."
			o.cite(x.Sent)
		}
	}
	for _, record := range j.log.Of(evidence.KindQuestion) {
		q := record.Question
		asked := &evidence.Exchange{Request: &evidence.Request{Method: q.Method}, URL: webtext.ParseURL(q.URL)}
		if !o.answer.IsUnknown() && !released[q.Request] && !selector.Matches(asked).IsNo() {
			o.answer, o.Hint = logic.Unsettled("a request is held for a person's answer"), personHint
			o.cite(record.N)
		}
	}
}
