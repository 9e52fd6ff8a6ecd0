package e2e

import (
	"os"
	"strings"
	"testing"

	"onlooker/internal/journal"
	"onlooker/internal/testkit"
	"onlooker/policy"
	"onlooker/receipts"
)

// The files in testdata/v2 are what judge 2 wrote in real sessions. They have what version 1 lacked: a survey,
// a fault, routes, and readbacks of a table, a form, a POST and a command. NEVER REGENERATE OR EDIT THEM.
const (
	secondDir     = "testdata/v2/"
	secondRecords = 80
	secondChecks  = `request.save readback.table readback.form readback.query readback.command readback.rendered writes errors`
)

func TestSecondFrozenReceiptsKeepTheirVerdicts(t *testing.T) {
	good, err := receipts.CheckFile(secondDir + "verified.json")
	testkit.Must(t, err)
	verified := "verified(), 0 gaps: " + strings.Join(strings.Fields(secondChecks), "=verified ") + "=verified"
	coverageEqual(t, "the good run", verified, frozenSummary(good.Result))
	coverageEqual(t, "its changes", 6, len(good.Result.Changes))

	lost, err := receipts.CheckFile(secondDir + "lost-write.json")
	testkit.Must(t, err)
	coverageEqual(t, "the lost write", "failed(mismatch), 0 gaps: request.save=failed readback.table=failed readback.form=failed "+
		"readback.query=failed readback.command=verified readback.rendered=failed writes=verified errors=verified", frozenSummary(lost.Result))
	coverageEqual(t, "its fault fired", true, lost.Result.Fault.Fired)
}

func TestSecondFrozenJournalAndPolicyOpen(t *testing.T) {
	stretch, err := journal.NewReader(secondDir+"history").Read(1, 0)
	testkit.Must(t, err)
	coverageEqual(t, "records", secondRecords, len(stretch.Records))

	text, err := os.ReadFile(secondDir + "order.toml")
	testkit.Must(t, err)
	_, err = policy.Parse("order.toml", text, policy.Options{})
	testkit.Must(t, err)
}
