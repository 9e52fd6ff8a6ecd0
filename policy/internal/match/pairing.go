package match

import (
	"slices"

	"onlooker/policy/internal/logic"
)

// PairOff answers whether each of n things can have a different one of n others that it fits.
func PairOff(n int, fit func(i, k int) logic.Answer) logic.Answer {
	table := make([][]logic.Answer, n)
	doubt := Redacted
	for i := range table {
		table[i] = make([]logic.Answer, n)
		for k := range n {
			table[i][k] = fit(i, k)
			if table[i][k].IsUnknown() {
				doubt = table[i][k]
			}
		}
	}
	switch {
	case perfectMatching(table, logic.Answer.IsYes):
		return logic.Yes
	case perfectMatching(table, func(a logic.Answer) bool { return !a.IsNo() }):
		return doubt
	}
	return logic.No
}

// perfectMatching gives each row a column by Kuhn's algorithm: a row takes a column that is free, or
// one whose owner can move to another.
func perfectMatching(table [][]logic.Answer, usable func(logic.Answer) bool) bool {
	const free = -1
	owner := slices.Repeat([]int{free}, len(table))
	var place func(row int, tried []bool) bool
	place = func(row int, tried []bool) bool {
		for column, answer := range table[row] {
			if !usable(answer) || tried[column] {
				continue
			}
			tried[column] = true
			if owner[column] == free || place(owner[column], tried) {
				owner[column] = row
				return true
			}
		}
		return false
	}
	for row := range table {
		if !place(row, make([]bool, len(table))) {
			return false
		}
	}
	return true
}
