package match

import (
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/logic"
)

// placement is where in a text another must stand. An open end may have more text beyond it.
type placement struct{ openStart, openEnd bool }

var (
	exactly  = placement{}
	atStart  = placement{openEnd: true}
	atEnd    = placement{openStart: true}
	anywhere = placement{true, true}
)

func (at placement) holds(text, wanted string) bool {
	switch at {
	case atStart:
		return strings.HasPrefix(text, wanted)
	case atEnd:
		return strings.HasSuffix(text, wanted)
	case anywhere:
		return strings.Contains(text, wanted)
	}
	return text == wanted
}

// SameText answers whether two texts are equal.
func SameText(a, b string) logic.Answer { return findText(a, b, exactly) }

// findText answers whether wanted stands in text. Equal tags stand for equal secrets.
func findText(text, wanted string, at placement) logic.Answer {
	pieces := evidence.SplitTags(text)
	wantsTag := evidence.HasTag(wanted)
	switch {
	case len(pieces) == 1 && !wantsTag:
		return logic.Known(at.holds(text, wanted))
	case wantsTag && at.holds(text, wanted), !wantsTag && at.holdsInPlainPiece(pieces, wanted):
		return logic.Yes
	case wantsTag && at == exactly && surelyDiffer(pieces, evidence.SplitTags(wanted)):
		return logic.No
	case at.mayHold(text, wanted):
		return Redacted
	}
	return logic.No
}

// holdsInPlainPiece looks for wanted in the readable pieces of a text, which are the even ones.
func (at placement) holdsInPlainPiece(pieces []string, wanted string) bool {
	for i := 0; i < len(pieces); i += 2 {
		startFits := at.openStart || i == 0
		endFits := at.openEnd || i == len(pieces)-1
		if startFits && endFits && at.holds(pieces[i], wanted) {
			return true
		}
	}
	return false
}

// mayHold reports whether the tags could hide a match. Texts too long to compare could.
func (at placement) mayHold(text, wanted string) bool {
	const mostWork = 1 << 26
	pattern := withHoles(wanted, len(wanted))
	if at.openStart {
		pattern = slices.Insert(pattern, 0, anyText)
	}
	if at.openEnd {
		pattern = append(pattern, anyText)
	}
	reach := len(wanted)
	if evidence.HasTag(wanted) { // that tag may stand for text of any length, so nothing can be skipped
		reach = len(text)
	}
	runes := withHoles(text, reach)
	return len(runes)*len(pattern) > mostWork || mayFit(pattern, runes)
}

// surelyDiffer takes two texts as SplitTags cuts them.
func surelyDiffer(a, b []string) bool {
	if differInOneTag(a, b) || partInPlainText(a, b, strings.HasPrefix) {
		return true
	}
	a, b = slices.Clone(a), slices.Clone(b)
	slices.Reverse(a)
	slices.Reverse(b)
	return partInPlainText(a, b, strings.HasSuffix)
}

// differInOneTag reports whether two texts are the same but for one secret.
func differInOneTag(a, b []string) bool {
	if len(a) != len(b) {
		return false
	}
	differences := 0
	for i := range a {
		if a[i] == b[i] {
			continue
		}
		if isPlain := i%2 == 0; isPlain {
			return false
		}
		differences++
	}
	return differences == 1
}

// partInPlainText reports whether the first difference between two texts is where both are readable.
// If one piece only continues the other, the tag after the shorter one may hide the rest.
func partInPlainText(a, b []string, continues func(longer, shorter string) bool) bool {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			isPlain := i%2 == 0
			return isPlain && !continues(a[i], b[i]) && !continues(b[i], a[i])
		}
	}
	return false
}

// FindPattern answers whether a regular expression matches. Only a match clear of every tag is sure.
func FindPattern(text string, pattern *regexp.Regexp) logic.Answer {
	if !evidence.HasTag(text) {
		return logic.Known(pattern.MatchString(text))
	}
	const mostTried = 1000
	for _, match := range pattern.FindAllStringIndex(text, mostTried) {
		from, to := max(match[0]-evidence.TagLength, 0), min(match[1]+evidence.TagLength, len(text))
		if !evidence.HasTag(text[from:to]) {
			return logic.Yes
		}
	}
	return Redacted
}
