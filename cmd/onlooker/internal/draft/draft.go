package draft

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

// Policy drafts a policy that a repeat of the recorded run should satisfy.
func Policy(history *evidence.History, bodies evidence.Bodies) (string, error) {
	r, err := study(history, bodies, nil)
	if err != nil {
		return "", err
	}
	tasks := r.tasks()
	r.nameChecks(tasks)
	readback, keys := r.readback(tasks), make([][]string, len(tasks))
	for i, w := range tasks {
		keys[i] = r.requestKeys(w)
	}
	var checks []string
	uses := readback + strings.Join(slices.Concat(keys...), "\n")
	for i, w := range tasks {
		check := r.requestCheck(w, keys[i])
		for _, c := range r.captures {
			if c.by == w && c.usedIn(uses) {
				check += c.line() + "\n"
			}
		}
		checks = append(checks, check)
	}

	var accept []string
	switch {
	case len(tasks) == 0:
		checks = append(checks, r.readOnlyChecks())
		if len(r.writes) > 0 {
			accept = append(accept, `"no-readback"`) // the page may not be loaded again after a background write
		}
	case readback == "":
		accept = append(accept, `"no-readback"`)
		checks = append(checks, noReadbackFound)
	case !r.observed():
		accept = append(accept, `"no-readback"`)
		const advice = "# A HAR cannot be read back. For live runs, turn this on and empty accept.\n"
		checks = append(checks, advice+commented(readback))
	default:
		checks = append(checks, "# A fresh read shows the result.\n"+readback)
	}
	if !history.Session.Proxied {
		accept = append(accept, `"no-proxy"`)
	}
	checks = append(checks, r.downloadChecks(), r.writesCheck(), r.errorsCheck())
	blocks := append([]string{r.heading(tasks, accept)}, checks...)
	text := strings.Join(slices.DeleteFunc(blocks, func(s string) bool { return s == "" }), "\n")
	if _, err := policy.Parse("the draft", []byte(text), policy.Options{}); err != nil {
		return "", fmt.Errorf("no valid policy could be drafted from this run; write one by hand. The fault was:\n%w", err)
	}
	return text, nil
}

const noReadbackFound = `# No GET showed what was written, so nothing here proves that it was stored.
# Add a readback, then remove "no-readback" from accept:
# [readback.record]
# get = "/the/record"
# body = "what it must show"
`

func commented(lines string) string {
	return "# " + strings.ReplaceAll(strings.TrimSuffix(lines, "\n"), "\n", "\n# ") + "\n"
}

// observed reports whether a browser was watched, as opposed to a HAR being read or a plain client proxied.
func (r *run) observed() bool {
	return len(r.history.Of(evidence.KindBrowser)) > 0 || r.history.Session.Proxied
}

func (r *run) heading(tasks []*write, accept []string) string {
	var out strings.Builder
	out.WriteString("# Drafted from one good run. Read it, then see what it misses with onlooker policy test.\n")
	goal := "Look at " + r.origins[0]
	if len(tasks) > 0 {
		last := tasks[len(tasks)-1]
		goal = last.Request.Method + " " + webtext.Unescape(last.URL.Path)
		if values := r.written(tasks); len(values) > 0 {
			goal = fmt.Sprintf("Save %q", values[0])
		}
	}
	fmt.Fprintf(&out, "task = %s\n", policy.Quote(goal))
	var names, vars []string
	for i, origin := range r.origins {
		names, vars = append(names, `"${`+originName(i)+`}"`), append(vars, originName(i)+" = "+policy.Quote(origin)+"\n")
	}
	if len(names) == 1 {
		fmt.Fprintf(&out, "origin = %s\n", names[0])
	} else {
		fmt.Fprintf(&out, "origin = [%s]\n", strings.Join(names, ", "))
	}
	if len(accept) > 0 {
		fmt.Fprintf(&out, "accept = [%s]\n", strings.Join(accept, ", "))
	}
	var reads []string
	for _, w := range r.writes {
		if w.role == query {
			reads = append(reads, r.queryEntry(w))
		}
	}
	return out.String() + list("reads", reads) + "\n[vars]\n" + strings.Join(vars, "")
}

// list writes a key with its distinct entries, or nothing if there are none.
func list(key string, entries []string) string {
	var distinct []string
	for _, entry := range entries {
		if !slices.Contains(distinct, entry) {
			distinct = append(distinct, entry)
		}
	}
	switch len(distinct) {
	case 0:
		return ""
	case 1:
		return key + " = [" + distinct[0] + "]\n"
	}
	return key + " = [\n  " + strings.Join(distinct, ",\n  ") + ",\n]\n"
}

var word = regexp.MustCompile(`^[a-z]{3,20}$`)

func (r *run) nameChecks(tasks []*write) {
	for _, w := range tasks {
		name, last := "save", w.URL.Path[strings.LastIndexByte(w.URL.Path, '/')+1:]
		switch {
		case w.Request.Method == http.MethodDelete, last == "delete":
			name = "delete"
		case r.creates(w):
			name = "create"
		case len(tasks) > 1 && word.MatchString(last):
			name = last
		}
		w.name = r.freeName(name)
	}
}

func (r *run) creates(w *write) bool {
	return w.Request.Method == http.MethodPost &&
		(w.Status() == http.StatusCreated || slices.ContainsFunc(r.captures, func(c *capture) bool { return c.by == w }))
}

// essence is the part of a typed value that was new: for an edited text, its first new line.
func (r *run) essence(value string, w *write) string {
	const longest = 80
	lines := strings.FieldsFunc(value, func(c rune) bool { return c == '\n' })
	typedAt := w.Sent
	for _, record := range r.history.Of(evidence.KindAction) {
		if strings.TrimSpace(record.Action.Value) == value {
			typedAt = min(typedAt, record.N)
		}
	}
	i := slices.IndexFunc(lines, func(line string) bool {
		return strings.TrimSpace(line) != "" && !r.knownBefore(strings.TrimSpace(line), typedAt)
	})
	line := []rune(strings.TrimSpace(lines[max(i, 0)]))
	return string(line[:min(len(line), longest)])
}

// written lists what the task's writes carried of what was typed, in the order typed.
func (r *run) written(tasks []*write) (values []string) {
	for _, typed := range r.typed {
		for _, w := range tasks {
			if i := slices.IndexFunc(w.fields, func(f field) bool { return r.carried(f) == typed }); i >= 0 {
				value := w.fields[i].text
				if !strings.EqualFold(value, typed) || !w.fields[i].short() {
					value = r.essence(typed, w)
				}
				if !slices.Contains(values, value) {
					values = append(values, value)
				}
			}
		}
	}
	return values
}

// requestKeys say which record a write was about, what it did, and with which values.
func (r *run) requestKeys(w *write) []string {
	const mostUntyped = 5
	keys := []string{fmt.Sprintf(`match = "%s %s"`, w.Request.Method, r.pattern(w.Exchange, true))}
	siblings := slices.DeleteFunc(slices.Clone(r.writes), func(other *write) bool { return other == w || !sameRoute(w, other) })
	mark := distinguishing(w, siblings)
	typed, untyped := r.carries(w), 0
	for _, f := range w.fields {
		value, c := r.carried(f), r.generated(f.text, w.Sent)
		usedOnce := changingName.MatchString(f.name) || oneUseName.MatchString(f.name)
		lastingRandomID := isRandom(f.text) && !usedOnce
		namesRecord := f.names() && (!f.volatile() || lastingRandomID)
		tellsSiblingsApart := len(siblings) > 0 && mark != nil && f.key == mark.key
		namesOperation := !f.volatile() && f.commands() && !f.inQuery()
		inBodyToo := f.inQuery() && w.field("form"+strings.TrimPrefix(f.key, "query")) != nil
		// If a write carries typed text, its other fields count as choices only when they are words. A number
		// there is as likely to be the form's own bookkeeping.
		isWord := !f.inQuery() && word.MatchString(strings.ToLower(f.text))
		chosen := !f.volatile() && (!typed || isWord)
		mayBeID := f.names() || value == "" && len(f.text) > 3
		switch {
		case evidence.HasTag(f.text) && value == "", inBodyToo:
		case c != nil && mayBeID:
			if c.reference() != "" {
				keys = append(keys, f.must(`"`+c.reference()+`"`))
			}
		case value != "" && f.short() && strings.EqualFold(strings.TrimSpace(f.text), value):
			keys = append(keys, f.must(f.literal()))
		case value != "":
			keys = append(keys, f.must("{ contains = "+policy.Quote(r.essence(value, w))+" }"))
		case f.text == "" || !f.short() || r.madeUp(f.text, w.Sent):
		case namesRecord, tellsSiblingsApart, namesOperation:
			keys = append(keys, f.must(f.literal()))
		case chosen && untyped < mostUntyped:
			keys, untyped = append(keys, f.must(f.literal())), untyped+1
		}
	}
	return distinctKeys(keys)
}

func (r *run) requestCheck(w *write, keys []string) string {
	comment := "# The write that carried the task.\n"
	if action := r.history.At(w.Action); action != nil && action.Action.Kind == evidence.ActionClick {
		comment = "# Sent when the agent " + action.Action.Describe() + ".\n"
	}
	keys = append(keys, fmt.Sprint("status = ", w.Status()))
	if documents, err := webtext.ParseJSON(r.text(w.ResponseBody())); err == nil && w.field("json.query") != nil {
		if answer, _ := documents[0].(map[string]any); answer["errors"] == nil && answer["data"] != nil {
			keys = append(keys, `response.json."$.errors[*]" = { count = 0 }`)
		}
	}
	if r.matchCount(keys) == 1 && !r.autosaved(w) {
		keys = append(keys, "count = 1")
	}
	return comment + "[request." + w.name + "]\n" + strings.Join(keys, "\n") + "\n"
}

// matchCount asks the judge how many of the run's requests fit some keys. An application that saves as
// one types sends a number that will differ next time.
func (r *run) matchCount(keys []string) int {
	vars := map[string]string{}
	var origins []string
	for i, origin := range r.origins {
		vars[originName(i)], origins = origin, append(origins, policy.Quote(origin))
	}
	for _, c := range r.captures {
		vars[c.name] = c.value
	}
	text := fmt.Appendf(nil, "origin = [%s]\n[request.x]\n%s", strings.Join(origins, ", "), strings.Join(keys, "\n"))
	p, err := policy.Parse("", text, policy.Options{Vars: vars})
	if err != nil {
		return 0
	}
	return len(policy.Judge(p, r.history, r.bodies).Checks[0].Evidence)
}

func (r *run) readOnlyChecks() string {
	for _, record := range slices.Backward(r.history.Of(evidence.KindState)) {
		u := webtext.ParseURL(record.State.URL)
		if slices.Contains(r.origins, u.Origin) && !evidence.HasTag(u.Path+record.State.Title) {
			const comment = "# The run changed nothing, so it is judged by where it ended. Add the text that it was to find.\n"
			return comment + fmt.Sprintf("[page.end]\npath = %s\ntitle = %s\n",
				policy.Quote(webtext.Unescape(u.Path)), policy.Quote(record.State.Title)) + r.lookup(u)
		}
	}
	for _, x := range slices.Backward(r.history.Exchanges) {
		isPageOrData := x.Type() == "document" || isData(x)
		if r.reached(x) && isSuccessfulGet(x) && isPageOrData {
			const comment = "# The run changed nothing, so it is judged by what it last asked for.\n"
			return comment + "[request.read]\n" + strings.Join(r.getKeys(x), "\n") + "\n"
		}
	}
	return ""
}

func isSuccessfulGet(x *evidence.Exchange) bool {
	return x.Request.Method == http.MethodGet && x.Status() == http.StatusOK
}

// lookup pins the query of the last page, which its path does not show.
func (r *run) lookup(page webtext.URL) string {
	for _, x := range r.history.Exchanges {
		loadedPage := x.URL == page && r.reached(x) && x.Status() == http.StatusOK
		if keys := r.getKeys(x); loadedPage && len(keys) > 1 {
			return "\n[request.read]\n" + strings.Join(keys, "\n") + "\n"
		}
	}
	return ""
}

func (r *run) getKeys(x *evidence.Exchange) []string {
	keys := []string{fmt.Sprintf(`match = "%s %s"`, x.Request.Method, r.pattern(x, false))}
	for _, f := range r.fieldsOf(x) {
		if f.inQuery() && f.pinnable() {
			keys = append(keys, f.key+" = "+f.literal())
		}
	}
	return keys
}

var digits = regexp.MustCompile(`\d+`)

func (r *run) downloadChecks() string {
	for _, record := range slices.Backward(r.history.Of(evidence.KindDownload)) {
		if d := record.Download; d.State == evidence.DownloadCompleted && !evidence.HasTag(d.Name) {
			name := policy.Quote(d.Name)
			if digits.MatchString(d.Name) { // it may be a date
				pattern := digits.ReplaceAllLiteralString(regexp.QuoteMeta(d.Name), `\d+`)
				name = "{ matches = " + policy.Quote("^"+pattern+"$") + " }"
			}
			return "[download.file]\nname = " + name + "\n"
		}
	}
	return ""
}
