package receipts

import (
	"os"
	"strings"
	"testing"

	"onlooker/policy"
)

// testdata/judge-1/README.md says what happened in each.
const (
	hiddenInBatch = "testdata/judge-1/home/receipts/20261229-779a7c75.json"
	countedTwice  = "testdata/judge-1/home/receipts/20261229-e779e651.json"
	stillVerified = "testdata/judge-1/home/receipts/20261229-818bc11f.json"
)

func TestReceiptsOfJudge1(t *testing.T) {
	for path, want := range map[string]struct{ claimed, now, result policy.Verdict }{
		hiddenInBatch:                {policy.Verified, policy.Failed, policy.Failed},
		"testdata/judge-1/batch.zip": {policy.Verified, policy.Failed, policy.Failed},
		countedTwice:                 {policy.Failed, policy.Verified, policy.Inconclusive},
		stillVerified:                {result: policy.Verified},
	} {
		r := must[*Receipt](t)(CheckFile(path))
		last := r.Facts.Attempts[len(r.Facts.Attempts)-1]
		if r.Result.Verdict != want.result || last.Verdict != string(want.result) || r.Facts.Versions.Judge != 1 {
			t.Errorf("%s: got %+v and %+v", path, r.Result, r.Facts)
		}
		got := r.Superseded
		switch {
		case got == nil && want.claimed == "":
		case got == nil || got.Claimed != want.claimed || got.Now != want.now || got.Judge != 1:
			t.Errorf("%s: superseded is %+v, want %+v", path, got, want)
		}
	}
}

func TestAReceiptOfJudge1IsHeldToItsFactsAndNotToItsReasoning(t *testing.T) {
	file, key := must[[]byte](t)(os.ReadFile(stillVerified)), newKey(t)
	for name, c := range map[string]struct {
		change func(*predicate)
		fault  Fault
	}{
		"a check":           {change: func(p *predicate) { p.Checks[0].Verdict = policy.Failed }},
		"a weakness":        {change: func(p *predicate) { p.Weaknesses = []policy.Weakness{{Name: "mocked"}} }},
		"the gaps":          {change: func(p *predicate) { p.Gaps = nil }},
		"the cause":         {change: func(p *predicate) { p.Cause, p.Attempts[0].Cause = policy.CauseGap, "gap" }},
		"the verdict alone": {func(p *predicate) { p.Verdict = policy.Failed }, Contradicted},
		"no verdict":        {func(p *predicate) { p.Verdict, p.Attempts[0].Verdict = "fine", "fine" }, Malformed},
		"the attempts":      {func(p *predicate) { p.Attempts = nil }, Contradicted},
		"a label":           {func(p *predicate) { p.Labels["model"] = "another" }, Contradicted},
		"the task":          {func(p *predicate) { p.Task = "another" }, Contradicted},
		"the requests":      {func(p *predicate) { p.Exchanges++ }, Contradicted},
		"the policy":        {func(p *predicate) { p.Policy += "#" }, Tampered},
		"the chain":         {func(p *predicate) { p.Records.After.Hash = strings.Repeat("0", 64) }, Tampered},
		"version 0":         {func(p *predicate) { p.Versions.Judge = 0 }, Malformed},
		"version -1":        {func(p *predicate) { p.Versions.Judge = -1 }, Malformed},
	} {
		r, err := Check(resign(t, file, key, func(s *statement) { c.change(&s.Predicate) }))
		if c.fault != "" {
			expectFault(t, name, err, c.fault)
		} else if err != nil || r.Superseded != nil {
			t.Errorf("%s: got %v, %v", name, r, err)
		}
	}
}

func TestOnlyAnEarlierJudgeIsSuperseded(t *testing.T) {
	file := must[[]byte](t)(os.ReadFile(hiddenInBatch))
	asVersion := func(version int) error {
		_, err := Check(resign(t, file, newKey(t), func(s *statement) { s.Predicate.Versions.Judge = version }))
		return err
	}
	expectFault(t, "today's judge", asVersion(policy.JudgeVersion), Contradicted)
	if err := asVersion(policy.JudgeVersion + 1); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a later judge: %v", err)
	}
}
