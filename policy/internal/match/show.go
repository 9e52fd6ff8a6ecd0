package match

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"onlooker/policy/internal/phrase"
)

// What is shown in place of a value that is not there, or not known.
const (
	AbsentValue  = "absent"
	UnknownValue = "unknown"
)

// mostShown bounds the items or members that are shown of one value.
const mostShown = 10

// Show writes a value with its type plain to see: text is quoted, and a number is not.
func Show(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case string:
		return strconv.Quote(phrase.Clip(v, phrase.Length))
	case variable:
		return Show(string(v))
	case json.Number:
		return phrase.Clip(string(v), phrase.Length)
	case []any:
		return "[" + ShowEach(v) + "]"
	case map[string]any:
		var members []string
		for _, name := range slices.Sorted(maps.Keys(v))[:min(len(v), mostShown)] {
			members = append(members, strconv.Quote(name)+": "+Show(v[name]))
		}
		return "{" + phrase.Clip(strings.Join(members, ", "), phrase.Length) + "}"
	}
	return fmt.Sprint(value)
}

// ShowEach shows the first few of some values.
func ShowEach(values []any) string {
	var shown []string
	for _, value := range values[:min(len(values), mostShown)] {
		shown = append(shown, Show(value))
	}
	if len(values) > mostShown {
		shown = append(shown, fmt.Sprintf("and %d more", len(values)-mostShown))
	}
	return phrase.Clip(strings.Join(shown, ", "), 2*phrase.Length)
}

// excerpt returns the part of a long text that comes closest to what was looked for.
// It tries ever shorter starts of that until one is in the text.
func excerpt(text, wanted string) string {
	const lead, shortest = 30, 3
	if len(text) <= phrase.Length {
		return text
	}
	for length := min(len(wanted), phrase.Length); length >= shortest; length = length * 3 / 4 {
		at := strings.Index(text, wanted[:length])
		if at > lead {
			return "…" + strings.ToValidUTF8(text[at-lead:min(at+2*phrase.Length, len(text))], "")
		}
		if at >= 0 {
			break
		}
	}
	return text
}
