package match

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"onlooker/internal/evidence"
)

// loosen removes the differences that loose ignores, and leaves tags as they are.
func loosen(text string) string { return Collapse(fold(text)) }

// fold removes differences of letter case and Unicode form. The odd pieces are tags.
func fold(text string) string {
	pieces := evidence.SplitTags(text)
	for i := 0; i < len(pieces); i += 2 {
		pieces[i] = norm.NFKC.String(cases.Fold().String(norm.NFKC.String(pieces[i])))
	}
	return strings.Join(pieces, "")
}

// loosenBoth loosens a text and what is looked for in it. A space at an open end of wanted asks for
// the end of a word, so the text gets a space there too: "paid " is then found in "Invoice paid".
func loosenBoth(text, wanted string, at placement) (string, string) {
	text, wanted = loosen(text), collapseInside(fold(wanted))
	if !at.openStart {
		wanted = strings.TrimPrefix(wanted, " ")
	} else if strings.HasPrefix(wanted, " ") {
		text = " " + text
	}
	if !at.openEnd {
		wanted = strings.TrimSuffix(wanted, " ")
	} else if strings.HasSuffix(wanted, " ") {
		text += " "
	}
	return text, wanted
}

// loosenPattern makes an expression fit loosened text, in which ß is ss and no two spaces meet.
func loosenPattern(pattern *regexp.Regexp) *regexp.Regexp {
	parsed, err := syntax.Parse(pattern.String(), syntax.Perl)
	if err != nil {
		return pattern
	}
	var visit func(*syntax.Regexp)
	visit = func(part *syntax.Regexp) {
		if part.Op == syntax.OpLiteral {
			part.Rune = []rune(collapseInside(fold(string(part.Rune))))
		}
		for _, inner := range part.Sub {
			visit(inner)
		}
	}
	visit(parsed)
	loosened, err := regexp.Compile(parsed.String())
	if err != nil {
		return pattern
	}
	return loosened
}

// Collapse makes each run of white space one space, and drops it at either end.
func Collapse(text string) string { return strings.Join(strings.Fields(text), " ") }

// collapseInside also makes each run of white space one space, but keeps one at either end.
func collapseInside(text string) string {
	padded := Collapse("<" + text + ">")
	return padded[1 : len(padded)-1]
}
