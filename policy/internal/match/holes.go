package match

import (
	"slices"
	"unicode"

	"onlooker/internal/evidence"
)

// A pattern with wildcards and a text with tags are both lists of runes with holes in them.
// These negative runes stand for the holes, and for two things that no real rune may equal.
const (
	anyText    rune = -1 - iota // ** in a path, or a tag that may hide white space
	anyWord                     // a tag that hides no white space
	anySegment                  // * in a path
	skipped                     // the middle of a long text, which only anyText passes
	innerSlash                  // a slash that was percent-encoded
)

func isHole(c rune) bool { return c == anyText || c == anyWord || c == anySegment }

// covers reports whether a hole can stand for a rune.
func covers(hole, c rune) bool {
	switch hole {
	case anyWord:
		return c != skipped && !unicode.IsSpace(c)
	case anySegment:
		return c != '/'
	}
	return true
}

// withHoles turns text into runes and holes. A match that touches a hole extends no more than reach
// runes from it, so the middle of a longer run of plain text is skipped.
func withHoles(text string, reach int) []rune {
	const mostBytesInRune = 4
	kept := mostBytesInRune * (reach + 1)
	var out []rune
	for i, piece := range evidence.SplitTags(text) {
		isTag := i%2 == 1
		switch {
		case isTag && evidence.TagIsSpaced(piece):
			out = append(out, anyText)
		case isTag:
			out = append(out, anyWord)
		case len(piece) > 2*kept:
			out = append(out, []rune(piece[:kept])...)
			out = append(out, skipped)
			out = append(out, []rune(piece[len(piece)-kept:])...)
		default:
			out = append(out, []rune(piece)...)
		}
	}
	return out
}

// surelyFits reports whether text fits pattern however the holes in the text are filled.
func surelyFits(pattern, text []rune) bool { return fits(pattern, text, false) }

// mayFit reports whether some filling of the holes in the text makes it fit.
func mayFit(pattern, text []rune) bool { return fits(pattern, text, true) }

// fits goes through the text once. row[i] says whether pattern[:i] can be spent on the text so far.
func fits(pattern, text []rune, fillHoles bool) bool {
	row, next := make([]bool, len(pattern)+1), make([]bool, len(pattern)+1)
	// spread moves on in the pattern without taking more text: past a hole in the pattern, which may be
	// empty, and past whatever the last rune of the text could hide.
	spread := func(row []bool, last rune) {
		for i, wanted := range pattern {
			hidden := fillHoles && isHole(last) && covers(last, wanted)
			if row[i] && (isHole(wanted) || hidden) {
				row[i+1] = true
			}
		}
	}
	row[0] = true
	spread(row, 0)
	for _, c := range text {
		clear(next)
		for i, reached := range row {
			switch {
			case !reached:
			case fillHoles && isHole(c):
				next[i] = true
			case i == len(pattern):
			case isHole(pattern[i]):
				next[i] = next[i] || covers(pattern[i], c)
			case pattern[i] == c, pattern[i] == '/' && c == innerSlash:
				next[i+1] = true
			}
		}
		spread(next, c)
		row, next = next, row
		if !slices.Contains(row, true) {
			return false
		}
	}
	return row[len(pattern)]
}
