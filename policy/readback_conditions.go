package policy

import (
	"time"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/reading"
)

// condition is one thing that a reading rests on. It returns nil if the records show that it is met.
// asked are the fields that the reading will be held to.
type condition func(j *judge, got *reading.Reading, asked []*match.Field) *doubt

// doubt is why a reading proves nothing, either way.
type doubt struct {
	logic.Answer // always unknown
	hint         string
	record       uint64 // that shows it, or 0
	// passesIn is how much longer than within it is worth reading again, for a doubt that time removes.
	passesIn time.Duration
}

func unsettled(why, hint string) *doubt { return &doubt{Answer: logic.Unsettled(why), hint: hint} }

func (d *doubt) citing(record uint64) *doubt {
	d.record = record
	return d
}

// passing marks a doubt that time removes. The margin allows for the pause between two reads.
func (d *doubt) passing(in time.Duration) *doubt {
	const margin = 2 * time.Second
	d.passesIn = in + margin
	return d
}

// doubtAbout puts a reading through every condition. Each reading that a verdict rests on comes here,
// and proves nothing unless the result is nil.
// Wholeness is not among them, because a part of a list still proves what it shows, a forbidden record too.
// The reading package attaches that doubt to each value that it finds and to each comparison.
func (r *readbackRule) doubtAbout(j *judge, got *reading.Reading, asked []*match.Field) *doubt {
	for _, unmet := range []condition{
		r.isLateEnough,
		r.isFresh,
		r.isRecord,
		r.hasItsData,
		r.isNoErrorInSuccess,
		r.agreesWithPageOnExistence,
		r.isBrowsersView,
		r.outlastsQueuedWork,
	} {
		if d := unmet(j, got, asked); d != nil {
			return d
		}
	}
	return nil
}

func isForVerdict(got *reading.Reading) bool { return got.First().Read.Purpose == evidence.ForVerdict }

// sentAt is when a read was sent. Version 1 recorded only when it was answered.
func sentAt(read *evidence.Record) time.Time {
	if read.Read.Sent.IsZero() {
		return read.Time
	}
	return read.Read.Sent
}
