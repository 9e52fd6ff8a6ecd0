package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"onlooker/policy"
)

// leftOver names a kind of expectation that no policy can state exactly.
type leftOver string

func (l leftOver) Error() string { return string(l) }

func (e *expectation) obstacle() error {
	switch {
	case e.Status < 0:
		return leftOver("a request that must get no answer")
	case e.Base64Query && e.QuerySchema != nil:
		return leftOver("dates in a query that is base64-encoded in the path")
	case e.QuerySchema != nil:
		return leftOver("a query with a schema")
	case strings.Contains(fmt.Sprint(e.URL, e.Post), "{{"):
		return leftOver("a {{placeholder}} that has no value")
	case slices.ContainsFunc(names(e.Post), func(key string) bool { return isPattern(strings.TrimPrefix(key, "$.")) }):
		return leftOver("a field whose name is a pattern")
	}
	return nil
}

// converter writes the policy of one expectation.
type converter struct {
	*expectation
	text strings.Builder
}

func (c *converter) set(key string, value any) { fmt.Fprintf(&c.text, "%s = %v\n", key, value) }

func convert(e *expectation) (string, error) {
	if err := e.obstacle(); err != nil {
		return "", err
	}
	var origins, patterns []any
	for _, address := range e.URL {
		wide, err := glob(address)
		if err != nil {
			return "", err
		}
		if origin, _ := splitOrigin(address); !slices.Contains(origins, any(origin)) {
			origins = append(origins, origin)
		}
		patterns = append(patterns, e.Method+" "+wide)
	}
	c := &converter{expectation: e}
	c.set("task", policy.Quote("WebArena-Verified "+e.name))
	c.set("origin", literal(origins))
	c.set("accept", `["no-readback", "no-proxy"]`)
	c.text.WriteString("\n[request.event]\n")
	c.set("match", literal(patterns))
	if err := c.path(); err != nil {
		return "", err
	}
	if e.Forbidden {
		c.set("count", 0)
		return c.text.String(), nil
	}
	c.set("last", e.LastOnly || e.navigation)
	c.set("status", e.Status)
	err := errors.Join(c.query(), c.headers(), c.bodies())
	if e.navigation {
		c.text.WriteString("\n[request.later-page]\n")
		c.set("match", `"GET /**"`)
		c.set("header.accept", `{ starts_with = "text/html" }`)
		c.set("after", `"request.event"`)
		c.set("count", 0)
	}
	return c.text.String(), err
}

func (c *converter) path() error {
	if !slices.ContainsFunc(c.URL, isPattern) {
		return nil
	} else if len(c.URL) > 1 {
		return leftOver("a pattern among several addresses")
	}
	_, path := splitOrigin(c.URL[0])
	c.set("path", matches("^(?:"+strings.TrimSuffix(path, "$")+")/?$"))
	return nil
}

func (c *converter) query() error {
	if c.Query == nil && slices.ContainsFunc(c.URL, func(u string) bool { return !isPattern(u) && strings.Contains(u, "?") }) {
		matcher, err := c.addressMatcher(c.URL)
		c.set("url", matcher)
		return err
	}
	for _, name := range names(c.Query) {
		if c.ignores(name) {
			continue
		} else if len(c.Query[name]) != 1 {
			return leftOver("a parameter with several values")
		}
		value := c.Query[name][0]
		matcher := textMatcher(value)
		// To the evaluator, a missing parameter is an empty one.
		if value == "" || isPattern(value) && fits(value, "") {
			matcher = absentOr(matcher)
		}
		c.set("query."+policy.Quote(name), matcher)
	}
	only, err := c.onlyParameters(names(c.Query))
	if only != nil {
		c.set("url", allOf(only...))
	}
	return err
}

func (c *converter) headers() error {
	for _, name := range names(c.Headers) {
		var options []string
		for _, value := range c.Headers[name] {
			options = append(options, textMatcher(value))
		}
		matcher := anyOf(options...)
		if name == "referer" {
			var err error
			matcher, err = c.addressMatcher(c.Headers[name])
			if err != nil {
				return err
			}
		}
		c.set("header."+policy.Quote(name), matcher)
	}
	for _, name := range names(c.Cookies) {
		// The evaluator decodes a cookie, and a policy reads it as it was sent.
		pattern := strings.ReplaceAll(c.Cookies[name], " ", "(?: |%20)")
		if !isPattern(pattern) {
			pattern = "^" + encoded(c.Cookies[name]) + "$"
		}
		c.set("response.cookie."+policy.Quote(name), textMatcher(pattern))
	}
	return nil
}

func (c *converter) bodies() error {
	source := "form."
	if c.sendsJSON() {
		source = "json."
	}
	for _, key := range names(c.Post) {
		matcher, err := valueMatcher(c.Post[key], c.PostSchema.Properties[key])
		if err != nil {
			return err
		}
		if m := filterKey.FindStringSubmatch(key); m != nil {
			key, matcher = m[1], fmt.Sprintf(`{ json = { "$[?@.%s == %s].%s" = %s } }`, m[2], m[3], m[4], matcher)
		}
		c.set(source+policy.Quote(key), matcher)
	}
	for _, key := range names(c.Content) {
		matcher, err := valueMatcher(c.Content[key], schema{})
		if err != nil {
			return err
		}
		c.set("response.json."+policy.Quote(key), matcher)
	}
	return nil
}
