package policy

import (
	"onlooker/internal/evidence"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/phrase"
)

// offences collects what breaks a prohibition, and what may.
type offences struct {
	// noun names one offence, expected says that there is none, and hint says what to do about one.
	noun, expected, hint string
	// doubtHint says what would settle a possible one.
	doubtHint string

	sure, possible outcome
	count          int
}

// add notes something that was seen. describe is called only if it will be shown.
func (f *offences) add(offends logic.Answer, record uint64, describe func() string) {
	switch {
	case offends.IsYes():
		f.count++
		if len(f.sure.Related) < maxCited {
			f.sure.relate(record, describe())
		}
	case offends.IsUnknown() && len(f.possible.Related) < maxCited:
		if len(f.possible.Related) == 0 {
			f.possible.answer, f.possible.Observed = offends, describe()
			f.possible.doubtIsAbout = describe()
		}
		f.possible.relate(record, describe())
	}
}

// verdict is yes only if nothing offends, nothing may, and no gap could hide anything that does.
func (f *offences) verdict(gaps []evidence.Span) outcome {
	o := outcome{answer: logic.Yes}
	switch {
	case f.count > 0:
		o = f.sure
		o.answer, o.broken, o.Final = logic.No, true, true
		o.Hint, o.Observed = f.hint, o.Related[0].Text
		if f.count > 1 {
			o.Observed = phrase.Plural(f.count, f.noun) + ", the first " + o.Observed
		}
	case len(f.possible.Related) > 0:
		o = f.possible
		o.Hint = f.doubtHint
	case len(gaps) > 0:
		o.underGap(gaps[0])
	default:
		o.Observed = f.expected
	}
	o.Expected = f.expected
	if len(o.Related) == 1 { // Observed has said it already
		o.Related = nil
	}
	return o
}
