package policy_test

import (
	"testing"

	"onlooker/internal/evidence"
	"onlooker/internal/testkit/scripted"
)

func TestARenderedPageInDoubt(t *testing.T) {
	const absent, came = "text.not = 'Taxes'\n", "valid_if.text = 'Milk'\n"
	const readback = "[readback.o]\nget = '/o'\nrender = true\n"
	inDoubt := func(kind evidence.DoubtKind) step {
		return func(r *run) {
			steps(serve("/o", reply{Body: "<h1>Notes</h1><p>Milk</p>"}), baselines, home, readBack)(r)
			for _, record := range r.Records {
				if record.Read != nil {
					record.Read.Doubts = []evidence.Doubt{{Kind: kind, Method: "POST", URL: scripted.Origin + "/rpc"}}
				}
			}
		}
	}
	refused, stream := inDoubt(evidence.DoubtRefused), inDoubt(evidence.DoubtStream)
	judgeLastCheck(t, readback, []scenario{
		{"proves what it shows", "text = 'Milk'\nselect.p.count.min = 1", refused, verified},
		{"but not from a cache", "text = 'Milk'", inDoubt(evidence.DoubtCached), unsettled},
		{"proves no absence", absent, stream, unsettled},
		{"nor a count", "select.p.count = 1", stream, unsettled},
		{"nor that nothing changed", "unchanged = true", refused, unsettled},
		{"nor that work is undone", "text = 'Bread'", stream, unsettled},
		{"valid_if shows that the data came", came + absent, stream, verified},
		{"and then a miss fails", came + "text = 'Bread'", stream, failed},
		{"a valid_if about absence shows nothing", "valid_if.text.not = 'Sign in'\n" + absent, stream, unsettled},
		{"valid_if does not mend a failed request", came + absent, inDoubt(evidence.DoubtFailed), unsettled},
		{"nor a refused one", came + absent, refused, unsettled},
	})
	judgeLastCheck(t, "[writes]\nallow = ['POST /rpc']\n"+readback, []scenario{
		{"a refused write of the page's own, with valid_if", came + absent, refused, verified},
		{"and without", absent, refused, unsettled},
	})
}
