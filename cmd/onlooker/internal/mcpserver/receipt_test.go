package mcpserver

import (
	"strings"
	"testing"

	"onlooker/daemon"
	"onlooker/policy"
)

func TestASupersededReceiptGivesBothVerdicts(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	a.connect(daemon.Terms{})
	got := a.call("receipt_check", arguments{"receipt": "../../../../receipts/testdata/judge-1/batch.zip"})
	if got.Verdict != policy.Failed || got.Superseded.Claimed != policy.Verified {
		t.Errorf("got %+v", got)
	}
	for _, want := range []string{"SUPERSEDED", "as verified", "records failed", "request.delete"} {
		if !strings.Contains(got.text, want) {
			t.Errorf("%q is missing from:\n%s", want, got.text)
		}
	}
}
