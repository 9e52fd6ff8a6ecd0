package draft

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"onlooker/policy"
)

// table is one table of a policy, with the comment above it.
type table struct {
	comment string
	// name is that of its check, such as request.save.
	name  string
	lines []string
	// isEntry marks an item of a list, which is written [[writes.allow]].
	isEntry bool
}

func (t table) String() string {
	heading := "[" + t.name + "]"
	if t.isEntry {
		heading = "[" + heading + "]"
	}
	return comment(t.comment) + strings.Join(append([]string{heading}, t.lines...), "\n") + "\n"
}

func joinTables(tables []table) string {
	var out strings.Builder
	for _, t := range tables {
		out.WriteString("\n" + t.String())
	}
	return out.String()
}

// comment wraps some text. Whatever a page put in it, it stays a comment.
func comment(text string) string {
	const width = 110
	isBreak := func(c rune) bool { return unicode.IsSpace(c) || !unicode.IsPrint(c) }
	var out strings.Builder
	line := "#"
	for _, word := range strings.FieldsFunc(strings.ToValidUTF8(text, "?"), isBreak) {
		if len(line)+len(word) > width && line != "#" {
			out.WriteString(line + "\n")
			line = "#"
		}
		line += " " + word
	}
	if line != "#" {
		out.WriteString(line + "\n")
	}
	return out.String()
}

func commentedOut(lines string) string {
	return "# " + strings.ReplaceAll(strings.TrimSuffix(lines, "\n"), "\n", "\n# ") + "\n"
}

// list writes a key with its distinct items, on one line if they fit.
func list(key string, items []string) string {
	const width = 120
	items = distinct(items)
	if line := key + " = [" + strings.Join(items, ", ") + "]"; len(line) <= width {
		return line
	}
	lines := []string{key + " = ["}
	for _, item := range items {
		if len(lines) == 1 || len(last(lines))+len(item) > width || strings.HasPrefix(item, "{") {
			lines = append(lines, " ")
		}
		lines[len(lines)-1] += " " + item + ","
	}
	return strings.Join(lines, "\n") + "\n]"
}

func inline(lines []string) string {
	if len(lines) == 0 {
		return "{}"
	}
	return "{ " + strings.Join(lines, ", ") + " }"
}

func quoteEach(texts []string) []string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = policy.Quote(text)
	}
	return quoted
}

// inString is text as it stands inside a TOML string, so that variables can be put next to it.
func inString(text string) string {
	quoted := policy.Quote(text)
	return quoted[1 : len(quoted)-1]
}

var bareKey = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

func tomlKey(name string) string {
	if bareKey.MatchString(name) {
		return name
	}
	return policy.Quote(name)
}

var plainNumber = regexp.MustCompile(`^(0|-?[1-9]\d*|-?(0|[1-9]\d*)\.\d+)$`)

// fitsTOML reports whether a number comes back from TOML with the same value.
func fitsTOML(n json.Number) bool {
	const mostDigits = 15
	return len(n) <= mostDigits && plainNumber.MatchString(string(n))
}

// names hands out the names of checks and variables, each once.
type names map[string]int

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// take returns prefix and a word made from some text, numbered if that has been taken.
func (taken names) take(prefix, text, fallback string) string {
	const longest = 24
	word := strings.Trim(notInName.ReplaceAllString(strings.ToLower(text), "_"), "_")
	if len(word) > longest || !plainName.MatchString(word) {
		word = fallback
	}
	stem := prefix + word
	name := stem
	for taken[name] > 0 {
		taken[stem]++
		name = fmt.Sprint(stem, taken[stem])
	}
	taken[name]++
	return name
}

func times(n int) string {
	switch n {
	case 1:
		return "once"
	case 2:
		return "twice"
	}
	return fmt.Sprint(n, " times")
}
