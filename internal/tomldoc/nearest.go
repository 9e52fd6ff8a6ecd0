package tomldoc

import "strings"

// Unknown notes a key that is not among the known ones, and names the nearest.
func (d *Document) Unknown(n *Node, where string, known []string) {
	switch nearest := Nearest(n.Key, known); {
	case strings.EqualFold(nearest, n.Key):
		d.Errorf(n, "unknown key %q in %s; keys are case-sensitive, so write %q", n.Key, where, nearest)
	case nearest != "":
		d.Errorf(n, "unknown key %q in %s; did you mean %q?", n.Key, where, nearest)
	default:
		d.Errorf(n, "unknown key %q in %s; the keys are %s", n.Key, where, strings.Join(known, ", "))
	}
}

// Nearest returns the known word that a word is most likely a slip for, or "".
func Nearest(word string, known []string) string {
	const longest = 64
	if len(word) > longest {
		return ""
	}
	best, least := "", max(len(word)/3, 1)+1
	for _, candidate := range known {
		if d := Distance(strings.ToLower(word), strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// Distance counts the insertions, deletions, changes and swaps of bytes that turn a into b.
func Distance(a, b string) int {
	var rows [3][]int
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
	}
	for i := range len(a) + 1 {
		// swapped reports whether the last two bytes of a[:i] are those of b[:j] in the other order.
		swapped := func(j int) bool { return i > 1 && j > 1 && a[i-2:i] == string([]byte{b[j-1], b[j-2]}) }
		row, above, twoAbove := rows[i%3], rows[(i+2)%3], rows[(i+1)%3]
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = above[j-1]
			case swapped(j):
				row[j] = 1 + min(twoAbove[j-2], above[j], row[j-1])
			default:
				row[j] = 1 + min(above[j-1], above[j], row[j-1])
			}
		}
	}
	return rows[len(a)%3][len(b)]
}
