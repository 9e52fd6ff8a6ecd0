package policy_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"onlooker/internal/evidence"
	"onlooker/policy"
)

// A corpus holds the records of this package's scenarios, each with the judgement that one version of
// the judge gave. A receipt is checked by judging its records again, so those judgements must not change
// while JudgeVersion stays the same. A corpus is made once, for a new version:
//
//	go test ./policy -freeze
var freezing = flag.Bool("freeze", false, "write the corpus of a new judge version from the scenarios that are run")

// frozenCase is one line of a corpus. The policy is among the bodies, where the session record points.
type frozenCase struct {
	Name    string           `json:"name"`
	Records string           `json:"records"`
	Bodies  evidence.BodyMap `json:"bodies"`
	Ruling  ruling           `json:"ruling"`
}

// ruling is a result without its wording, which may change at any time.
type ruling struct {
	Judgement  judgement `json:"judgement"`
	Checks     []string  `json:"checks"`
	Weaknesses []string  `json:"weaknesses"`
	Gaps       []string  `json:"gaps"`
}

func rulingOf(result *policy.Result) ruling {
	r := ruling{Judgement: judgementOf(result.Verdict, result.Cause)}
	for _, check := range result.Checks {
		r.Checks = append(r.Checks, fmt.Sprintf("%s: %s", check.Name, judgementOf(check.Verdict, check.Cause)))
	}
	for _, weakness := range result.Weaknesses {
		r.Weaknesses = append(r.Weaknesses, fmt.Sprintf("%s, accepted: %t", weakness.Name, weakness.Accepted))
	}
	for _, gap := range result.Gaps {
		r.Gaps = append(r.Gaps, fmt.Sprintf("%v of %q in tab %q, records %v", gap.Reach, gap.Origin, gap.Tab, gap.Evidence))
	}
	return r
}

func corpusPath(version int) string {
	return fmt.Sprintf("testdata/corpus/judge-%d.jsonl.zst", version)
}

func TestCorpusKeepsItsJudgements(t *testing.T) {
	if *freezing {
		return
	}
	for _, frozen := range readCorpus(t, policy.JudgeVersion) {
		if diff := cmp.Diff(frozen.Ruling, rulingOf(policy.Judge(frozen.open(t)))); diff != "" {
			t.Errorf("%s is judged differently, which needs a new JudgeVersion (-frozen +now):\n%s", frozen.Name, diff)
		}
	}
}

func (c frozenCase) open(t *testing.T) (*policy.Policy, *evidence.History, evidence.Bodies) {
	t.Helper()
	stretch, err := evidence.NewStretch(evidence.Chain{}, []byte(c.Records))
	if err != nil {
		t.Fatalf("%s: %v", c.Name, err)
	}
	history := evidence.Join(stretch.Records)
	pinned, err := policy.Pinned(history, c.Bodies)
	if err != nil {
		t.Fatalf("%s: %v", c.Name, err)
	}
	return pinned, history, c.Bodies
}

func readCorpus(t *testing.T, version int) []frozenCase {
	t.Helper()
	packed, err := os.ReadFile(corpusPath(version))
	if err != nil {
		t.Fatalf("%v; a new judge version gets its corpus from go test ./policy -freeze", err)
	}
	lines, err := zstd.DecodeTo(nil, packed)
	if err != nil {
		t.Fatal(err)
	}
	var cases []frozenCase
	for line := range bytes.Lines(lines) {
		var c frozenCase
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		t.Fatal("the corpus is empty")
	}
	return cases
}

// gathered has a line for each run that was judged under -freeze.
var gathered bytes.Buffer

// judged judges a run as it stands. Under -freeze it also keeps the run for the corpus.
func judged(t *testing.T, r *run) *policy.Result {
	t.Helper()
	result := r.Judge()
	if *freezing {
		stretch, bodies := r.Stretch()
		if err := json.NewEncoder(&gathered).Encode(frozenCase{t.Name(), string(stretch.Lines), bodies, rulingOf(result)}); err != nil {
			t.Fatal(err)
		}
	}
	return result
}

func TestMain(m *testing.M) {
	code := m.Run()
	if *freezing && code == 0 {
		if err := writeCorpus(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// writeCorpus refuses to replace one that exists.
func writeCorpus() error {
	file, err := os.OpenFile(corpusPath(policy.JudgeVersion), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.Write(zstd.EncodeTo(nil, gathered.Bytes()))
	return err
}
