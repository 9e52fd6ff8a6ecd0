package receipts

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"

	"onlooker/policy"
)

// Fault is the way in which a receipt is unsound.
type Fault string

// The faults of a receipt.
const (
	Malformed    Fault = "malformed"
	Tampered     Fault = "tampered"
	Untrusted    Fault = "untrusted"
	Contradicted Fault = "contradicted" // its records do not give what it claims, whoever signed it
)

// Error says why a receipt is unsound.
type Error struct {
	Fault  Fault
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("the receipt is %s: %s", e.Fault, e.Reason) }

func unsound(fault Fault, format string, arguments ...any) error {
	return &Error{fault, fmt.Sprintf(format, arguments...)}
}

// CheckFile checks a receipt or a bundle. An error that is not an *Error means that the file could not be read.
func CheckFile(path string, trust ...string) (*Receipt, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	magic := make([]byte, len(zipMagic))
	if _, err := file.ReadAt(magic, 0); err == nil && string(magic) == zipMagic {
		return checkBundle(file, info.Size(), trust)
	} else if info.Size() > MaxSize {
		return nil, unsound(Malformed, "it is larger than the limit of 1 GiB")
	}
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(file, MaxSize+1)); err != nil {
		return nil, err
	}
	return Check(data.Bytes(), trust...)
}

// Check tests a receipt's signature, its hash chain and digests, and that its records give its verdict.
// With no key IDs to trust, any signer passes. Every error is an *Error.
func Check(data []byte, trust ...string) (*Receipt, error) {
	payload, signer, err := open(data, trust)
	if err != nil {
		return nil, err
	}
	// This decoder matches names exactly and refuses a repeated one. A lenient decoder would let a payload
	// hold two verdicts, and show one to onlooker and the other to another program.
	var s statement
	if err := json.Unmarshal(payload, &s); err != nil || s.Type != statementType {
		return nil, unsound(Malformed, "its payload is not an in-toto statement of onlooker's")
	}
	claimed := s.Predicate
	if s.PredicateType != predicateType || claimed.Versions.Judge != policy.JudgeVersion {
		return nil, unsound(Malformed,
			"its predicate is %.80q, judged by version %d, which this onlooker does not know; upgrade it",
			s.PredicateType, claimed.Versions.Judge)
	}
	stretch, bodies, err := unpack(claimed)
	if err != nil {
		return nil, err
	}
	if !s.names(stretch) {
		return nil, unsound(Tampered, "its records are not the ones that it names")
	}
	// The judge takes a missing body as unknown, so leaving one out cannot make a check pass.
	r, err := judge(stretch, bodies, claimed.Versions.Onlooker)
	if err != nil {
		return nil, unsound(Tampered, "%v", err)
	}
	if err := compare(claimed, r); err != nil {
		return nil, err
	}
	r.Signer, r.Bodies = signer, bodies
	return r, nil
}

// compare tests what a receipt claims against what its records give. It does not compare wording, which
// may change between releases. That is safe because only the new judgement's words are ever shown.
func compare(claimed predicate, r *Receipt) error {
	if claimed.Verdict != r.Result.Verdict || claimed.Cause != r.Result.Cause {
		return unsound(Contradicted, "it claims %.20q, and its records give %q", claimed.Verdict, r.Result.Verdict)
	}
	sameCheck := func(a, b policy.Check) bool { return a.Name == b.Name && a.Verdict == b.Verdict && a.Cause == b.Cause }
	sameWeakness := func(a, b policy.Weakness) bool { return a.Name == b.Name && a.Accepted == b.Accepted }
	sameChecks := slices.EqualFunc(claimed.Checks, r.Result.Checks, sameCheck)
	sameWeaknesses := slices.EqualFunc(claimed.Weaknesses, r.Result.Weaknesses, sameWeakness)
	sameCounts := len(claimed.Gaps) == len(r.Result.Gaps) && claimed.Exchanges == r.Result.Exchanges
	if !sameChecks || !sameWeaknesses || !sameCounts {
		return unsound(Contradicted, "its checks, weaknesses or gaps are not those that its records give")
	}
	if claimed.Policy != r.Facts.Policy || claimed.PolicyDigest != r.Facts.PolicyDigest {
		return unsound(Tampered, "its policy is not the one that was pinned")
	}
	facts := claimed.Facts
	if last := len(facts.Attempts) - 1; last >= 0 {
		facts.Attempts[last].Reason = r.Result.Reason
	}
	sameSession := claimed.Session == r.Result.Session && claimed.Task == r.Result.Task
	samePinning := claimed.Pinned == r.Result.Pinned && claimed.PolicyFrom == r.Result.PolicyFrom
	if !sameSession || !samePinning || !reflect.DeepEqual(facts, r.Facts) {
		return unsound(Contradicted, "what it says of the session is not what its records say")
	}
	return nil
}
