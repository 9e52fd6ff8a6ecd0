package dashboard_test

import (
	"os"
	"testing"

	"onlooker/internal/testkit"
)

func TestSessionsOfAnEarlierJudge(t *testing.T) {
	home := testkit.HomeWith(t, testkit.Config("", "launch = false"))
	testkit.Must(t, os.CopyFS(home.State, os.DirFS("../../../../receipts/testdata/judge-1/home")))
	r := newRigAt(t, home)
	p := r.view(t, r.address)
	p.shows("tr", "was verified, now failed")
	p.run(`location.hash = "20261229-779a7c75"`)
	p.shows(".hero.superseded", "signed this receipt as verified")
	p.shows(".check.failed", "request.delete")
	p.run(`location.hash = "20261229-818bc11f"`)
	p.shows(".hero.verified", "Add a note")
}
