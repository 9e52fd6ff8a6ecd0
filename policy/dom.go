package policy

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"onlooker/internal/evidence"
)

// dom is a page with what HTML alone does not say: which elements are visible, and what fields hold.
type dom struct {
	root          *html.Node
	hidden, block map[*html.Node]bool
	values        map[*html.Node]string
	doubt         *answer
	// plain is the media type of a body that is text without markup.
	plain string
	// tagged lists, by attribute, the values that have a tag in them, and so may hide a match.
	tagged map[string][]string
}

func newDOM(root *html.Node) *dom {
	return &dom{root: root, hidden: map[*html.Node]bool{}, block: map[*html.Node]bool{}, values: map[*html.Node]string{}, tagged: map[string][]string{}}
}

func unreadableDOM(why string) *dom {
	doubt := unseen(why)
	return &dom{doubt: &doubt}
}

// parseState rebuilds the tree that a browser serialised.
func parseState(c *content) *dom {
	var nodes []evidence.Node
	if c.missing != "" {
		return unreadableDOM(c.missing)
	} else if err := json.Unmarshal(c.data, &nodes); err != nil {
		return unreadableDOM("the page's state cannot be read")
	}
	d := newDOM(&html.Node{Type: html.DocumentNode})
	open := []*html.Node{d.root}
	for _, node := range nodes {
		if node.Depth < 0 || node.Depth >= len(open) {
			return unreadableDOM("the page's state cannot be read")
		}
		n := &html.Node{Type: html.TextNode, Data: node.Text}
		if node.Element != "" {
			n = &html.Node{Type: html.ElementNode, Data: node.Element, DataAtom: atom.Lookup([]byte(node.Element))}
			for _, name := range slices.Sorted(maps.Keys(node.Attributes)) {
				n.Attr = append(n.Attr, html.Attribute{Key: strings.ToLower(name), Val: node.Attributes[name]})
			}
			d.hidden[n], d.block[n] = node.Hidden, node.Block
			d.noteTags(n)
			if node.Value != nil {
				d.values[n] = *node.Value
			}
		}
		open[node.Depth].AppendChild(n)
		open = append(open[:node.Depth+1], n)
	}
	return d
}

var (
	hidingStyle    = regexp.MustCompile(`(?i)display\s*:\s*none|visibility\s*:\s*hidden`)
	characterData  = regexp.MustCompile(`(?s)<!\[CDATA\[.*?\]\]>`)
	neverShown     = []atom.Atom{atom.Script, atom.Style, atom.Template, atom.Noscript}
	inlineElements = []atom.Atom{atom.A, atom.Abbr, atom.B, atom.Bdi, atom.Bdo, atom.Cite, atom.Code, atom.Data, atom.Del, atom.Em, atom.Font,
		atom.I, atom.Ins, atom.Kbd, atom.Label, atom.Mark, atom.Q, atom.S, atom.Samp, atom.Small, atom.Span, atom.Strong, atom.Sub,
		atom.Sup, atom.Time, atom.U, atom.Var, atom.Wbr}
)

// parseHTML reads a page that no browser has laid out, so only its markup can hide an element.
func parseHTML(text []byte, contentType string) *dom {
	switch media := webtext.MediaType(contentType); {
	case media == "", strings.HasSuffix(media, "html"):
	case strings.HasSuffix(media, "xml"): // HTML would take these for comments
		text = characterData.ReplaceAllFunc(text, func(section []byte) []byte {
			return []byte(html.EscapeString(string(section[len("<![CDATA[") : len(section)-len("]]>")])))
		})
	case media == "application/pdf", bytes.IndexByte(text, 0) >= 0:
		return unreadableDOM("the body is " + media + ", which cannot be read as text")
	default:
		d := newDOM(&html.Node{Type: html.TextNode, Data: string(text)})
		d.plain = media
		return d
	}
	root, err := html.Parse(bytes.NewReader(text))
	if err != nil {
		return unreadableDOM("the body cannot be read as HTML: " + err.Error())
	}
	d := newDOM(root)
	for n := range root.Descendants() {
		if n.Type != html.ElementNode {
			continue
		}
		_, hidden := attribute(n, "hidden")
		if _, open := attribute(n, "open"); n.DataAtom == atom.Dialog && !open {
			hidden = true
		}
		style, _ := attribute(n, "style")
		d.hidden[n] = d.hidden[n.Parent] || hidden || hidingStyle.MatchString(style) || slices.Contains(neverShown, n.DataAtom)
		d.block[n] = !slices.Contains(inlineElements, n.DataAtom)
		d.noteTags(n)
		if value, isField := markupValue(n); isField {
			d.values[n] = value
		}
	}
	for n := range root.Descendants() {
		if n.Type == html.TextNode && d.hidden[n.Parent] {
			n.Data = ""
		}
	}
	return d
}

func (d *dom) noteTags(n *html.Node) {
	for _, a := range n.Attr {
		if evidence.HasTag(a.Val) {
			d.tagged[a.Key] = append(d.tagged[a.Key], a.Val)
		}
	}
}

func attribute(n *html.Node, name string) (string, bool) {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

func markupValue(n *html.Node) (value string, isField bool) {
	switch n.DataAtom {
	case atom.Input:
		value, has := attribute(n, "value")
		kind, _ := attribute(n, "type")
		if _, checked := attribute(n, "checked"); strings.EqualFold(kind, "checkbox") || strings.EqualFold(kind, "radio") {
			if !checked {
				return "", true
			} else if !has {
				return "on", true
			}
		}
		return value, true
	case atom.Textarea:
		return ownText(n), true
	case atom.Select:
		option := chosenOption(n)
		if option == nil {
			return "", true
		} else if value, has := attribute(option, "value"); has {
			return value, true
		}
		return collapse(ownText(option)), true
	}
	return "", false
}

// chosenOption is the one whose value a browser gives for a select element, or nil.
func chosenOption(list *html.Node) (chosen *html.Node) {
	_, multiple := attribute(list, "multiple")
	for option := range list.Descendants() {
		_, selected := attribute(option, "selected")
		_, disabled := attribute(option, "disabled")
		switch {
		case option.DataAtom != atom.Option:
		case selected && multiple:
			return option
		case selected, chosen == nil && !multiple && !disabled:
			chosen = option
		}
	}
	return chosen
}

func ownText(n *html.Node) string {
	if n.FirstChild == nil {
		return ""
	}
	return n.FirstChild.Data
}

// text is what can be read under a node, with white space collapsed and fields left out.
func (d *dom) text(n *html.Node) string {
	var out strings.Builder
	var write func(*html.Node)
	write = func(n *html.Node) {
		if _, isField := d.values[n]; isField || n.DataAtom == atom.Head {
			out.WriteByte(' ')
			return
		} else if n.Type == html.TextNode {
			out.WriteString(n.Data)
		} else if d.block[n] {
			out.WriteByte(' ')
			defer out.WriteByte(' ')
		}
		for child := range n.ChildNodes() {
			write(child)
		}
	}
	write(n)
	return collapse(out.String())
}

// fields are the values of the visible fields, in order.
func (d *dom) fields() []any {
	var values []any
	for n := range d.root.Descendants() {
		if value, isField := d.values[n]; isField && !d.hidden[n] {
			values = append(values, value)
		}
	}
	return values
}

func (d *dom) find(f *field) []found {
	if d.doubt != nil {
		return []found{{doubt: d.doubt}}
	}
	result := foundText()
	if f.selector == nil {
		result.values, result.spaced = []any{d.text(d.root)}, true
		return []found{result}
	} else if d.plain != "" {
		return []found{foundNothingSure(unsettled("the body is " + d.plain + ", which has no elements"))}
	}
	result.spaced = true
	for _, n := range cascadia.QueryAll(d.root, f.selector) {
		if d.hidden[n] {
			continue
		}
		value, isField := d.values[n]
		if !isField {
			value = d.text(n)
		}
		result.values, result.spaced = append(result.values, value), result.spaced && !isField
	}
	return []found{d.allowForTags(f.key, result)}
}
