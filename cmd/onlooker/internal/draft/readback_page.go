package draft

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

func (v *view) pageKeys() []string {
	text, flash := pageText(v.body)
	textWas, _ := pageText(v.was)
	for _, source := range []struct {
		key     string
		is, was []byte
	}{{"text", text, textWas}, {"body", v.body, v.was}} {
		for _, value := range v.values {
			appeared := v.was != nil && !hasWord(source.was, value)
			onNewRecord := v.fresh && source.key == "text"
			news := appeared || onNewRecord || v.unheardOf(value)
			holdsValue := func(p webtext.Pair) bool { return strings.Contains(p.Value, value) }
			inFlash := source.key == "body" && hasWord(flash, value)
			echoed := inFlash || slices.ContainsFunc(webtext.ParseQuery(v.x.URL.Query, ""), holdsValue)
			if news && !echoed && hasWord(source.is, value) {
				return []string{source.key + " = " + policy.Quote(value)}
			}
		}
	}
	if v.deletes() {
		return v.vanished()
	}
	return nil
}

var (
	linkTarget = regexp.MustCompile(`(?:href|action)="([^"<>]+)"`)
	pageTitle  = regexp.MustCompile(`<title>[^<\d\n]+</title>`)
)

// vanished finds a link to the task's record that the page has lost. The readback also requires the page's
// title, so that another page, which never had the link, cannot satisfy it.
func (v *view) vanished() []string {
	title := pageTitle.Find(v.body)
	for _, m := range linkTarget.FindAllSubmatch(v.was, -1) {
		names := slices.ContainsFunc(v.ids, func(id string) bool { return hasWord(m[1], id) })
		link := string(m[1]) + `"`
		repeatable := title != nil && !evidence.HasTag(link) && !strings.Contains(link, "://")
		if names && repeatable && !bytes.Contains(v.body, []byte(link)) {
			return []string{
				"valid_if.body = " + policy.Quote(string(title)),
				"body = { not = { contains = " + policy.Quote(link) + " } }",
			}
		}
	}
	return nil
}

var (
	unseen   = regexp.MustCompile(`(?i)hidden|display:\s*none`)
	fleeting = regexp.MustCompile(`(?i)\b(flash(es)?|toast|alert|notice|success)\b`)
)

// pageText is roughly what a readback's text will be, erring towards too little. A flash message is
// kept apart: it is shown once, so a fresh read will not have it.
func pageText(page []byte) (text, flash []byte) {
	root, err := html.Parse(bytes.NewReader(page))
	if err != nil {
		return nil, nil
	}
	var walk func(n *html.Node, into *[]byte)
	walk = func(n *html.Node, into *[]byte) {
		if n.Type == html.TextNode {
			*into = append(append(*into, strings.Join(strings.Fields(n.Data), " ")...), " | "...)
		} else if slices.Contains([]string{"script", "style", "textarea", "title", "select", "noscript", "template"}, n.Data) {
			return
		}
		for _, a := range n.Attr {
			marks := slices.Contains([]string{"class", "id", "role", "style"}, a.Key)
			isStatus := a.Key == "role" && a.Val == "status"
			if isStatus || marks && fleeting.MatchString(a.Val) {
				into = &flash
			} else if a.Key == "hidden" || marks && unseen.MatchString(a.Val) {
				return
			}
		}
		for child := range n.ChildNodes() {
			walk(child, into)
		}
	}
	walk(root, &text)
	return text, flash
}
