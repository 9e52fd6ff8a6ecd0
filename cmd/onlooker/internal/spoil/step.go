package spoil

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

// step is a part of the task: the writes that one check counts, or else those that share a route.
type step struct {
	writes []*evidence.Exchange
	// check counts them. If none does, name is for the one that a fix adds.
	check, name string
	allowed     bool
	values      []value // of the last write
}

func (s *step) last() *evidence.Exchange { return s.writes[len(s.writes)-1] }

func (s *step) line() string {
	return s.last().Request.Method + " " + webtext.Unescape(s.last().URL.Path)
}

// fix adds a line to the step's check, or makes a check with it. With no line, it pins the address.
func (s *step) fix(line string) string {
	match := "match = " + policy.Quote(s.line())
	switch {
	case s.check == "":
		return fmt.Sprintf("[request.%s]\n%s\n\n", s.name, match) + s.addition("request."+s.name, line)
	case line == "":
		return s.addition(s.check, match)
	}
	return s.addition(s.check, line)
}

func (*step) addition(check, line string) string {
	if line == "" {
		return ""
	}
	return "# in [" + check + "]\n" + line + "\n"
}

// idSegment is a part of a path that names a record.
var idSegment = regexp.MustCompile(`/(\d+|[\da-f-]{16,}|[A-Z]+-\d+)(/|$)`)

// forAnotherRecord is nil if the request's path names no record.
func forAnotherRecord(request *evidence.Request) *evidence.Request {
	u := webtext.ParseURL(request.URL)
	found := idSegment.FindAllStringSubmatchIndex(u.Path, -1)
	if found == nil {
		return nil
	}
	end, other := found[len(found)-1][3], *request
	u.Path = u.Path[:end] + "9" + u.Path[end:]
	other.URL = u.Origin + u.Target()
	return &other
}

// findSteps groups the task's writes. An allowed write is the task's only if a readback shows what it sent.
func (t *trial) findSteps() {
	byKey := map[string]*step{}
	for _, w := range t.policy.TaskWrites(t.history, t.bodies) {
		x := w.Exchange
		key := w.Check
		if key == "" {
			key = fmt.Sprint(w.Allowed, x.Request.Method, x.URL.Origin, idSegment.ReplaceAllString(x.URL.Path, "/*/"))
		}
		if byKey[key] == nil {
			byKey[key] = &step{check: w.Check, allowed: w.Allowed, name: fmt.Sprint("write-", len(byKey)+1)}
			t.steps = append(t.steps, byKey[key])
		}
		byKey[key].writes = append(byKey[key].writes, x)
	}
	typed := map[string]bool{}
	for _, r := range t.history.Of(evidence.KindAction) {
		typed[strings.TrimSpace(r.Action.Value)] = true
	}
	reads := t.lastReads()
	for _, s := range t.steps {
		s.values = slices.DeleteFunc(t.valuesOf(s.last()), func(v value) bool { return v.varies() && !typed[v.text] })
		if !s.allowed {
			continue
		}
		isShown := func(v value) bool {
			return slices.ContainsFunc(reads, func(read *evidence.Read) bool { return t.replaced(read.Body, v) != nil })
		}
		if !slices.ContainsFunc(s.values, isShown) {
			s.values = nil
		}
		s.values = slices.DeleteFunc(s.values, func(v value) bool { return !typed[v.text] && !isShown(v) })
	}
	t.steps = slices.DeleteFunc(t.steps, func(s *step) bool { return s.allowed && len(s.values) == 0 })
}
