// Package draft makes a policy from one good run, with no model.
//
// [Learn] takes a run that was surveyed, and writes a policy about its result. [Policy] does what it can with a plain
// recording or a HAR file. [AddRoute] adds a second good run to a policy. All three work in the same steps:
//
//  1. call.go and messages.go take the traffic apart, and inputs.go finds what the agent entered.
//  2. steps.go finds which call each change came with, and roles.go which calls were the task's.
//  3. showing.go turns the changes into readbacks, and effects.go finds the writes that those see all of.
//  4. requests.go and allowances.go pin the other writes. varies.go has the only reasons to leave a value out.
//  5. proof.go judges the good run by the policy, and the same run with nothing done.
//
// Whatever is not shown to vary, to be harmless or to be read back is pinned. So a mistake here refuses a good run,
// and does not verify a bad one.
package draft

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"onlooker/internal/facts"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

// Policy drafts a policy that a repeat of a recorded run should satisfy.
func Policy(recording Recording) (string, error) {
	r, err := study(recording)
	if err != nil {
		return "", err
	}
	p := r.plan(nil, names{})
	if r.survey != nil {
		p, _ = r.provenPlan()
	}
	text := p.text("Drafted from one good run. Read it, then see what it misses with onlooker policy test.")
	_, err = parseDraft(text)
	return text, err
}

func parseDraft(text string) (*policy.Policy, error) {
	p, err := policy.Parse("the draft", []byte(text), policy.Options{})
	if err != nil {
		return nil, fmt.Errorf("no valid policy could be made from this run; write one by hand. The fault was:\n%w", err)
	}
	return p, nil
}

// plan is a policy before it is written out.
type plan struct {
	*run
	shown  *showing
	duties []*duty
	// requests are the checks of the duties, in the same order. others are the checks of messages, pages and files.
	requests, others []table
	allowed          []table
	ignored          []string
}

// plan works out every check. taken are the names that it must not use.
func (r *run) plan(rigours map[*facts.Source]rigour, taken names) *plan {
	r.names = maps.Clone(taken)
	r.findVariables()
	r.began = r.taskBegan()
	r.noteWhatWasSent()
	r.entered = r.enteredValues()
	p := &plan{run: r, shown: r.show(rigours)}
	p.duties = r.findDuties(p.shown)
	for _, d := range p.duties {
		p.requests = append(p.requests, r.requestCheck(d))
	}
	p.others = slices.Concat(r.otherRecordsCheck(p.duties), r.messageChecks(p.shown.seesAllOfResult()), r.downloadChecks())
	if !r.hasTask() {
		p.others = append(r.lookingChecks(), p.others...)
	}
	p.allowed, p.ignored = r.allowances(p.duties, p.shown), r.ignoredErrors(p.duties)
	p.addCaptures()
	return p
}

// referencesIn returns the names of the variables that some text uses.
func referencesIn(text string) map[string]bool {
	used := map[string]bool{}
	for _, after := range strings.Split(strings.ReplaceAll(text, "$${", ""), "${")[1:] {
		name, _, _ := strings.Cut(after, "}")
		used[name] = true
	}
	return used
}

// addCaptures gives each request the captures that some check uses.
func (p *plan) addCaptures() {
	used := referencesIn(p.checks())
	for i, d := range p.duties {
		for _, c := range d.calls {
			for _, capture := range c.captures {
				if used[capture.variable.name] {
					p.requests[i].lines = append(p.requests[i].lines, capture.line())
				}
			}
		}
	}
}

func (p *plan) text(heading string) string {
	checks := p.checks()
	lines := []string{"task = " + p.goal()}
	var origins, vars []string
	for i, origin := range p.origins {
		origins, vars = append(origins, `"${`+originName(i)+`}"`), append(vars, originName(i)+" = "+policy.Quote(origin))
	}
	if len(origins) == 1 {
		lines = append(lines, "origin = "+origins[0])
	} else {
		lines = append(lines, list("origin", origins))
	}
	lines = append(lines, p.weaknesses()...)
	if reads := p.readEntries(); len(reads) > 0 {
		lines = append(lines, list("reads", reads))
	}
	settings := strings.Join(lines, "\n") + "\n"
	vars = append(vars, p.declarations(settings+checks)...)
	return comment(heading) + settings + "\n" + table{name: "vars", lines: vars}.String() + checks
}

// declarations are the lines of [vars] that some text needs.
func (p *plan) declarations(text string) (lines []string) {
	used := referencesIn(text)
	for _, v := range p.vars.declared {
		if used[v.name] {
			lines = append(lines, v.name+" = "+policy.Quote(v.value))
		}
	}
	return lines
}

// weaknesses are accepted only for a HAR file, which has them whatever the policy says.
func (p *plan) weaknesses() []string {
	switch {
	case !p.isLive():
		return []string{`accept = ["no-readback", "no-proxy"]   # a HAR file has both; remove this for live runs`}
	case p.hasTask() && !p.shown.hasResult():
		return []string{`# accept = ["no-readback"]`}
	}
	return nil
}

// goal puts the task in words, as far as a recording shows it.
func (p *plan) goal() string {
	var values []string
	for _, v := range p.vars.declared {
		const longest = 60
		fitsTitle := len(v.value) <= longest && !strings.Contains(v.value, "\n")
		if !v.isID && !v.signsIn && fitsTitle {
			values = append(values, `\"`+v.reference()+`\"`)
		}
	}
	const mostValues = 3
	switch {
	case len(values) > 0:
		return `"Save ` + strings.Join(values[:min(len(values), mostValues)], ", ") + `"`
	case len(p.duties) > 0:
		return last(p.duties).exact.match
	}
	return `"Look at ` + inString(webtext.ParseURL(p.origins[0]).Host) + `"`
}

const noReadback = `
# No read showed what was written, so nothing here proves that it was stored. Add a readback such as this one.
# [readback.record]
# get = "/the/record"
# text = "what it must show"
`

// checks is all of the policy below [vars].
func (p *plan) checks() string {
	var out strings.Builder
	if p.hasTask() && !p.shown.hasResult() {
		out.WriteString(noReadback)
	}
	results := where(p.shown.readbacks, func(rb readback) bool { return rb.showsResult })
	for _, rb := range results {
		if p.isLive() {
			out.WriteString("\n" + rb.String())
		} else {
			rb.comment = ""
			out.WriteString("\n# A HAR file cannot be read back. For live runs, turn this on.\n" + commentedOut(rb.String()))
		}
	}
	out.WriteString(joinTables(slices.Concat(p.requests, p.others)))
	for _, rb := range p.shown.readbacks {
		if !rb.showsResult {
			out.WriteString("\n" + rb.String())
		}
	}
	if p.shown.leftOut > 0 {
		fmt.Fprintf(&out, "\n# Unchanged reads that are further from the task, and left out: %d.\n", p.shown.leftOut)
	}
	writes := table{name: "writes", comment: "Nothing else is written."}
	if len(p.allowed) > 0 {
		writes.comment = "Nothing else is written, but for what follows."
	}
	out.WriteString(joinTables(append([]table{writes}, p.allowed...)))
	if !p.canSeeErrors() {
		return out.String() + "\n# This recording has no console. For live runs, add [errors].\n"
	}
	errors := table{name: "errors", lines: []string{list("ignore", p.ignored)}}
	errors.comment = "Nothing goes wrong, but for requests that the server refuses and what the good run showed too."
	return out.String() + "\n" + errors.String()
}
