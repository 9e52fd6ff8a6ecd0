package main

import (
	"fmt"
	"slices"
	"strings"

	"onlooker/cmd/onlooker/internal/report"
	"onlooker/policy"
)

// describeLesson says what changed, how the policy stood up, and what is left to do.
func describeLesson(style report.Style, l *learned, run *policy.Result) string {
	var out strings.Builder
	heading, verdict, file := "LEARNED", policy.Verified, l.File
	switch {
	case len(l.Shortfalls) > 0 && l.Written:
		heading, verdict = "INCOMPLETE", policy.Inconclusive
	case len(l.Shortfalls) > 0:
		heading, verdict = "NOT LEARNED", policy.Failed
	}
	if !l.Written {
		file += " was not written"
	}
	fmt.Fprintf(&out, "%s  %s\n", style.Verdict(verdict, heading), report.Plain(file))
	shown := *run
	if len(l.Shown) > 0 {
		isLeftOut := func(change policy.Change) bool { return !slices.Contains(l.Shown, change.URL) }
		shown.Changes = slices.DeleteFunc(slices.Clone(run.Changes), isLeftOut)
	}
	if changes := style.Changes(&shown); changes != "" {
		out.WriteString("\n" + changes)
	}
	if others := len(run.Changes) - len(shown.Changes); others > 0 {
		more := fmt.Sprintf("and %d more that the policy leaves out, which --json lists", others)
		out.WriteString("  " + style.Faint(more) + "\n")
	}
	if len(l.Trials) > 0 {
		out.WriteString("\n")
	}
	for _, trial := range l.Trials {
		mark, judged := style.Verdict(policy.Verified, "✓"), string(trial.Verdict)
		if !trial.Passed() {
			mark = style.Verdict(policy.Failed, "✗")
		}
		if trial.Check != "" {
			judged += ": " + trial.Check
		}
		fmt.Fprintf(&out, "  %s %-35s %s\n", mark, trial.Run, style.Faint(report.Plain(judged)))
	}
	for _, paragraph := range append(l.Notes, l.Shortfalls...) {
		out.WriteString("\n" + style.Paragraph(paragraph) + "\n")
	}
	return out.String()
}
