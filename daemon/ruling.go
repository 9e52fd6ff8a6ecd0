package daemon

import (
	"context"
	"slices"

	"onlooker/daemon/internal/store"
	"onlooker/internal/evidence"
	"onlooker/policy"
)

// MaxSendBacks is how often one session may send an agent back.
const MaxSendBacks = 3

// Why an agent that wants to stop is sent back.
const (
	// ToWork means that more work could still get the task verified.
	ToWork = "work"
	// ToReport means that none could, and the agent must say so. That is asked only once.
	ToReport = "report"
)

// Ruling answers an agent that says it is done.
type Ruling struct {
	Outcome
	// SentBack is ToWork or ToReport, or empty if the agent may stop. SendBacks counts this one too.
	SentBack  string `json:"sent_back,omitempty"`
	SendBacks int    `json:"send_backs"`
}

// MayStop judges a session on behalf of a stop hook. If the agent may stop, the session is finished as by Finish.
func (c *Client) MayStop(ctx context.Context, request Judging) (*Ruling, error) {
	return call[Ruling](ctx, c, "may-stop", request)
}

func (h *Host) mayStop(ctx context.Context, request Judging, report func(Progress)) (*Ruling, error) {
	s, release, err := h.find(request.Session)
	if err != nil {
		return nil, err
	}
	defer release()
	unlock, err := s.lockForJudging(request)
	if err != nil {
		return nil, err
	}
	defer unlock()
	v := s.view()
	result, err := s.judgeAfresh(ctx, v, report)
	if err != nil {
		return nil, err
	}
	ruling := rule(result, v.History)
	if ruling.SentBack != "" || s.info.Source != store.SourceStart {
		ruling.Outcome = *s.recordAttempt(result, request.Claim, ruling.SentBack)
		return ruling, nil
	}
	if err := s.finishSurvey(ctx, v, report); err != nil {
		return nil, err
	}
	request.StopReason = "the agent stopped"
	outcome, err := s.conclude(ctx, v, request, s.key, s.info.Receipt)
	if err != nil {
		return nil, err
	}
	ruling.Outcome = *outcome
	return ruling, nil
}

// rule decides whether the agent is sent back. It counts from the records, so
// no restart and no lie in the hook's input can reset the count.
func rule(result *policy.Result, history *evidence.History) *Ruling {
	ruling, askedToReport := &Ruling{}, false
	for _, r := range history.Of(evidence.KindAttempt) {
		if r.Attempt.SentBack != "" {
			ruling.SendBacks++
			askedToReport = askedToReport || r.Attempt.SentBack == ToReport
		}
	}
	nothingToDo := result.Verdict == policy.Verified || len(result.Checks) == 0
	askedEnough := askedToReport || ruling.SendBacks >= MaxSendBacks
	if nothingToDo || askedEnough {
		return ruling
	}
	ruling.SentBack = ToWork
	if pastMending(result, history) {
		ruling.SentBack = ToReport
	}
	ruling.SendBacks++
	return ruling
}

// pastMending reports whether the verdict can no longer become verified. Of the weaknesses, only a
// page that was not loaded afresh can be mended.
func pastMending(result *policy.Result, history *evidence.History) bool {
	if slices.ContainsFunc(result.Checks, func(check policy.Check) bool { return check.Final }) {
		return true
	}
	showsPage := func(n uint64) bool {
		r := history.At(n)
		return r != nil && (r.State != nil || r.Text != nil)
	}
	lasting := func(w policy.Weakness) bool { return !w.Accepted && !slices.ContainsFunc(w.Evidence, showsPage) }
	return result.FirstUnmet() == nil && slices.ContainsFunc(result.Weaknesses, lasting)
}
