// Package logic has answers with three values: yes, no and unknown.
//
// Evidence can be missing, so every question that the judge asks may be answered "unknown", with a
// reason. No operation here turns unknown into yes.
package logic

// Cause says why an answer is unknown.
type Cause string

// The causes of an unknown answer.
const (
	NeedsVerification Cause = "needs_verification"
	Blocked           Cause = "blocked"
	Ambiguity         Cause = "ambiguous"
	Gap               Cause = "gap"
)

// truth is ordered, so that "and" is the lesser of two and "or" the greater.
type truth int8

const (
	no truth = iota
	unknown
	yes
)

// Answer is yes, no or unknown. Its zero value is no.
type Answer struct {
	truth truth
	// Cause is set only if the answer is unknown.
	Cause Cause
	// Why explains an unknown answer, and sometimes a no.
	Why string
}

// The two sure answers.
var (
	Yes = Answer{truth: yes}
	No  = Answer{truth: no}
)

// Known is the answer to a question that leaves no doubt.
func Known(holds bool) Answer {
	if holds {
		return Yes
	}
	return No
}

// NoBecause is a no with its reason.
func NoBecause(why string) Answer { return Answer{truth: no, Why: why} }

// Unknown is an unknown answer with any cause.
func Unknown(cause Cause, why string) Answer { return Answer{unknown, cause, why} }

// Unseen is the answer when evidence is missing, cut off or redacted.
func Unseen(why string) Answer { return Unknown(Gap, why) }

// Unsettled is the answer when one more read, or a person, could tell.
func Unsettled(why string) Answer { return Unknown(NeedsVerification, why) }

// Ambiguous is the answer when the evidence can be understood in more than one way.
func Ambiguous(why string) Answer { return Unknown(Ambiguity, why) }

// IsYes reports whether the answer is surely yes.
func (a Answer) IsYes() bool { return a.truth == yes }

// IsNo reports whether the answer is surely no.
func (a Answer) IsNo() bool { return a.truth == no }

// IsUnknown reports whether the answer is neither.
func (a Answer) IsUnknown() bool { return a.truth == unknown }

// Compare orders answers: no, then unknown, then yes.
func Compare(a, b Answer) int { return int(a.truth - b.truth) }

// Below reports whether a is further from yes than b is.
func (a Answer) Below(b Answer) bool { return a.truth < b.truth }

// And is the lesser of two answers. Of two equal ones, the first keeps its reason.
func (a Answer) And(b Answer) Answer {
	if b.Below(a) {
		return b
	}
	return a
}

// Or is the greater of two answers. Of two equal ones, the first keeps its reason.
func (a Answer) Or(b Answer) Answer {
	if a.Below(b) {
		return b
	}
	return a
}

// Not swaps yes and no, and leaves unknown as it is.
func (a Answer) Not() Answer {
	a.truth = yes - a.truth
	return a
}

// Any answers whether some item passes a test. It stops at the first that surely does.
func Any[T any](items []T, test func(T) Answer) Answer {
	result := No
	for _, item := range items {
		result = result.Or(test(item))
		if result.IsYes() {
			break
		}
	}
	return result
}

// Agree is the answer that all of some answers give. If one says yes and another no, it is ambiguous.
func Agree(answers []Answer, why func() string) Answer {
	every, some := Yes, No
	for _, a := range answers {
		every, some = every.And(a), some.Or(a)
	}
	switch {
	case every.IsNo() && some.IsYes():
		return Ambiguous(why())
	case every.IsNo():
		return some
	}
	return every
}
