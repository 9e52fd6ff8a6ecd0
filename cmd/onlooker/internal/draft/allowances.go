package draft

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/policy"
)

func (r *run) writesCheck() string {
	var allow []string
	for _, w := range r.writes {
		hasOwnCheck := w.role == task && !r.autosaved(w)
		listedInReads := w.role == query && r.edited == nil
		if hasOwnCheck || listedInReads {
			continue
		}
		match := fmt.Sprintf(`"%s %s"`, w.Request.Method, r.pattern(w.Exchange, false))
		// On a route that the task uses too, the allowance must not cover the task's kind of write.
		tasks := slices.DeleteFunc(r.tasks(), func(t *write) bool { return !sameRoute(w, t) })
		mark := distinguishing(w, tasks)
		for _, fallback := range []func(field) bool{func(f field) bool { return f.operation }, field.names} {
			if i := slices.IndexFunc(w.fields, fallback); mark == nil && i >= 0 && !w.fields[i].volatile() {
				mark = &w.fields[i]
			}
		}
		if mark != nil && r.repeatable(mark.text, mark.text, w.Sent) != mark.text {
			mark = nil
		}
		switch {
		case w.role == query:
			allow = append(allow, r.queryEntry(w))
		case len(tasks) > 0 && mark != nil:
			allow = append(allow, fmt.Sprintf("{ match = %s, %s }", match, mark.must(mark.literal())))
		case len(tasks) == 0 || w.Status()/100 != 4:
			allow = append(allow, match)
		}
	}
	if len(allow) == 0 {
		return "# Nothing else is written.\n[writes]\n"
	}
	const comment = "# Nothing else is written, but for signing in and what the application sends by itself.\n"
	return comment + "[writes]\n" + list("allow", allow)
}

func (r *run) queryEntry(w *write) string {
	const entry = `{ match = "%s %s", json.query = { matches = '%s' } }`
	return fmt.Sprintf(entry, w.Request.Method, r.pattern(w.Exchange, false), graphQLQuery)
}

var changingPart = regexp.MustCompile(`https?://|\d{3,}|REDACTED|\n`)

func (r *run) errorsCheck() string {
	hidesConsoleForever := func(g evidence.Span) bool { return g.Hides(evidence.ReachConsole) && g.To == evidence.Forever }
	if slices.ContainsFunc(r.history.Gaps, hidesConsoleForever) {
		return "# This recording has no console. For live runs, add [errors].\n"
	}
	var ignore []string
	for _, x := range r.history.Exchanges {
		if x.Inherited || !slices.Contains(r.origins, x.URL.Origin) || x.URL.Path == "/favicon.ico" {
			continue
		}
		if match := fmt.Sprintf(`"%s %s"`, x.Request.Method, r.pattern(x, false)); x.Status() >= http.StatusBadRequest {
			ignore = append(ignore, fmt.Sprintf("{ match = %s, status = %d }", match, x.Status()))
		} else if x.Failure() != "" && !x.IsStream() {
			ignore = append(ignore, match)
		}
	}
	for _, record := range r.history.Of(evidence.KindConsole) {
		c := record.Console
		if c.Level == "error" && c.Request == "" && slices.Contains(r.origins, cmp.Or(c.Origin, r.origins[0])) {
			// The longest part with no address, number or secret in it.
			firstLine, _, _ := strings.Cut(c.Text, "\n")
			byLength := func(a, b string) int { return len(a) - len(b) }
			stable := []rune(slices.MaxFunc(changingPart.Split(firstLine, -1), byLength))
			if head := changingPart.Split(c.Text, 2)[0]; len(head) >= 20 {
				stable = []rune(head)
			}
			if text := strings.TrimSpace(string(stable[:min(len(stable), 100)])); text != "" {
				ignore = append(ignore, "{ console = "+policy.Quote(text)+" }")
			}
		}
	}
	if len(ignore) == 0 {
		return "# Nothing goes wrong.\n[errors]\n"
	}
	return "# Nothing goes wrong, but for what the good run showed too.\n[errors]\n" + list("ignore", ignore)
}
