package match

import (
	"regexp"
	"slices"
	"strings"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"
)

// container is the start of a selector, up to the element in which the rest is looked for.
type container struct {
	text     string
	selector cascadia.Sel
}

var (
	// selectorPiece is a string, an escape or one character.
	selectorPiece = regexp.MustCompile(`(?s)'(\\.|[^'\\])*'|"(\\.|[^"\\])*"|\\[0-9a-fA-F]{1,6} ?|\\.|.`)
	holdsRecords  = regexp.MustCompile(`(?i)^(ul|ol|dl|table|select|form)\b|^[\w.-]*#`)
	mountPoint    = cascadia.MustCompile("#app, #root, #__next, #__nuxt, app-root")
	script        = cascadia.MustCompile("script:not([type*=json])")
)

// cuts are the places where one of some characters stands in a selector, outside brackets and strings.
func cuts(selector, separators string) (places []int) {
	depth := 0
	for _, span := range selectorPiece.FindAllStringIndex(selector, -1) {
		switch piece := selector[span[0]:span[1]]; {
		case piece == "(", piece == "[":
			depth++
		case piece == ")", piece == "]":
			depth--
		case depth == 0 && strings.Contains(separators, piece):
			places = append(places, span[0])
		}
	}
	return places
}

func splitSelector(selector, separators string) (parts []string) {
	from := 0
	for _, at := range append(cuts(selector, separators), len(selector)) {
		parts, from = append(parts, strings.TrimSpace(selector[from:at])), at+1
	}
	return parts
}

// containersOf takes, of each selector, the last ancestor that is a list or has an id, or else the first.
// The ancestors after it may be the very record that has gone, as the row is in "#notes tr.note-3 a".
func containersOf(group string) (containers []container) {
	for _, selector := range splitSelector(group, ",") {
		text, from := "", 0
		for _, at := range cuts(selector, " \t\n>+~") {
			ancestor := selector[from:at]
			if text == "" || holdsRecords.MatchString(ancestor) {
				text = selector[:at]
			}
			from = at + 1
		}
		parsed, err := cascadia.Parse(text)
		if err == nil {
			containers = append(containers, container{text, parsed})
		}
	}
	return containers
}

const renderHint = "; if scripts fill it in, add render = true"

// LacksContainer says why the page does not show the element that a field's selector looks in, or "".
func (d *DOM) LacksContainer(f *Field) string {
	if d.doubt != nil {
		return ""
	}
	for _, c := range f.containers {
		switch elements := cascadia.QueryAll(d.root, c.selector); {
		case len(elements) == 0:
			return "the page has no " + c.text + " to look in; correct the selector, or ask about that element itself"
		case d.awaitScripts(elements):
			return "the page has scripts and " + c.text + " is empty" + renderHint
		}
	}
	return ""
}

// Shell says why the page is no more than a frame for content that it does not have, or "".
func (d *DOM) Shell() string {
	switch {
	case d.doubt != nil:
	case len(d.values) == 0 && d.text(d.root) == "":
		return "the answer shows nothing at all; read an address that shows the record, or" + renderHint[1:]
	case d.awaitScripts(cascadia.QueryAll(d.root, mountPoint)):
		return "the page has scripts and the element for its content is empty" + renderHint
	}
	return ""
}

// awaitScripts reports whether some elements are all empty, in a page whose scripts have not been run.
func (d *DOM) awaitScripts(elements []*html.Node) bool {
	isFilled := func(n *html.Node) bool {
		for inner := range n.Descendants() {
			if inner.Type == html.ElementNode && inner.Data != "tbody" {
				return true
			}
		}
		return d.text(n) != ""
	}
	areEmpty := len(elements) > 0 && !slices.ContainsFunc(elements, isFilled)
	return areEmpty && d.isMarkup && cascadia.Query(d.root, script) != nil
}
