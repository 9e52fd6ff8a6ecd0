package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"onlooker/policy"
)

// Expectations are criteria given one by one. They compile to a policy.
type Expectations struct {
	// Origin is the application's. If it is empty, it is that of the page.
	Origin string `json:"origin,omitempty"`
	// URL, Title and Text must each be contained in the page's.
	URL   []string `json:"url,omitempty"`
	Title []string `json:"title,omitempty"`
	Text  []string `json:"text,omitempty"`
	// Readback is URL or URL=TEXT, split at the last =.
	Readback []string `json:"readback,omitempty"`
	// Request is "METHOD /path".
	Request  []string `json:"request,omitempty"`
	NoErrors bool     `json:"no_errors,omitempty"`
}

// Empty reports whether nothing is expected.
func (e Expectations) Empty() bool {
	return len(slices.Concat(e.URL, e.Title, e.Text, e.Readback, e.Request)) == 0 && !e.NoErrors
}

// policy writes the expectations out, for a page at an origin.
func (e Expectations) policy(pageOrigin string) ([]byte, error) {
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
		for k, values := range [][]string{e.URL, e.Title, e.Text} {
			if len(values) > 0 {
				fmt.Fprintf(&body, "%s = { contains = %s }\n", []string{"url", "title", "text"}[k], policy.Quote(values[min(i, len(values)-1)]))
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
	if origins = slices.DeleteFunc(origins, func(origin string) bool { return origin == "" }); len(origins) == 0 {
		return nil, errors.New("there is no page to take the application's origin from; name it with --origin")
	}
	for i := range origins {
		origins[i] = policy.Quote(origins[i])
	}
	return fmt.Appendf(nil, "task = %s\norigin = [%s]\n%s", policy.Quote(e.task()), strings.Join(origins, ", "), &body), nil
}

// task puts the expectations in words, for headings and lists.
func (e Expectations) task() string {
	var parts []string
	for k, values := range [][]string{e.URL, e.Title, e.Text, e.Request, e.Readback} {
		for _, value := range values {
			parts = append(parts, fmt.Sprintf("%s %q", []string{"URL", "title", "text", "request", "readback"}[k], value))
		}
	}
	if e.NoErrors {
		parts = append(parts, "no errors")
	}
	return "Expect " + strings.Join(parts, ", ")
}
