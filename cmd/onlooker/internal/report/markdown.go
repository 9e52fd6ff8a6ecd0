package report

import (
	"fmt"
	"regexp"
	"strings"

	"onlooker/policy"
	"onlooker/receipts"
)

var backticks = regexp.MustCompile("`+")

// code puts recorded text in a code span, where Markdown gives it no meaning: not even as a link.
func code(text string) string {
	if text == "" {
		return ""
	}
	fence := "`"
	for _, run := range backticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
	}
	text = Plain(text)
	if fence != "`" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// cell also escapes what would end a table's cell.
func cell(text string) string { return strings.ReplaceAll(code(text), "|", `\|`) }

// Markdown writes a receipt for a pull request or a job's summary.
func Markdown(r *receipts.Receipt) string {
	var out strings.Builder
	result := r.Result
	fmt.Fprintf(&out, "## %s %s %s\n\n", marks[result.Verdict], Headline(r), code(result.Task))
	if r.Superseded != nil {
		fmt.Fprintf(&out, "%s\n\n", code(r.Superseded.Reason))
	}
	if len(result.Checks) > 0 {
		fmt.Fprintf(&out, "%s.\n\n| | Check | Expected | Observed | Records |\n|---|---|---|---|---|\n", Tally(result))
	}
	for _, check := range result.Checks {
		expected := strings.TrimSpace(check.Key + " " + check.Expected)
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s |\n",
			marks[check.Verdict], cell(check.Name), cell(expected), cell(check.Observed), cell(cite(check.Evidence)))
	}
	out.WriteString("\n")
	item := func(kind, text string) {
		if text != "" {
			fmt.Fprintf(&out, "- **%s** %s\n", kind, code(text))
		}
	}
	for _, check := range result.Checks {
		if check.Verdict != policy.Verified && check.Hint != "" {
			item("Next", check.Name+": "+check.Hint)
		}
	}
	for _, w := range result.Weaknesses {
		kind := "Weakness"
		if w.Accepted {
			kind = "Accepted"
		}
		item(kind, w.Name+": "+w.Reason)
	}
	if result.Fault != nil {
		item("Fault", result.Fault.Text)
	}
	for _, gap := range result.Gaps {
		item("Gap", describeGap(gap))
	}
	for _, finding := range result.Findings {
		item("Finding", finding.Text)
	}
	markdownChanges(&out, result)
	out.WriteString("\n| Session | |\n|---|---|\n")
	for _, f := range Facts(r) {
		fmt.Fprintf(&out, "| %s | %s |\n", f.Name, cell(f.Value))
	}
	return strings.ReplaceAll(out.String(), "\n\n\n", "\n\n")
}
