package match

import (
	"regexp"
	"strings"

	"golang.org/x/net/html"

	"onlooker/internal/evidence"
)

// A selector such as a[href$='7'] is run on the page as it was recorded, with tags where secrets stood.
// This file works out when a tag could have changed what the selector found.
var (
	negatingSelector = regexp.MustCompile(`(?i):not\(|!=`)
	inexactSelector  = regexp.MustCompile(`[*^$|#]=|,|` + textSelector.String())
	textSelector     = regexp.MustCompile(`(?i):(contains|matches)(own)?\(`)
	// attributeSelector has groups for the name, the operator and the value. The value is left out if it
	// has an escape or a flag.
	attributeSelector = regexp.MustCompile(
		`\[\s*([^\s~*^$|#!=\]]+)\s*([~*^$|#!]?=)\s*(?:('[^'\\]*'|"[^"\\]*"|[\w-]+)\s*\])?`)
	nameSelector = regexp.MustCompile(`([#.])([\w-]*)`)

	attributePlacements = map[string]placement{"=": exactly, "!=": exactly, "^=": atStart, "$=": atEnd, "*=": anywhere}
	attributeOfSign     = map[string]string{"#": "id", ".": "class"}
)

func (d *DOM) noteTags(n *html.Node) {
	for _, a := range n.Attr {
		if evidence.HasTag(a.Val) {
			d.tagged[a.Key] = append(d.tagged[a.Key], a.Val)
		}
	}
}

// allowForTags puts in doubt what a selector found, where it looks at an attribute or a text that has a tag in it.
func (d *DOM) allowForTags(selector string, found Found) Found {
	inAttribute, faked := d.taggedAttributes(selector)
	inText := textSelector.MatchString(selector) && evidence.HasTag(d.text(d.root))
	mayHideMatch := inAttribute || inText || d.taggedNames(selector)
	// An exact value that was found readable is no secret, so no tag stands for it elsewhere.
	foundExactValue := len(found.Values) > 0 && !inexactSelector.MatchString(selector)
	switch {
	case !mayHideMatch:
	case faked, negatingSelector.MatchString(selector):
		found.Doubt = &Redacted
	case !foundExactValue:
		found.Partial = &Redacted
	}
	return found
}

// taggedAttributes reports whether a tag may hide a match for a test such as [href$='7'], and whether
// the tag's own characters made one.
func (d *DOM) taggedAttributes(selector string) (hides, fakes bool) {
	for _, test := range attributeSelector.FindAllStringSubmatch(selector, -1) {
		name, operator, wanted := strings.ToLower(test[1]), test[2], test[3]
		if strings.HasPrefix(wanted, `"`) || strings.HasPrefix(wanted, "'") {
			wanted = wanted[1 : len(wanted)-1]
		}
		at, isUnderstood := attributePlacements[operator]
		for _, value := range d.tagged[name] {
			if !isUnderstood || wanted == "" {
				hides = true
			} else if findText(value, wanted, at).IsUnknown() {
				hides, fakes = true, fakes || at.holds(value, wanted)
			}
		}
	}
	return hides, fakes
}

// taggedNames reports whether a tag may hide an id or a class. Only their starts are compared, because
// the selector's name may go on with an escape.
func (d *DOM) taggedNames(selector string) bool {
	for _, test := range nameSelector.FindAllStringSubmatch(selector, -1) {
		sign, name := test[1], test[2]
		for _, value := range d.tagged[attributeOfSign[sign]] {
			for word := range strings.FieldsSeq(value) {
				if evidence.HasTag(word) && !findText(word, name, atStart).IsNo() {
					return true
				}
			}
		}
	}
	return false
}
