package facts

import (
	"slices"

	"onlooker/internal/evidence"
)

// compare chooses Before and After, and fills in Parts. Readings are compared only if one user got both, so that
// signing in is no change. The last user who saw a change counts, or else the last who could have seen one.
func (s *Source) compare() {
	var best Source
	for _, readings := range s.survey.byUser(s.Readings) {
		tried := *s
		tried.compareWithin(readings)
		if best.After == nil || tried.rank() >= best.rank() {
			best = tried
		}
	}
	*s = best
}

func (s *Source) rank() int {
	switch {
	case s.Changed():
		return 2
	case s.Before != nil:
		return 1
	}
	return 0
}

func (s *Source) compareWithin(readings []*Reading) {
	// Before is the last of onlooker's own readings that came before anything was done.
	before := readings[0]
	for _, r := range readings[1:] {
		if !r.ByBrowser && !s.survey.actedBetween(readings[0], r) {
			before = r
		}
	}
	s.After = readings[len(readings)-1]
	if s.survey.actedBetween(before, s.After) {
		s.Before = before
	}
	var answers []Answer
	for _, r := range []*Reading{before, s.After} {
		if r.Exists() {
			answers = append(answers, r.Answer)
		}
	}
	if answers == nil {
		return
	}
	for _, part := range partsOf(answers) {
		c := &Comparison{Part: part, Ignore: s.varying(part)}
		if s.Before != nil {
			c.Changes = s.diff(c, s.Before, s.After)
		}
		s.Parts = append(s.Parts, c)
	}
}

// Between compares any two of the source's readings, part by part. It tells which write a change came with.
func (s *Source) Between(before, after *Reading) (changes []Change) {
	for _, c := range s.Parts {
		changes = append(changes, s.diff(c, before, after)...)
	}
	return changes
}

func (s *Source) diff(c *Comparison, before, after *Reading) []Change {
	changes := diff(c.Part, before.Answer, after.Answer, c.Ignore)
	for i, change := range changes {
		switch {
		case change.Noise != "":
		case c.Shape == Lines && s.lineVaries(c.Part, change):
			changes[i].Noise = Varies
		default:
			changes[i].Noise = s.survey.noiseIn(change, s.survey.typed)
		}
		// The earlier answer may be from before the secret was recognised.
		if isHidden := evidence.HasTag(textOf(change.After)); isHidden && changes[i].Noise != "" {
			changes[i].Before = change.After
		}
	}
	return changes
}

// idleChanges are the differences between each two readings with nothing done in between. Work that the server
// had queued may land between two such readings, so after a write a difference must show twice.
func (s *Source) idleChanges(part Part, place func(Change) string) (changes []Change) {
	seen := map[string]int{}
	for i := 1; i < len(s.Readings); i++ {
		a, b := s.Readings[i-1], s.Readings[i]
		if !a.Exists() || !b.Exists() || s.survey.actedBetween(a, b) {
			continue
		}
		places := map[string]bool{}
		for _, change := range diff(part, a.Answer, b.Answer, nil) {
			if at := place(change); change.Kind == Changed && !places[at] {
				places[at] = true
				seen[at]++
				if seen[at] > 1 || !s.survey.actedBefore(b) {
					changes = append(changes, change)
				}
			}
		}
	}
	return changes
}

// varying returns what to ignore in a part.
func (s *Source) varying(part Part) (ignored []string) {
	name := func(c Change) string { return c.Field }
	if part.Shape == Lines {
		name = func(c Change) string { return LinePattern(textOf(c.Before), textOf(c.After)) }
	}
	for _, change := range s.idleChanges(part, name) {
		ignored = append(ignored, name(change))
	}
	slices.Sort(ignored)
	return slices.DeleteFunc(slices.Compact(ignored), func(name string) bool { return name == "" })
}

// lineVaries recognises by its place a line that varies so much that no pattern fits it.
func (s *Source) lineVaries(part Part, change Change) bool {
	hasNoPattern := func(c Change) bool { return c.Kind == Changed && LinePattern(textOf(c.Before), textOf(c.After)) == "" }
	isThere := func(c Change) bool { return c.Record == change.Record && hasNoPattern(c) }
	place := func(c Change) string { return c.Record + "\n" + LinePattern(textOf(c.Before), textOf(c.After)) }
	return hasNoPattern(change) && slices.ContainsFunc(s.idleChanges(part, place), isThere)
}
