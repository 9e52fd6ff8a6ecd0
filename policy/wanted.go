package policy

import (
	"slices"

	"onlooker/internal/evidence"
)

// Want is a read that judging still needs. The caller sends it, records it as an evidence.Read with
// the same Of, Step and Purpose, and asks again.
type Want struct {
	Of      string
	Step    int
	Purpose evidence.Purpose
	URL     string
	Render  bool
	// Via is as in evidence.Read. Send is then the JSON to post, or Command the program and its arguments.
	Via     string
	Send    string
	Command []string
	// Accept is the request's Accept header.
	Accept string
	// Credentials is, for a control, the tag of the earlier credentials to send.
	Credentials string
	// Retry means that the record was read a moment ago and is not yet as asked.
	Retry bool
}

// BaselineState says whether a session's baselines may have to be read again.
type BaselineState int

// The states of a session's baselines.
const (
	// BaselinesSettled are final: none is needed, or a write outside [writes].allow has come to their origin.
	BaselinesSettled BaselineState = iota
	// BaselinesTaken stand unless the browser's credentials change.
	BaselinesTaken
	// BaselinesMissing are to be read again before the next write, or once the browser has signed in.
	BaselinesMissing
)

// reader is a rule that needs the application to be read. Each method returns nil if it wants nothing now.
type reader interface {
	wantedRead(j *judge, after uint64) *Want
	// wantedBaseline is told whether the rule has its captures, since it may not need them all at the start.
	wantedBaseline(j *judge, hasCaptures bool, after uint64, credentials func(url string) string) (*Want, BaselineState)
}

// wants collects reads, one for each source and purpose.
type wants []Want

// add keeps the read that is furthest on, where checks share a source.
func (ws *wants) add(w *Want) {
	if w == nil {
		return
	}
	i := slices.IndexFunc(*ws, func(other Want) bool { return other.Of == w.Of && other.Purpose == w.Purpose })
	if i < 0 {
		*ws = append(*ws, *w)
	} else if w.Step > (*ws)[i].Step {
		(*ws)[i] = *w
	}
}

// WantedReads lists the reads that a verdict needs now. Only those after the given record count as
// this judging's own; a readback that does not hold is wanted again until its time is up.
func (p *Policy) WantedReads(history *evidence.History, bodies evidence.Bodies, after uint64) []Want {
	j := newJudge(p, history, bodies)
	var wanted wants
	for check := range withAbility[reader](p) {
		if r, ready := resolveAs[reader](j, check); ready.IsYes() {
			wanted.add(r.wantedRead(j, after))
		}
	}
	return wanted
}

// WantedBaselines lists the baselines to read before any further request is let through. None that was
// read after the given record is wanted again. credentials returns the tag of those that a read of a
// URL would now be sent with.
func (p *Policy) WantedBaselines(
	history *evidence.History, bodies evidence.Bodies, after uint64, credentials func(url string) string,
) ([]Want, BaselineState) {
	j := newJudge(p, history, bodies)
	state := BaselinesSettled
	if !history.Session.Pinned {
		return nil, state
	}
	var wanted wants
	for check := range withAbility[reader](p) {
		r, ready := resolveAs[reader](j, check)
		want, own := r.wantedBaseline(j, ready.IsYes(), after, credentials)
		wanted.add(want)
		state = max(state, own)
	}
	return wanted, state
}
