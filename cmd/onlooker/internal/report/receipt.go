package report

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"onlooker/policy"
	"onlooker/receipts"
)

// Fact is one labelled line about a session.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Facts lists what a receipt says of its session, leaving out what it does not know.
func Facts(r *receipts.Receipt) []Fact {
	f := r.Facts
	pinned := "pinned before the work"
	if !r.Result.Pinned {
		pinned = "given after the work"
	}
	if text := policySources[r.Result.PolicyFrom]; text != "" {
		pinned += "; " + text
	}
	facts := []Fact{
		{"session", r.Result.Session},
		{"when", fmt.Sprintf("%s, for %s", f.Started.Format("2006-01-02 15:04:05 MST"), f.Ended.Sub(f.Started).Round(100*time.Millisecond))},
		{"stopped", f.StopReason},
		{"command", Shell(f.Command...)},
		{"claim", f.Claim},
		{"variables", assignments(f.Vars)},
		{"labels", assignments(f.Labels)},
		{"browser", strings.Join(strings.Fields(f.Versions.Browser+" "+f.Viewport+" "+f.Locale), ", ")},
		{"history", counted(len(r.Stretch.Records), "record") + ", " + counted(r.Result.Exchanges, "request")},
	}
	if f.Policy != "" {
		facts = append(facts, Fact{"policy", fmt.Sprintf("%s, sha256 %.12s, %s", r.Result.PolicyName, f.PolicyDigest, pinned)})
	}
	for i, attempt := range f.Attempts {
		if len(f.Attempts) > 1 {
			facts = append(facts, Fact{"attempt " + strconv.Itoa(i+1), describeAttempt(attempt)})
		}
	}
	facts = append(facts, Fact{"made by", fmt.Sprintf("onlooker %s on %s, judge %d", f.Versions.Onlooker, f.Platform, f.Versions.Judge)}, Fact{"signed by", r.Signer})
	return slices.DeleteFunc(facts, func(f Fact) bool { return f.Value == "" })
}

func describeAttempt(attempt receipts.Attempt) string {
	text := attempt.Verdict + ": " + attempt.Reason
	if attempt.Claim != "" {
		text += fmt.Sprintf(" The agent said %.120q.", attempt.Claim)
	}
	if attempt.SentBack != "" {
		text += " It was sent back to " + attempt.SentBack + "."
	}
	return text
}

func assignments(values map[string]string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, name+"="+values[name])
	}
	return strings.Join(parts, ", ")
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Shell writes words so that a POSIX shell reads them back as they are.
func Shell(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Facts writes labelled lines.
func (s Style) Facts(facts ...Fact) string {
	width := 0
	for _, f := range facts {
		width = max(width, length(f.Name))
	}
	var out strings.Builder
	for _, f := range facts {
		out.WriteString(s.Faint(pad(f.Name, width+2)) + Plain(f.Value) + "\n")
	}
	return out.String()
}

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
	if text = Plain(text); fence != "`" {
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
	fmt.Fprintf(&out, "## %s %s %s\n\n", marks[result.Verdict], headline(result), code(result.Task))
	if len(result.Checks) > 0 {
		fmt.Fprintf(&out, "%s.\n\n| | Check | Expected | Observed | Records |\n|---|---|---|---|---|\n", Tally(result))
	}
	for _, check := range result.Checks {
		expected := strings.TrimSpace(check.Key + " " + check.Expected)
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s |\n", marks[check.Verdict], cell(check.Name), cell(expected), cell(check.Observed), cell(cite(check.Evidence)))
	}
	out.WriteString("\n")
	item := func(kind, text string) {
		if text != "" {
			fmt.Fprintf(&out, "- **%s** %s\n", kind, code(text))
		}
	}
	for _, check := range result.Checks {
		if check.Verdict != policy.Verified {
			item("Next", strings.TrimSuffix(check.Name+": "+check.Hint, check.Name+": "))
		}
	}
	for _, w := range result.Weaknesses {
		item(map[bool]string{true: "Accepted", false: "Weakness"}[w.Accepted], w.Name+": "+w.Reason)
	}
	for _, gap := range result.Gaps {
		item("Gap", describeGap(gap))
	}
	for _, finding := range result.Findings {
		item("Finding", finding.Text)
	}
	out.WriteString("\n| Session | |\n|---|---|\n")
	for _, f := range Facts(r) {
		fmt.Fprintf(&out, "| %s | %s |\n", f.Name, cell(f.Value))
	}
	return strings.ReplaceAll(out.String(), "\n\n\n", "\n\n")
}
