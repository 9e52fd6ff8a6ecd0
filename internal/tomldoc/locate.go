package tomldoc

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxDepth = 64

// place is where a key first stands. The TOML library keeps no positions, so a light scan finds them.
type place struct {
	line, col int
	depth     int
	children  map[string]*place
	items     int // how many [[tables]] of this name there have been
}

func itemKey(i int) string { return "\x00" + strconv.Itoa(i) }

func comparePlaces(line, col, otherLine, otherCol int) int {
	return cmp.Or(line-otherLine, col-otherCol)
}

// scanner finds where keys stand. It never fails: on text that is not TOML it gives wrong places, which
// are not used, because the library then refuses the text.
type scanner struct {
	text          string
	at, line, col int
	tooDeepAt     int
}

// locate returns the places of all keys, and the offset at which nesting passes the limit, or -1.
func locate(text string) (root *place, tooDeep int) {
	s := &scanner{text: text, line: 1, col: 1, tooDeepAt: -1}
	root = &place{line: 1, col: 1}
	table := root
	for s.skipBlank(); !s.done(); s.skipBlank() {
		switch {
		case s.take("[["):
			list := s.key(root)
			table = s.child(list, itemKey(list.items))
			list.items++
			s.take("]]")
		case s.take("["):
			table = s.key(root)
			s.take("]")
		default:
			s.pair(table)
		}
	}
	return root, s.tooDeepAt
}

func (s *scanner) done() bool { return s.at >= len(s.text) || s.tooDeepAt >= 0 }

func (s *scanner) advance(bytes int) {
	for end := min(s.at+bytes, len(s.text)); s.at < end; s.at++ {
		if s.text[s.at] == '\n' {
			s.line, s.col = s.line+1, 1
		} else if utf8.RuneStart(s.text[s.at]) {
			s.col++
		}
	}
}

func (s *scanner) take(token string) bool {
	found := strings.HasPrefix(s.text[s.at:], token)
	if found {
		s.advance(len(token))
	}
	return found
}

// until advances to the next of some characters, by at least one, and returns what it passed.
func (s *scanner) until(chars string) string {
	start := s.at
	for s.advance(1); !s.done() && strings.IndexByte(chars, s.text[s.at]) < 0; {
		s.advance(1)
	}
	return s.text[start:s.at]
}

func (s *scanner) skipBlank() {
	for !s.done() {
		switch s.text[s.at] {
		case ' ', '\t', '\n':
			s.advance(1)
		case '#':
			s.until("\n")
		default:
			return
		}
	}
}

func (s *scanner) child(parent *place, name string) *place {
	if parent.children == nil {
		parent.children = map[string]*place{}
	}
	if parent.children[name] == nil {
		parent.children[name] = &place{line: s.line, col: s.col, depth: parent.depth + 1}
	}
	if parent.depth >= maxDepth {
		s.tooDeepAt = s.at
	}
	return parent.children[name]
}

func (s *scanner) key(table *place) *place {
	for s.skipBlank(); !s.done(); s.skipBlank() {
		if table.items > 0 {
			table = table.children[itemKey(table.items-1)]
		}
		start := *s
		name, quoted := s.quoted()
		if !quoted {
			name = s.until(" \t\n.=]")
		}
		table = start.child(table, name)
		s.tooDeepAt = start.tooDeepAt
		if s.skipBlank(); !s.take(".") {
			break
		}
	}
	return table
}

func (s *scanner) quoted() (string, bool) {
	for _, quote := range []string{`"""`, `'''`, `"`, `'`} {
		if !s.take(quote) {
			continue
		}
		start := s.at
		for !s.done() && !s.atEndOfString(quote) {
			if quote[0] == '"' && s.text[s.at] == '\\' {
				s.advance(1)
			}
			s.advance(1)
		}
		content := s.text[start:s.at]
		for s.take(quote); len(quote) > 1 && s.take(quote[:1]); {
			content += quote[:1]
		}
		if unquoted, err := strconv.Unquote(`"` + content + `"`); err == nil && quote == `"` {
			content = unquoted
		}
		return content, true
	}
	return "", false
}

// atEndOfString reports whether the closing quote is next. A one-line string also ends with its line.
func (s *scanner) atEndOfString(quote string) bool {
	oneLine := len(quote) == 1
	return strings.HasPrefix(s.text[s.at:], quote) || oneLine && s.text[s.at] == '\n'
}

func (s *scanner) pair(table *place) {
	if key := s.key(table); s.take("=") {
		s.skipBlank()
		s.value(key)
	}
}

func (s *scanner) value(at *place) {
	switch {
	case s.take("["):
		for i := 0; s.more("]"); i++ {
			s.value(s.child(at, itemKey(i)))
		}
	case s.take("{"):
		for s.more("}") {
			s.pair(at)
		}
	default:
		if _, quoted := s.quoted(); !quoted {
			s.until(",]}\n#")
		}
	}
}

// more moves to the next item of an array or inline table, or past its end.
func (s *scanner) more(end string) bool {
	s.skipBlank()
	s.take(",")
	s.skipBlank()
	return !s.done() && !s.take(end)
}
