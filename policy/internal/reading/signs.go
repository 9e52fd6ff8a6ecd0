package reading

import (
	"fmt"
	"slices"

	"onlooker/policy/internal/match"
)

// weight ranks the signs for and against there being more. A list is whole if its heaviest sign of an
// end weighs at least as much as its heaviest sign of more.
type weight int

const (
	none weight = iota
	// The answer has a page number. Against that: it has fewer records than its limit.
	slight
	// The answer is as long as its limit. Against that: its cursor is null.
	fair
	// The answer has a cursor, or a note that is not understood. Against that: its total has been reached.
	strong
	// The answer names a next page. Against that: it says that it is the last, or it is empty.
	explicit
	// The answer says that there is more, or it is not the first page. Nothing stands against that.
	decisive
)

// extent is how much of a list was read.
type extent struct{ pages, records, onLastPage int }

// signs weighs what is known about one list.
type signs struct {
	more, end weight
	// why describes the heaviest sign of more.
	why string
}

func (s *signs) ofMore(w weight, why string) {
	if w > s.more {
		s.more, s.why = w, why
	}
}

func (s *signs) ofEnd(w weight) { s.end = max(s.end, w) }

// lack says why the list is not shown to be whole, or "".
func (s *signs) lack() string {
	if s.end >= s.more {
		return ""
	}
	return "the list may have more than was read: " + s.why +
		"; read an address that gives all of it, such as one with a larger limit or a filter"
}

func (n note) String() string { return n.name + " is " + match.Show(n.value) }

// weighStart takes a note of the first page, which may show that others come before it.
func (s *signs) weighStart(n note) {
	number, _ := n.number()
	isOneBased := plainName(n.name) == "startindex"
	isLater := false
	switch n.role {
	case saysEarlier:
		isLater = isSet(n.value)
	case pageNumber:
		isLater = number > 1
	case skipped:
		isLater = number > 1 || number == 1 && !isOneBased
	}
	if isLater {
		s.ofMore(decisive, n.String()+", so this is not its first page")
	}
}

// usualCaps are the lengths to which servers cut a page without saying so, whatever limit was asked for.
var usualCaps = []int{50, 100, 200, 250, 500, 1000}

// weighEnd takes a note of the last page.
func (s *signs) weighEnd(n note, read extent) {
	flag, isFlag := n.flag()
	number, isNumber := n.number()
	// either weighs the note as a sign of more or as a sign of an end.
	either := func(isMore bool, more, end weight) {
		if isMore {
			s.ofMore(more, n.String())
		} else {
			s.ofEnd(end)
		}
	}
	switch {
	case n.role == unrelated, n.role == saysEarlier:
	case n.role == saysMore && n.value != nil:
		either(isSet(n.value), decisive, explicit)
	case n.role == saysCut:
		either(isSet(n.value), decisive, none)
	case isFlag && (n.role == saysLast || n.role == pageTotal):
		either(!flag, decisive, explicit)
	case n.role == nextPlace:
		either(isSet(n.value), explicit, fair)
	case n.role == somePlace:
		either(isSet(n.value), strong, fair)
	case isNumber && number >= 0:
		s.weighNumber(n, number, read)
	case n.role == saysLast, n.role == pageSize: // the addresses of the last and first pages
	default:
		either(isSet(n.value), strong, none)
	}
}

func (s *signs) weighNumber(n note, number int, read extent) {
	isFilled := number > 0 && (read.onLastPage >= number || slices.Contains(usualCaps, read.onLastPage))
	switch {
	case n.countsRecords() && number > read.records:
		s.ofMore(decisive, fmt.Sprintf("%s, and the answer has %d", n, read.records))
	case n.role == recordTotal && number == read.records:
		s.ofEnd(strong)
	case n.role == recordCount && read.onLastPage < number:
		s.ofEnd(strong) // it is not this page's count, so it is the list's
	case n.role == pageTotal && number > read.pages:
		s.ofMore(decisive, n.String())
	case n.role == pageTotal:
		s.ofEnd(strong)
	case n.role == pageSize && isFilled:
		s.ofMore(fair, fmt.Sprintf("%s, and the page has %d", n, read.onLastPage))
	case n.role == pageSize:
		s.ofEnd(slight)
	case n.role == pageNumber, n.role == skipped:
		s.ofMore(slight, n.String()+", and nothing says that this page is the last")
	case n.role == unexplained && number > 0:
		s.ofMore(strong, n.String())
	}
}
