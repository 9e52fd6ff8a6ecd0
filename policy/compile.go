package policy

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"onlooker/internal/webtext"

	"onlooker/internal/tomldoc"
)

const (
	kindRequest  = "request"
	kindReadback = "readback"
	kindPage     = "page"
	kindBlocked  = "blocked"
	kindWrites   = "writes"
	kindErrors   = "errors"
	kindApproval = "approval"
	kindHosts    = "hosts"
)

type kind struct {
	named   bool // written [kind.NAME], not [kind]
	compile func(*compiler, *tomldoc.Node) rule
}

var kinds map[string]kind

func init() { // not in the declaration, because the compilers refer back to it
	kinds = map[string]kind{
		kindRequest:  {true, (*compiler).request},
		kindReadback: {true, (*compiler).readback},
		kindPage:     {true, (*compiler).page},
		kindBlocked:  {true, (*compiler).blocked},
		"message":    {true, messageEvents.compile},
		"console":    {true, consoleEvents.compile},
		"download":   {true, downloadEvents.compile},
		"dialog":     {true, dialogEvents.compile},
		"action":     {true, actionEvents.compile},
		kindApproval: {true, (*compiler).approval},
		kindWrites:   {false, (*compiler).writes},
		kindErrors:   {false, (*compiler).errors},
		kindHosts:    {false, (*compiler).hosts},
	}
}

var settingKeys = []string{"task", "origin", "accept", "reads", "version", "vars", "auth", "redact"}

// compiler turns nodes into rules, and notes each fault in its document.
type compiler struct {
	*tomldoc.Document
	policy *Policy
	// captured holds the captures' values when judging. It is nil when the policy is first parsed.
	captured map[string]string
	needs    []string        // the captures that the node being compiled refers to
	used     map[string]bool // the variables referred to so far
	// unbound, if not nil, collects the nodes that have a variable without a value, and excuses their faults.
	unbound map[*tomldoc.Node]bool
}

// Errorf notes a fault.
func (c *compiler) Errorf(n *tomldoc.Node, format string, arguments ...any) {
	if !c.unbound[n] {
		c.Document.Errorf(n, format, arguments...)
	}
}

// deferred is a part of a policy that may refer to captures, and is then compiled again when they are known.
type deferred[T any] struct {
	node  *tomldoc.Node
	build func(*compiler, *tomldoc.Node) T
	needs []string
	// sample is the compiled part, with stand-ins for any captures.
	sample T
}

func compile[T any](c *compiler, n *tomldoc.Node, build func(*compiler, *tomldoc.Node) T) *deferred[T] {
	outer := c.needs
	c.needs = nil
	d := &deferred[T]{node: n, build: build, sample: build(c, n)}
	d.needs, c.needs = c.needs, append(outer, c.needs...)
	return d
}

func (c *compiler) warn(n *tomldoc.Node, format string, arguments ...any) {
	if c.captured == nil {
		c.policy.warnings = append(c.policy.warnings, c.At(n, format, arguments...))
	}
}

func (c *compiler) declareChecks() {
	p := c.policy
	for _, n := range c.Root.Children {
		kind, isCheck := kinds[n.Key]
		switch {
		case !isCheck:
		case !n.IsTable:
			c.Errorf(n, "%s must be a table: write %s", n.Key, heading(n.Key))
		case !kind.named:
			p.checks = append(p.checks, &definition{name: n.Key, kind: n.Key, node: n})
		case len(n.Children) == 0 || slices.ContainsFunc(n.Children, func(child *tomldoc.Node) bool { return !child.IsTable }):
			c.Errorf(n, "a %s check needs a name: write %s", n.Key, heading(n.Key))
		default:
			for _, child := range n.Children {
				p.checks = append(p.checks, &definition{name: n.Key + "." + child.Key, kind: n.Key, node: child})
			}
		}
	}
	slices.SortStableFunc(p.checks, func(a, b *definition) int { return cmp.Compare(a.node.Line, b.node.Line) })
	if len(p.Checks()) == 0 && c.Err() == nil {
		c.Errorf(nil, "the policy has no check; add one, such as [request.save], [readback.order] or [page.shown]")
	}
}

func heading(kind string) string {
	if kinds[kind].named {
		return "[" + kind + ".NAME]"
	}
	return "[" + kind + "]"
}

func (c *compiler) topLevel(n *tomldoc.Node) {
	p := c.policy
	switch n.Key {
	case "version", "origin", "vars":
	case "task":
		p.task = c.expand(n, func(ref reference) string {
			if ref.captured {
				return "${" + ref.name + "}"
			}
			return ref.value
		})
	case "accept":
		for _, item := range n.Items() {
			if name, ok := c.String(item); ok {
				c.acceptWeakness(item, name)
			}
		}
	case "reads":
		p.reads = c.selectors(n)
	case "auth":
		p.auth = c.auth(n)
	case "redact":
		lists := map[string]*[]string{"form": &p.redact.Form, "query": &p.redact.Query, "header": &p.redact.Header,
			"json": &p.redact.JSON, "keep": &p.redact.Keep}
		for _, child := range c.Table(n) {
			if list := lists[child.Key]; list != nil {
				*list = c.Strings(child)
			} else {
				c.Unknown(child, "[redact]", slices.Sorted(maps.Keys(lists)))
			}
		}
	case kindWrites:
		if allow := n.Get("allow"); allow != nil {
			p.allow = c.selectors(allow)
		}
	default:
		if _, isCheck := kinds[n.Key]; !isCheck {
			c.Unknown(n, "the policy", append(slices.Clone(settingKeys), slices.Sorted(maps.Keys(kinds))...))
		}
	}
}

func (c *compiler) acceptWeakness(n *tomldoc.Node, name string) {
	if !slices.Contains(weaknessNames, name) {
		c.Errorf(n, "%q is not a weakness that can be accepted; they are %s", name, strings.Join(weaknessNames, ", "))
	}
	c.policy.accept = append(c.policy.accept, name)
}

func (c *compiler) origins(n *tomldoc.Node) {
	if n == nil || n.IsArray && len(n.Children) == 0 {
		c.Errorf(n, `origin is missing; name the application before the first table, as in origin = "http://127.0.0.1:8080"`)
		return
	}
	for _, item := range n.Items() {
		faults := c.faults()
		text := strings.TrimSpace(c.expand(item, func(ref reference) string {
			if ref.captured {
				c.Errorf(item, "origin must be known before the work starts, so it cannot use the capture ${%s}", ref.name)
			}
			return ref.value
		}))
		parsed, err := url.Parse(text)
		u := webtext.ParseURL(text)
		switch {
		case c.faults() > faults:
		case err != nil || !u.IsWeb() || u.Host == "" || strings.Contains(u.Host, "*") || !validPort(parsed.Port()):
			c.Errorf(item, `origin %q is not a scheme, host and port; write it like "http://127.0.0.1:8080"`, text)
		case strings.Trim(u.Target(), "/") != "":
			c.Errorf(item, "origin %q has a path; write %q, and put the path in each check", text, u.Origin)
		default:
			c.policy.origins = append(c.policy.origins, u.Origin)
		}
	}
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil
}

func (c *compiler) faults() int {
	problems, _ := c.Err().(tomldoc.Problems) //nolint:errorlint // Err wraps nothing
	return len(problems)
}

// oneOf returns a text that must be one of some words.
func (c *compiler) oneOf(n *tomldoc.Node, words ...string) string {
	word, ok := c.String(n)
	if ok && !slices.Contains(words, word) {
		c.Errorf(n, "%s must be one of %s, not %q", n.Key, `"`+strings.Join(words, `", "`)+`"`, word)
	}
	return word
}

// checkDependencies refuses an after that names nothing, and checks that wait for each other.
func (c *compiler) checkDependencies() {
	p := c.policy
	needs := map[*definition][]*definition{}
	for _, check := range p.checks {
		for _, name := range check.rule.needs {
			needs[check] = append(needs[check], p.captures[name])
		}
		r, counts := check.rule.sample.(counting)
		if !counts || r.limits().after == "" {
			continue
		}
		name, at := r.limits().after, check.node.Get("after")
		anchor := p.check(name)
		if anchor == nil {
			c.Errorf(at, "after names no check: %q; the checks are %s", name, strings.Join(p.Checks(), ", "))
		} else if _, ok := anchor.rule.sample.(anchoring); !ok || anchor.kind == kindBlocked {
			c.Errorf(at, "%s does not happen at one moment, so nothing can come after it; name a request, page or event", name)
		} else {
			needs[check] = append(needs[check], anchor)
		}
	}
	visiting, done := map[*definition]bool{}, map[*definition]bool{}
	var visit func(*definition)
	visit = func(check *definition) {
		if visiting[check] && !done[check] {
			c.Errorf(check.node, "%s depends on itself through after or a capture; remove one link of the circle", check.name)
		}
		if !visiting[check] {
			visiting[check] = true
			for _, needed := range needs[check] {
				visit(needed)
			}
			done[check] = true
		}
	}
	for _, check := range p.checks {
		visit(check)
	}
}
