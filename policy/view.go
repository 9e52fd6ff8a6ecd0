package policy

import (
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
)

var pageSchema = match.Schema{
	"url": match.PlainKey, "path": match.PlainKey, "title": match.PlainKey,
	"text": match.SubstringKey, "select": match.SelectorKey,
}

// compilePageKeys compiles the keys that test a view. own lists the table's other keys.
func compilePageKeys(c *syntax.Compiler, check *definition, own ...string) []*match.Field {
	faults := c.Faults()
	fields := pageSchema.Compile(c, check.node, check.heading(), own...)
	if len(fields) == 0 && c.Faults() == faults {
		c.Errorf(check.node, "%s says nothing about the page; add url, path, title, text or select", check.heading())
	}
	return fields
}

// view is a tab at one moment. Between states, only its address and the text that appeared are known.
type view struct {
	url, title string
	state      *evidence.State // nil between states
	appeared   []string

	bodies evidence.Bodies
	page   *match.Content // loaded when first needed
}

// viewOf takes a record of a state, or of text that appeared.
func viewOf(r *evidence.Record, bodies evidence.Bodies) *view {
	if r.State != nil {
		return &view{url: r.State.URL, title: r.State.Title, state: r.State, bodies: bodies}
	}
	return &view{url: r.Text.URL, title: r.Text.Title, appeared: r.Text.Lines}
}

var betweenStates = logic.Unsettled(
	"it may have been shown between two recorded states; only text is recorded there, so use text")

func (v *view) Find(f *match.Field) []match.Found {
	switch {
	case f.Source == "url":
		return []match.Found{match.Texts(v.url)}
	case f.Source == "path":
		return []match.Found{match.Texts(match.DecodePath(webtext.ParseURL(v.url).Path))}
	case f.Source == "title":
		return []match.Found{match.Texts(v.title)}
	case v.state != nil:
		if v.page == nil {
			v.page = match.LoadPage(v.state.DOM, v.bodies)
		}
		return v.page.Find(f)
	case f.Source == "text" && f.Matcher.SurvivesMoreText():
		// The separator keeps two lines that were never next to each other from making one phrase.
		return []match.Found{match.ShownText(strings.Join(v.appeared, " ¦ "))}
	}
	return []match.Found{match.NothingSure(betweenStates)}
}

// has reports whether a text is among what the view shows, in its fields too.
func (v *view) has(text string) bool {
	if v.state == nil {
		return strings.Contains(strings.Join(v.appeared, " "), text)
	}
	page := match.LoadPage(v.state.DOM, v.bodies)
	inField := slices.ContainsFunc(page.DOM().FieldValues(), func(value any) bool {
		held, _ := value.(string)
		return strings.Contains(match.Collapse(held), text)
	})
	return inField || strings.Contains(string(page.Text()), text)
}

// lastState is nil if none of the tab's states was recorded.
func lastState(tab *evidence.TabHistory) *evidence.Record {
	for _, r := range slices.Backward(tab.Views) {
		if r.State != nil {
			return r
		}
	}
	return nil
}
