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

// capture is an id that the server made up in answer to a write, and will make up anew next time.
type capture struct {
	name, value string
	by          *write
	from        string // the inside of its table in a policy
}

func (r *run) findCaptures() {
	for _, w := range r.writes {
		if !w.accepted() {
			continue
		}
		isNew := func(value string) bool {
			mentions := func(earlier *write) bool { return earlier.Sent <= w.Sent && earlier.mentions(value) }
			captured := slices.ContainsFunc(r.captures, func(c *capture) bool { return c.value == value })
			if value == "" || evidence.HasTag(value) {
				return false
			}
			if captured || slices.ContainsFunc(r.writes, mentions) {
				return false
			}
			// Small numbers are on every page. So a short id of a created record counts as new, even if the
			// server has shown that number before.
			const distinctive = 3
			created := w.Request.Method == http.MethodPost && (w.Status() == http.StatusCreated || w.role == task)
			return !r.knownBefore(value, w.Sent) || len(value) <= distinctive && created
		}
		first := len(r.captures)
		add := func(value, from string) {
			// Only a write's first capture, which is its likeliest id, may be a value that was seen before.
			if isNew(value) && (len(r.captures) == first || !r.knownBefore(value, w.Sent)) {
				r.captures = append(r.captures, &capture{name: r.freeName("id"), value: value, by: w, from: from})
			}
		}
		addFromURL := func(address, from string) {
			for _, m := range idInURL.FindAllStringSubmatch(webtext.ParseURL(address).Target(), -1) {
				isParameter := strings.HasSuffix(m[1], "=")
				if isParameter && !(field{name: strings.TrimSuffix(m[1], "=")}).names() && r.knownBefore(m[2], w.Sent) {
					continue // a flag, such as saved=1
				}
				add(m[2], fmt.Sprintf(`%s, matches = '%s([^/?&#]+)'`, from, regexp.QuoteMeta(m[1])))
			}
		}
		var answer []field
		if documents, err := webtext.ParseJSON(r.text(w.ResponseBody())); err == nil {
			answer = slices.DeleteFunc(leaves(documents[0]), func(f field) bool { return anyIndex.MatchString(f.path) })
			slices.SortStableFunc(answer, func(a, b field) int { return len(a.path) - len(b.path) })
		}
		for _, f := range answer {
			if f.names() {
				add(f.text, jsonSource(f))
			}
		}
		addFromURL(w.Response.Header.Get("Location"), `from = "response.header.location"`)
		for _, f := range answer {
			if strings.HasPrefix(f.text, "/") {
				addFromURL(f.text, jsonSource(f))
			}
		}
	}
}

// freeName numbers a name for a capture or a check until nothing else has it.
func (r *run) freeName(stem string) string {
	for n, name := 2, stem; ; n, name = n+1, fmt.Sprint(stem, n) {
		taken := slices.ContainsFunc(r.captures, func(c *capture) bool { return c.name == name }) ||
			slices.ContainsFunc(r.writes, func(w *write) bool { return w.name == name })
		if r.edited != nil {
			_, isVariable := r.edited.Vars()[name]
			use := regexp.MustCompile(`(\$\{|capture\.|capture = \{ |\[(request|readback)\.)` + name + `\b`)
			taken = taken || isVariable || use.MatchString(r.edited.Text())
		}
		if !taken {
			return name
		}
	}
}

func (c *capture) usedIn(lines string) bool {
	return strings.Contains(strings.ReplaceAll(lines, "$${", ""), "${"+c.name+"}")
}

func (c *capture) line() string { return "capture." + c.name + " = { " + c.from + " }" }

// repeatable writes a value as a policy can expect it next time: as it is, or as its capture. It is "" if neither will do.
func (r *run) repeatable(value, asItIs string, at uint64) string {
	if c := r.generated(value, at); c != nil {
		return c.reference()
	} else if r.madeUp(value, at) {
		return ""
	}
	return asItIs
}

var idInURL = regexp.MustCompile(`([A-Za-z_-]+[/=])([\w-]*\d[\w-]*)`)

func jsonSource(f field) string {
	if f.parentPath == "$" && plainKey.MatchString(f.name) {
		return `from = "response.json.` + f.name + `"`
	}
	return "from = " + policy.Quote("response.json."+f.parentPath+pathStep(f.name))
}

func (w *write) mentions(value string) bool {
	return slices.Contains(strings.Split(webtext.Unescape(w.URL.Path), "/"), value) ||
		slices.ContainsFunc(w.fields, func(f field) bool { return f.text == value && (f.names() || len(value) > 3) })
}

// generated returns the capture behind a value that was used after some record, or nil.
func (r *run) generated(value string, at uint64) *capture {
	for _, c := range r.captures {
		if c.value == value && c.by.Answered < at {
			return c
		}
	}
	return nil
}

// reference is how a policy refers to a value from now on, or "" if it cannot.
func (c *capture) reference() string {
	if c == nil || c.by.role != task {
		return ""
	}
	return "${" + c.name + "}"
}

var patternSigns = strings.NewReplacer("%", "%25", "*", "%2A", "?", "%3F", "#", "%23")

// inString is text as it stands inside a TOML string, so that references can be put next to it.
func inString(text string) string {
	quoted := policy.Quote(text)
	return quoted[1 : len(quoted)-1]
}

func (r *run) prefix(u webtext.URL) string {
	if i := slices.Index(r.origins, u.Origin); i > 0 && r.edited != nil {
		return u.Origin
	} else if i > 0 {
		return "${" + originName(i) + "}"
	}
	return ""
}

func originName(i int) string {
	if i == 0 {
		return "base"
	}
	return fmt.Sprint("base", i+1)
}

// pattern writes a request's path for match. What was generated becomes a capture if it may, and else a wildcard.
func (r *run) pattern(x *evidence.Exchange, captures bool) string {
	segments := strings.Split(x.URL.Path, "/")
	for i, raw := range segments {
		segment := string(webtext.DecodeText([]byte(webtext.Unescape(raw)), ""))
		stem, extension := segment, ""
		if dot := strings.LastIndexByte(segment, '.'); dot > 0 {
			stem, extension = segment[:dot], segment[dot:]
		}
		c := r.generated(stem, x.Sent)
		isNumber := stem != "" && strings.Trim(stem, "0123456789") == ""
		inUncapturedWrite := !captures && !evidence.IsSafe(x.Request.Method)
		counter := isNumber && inUncapturedWrite && !r.knownBefore(stem, x.Sent)
		switch {
		case captures && c.reference() != "":
			segments[i] = c.reference() + inString(extension)
		case c != nil, evidence.HasTag(segment), timestamp.MatchString(segment), counter, r.madeUp(stem, x.Sent):
			segments[i] = "*"
		default:
			segments[i] = inString(patternSigns.Replace(segment))
		}
	}
	return r.prefix(x.URL) + strings.Join(segments, "/")
}
