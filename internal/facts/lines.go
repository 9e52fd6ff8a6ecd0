package facts

import (
	"slices"
	"strings"
)

// Edit is a line that was removed, added, or replaced by another. The side that it lacks is "".
type Edit struct {
	Removed, Added string
	// Under places it: it is the nearest line above that stayed and is on the page only once, or "".
	Under string
}

// DiffLines returns the edits that turn some lines into others. A line that moved is removed and added.
// Lines that fit one of the ignored patterns, in which * stands for any text, are left out first.
func DiffLines(before, after, ignored []string) []Edit {
	isIgnored := func(line string) bool {
		return slices.ContainsFunc(ignored, func(pattern string) bool { return fits(pattern, line) })
	}
	before, after = slices.DeleteFunc(slices.Clone(before), isIgnored), slices.DeleteFunc(slices.Clone(after), isIgnored)
	count := map[string]int{}
	for _, line := range slices.Concat(before, after) {
		count[line]++
	}
	var edits []Edit
	var under string
	var next pair
	for _, kept := range append(commonLines(before, after), pair{len(before), len(after)}) {
		edits = append(edits, editsBetween(before[next.before:kept.before], after[next.after:kept.after], under)...)
		if kept.before < len(before) && count[before[kept.before]] == 2 {
			under = before[kept.before]
		}
		next = pair{kept.before + 1, kept.after + 1}
	}
	return edits
}

// editsBetween pairs the lines of a stretch off if there are as many on each side.
func editsBetween(removed, added []string, under string) (edits []Edit) {
	if len(removed) == len(added) {
		for i := range removed {
			edits = append(edits, Edit{removed[i], added[i], under})
		}
		return edits
	}
	for _, line := range removed {
		edits = append(edits, Edit{Removed: line, Under: under})
	}
	for _, line := range added {
		edits = append(edits, Edit{Added: line, Under: under})
	}
	return edits
}

// pair is the place of one line in each text.
type pair struct{ before, after int }

// maxComparisons bounds the work of lining two texts up. Beyond it, all between their common ends counts as replaced.
const maxComparisons = 4_000_000

// commonLines returns a longest common subsequence.
func commonLines(before, after []string) (common []pair) {
	start, end := 0, 0
	for shorter := min(len(before), len(after)); start < shorter && before[start] == after[start]; start++ {
		common = append(common, pair{start, start})
	}
	a, b := before[start:], after[start:]
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b, end = a[:len(a)-1], b[:len(b)-1], end+1
	}
	if len(a)*len(b) <= maxComparisons {
		for _, p := range lineUp(a, b) {
			common = append(common, pair{start + p.before, start + p.after})
		}
	}
	for ; end > 0; end-- {
		common = append(common, pair{len(before) - end, len(after) - end})
	}
	return common
}

func lineUp(a, b []string) (common []pair) {
	// longest[i][k] is the length of the longest common subsequence of a[i:] and b[k:].
	longest := make([][]int32, len(a)+1)
	for i := range longest {
		longest[i] = make([]int32, len(b)+1)
	}
	for i := range slices.Backward(a) {
		for k := range slices.Backward(b) {
			longest[i][k] = max(longest[i+1][k], longest[i][k+1])
			if a[i] == b[k] {
				longest[i][k] = longest[i+1][k+1] + 1
			}
		}
	}
	for i, k := 0, 0; i < len(a) && k < len(b); {
		switch {
		case a[i] == b[k]:
			common, i, k = append(common, pair{i, k}), i+1, k+1
		case longest[i+1][k] >= longest[i][k+1]:
			i++
		default:
			k++
		}
	}
	return common
}

// fits reports whether a whole line fits a pattern.
func fits(pattern, line string) bool {
	pieces := strings.Split(pattern, "*")
	rest, starts := strings.CutPrefix(line, pieces[0])
	if !starts || len(pieces) == 1 {
		return line == pattern
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		at := strings.Index(rest, piece)
		if at < 0 {
			return false
		}
		rest = rest[at+len(piece):]
	}
	return strings.HasSuffix(rest, pieces[len(pieces)-1])
}
