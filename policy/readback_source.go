package policy

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/protocol"
	"onlooker/internal/tomldoc"
	"onlooker/policy/internal/phrase"
	"onlooker/policy/internal/syntax"
)

// compileSource reads the keys that say what is read: get, post with send, or command.
func (r *readbackRule) compileSource(c *syntax.Compiler, table *tomldoc.Node, heading string) {
	ways := slices.DeleteFunc(slices.Clone(table.Children), func(n *tomldoc.Node) bool {
		return !slices.Contains([]string{"get", "post", "command"}, n.Key)
	})
	if len(ways) == 0 {
		c.Errorf(table, `%s does not say what to read; add get = "/path"`, heading)
		return
	}
	way, send := ways[0], table.Get("send")
	switch {
	case len(ways) > 1:
		c.Errorf(ways[1], "%s has both %s and %s; keep one, or make two readbacks", heading, way.Key, ways[1].Key)
	case way.Key != "post" && send != nil:
		c.Errorf(send, "send is the body of a post; write post in place of %s, or leave send out", way.Key)
	case way.Key == "post" && send == nil:
		c.Errorf(way, "post needs a body; add send = { … }")
	case way.Key != "get" && r.source.Render:
		c.Errorf(table.Get("render"), "only a get can be rendered; leave render out")
	case way.Key != "get" && table.Get("next") != nil:
		c.Errorf(table.Get("next"), "only a get follows further pages; ask for the whole list at once, and leave next out")
	case way.Key == "command":
		r.source.Command = compileCommand(c, way)
		if len(r.app) > 0 {
			r.source.URL = r.app[0]
		}
	case way.Key == "post":
		r.source.URL, r.source.Send = r.compileURL(c, way), compileSend(c, send)
	default:
		r.source.URL = r.compileURL(c, way)
	}
	r.urlIsCaptured = c.CaptureUses() > 0
}

func compileSend(c *syntax.Compiler, n *tomldoc.Node) string {
	if !n.IsTable && !n.IsArray {
		c.Errorf(n, "send must be a table, which is sent as JSON, not %s", n.Describe())
	}
	value := jsonOf(c, n)
	calls, isBatch := value.([]any)
	if !isBatch {
		calls = []any{value}
	}
	for _, call := range calls {
		if g := protocol.ParseGraphQL(call); g != nil && (g.Mutates || g.Unclear) {
			c.Errorf(n, "send is, or may be, a GraphQL mutation; a readback is sent many times, so write a query")
		}
	}
	text, err := json.Marshal(value)
	if err != nil {
		c.Errorf(n, "send cannot be written as JSON; it has a number that is not one")
	}
	return string(text)
}

// jsonOf fills in variables as text. { "$number" = "${id}" } makes a number of one.
func jsonOf(c *syntax.Compiler, n *tomldoc.Node) any {
	switch _, isText := n.Value.(string); {
	case isText:
		return c.Expand(n, syntax.AsIs)
	case n.IsArray:
		items := []any{}
		for _, item := range n.Children {
			items = append(items, jsonOf(c, item))
		}
		return items
	case !n.IsTable:
		return n.Value
	case len(n.Children) == 1 && n.Children[0].Key == "$number":
		return json.Number(c.Expand(n.Children[0], syntax.AsIs))
	}
	object := map[string]any{}
	for _, member := range n.Children {
		object[member.Key] = jsonOf(c, member)
	}
	return object
}

// plainID is what a captured value must be in a command. The application chose it, so it must not
// be able to become an option, a path, or syntax in a query.
var plainID = regexp.MustCompile(`^\w+([-.:@]\w+)*$`)

func compileCommand(c *syntax.Compiler, n *tomldoc.Node) []string {
	if !n.IsArray || len(n.Children) == 0 {
		c.Errorf(n, `command must list a program and its arguments, as in ["sqlite3", "-json", "app.db", "select 1"]; `+
			"no shell splits it")
		return nil
	}
	arguments := make([]string, len(n.Children))
	for i, item := range n.Children {
		arguments[i] = c.Expand(item, func(ref syntax.Reference) string {
			isOptionName := strings.HasPrefix(ref.Before, "-") && !strings.ContainsAny(ref.Before, "= ")
			switch {
			case !ref.Captured:
			case i == 0 || isOptionName:
				c.Errorf(item, "the captured ${%s} cannot name the program or an option; make it its own argument", ref.Name)
			case !plainID.MatchString(ref.Value):
				c.Errorf(item, "${%s} is not a plain id of letters and digits, so it is not given to a command", ref.Name)
			}
			return ref.Value
		})
	}
	return arguments
}

// about names what is read, for a verdict.
func (r *readbackRule) about() string {
	switch r.source.Via() {
	case evidence.ViaCommand:
		return "$ " + phrase.Clip(strings.Join(r.source.Command, " "), phrase.Length)
	case evidence.ViaPost:
		return "POST " + r.shortAddress(r.source.URL)
	}
	return "GET " + r.shortAddress(r.source.URL)
}

func (r *readbackRule) isCommand() bool { return r.source.Command != nil }

// RunsCommands reports whether a readback runs a program.
func (p *Policy) RunsCommands() bool {
	return p.any(func(t traits) bool { return t.readsVia == evidence.ViaCommand })
}

// ReadsByPost reports whether a readback sends a POST.
func (p *Policy) ReadsByPost() bool {
	return p.any(func(t traits) bool { return t.readsVia == evidence.ViaPost })
}
