package policy_test

import (
	"testing"

	"onlooker/internal/evidence"
	"onlooker/internal/testkit/scripted"
)

func TestAPageIsNotTheRecord(t *testing.T) {
	const shows = "[page.x]\ntext = 'Ready'\n"
	act := func(kind, role, value string) step {
		return add(evidence.Record{Action: &evidence.Action{Kind: kind, Tab: tab, URL: scripted.Origin + "/", Role: role, Value: value}})
	}
	click, follow := act(evidence.ActionClick, "", ""), act(evidence.ActionClick, evidence.RoleLink, "")
	unfold, typeIn := act(evidence.ActionClick, evidence.RoleView, ""), act(evidence.ActionType, "", "Ready")
	route := add(evidence.Record{Navigation: &evidence.Navigation{Tab: tab, URL: scripted.Origin + "/o"}})
	message := add(evidence.Record{Message: &evidence.Message{URL: scripted.Origin + "/s", Direction: evidence.Sent, Body: &evidence.Body{}}})
	isReady, loadsReady := show("Ready"), visit(tab, "/", "Ready")
	stillTyping := func(r *run) { r.Records[len(r.Records)-1].State.Typing = true }
	judgeWhole(t, []scenario{
		{"a click that sent nothing", shows, steps(home, click, isReady), unsettled},
		{"typing that sent nothing", shows, steps(home, typeIn, isReady), unsettled},
		{"typing that has not paused", shows + "when = 'ever'", steps(home, isReady, stillTyping), unsettled},
		{"a load after the click", shows, steps(home, click, loadsReady), verified},
		{"a link within the application", shows, steps(home, follow, route, isReady), verified},
		{"a link that led nowhere", shows, steps(home, follow, isReady), unsettled},
		{"a tab within the page", shows, steps(home, unfold, isReady), verified},
		{"a button that leads to fetched data", shows, steps(home, click, route, ok("GET /api/o"), isReady), verified},
		{"a button that only changes the address", shows, steps(home, click, route, isReady), unsettled},
		{"a search", shows, steps(home, typeIn, click, route, ok("GET /api/o?q=Ready"), isReady), verified},
		{"typing that no request carried", shows, steps(home, typeIn, click, route, ok("GET /api/o"), isReady), unsettled},
		{"an address after a click", "[page.x]\npath = '/'", steps(home, click, isReady), verified},
		{"a draft that outlives a reload", shows, steps(home, typeIn, home, isReady), unsettled},
		{"typed text that the server sent", shows, steps(home, typeIn, loadsReady), verified},
		{"another tab's later write", shows, steps(loadsReady, send("POST /o", call{Tab: otherTab})), unsettled},
		{"another tab's earlier write", shows, steps(send("POST /o", call{Tab: otherTab}), loadsReady), verified},
		{"a message after input", shows, steps(visit(otherTab, "/", "Ready"), home, click, message), unsettled},
		{"a message as the page opens", shows, steps(home, click, loadsReady, message), verified},
	})
}
