package policy

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
)

const (
	shownLength  = 160
	absentValue  = "absent"
	unknownValue = "unknown"
)

func clip(s string, length int) string {
	if len(s) <= length {
		return s
	}
	for length > 0 && !utf8.RuneStart(s[length]) {
		length--
	}
	return s[:length] + "…"
}

// show writes a value with its type plain to see: text is quoted, and a number is not.
func show(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case string:
		return strconv.Quote(clip(v, shownLength))
	case variable:
		return show(string(v))
	case json.Number:
		return clip(string(v), shownLength)
	case []any:
		return "[" + showEach(v) + "]"
	case map[string]any:
		var members []string
		for _, name := range slices.Sorted(maps.Keys(v))[:min(len(v), maxCited)] {
			members = append(members, strconv.Quote(name)+": "+show(v[name]))
		}
		return "{" + clip(strings.Join(members, ", "), shownLength) + "}"
	}
	return fmt.Sprint(value)
}

func showEach(values []any) string {
	var shown []string
	for _, v := range values[:min(len(values), maxCited)] {
		shown = append(shown, show(v))
	}
	if len(values) > maxCited {
		shown = append(shown, fmt.Sprintf("and %d more", len(values)-maxCited))
	}
	return clip(strings.Join(shown, ", "), 2*shownLength)
}

// excerpt returns the part of a long text that comes closest to what was looked for.
func excerpt(text, wanted string) string {
	const lead, shortest = 30, 3
	for length := min(len(wanted), shownLength); len(text) > shownLength && length >= shortest; length = length * 3 / 4 {
		if at := strings.Index(text, wanted[:length]); at > lead {
			return "…" + strings.ToValidUTF8(text[at-lead:min(at+2*shownLength, len(text))], "")
		} else if at >= 0 {
			break
		}
	}
	return text
}

// shortURL leaves out the origin where it can only be the application's.
func shortURL(u webtext.URL, p *Policy) string {
	target := clip(strings.ToValidUTF8(webtext.Unescape(u.Target()), "\ufffd"), shownLength)
	if len(p.origins) == 1 && p.inOrigin(u) {
		return target
	}
	return u.Origin + target
}

// shortAddress is shortURL with the fragment, by which some pages choose what to show.
func shortAddress(address string, p *Policy) string {
	return shortURL(webtext.ParseURL(address), p) + clip(fragment(address), shownLength)
}

func requestLine(x *evidence.Exchange, p *Policy) string {
	return x.Request.Method + " " + shortURL(x.URL, p)
}

var routeNotes = map[evidence.Route]string{
	evidence.RouteCache:         "from the cache",
	evidence.RouteServiceWorker: "from a service worker",
	evidence.RouteMocked:        "made up by the agent; the server never saw it",
	evidence.RouteAltered:       "the agent altered the response",
	evidence.RouteRewritten:     "the agent rewrote the request",
	evidence.RouteUnsent:        "it never left the browser",
}

func exchangeLine(x *evidence.Exchange, p *Policy) string {
	line := requestLine(x, p) + " → "
	switch {
	case x.Response != nil:
		line += strconv.Itoa(x.Status())
	case x.End != nil && x.End.Refused:
		line += "refused"
	default:
		line += "no answer"
	}
	if note := routeNotes[x.Route]; note != "" {
		return line + " (" + note + ")"
	} else if failure := x.Failure(); failure != "" {
		return line + " (" + clip(failure, 2*shownLength) + ")"
	}
	return line
}

func times(n int) string {
	switch n {
	case 0:
		return "never"
	case 1:
		return "once"
	case 2:
		return "twice"
	}
	return fmt.Sprintf("%d times", n)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func sentence(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(s[size:], ".") + "."
}
