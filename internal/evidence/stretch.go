package evidence

import "slices"

// Stretch is a run of consecutive records, with the exact bytes that were stored.
type Stretch struct {
	// Start is the chain's position just before the first record, and End its position at the last.
	Start, End Chain
	Lines      []byte
	Records    []Record
}

// NewStretch checks and decodes lines that follow start.
func NewStretch(start Chain, lines []byte) (Stretch, error) {
	s := Stretch{Start: start, End: start, Lines: lines}
	var err error
	s.Records, err = s.End.Decode(lines)
	return s, err
}

// Extend returns the stretch with more records chained on to it, and adds their bodies to a map.
func (s Stretch) Extend(records []Record, bodies BodyMap) (Stretch, error) {
	chain := s.End
	var lines []byte
	for _, r := range records {
		if body := r.Body(); body != nil && body.Data != nil {
			body.Seal()
			bodies[body.Digest] = body.Data
		}
		lines = chain.Append(lines, &r)
	}
	more, err := NewStretch(s.End, lines)
	// Clipping makes Then copy the slices, so two extensions of one stretch share no memory.
	s.Lines, s.Records = slices.Clip(s.Lines), slices.Clip(s.Records)
	return s.Then(more), err
}

// Then returns the stretch followed by the next.
func (s Stretch) Then(next Stretch) Stretch {
	if len(s.Records) == 0 {
		return next
	}
	s.End, s.Lines, s.Records = next.End, append(s.Lines, next.Lines...), append(s.Records, next.Records...)
	return s
}
