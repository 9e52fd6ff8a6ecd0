// Package expect writes a policy from criteria that were given one by one.
package expect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"onlooker/internal/webtext"
	"onlooker/policy"
)

// Criteria are the values of the --expect flags. daemon.Expectations documents the fields.
type Criteria struct {
	Origin            string
	URL, Title, Text  []string
	Readback, Request []string
	NoErrors          bool
}

// field is one kind of criterion with its values.
type field struct {
	name   string
	values []string
}

// Policy writes the criteria out as TOML, for a page at an origin.
func (e Criteria) Policy(pageOrigin string) ([]byte, error) {
	origins := []string{cmp.Or(e.Origin, pageOrigin)}
	var body strings.Builder
	name := func(base string, i, of int) string {
		if of == 1 {
			return base
		}
		return fmt.Sprintf("%s%d", base, i+1)
	}
	// One tab must show them all, so they share a check as far as its keys allow.
	pages := max(len(e.URL), len(e.Title), len(e.Text))
	for i := range pages {
		fmt.Fprintf(&body, "\n[page.%s]\n", name("shown", i, pages))
		for _, f := range []field{{"url", e.URL}, {"title", e.Title}, {"text", e.Text}} {
			if len(f.values) > 0 {
				fmt.Fprintf(&body, "%s = { contains = %s }\n", f.name, policy.Quote(f.values[min(i, len(f.values)-1)]))
			}
		}
	}
	for i, request := range e.Request {
		fmt.Fprintf(&body, "\n[request.%s]\nmatch = %s\n", name("sent", i, len(e.Request)), policy.Quote(request))
	}
	for i, readback := range e.Readback {
		get, text := readback, ""
		if at := strings.LastIndexByte(readback, '='); at >= 0 {
			get, text = readback[:at], readback[at+1:]
		}
		fmt.Fprintf(&body, "\n[readback.%s]\nget = %s\n", name("record", i, len(e.Readback)), policy.Quote(get))
		if text != "" {
			fmt.Fprintf(&body, "body = %s\n", policy.Quote(text))
		}
		if origin := webtext.ParseURL(get).Origin; origin != "" && e.Origin == "" && !slices.Contains(origins, origin) {
			origins = append(origins, origin)
		}
	}
	if e.NoErrors {
		body.WriteString("\n[errors]\n")
	}
	origins = slices.DeleteFunc(origins, func(origin string) bool { return origin == "" })
	if len(origins) == 0 {
		return nil, errors.New("there is no page to take the application's origin from; name it with --origin")
	}
	for i := range origins {
		origins[i] = policy.Quote(origins[i])
	}
	return fmt.Appendf(nil, "task = %s\norigin = [%s]\n%s", policy.Quote(e.task()), strings.Join(origins, ", "), &body), nil
}

// task puts the criteria in words, for headings and lists.
func (e Criteria) task() string {
	var parts []string
	fields := []field{{"URL", e.URL}, {"title", e.Title}, {"text", e.Text}, {"request", e.Request}, {"readback", e.Readback}}
	for _, f := range fields {
		for _, value := range f.values {
			parts = append(parts, fmt.Sprintf("%s %q", f.name, value))
		}
	}
	if e.NoErrors {
		parts = append(parts, "no errors")
	}
	return "Expect " + strings.Join(parts, ", ")
}
