package journal

import (
	"errors"
	"fmt"

	"onlooker/internal/evidence"
)

// admitOnFullDisk reports whether a record should wait in memory until the disk has room. It may remove
// the record's body. The caller holds j.mu.
//
// Two sorts of record wait. A session's own few records do, so that it can still be judged and finished.
// Writes and mocks do, because later sessions inherit them: those would miss a write that was dropped,
// and wait for ever for one whose end was dropped.
func (j *Journal) admitOnFullDisk(r *evidence.Record) bool {
	isWrite := r.Request != nil && !evidence.IsSafe(r.Request.Method)
	isMock := r.Action != nil && r.Action.Kind == evidence.ActionIntercept
	switch {
	case r.Session != nil, r.Read != nil, r.Gap != nil, r.Attempt != nil, r.Close != nil, r.Start != nil, r.Decision != nil:
		return true
	case isWrite, isMock:
		room := len(j.records.pending) < segmentSize
		if !room && !j.forgetful {
			j.forgetful = true
			const reason = "the disk was full for so long that onlooker lost track of writes and mocks; restart it"
			j.append(j.gap(forgottenGapKey, reason, true))
		}
		return room
	case r.Witness != evidence.ByProxy:
		return false
	case r.Response != nil:
		return j.standing.InFlight(r.Response.ID)
	case r.End != nil && j.standing.InFlight(r.End.ID):
		if r.End.Body != nil {
			r.End.Body = &evidence.Body{Lost: "history could not be written"}
		}
		return true
	}
	return false
}

// diskGap opens or closes the gap for a time in which the disk took nothing.
func (j *Journal) diskGap(err error, open bool) evidence.Record {
	return j.gap(diskGapKey, fmt.Sprintf("history could not be written: %v", cause(err)), open)
}

func (j *Journal) gap(key, reason string, open bool) evidence.Record {
	gap := &evidence.Gap{Key: key, Reason: reason, Open: open, Since: j.clock.now(), Reach: evidence.Everything()}
	return evidence.Record{Gap: gap}
}

// cause leaves the operation and the path out of a file's error.
func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}
