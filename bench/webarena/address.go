package main

import (
	"fmt"
	"net/url"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// glob turns an address into a pattern for a check's match key. That may match more than a regular
// expression does, so the converter adds a path key to make it exact.
func glob(address string) (string, error) {
	origin, path := splitOrigin(address)
	if !isPattern(address) {
		path, _, _ = strings.Cut(path, "?")
		return origin + strings.NewReplacer("*", "%2A", " ", "%20").Replace(path), nil
	}
	tree, err := syntax.Parse(path, syntax.Perl)
	if err != nil {
		return "", err
	}
	var out string
	for _, part := range tree.Sub {
		switch {
		case part.Op == syntax.OpLiteral:
			out += string(part.Rune)
		case part.Op == syntax.OpEndText:
		case len(part.Sub) > 0 && strings.ContainsAny(part.String(), "./"):
			out += "**"
		default:
			out += "*"
		}
	}
	if rest, open := strings.CutPrefix(out, "**/"); open {
		out = "/**" + rest
	}
	return origin + regexp.MustCompile(`\*{3,}`).ReplaceAllString(out, "**"), nil
}

// encoded is a pattern for a text, whether or not its punctuation is percent-encoded.
func encoded(text string) string {
	var out strings.Builder
	for _, c := range text {
		switch plain := string(c); {
		case c == ' ':
			out.WriteString(`(?:[ +]|%20)`)
		case c == '/' || url.QueryEscape(plain) == plain:
			out.WriteString(regexp.QuoteMeta(plain))
		default:
			fmt.Fprintf(&out, "(?:%s|%s)", regexp.QuoteMeta(plain), url.QueryEscape(plain))
		}
	}
	return out.String()
}

var (
	allBut    = regexp.MustCompile(`^\^\(\?!([\w$|]+)\)\.[+*]\$$`)
	plainName = regexp.MustCompile(`^(\^?)\\?(\w+)$`)
)

// onlyParameters gives the matchers of a URL in which every parameter is wanted, ignored or empty.
func (e *expectation) onlyParameters(wanted []string) ([]string, error) {
	var allowed, matchers []string
	for _, name := range slices.Concat(wanted, e.IgnoredNames) {
		allowed = append(allowed, encoded(name))
	}
	for _, pattern := range e.IgnoredPatterns {
		kept, plain := allBut.FindStringSubmatch(pattern), plainName.FindStringSubmatch(pattern)
		switch {
		case pattern == ".*":
			return nil, nil
		case kept != nil && len(e.IgnoredPatterns) == 1 && e.IgnoredNames == nil:
			for name := range strings.SplitSeq(kept[1], "|") {
				name, whole := strings.CutSuffix(name, "$")
				if !whole {
					matchers = append(matchers, not(matches(`(?i)[?&]`+name+`[^&=]+=[^&]`)))
				}
				if !slices.Contains(wanted, name) {
					matchers = append(matchers, not(matches(`(?i)[?&]`+name+`=[^&]`)))
				}
			}
			return matchers, nil
		case plain == nil:
			return nil, leftOver("an intricate pattern of ignored parameters")
		case plain[1] == "^":
			allowed = append(allowed, plain[2]+`[^&=]*`)
		default:
			allowed = append(allowed, `[^&=]*`+plain[2]+`[^&=]*`)
		}
	}
	parameter := `[^&=]*=?`
	if allowed != nil {
		parameter += "|(" + strings.Join(allowed, "|") + ")=[^&]*"
	}
	return []string{matches(`(?i)^[^?]*(\?((` + parameter + `)(&|$))*)?$`)}, nil
}

// addressMatcher tests a whole URL against alternatives that may each have their own query.
func (e *expectation) addressMatcher(addresses []string) (string, error) {
	var options []string
	for _, address := range addresses {
		base, rawQuery, _ := strings.Cut(address, "?")
		if isPattern(address) {
			base, rawQuery = address[1:len(address)-1], ""
		} else if decoded, err := url.PathUnescape(base); err == nil {
			origin, path := splitOrigin(decoded)
			base = "(?i)" + origin + encoded(strings.TrimSuffix(path, "/"))
		}
		query, err := url.ParseQuery(rawQuery)
		if err != nil {
			return "", err
		}
		parts, err := e.onlyParameters(names(query))
		if err != nil {
			return "", err
		}
		parts = append(parts, matches(`^(?:`+base+`)/?(\?|$)`))
		for _, name := range names(query) {
			for _, value := range query[name] {
				if !e.ignores(name) {
					parts = append(parts, matches(`(?i)[?&]`+encoded(name)+"="+encoded(value)+`(&|$)`))
				}
			}
		}
		options = append(options, allOf(parts...))
	}
	return anyOf(options...), nil
}

// ignores reports whether the evaluator leaves a query parameter out of its comparison.
func (e *expectation) ignores(name string) bool {
	fitsName := func(pattern string) bool { return fits(pattern, name) }
	return slices.Contains(e.IgnoredNames, name) || slices.ContainsFunc(e.IgnoredPatterns, fitsName)
}

// fits applies one of the dataset's patterns.
func fits(pattern, text string) bool {
	found := func(pattern string) bool {
		ok, _ := regexp.MatchString("(?is)"+pattern, text)
		return ok
	}
	rest, required, refused := splitLookaheads(pattern)
	missing := func(pattern string) bool { return !found(pattern) }
	return found(rest) && !slices.ContainsFunc(refused, found) && !slices.ContainsFunc(required, missing)
}
