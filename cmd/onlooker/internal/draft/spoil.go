package draft

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

// Spoiling is one way in which a run could have gone wrong, and what the policy made of it.
type Spoiling struct {
	Kind        string         `json:"kind"`
	Description string         `json:"description"`
	Verdict     policy.Verdict `json:"verdict"`
	// CaughtBy is the check that noticed. If none did, Fixes are the blocks of lines that together would.
	CaughtBy string   `json:"caught_by,omitempty"`
	Fixes    []string `json:"fixes,omitempty"`
}

// trial spoils one recording for one policy.
type trial struct {
	*run
	checked map[*write]bool // the writes that the policy has a check for
	results []Spoiling
}

// Spoil judges a recording that a policy verifies again, spoiled in one way at a time.
func Spoil(p *policy.Policy, history *evidence.History, bodies evidence.Bodies) ([]Spoiling, error) {
	result := policy.Judge(p, history, bodies)
	if result.Verdict != policy.Verified {
		const remedy = "Record a good run with onlooker run --policy, so that its readbacks are in it"
		return nil, fmt.Errorf("the policy must verify the recording first, and it is %s. %s %s",
			result.Verdict, result.Reason, remedy)
	}
	r, err := study(history, bodies, p)
	if err != nil {
		return nil, err
	}
	t := &trial{run: r, checked: map[*write]bool{}}
	groups := t.taskWrites(result)
	for _, g := range groups {
		t.spoilWrite(g)
	}
	if len(groups) > 0 {
		template := "[readback." + r.freeName("record") + "]\nget = \"/the/record\"\nbody = \"what it must show\"\n"
		fixes := t.withCaptures(cmp.Or(r.readback(r.tasks()), template))
		t.try("stale", "the server accepts the write and stores nothing", fixes, func(c *spoiled) { c.makeStale(r) })
	}
	stray := &evidence.Exchange{
		Request:  &evidence.Request{Method: http.MethodPost, URL: r.origins[0] + "/another/record"},
		Response: &evidence.Response{Status: http.StatusOK},
	}
	t.try("stray", "something else is written too", []string{t.table("writes", r.writesCheck())}, func(c *spoiled) {
		c.insert(c.endOfWork(), accounts(stray)...)
	})
	t.try("exception", "the page throws an exception", []string{t.table("errors", r.errorsCheck())}, func(c *spoiled) {
		const text = "Uncaught Error: spoiled on purpose"
		exception := &evidence.Console{Origin: r.origins[0], Level: "error", Exception: "spoiled", Text: text}
		c.insert(c.endOfWork(), evidence.Record{Console: exception})
	})
	return t.results, nil
}

// table returns the fix for a whole table. If the policy has that table already, the fix says to replace it.
func (t *trial) table(name, lines string) string {
	if _, rest, _ := strings.Cut(lines, "\n"); strings.Contains(t.edited.Text(), "["+name+"]") {
		return "# in place of [" + name + "]\n" + rest
	}
	return lines
}

// within returns the fix that adds lines to a write's check. If the write has no check, the fix is a whole new one.
func (t *trial) within(w *write, lines string) []string {
	if !t.checked[w] {
		return t.withCaptures(t.requestCheck(w, t.requestKeys(w)))
	}
	return t.withCaptures("# in [request." + w.name + "]\n" + lines + "\n")
}

// withCaptures returns a fix, preceded by the fixes that define the captures that it uses.
func (t *trial) withCaptures(fix string) (fixes []string) {
	for _, c := range t.captures {
		if !c.usedIn(fix) {
			continue
		}
		if !t.checked[c.by] {
			fixes = append(fixes, t.within(c.by, "")...)
		}
		fixes = append(fixes, "# in [request."+c.by.name+"]\n"+c.line()+"\n")
	}
	return append(fixes, fix)
}

// taskWrites groups the task's writes by the policy's request check that matched them. If no check matched
// any, it uses the drafter's guess.
func (t *trial) taskWrites(result *policy.Result) (groups [][]*write) {
	for _, check := range result.Checks {
		matched := slices.DeleteFunc(slices.Clone(t.writes), func(w *write) bool {
			cited := strings.HasPrefix(check.Name, "request.") && slices.Contains(check.Evidence, w.Sent)
			return !cited || w.role == signIn || w.role == query
		})
		if len(matched) > 0 {
			groups = append(groups, matched)
		}
		for _, w := range matched {
			t.checked[w], w.name = true, strings.TrimPrefix(check.Name, "request.")
		}
	}
	if len(groups) == 0 {
		t.nameChecks(t.tasks())
		for _, w := range t.tasks() {
			groups = append(groups, []*write{w})
		}
		return groups
	}
	for _, w := range t.writes {
		if t.checked[w] {
			w.role = task
		} else if w.role == task {
			w.role = background
		}
	}
	return groups
}

func (t *trial) spoilWrite(writes []*write) {
	w := writes[len(writes)-1]
	line := w.Request.Method + " " + webtext.Unescape(w.URL.Path)
	fix := func(lines string) []string { return t.within(w, lines) }
	each := func(change func(*spoiled, *write)) func(*spoiled) {
		return func(c *spoiled) {
			for _, w := range writes {
				change(c, w)
			}
		}
	}
	t.try("dropped", line+" is never sent", fix(fmt.Sprint("count = ", len(writes))), each((*spoiled).drop))
	t.try("repeated", line+" is sent once more", fix(fmt.Sprint("count = ", len(writes))), func(c *spoiled) {
		c.insert(c.place(w.Ended), accounts(w.Exchange)...)
	})
	t.try("server-error", line+" is answered 500", fix(fmt.Sprint("status = ", w.Status())), each((*spoiled).fail))
	if _, key := t.redirected(w); key != "" {
		t.try("wrong-record", line+" goes to another record", fix(key), each(func(c *spoiled, w *write) {
			other, _ := t.redirected(w)
			c.drop(w)
			c.insert(c.place(w.Sent), accounts(other)...)
		}))
		fixes := append(fix(key), t.table("writes", t.writesCheck()))
		t.try("stray", line+" goes to another record as well", fixes, func(c *spoiled) {
			other, _ := t.redirected(w)
			c.insert(c.place(w.Ended), accounts(other)...)
		})
	}
}

// redirected returns a write as it would be for another record, and the key that pins the right one.
// The key is empty if nothing in it names a record.
func (t *trial) redirected(w *write) (other *evidence.Exchange, key string) {
	other = &evidence.Exchange{Request: new(*w.Request), Upload: w.Upload, Response: w.Response, End: w.End}
	// Ids in the path are tried first, because they are more likely to name the record than ids in the body.
	ids := t.identifiers([]*write{w})
	inPath := func(id string) int {
		return btoi(slices.Contains(strings.Split(webtext.Unescape(w.URL.Path), "/"), id))
	}
	slices.SortStableFunc(ids, func(a, b string) int { return inPath(a) - inPath(b) })
	for _, id := range slices.Backward(ids) {
		words := wordOrEscape.FindAllString(id, -1)
		if words == nil || !w.mentions(id) || t.repeatable(id, id, w.Sent) == "" {
			continue
		}
		last := words[len(words)-1]
		change := func(text []byte) []byte { return replaceWord(text, last, "9"+last) }
		other.Request.URL = w.URL.Origin + string(change([]byte(w.URL.Target())))
		if data, missing := w.RequestBody().Load(t.bodies); missing == "" && w.Request.HasBody {
			other.Upload = evidence.NewBody(change(data), w.Upload.Type)
		}
		if i := slices.IndexFunc(w.fields, func(f field) bool { return f.text == id && f.names() }); i >= 0 && inPath(id) == 0 {
			matcher := w.fields[i].literal()
			if c := t.generated(id, w.Sent); c != nil {
				matcher = `"` + c.reference() + `"`
			}
			return other, w.fields[i].must(matcher)
		}
		return other, t.requestKeys(w)[0]
	}
	return other, ""
}

func (t *trial) try(kind, description string, fixes []string, spoil func(*spoiled)) {
	c := newSpoiled(t.history)
	spoil(c)
	result := policy.Judge(t.edited, evidence.Join(c.records), evidence.Layers{c.bodies, t.bodies})
	s := Spoiling{Kind: kind, Description: description, Verdict: result.Verdict}
	if unmet := result.FirstUnmet(); unmet != nil {
		s.CaughtBy = unmet.Name
	} else if result.Verdict == policy.Verified {
		s.Fixes = fixes
	}
	t.results = append(t.results, s)
}
