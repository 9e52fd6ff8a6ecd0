package receipts

import (
	"fmt"

	"onlooker/policy"
)

// Superseded describes a sound receipt whose verdict today's judge does not share.
type Superseded struct {
	// Claimed is the verdict that was signed, and Judge the version of the judge that gave it.
	Claimed policy.Verdict `json:"claimed"`
	Judge   int            `json:"judge"`
	// Now is the verdict that today's judge gives for the same records.
	Now policy.Verdict `json:"now"`
	// Reason gives both verdicts, and why the second holds. It may quote recorded text.
	Reason string `json:"reason"`
}

// Summary gives both verdicts in a sentence that holds no recorded text.
func (s *Superseded) Summary() string {
	return fmt.Sprintf("Judge %d signed this receipt as %s, and judge %d finds the same records %s.",
		s.Judge, s.Claimed, policy.JudgeVersion, s.Now)
}

// supersede notes that the receipt claims another verdict than its Result.
func (r *Receipt) supersede(claimed policy.Verdict) {
	result := r.Result
	s := &Superseded{Claimed: claimed, Judge: r.Facts.Versions.Judge, Now: result.Verdict}
	s.Reason, r.Superseded = s.Summary()+" "+result.Reason, s
	if s.Now != policy.Verified {
		return
	}
	// Nobody signed this "verified", and the earlier judge may have stopped gathering evidence once the run had
	// failed. A caller that tests only the verdict must not take it for a pass.
	s.Reason = s.Summary() + " Every check holds by today's rules, but nobody signed that verdict. " +
		"Verify the work again for a receipt that passes."
	result.Verdict, result.Cause, result.Reason = policy.Inconclusive, policy.CauseNeedsVerification, s.Reason
	r.Facts.Attempts[len(r.Facts.Attempts)-1].conclude(result.Verdict, result.Cause, result.Reason)
}
