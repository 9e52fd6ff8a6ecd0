package report

import (
	"encoding/xml"
	"testing"

	"onlooker/policy"
	"onlooker/receipts"
)

func TestJUnitIsGreenOnlyWhenVerified(t *testing.T) {
	checks := func(verdicts ...policy.Verdict) (all []policy.Check) {
		const text = hostile + "]]></failure>&\x00\ufffe\xff"
		for _, verdict := range verdicts {
			all = append(all, policy.Check{Name: text, Verdict: verdict, Expected: text, Observed: text, Hint: text})
		}
		return all
	}
	type counts struct{ tests, failures, errors int }
	for name, test := range map[string]struct {
		result policy.Result
		want   counts
	}{
		"verified":              {policy.Result{Verdict: policy.Verified, Checks: checks(policy.Verified)}, counts{1, 0, 0}},
		"failed":                {policy.Result{Verdict: policy.Failed, Checks: checks(policy.Verified, policy.Failed, policy.Inconclusive)}, counts{3, 1, 1}},
		"an inconclusive check": {policy.Result{Verdict: policy.Inconclusive, Checks: checks(policy.Inconclusive)}, counts{1, 0, 1}},
		"only a weakness":       {policy.Result{Verdict: policy.Inconclusive, Checks: checks(policy.Verified)}, counts{2, 0, 1}},
		"no policy":             {policy.Result{Verdict: policy.Inconclusive}, counts{1, 0, 1}},
	} {
		var read struct {
			Tests    int `xml:"tests,attr"`
			Failures int `xml:"failures,attr"`
			Errors   int `xml:"errors,attr"`
			Cases    []struct {
				Failures []string `xml:"failure"`
				Errors   []string `xml:"error"`
			} `xml:"testsuite>testcase"`
		}
		if err := xml.Unmarshal([]byte(JUnit(&receipts.Receipt{Result: &test.result, Facts: receipts.Facts{Claim: hostile}})), &read); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		found := counts{tests: len(read.Cases)}
		for _, c := range read.Cases {
			found.failures, found.errors = found.failures+len(c.Failures), found.errors+len(c.Errors)
		}
		if stated := (counts{read.Tests, read.Failures, read.Errors}); stated != test.want || found != test.want {
			t.Errorf("%s: want %+v; it states %+v and holds %+v", name, test.want, stated, found)
		}
	}
}
