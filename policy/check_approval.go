package policy

import (
	"slices"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
)

const personHint = "A person must answer in the dashboard: onlooker ui."

// Approval is a question that a person has yet to answer.
type Approval struct {
	Check string `json:"check"`
	Ask   string `json:"ask"`
}

// asker is a rule that stays unknown until a person answers its question.
type asker interface {
	rule
	question() string
}

// Approvals lists the questions that are open.
func (p *Policy) Approvals(history *evidence.History, bodies evidence.Bodies) (open []Approval) {
	if !p.NeedsPerson() {
		return nil
	}
	j := newJudge(p, history, bodies)
	for check := range withAbility[asker](p) {
		if r, ready := resolveAs[asker](j, check); ready.IsYes() && r.judge(j).answer.IsUnknown() {
			open = append(open, Approval{check.name, r.question()})
		}
	}
	return open
}

// approvalRule is [approval.NAME]: a person said yes to the work as it stands.
type approvalRule struct {
	check *definition
	ask   string
}

func compileApproval(c *syntax.Compiler, check *definition) rule {
	r := &approvalRule{check: check}
	match.Schema{}.Compile(c, check.node, check.heading(), "ask")
	if ask := check.node.Get("ask"); ask != nil {
		r.ask = c.Expand(ask, syntax.AsIs)
	} else {
		c.Errorf(check.node, `%s has no question; add one, as in ask = "Is the refund right?"`, check.heading())
	}
	return r
}

func (r *approvalRule) traits() traits   { return traits{needsPerson: true} }
func (r *approvalRule) question() string { return r.ask }

func (r *approvalRule) touchedBy(gap evidence.Span) bool {
	return hides(gap, evidence.ReachRequests, r.check.app)
}

// judge takes a yes only for the work that had been done when it was given. A no stands for good.
func (r *approvalRule) judge(j *judge) outcome {
	o := outcome{
		answer: logic.Unsettled("nobody has answered"),
		Check:  Check{About: r.ask, Expected: "a person's approval", Hint: personHint, Final: true},
	}
	for _, record := range j.log.Of(evidence.KindDecision) {
		d := record.Decision
		if d.Check != r.check.name || d.Ask != r.ask || d.By != evidence.DecidedByPerson {
			continue
		}
		o.Evidence = []uint64{record.N}
		switch {
		case !d.Approved:
			o.answer, o.broken, o.Observed, o.Hint = logic.No, true, "refused", "A person has said no."
			return o
		case slices.ContainsFunc(j.ledger.unallowed(), func(w write) bool { return w.Sent > record.N }):
			o.answer = logic.Unsettled("more was written after it was approved")
		case slices.ContainsFunc(j.gapsOf(r), func(gap evidence.Span) bool { return gap.To > record.N }):
			o.answer = logic.Unseen("more may have been written, unseen, after it was approved")
		default:
			o.answer = logic.Yes
		}
	}
	if o.answer.IsYes() {
		o.Observed = "approved by a person"
	}
	return o
}
