package report

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"onlooker/internal/evidence"
	"onlooker/policy"
	"onlooker/receipts"
)

func TestResult(t *testing.T) {
	unseen := func(name string) policy.Check {
		return policy.Check{Name: name, Verdict: policy.Inconclusive, Cause: policy.CauseGap, Line: 3, Observed: "nothing", Hint: "Use the watched browser."}
	}
	for name, test := range map[string]struct {
		result policy.Result
		want   string
	}{
		"a failure shows its line, both values and what to do": {policy.Result{Task: "Ship order 12", Verdict: policy.Failed, PolicyName: "ship.toml", Checks: []policy.Check{
			{Name: "request.ship", Verdict: policy.Verified, Observed: "POST /ship → 200, once", Evidence: []uint64{8}},
			{Name: "readback.order", Verdict: policy.Failed, Line: 9, About: "GET /orders/12", Key: "json.state", Expected: `"shipped"`, Observed: `"open"`,
				Note: "2 reads in 1 s", Hint: "Look at the order.", Evidence: []uint64{15}},
		}}, `FAILED  Ship order 12                                     1 of 2 checks hold

  ✓ request.ship     POST /ship → 200, once                             #8
  ✗ readback.order   ship.toml:9                                        #15
      GET /orders/12   json.state
      expected  "shipped"
      observed  "open"   2 reads in 1 s
      Look at the order.
`},
		"advice is given once, and flags have no line": {policy.Result{Session: "s1", Verdict: policy.Inconclusive, PolicyName: "--expect",
			Checks: []policy.Check{unseen("writes"), unseen("errors")}}, `INCONCLUSIVE  s1                                          0 of 2 checks hold

  ? writes           --expect   gap
      observed  nothing
      Use the watched browser.
  ? errors           --expect   gap
      observed  nothing
`},
		"with no policy there is no verdict": {policy.Result{Session: "s1", Verdict: policy.Inconclusive, Exchanges: 1},
			"RECORDED  s1                                            1 request, no policy\n"},
	} {
		if difference := cmp.Diff(test.want, Style{}.Result(&test.result)); difference != "" {
			t.Errorf("%s (-want +got):\n%s", name, difference)
		}
	}
}

// hostile is what a page might say to move a cursor, forge a line or get markup into a pull request.
const hostile = "\x1b[2J\r\a\u009b\u202e\nFORGED | `a` ``` <img src=x> [link](x) @all"

func hostileReceipt() *receipts.Receipt {
	const h = hostile
	check := policy.Check{Name: h, Verdict: policy.Failed, About: h, Key: h, Expected: h, Observed: h, Note: h, Hint: h, Related: []policy.Citation{{Text: h}}}
	return &receipts.Receipt{
		Result: &policy.Result{Session: h, Task: h, Verdict: policy.Failed, PolicyName: h,
			Checks:     []policy.Check{check, {Name: h, Verdict: policy.Verified, Observed: h}},
			Weaknesses: []policy.Weakness{{Name: h, Reason: h, Accepted: true}}, Gaps: []policy.Gap{{Reason: h}}, Findings: []policy.Finding{{Text: h}}},
		Facts: receipts.Facts{Policy: h, Claim: h, StopReason: h, Command: []string{h}, Labels: map[string]string{h: h}, Locale: h},
	}
}

func TestRecordedTextCannotControlATerminal(t *testing.T) {
	r := hostileReceipt()
	for _, style := range []Style{{}, {Width: 60}} {
		for name, text := range map[string]string{
			"result":   style.Result(r.Result),
			"checks":   strings.Join(style.Checks(r.Result), "\n"),
			"facts":    style.Facts(Facts(r)...),
			"entry":    style.Entry(Entry{Kind: evidence.KindConsole, Text: hostile}),
			"request":  style.Entry(Entry{Kind: evidence.KindRequest, Text: hostile + " → " + hostile}),
			"markdown": Markdown(r),
		} {
			if strings.ContainsAny(text, "\x1b\r\a\u009b\u202e") || strings.Contains(text, "\nFORGED") || !strings.Contains(text, `\x1b[2J`) {
				t.Errorf("%s at width %d: %q", name, style.Width, text)
			}
		}
	}
}

func TestRecordedMarkupStaysInCodeSpans(t *testing.T) {
	// Four backticks are the shortest fence that the hostile text cannot close.
	spans := regexp.MustCompile("```` .*? ````")
	for line := range strings.Lines(Markdown(hostileReceipt())) {
		if outside := spans.ReplaceAllString(line, ""); strings.ContainsAny(outside, "<[@") {
			t.Errorf("markup outside a code span: %s", line)
		}
		if strings.HasPrefix(line, "|") && strings.Contains(line, "FORGED |") {
			t.Errorf("recorded text ends a cell: %s", line)
		}
	}
}

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	words := []string{"plain", "", "two words", "it's", `$HOME "*" \`, "~", "a\nb"}
	got, err := exec.Command("sh", "-c", "printf '%s|' "+Shell(words...)).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(got) != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestFold(t *testing.T) {
	poll := Entry{Kind: evidence.KindRequest, Text: "poll", URL: "/a%20b"}
	boom := Entry{Kind: evidence.KindConsole, Text: "boom", Failed: true}
	update := Entry{Kind: evidence.KindRequest, Text: "update", Route: evidence.RouteHousekeeping}
	for name, test := range map[string]struct {
		filter Filter
		want   string
	}{
		"repeats fold and failures never do":    {Filter{}, "poll×2 boom boom poll"},
		"a hidden failure still breaks a fold":  {Filter{Kinds: []evidence.Kind{evidence.KindRequest}}, "poll×2 poll"},
		"an address is also matched as decoded": {Filter{URL: "a b"}, "poll×2 poll"},
		"errors alone":                          {Filter{Errors: true}, "boom boom"},
		"housekeeping is shown when asked for":  {Filter{All: true}, "poll update poll boom boom poll"},
	} {
		var got []string
		for _, e := range Fold([]Entry{poll, update, poll, boom, boom, poll}, test.filter) {
			got = append(got, strings.TrimSuffix(fmt.Sprint(e.Text, "×", e.Count), "×0"))
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %v, want %s", name, got, test.want)
		}
	}
}

func TestANarrowTerminalKeepsARequestsOutcome(t *testing.T) {
	line := Style{Width: 70}.Entry(Entry{Kind: evidence.KindRequest, Text: "GET /" + strings.Repeat("long/", 30) + " → 500"})
	if length(line) > 70 || !strings.HasSuffix(line, "… → 500") {
		t.Errorf("got %q", line)
	}
}
