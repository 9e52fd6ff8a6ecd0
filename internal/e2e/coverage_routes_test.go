package e2e

import (
	"os"
	"strings"
	"testing"

	"onlooker/internal/webtext"

	"onlooker/daemon"
	"onlooker/internal/testkit"
	"onlooker/policy"
)

// coverageIntercept has the agent treat each request as its path says.
func coverageIntercept(tab coverageTab, site *coverageSite) {
	tab.on("Fetch.requestPaused", func(m coverageMessage) {
		e := coverageDecode[struct {
			RequestID string
			Request   struct{ URL string }
		}](m.Params)
		method, params := "Fetch.continueRequest", coverageParams{"requestId": e.RequestID}
		switch webtext.ParseURL(e.Request.URL).Path {
		case "/mocked", "/altered":
			method, params["responseCode"], params["body"] = "Fetch.fulfillRequest", 200, []byte("made up")
		case "/status":
			method, params["responseCode"], params["responsePhrase"] = "Fetch.continueResponse", 201, "Created"
			params["responseHeaders"] = []coverageParams{{"name": "Content-Type", "value": "text/plain"}}
		case "/rewritten":
			params["url"] = site.url + "/elsewhere"
		case "/reworded":
			params["postData"] = []byte("other words")
		case "/aborted", "/withheld":
			method, params["errorReason"] = "Fetch.failRequest", "Aborted"
		}
		tab.send(m.Session, method, params)
	})
	var patterns []coverageParams
	for _, path := range []string{"altered", "status", "withheld"} {
		patterns = append(patterns, coverageParams{"urlPattern": "*/" + path, "requestStage": "Response"})
	}
	for _, path := range []string{"mocked", "rewritten", "reworded", "aborted", "untouched"} {
		patterns = append(patterns, coverageParams{"urlPattern": "*/" + path})
	}
	tab.call(tab.session, "Fetch.enable", coverageParams{"patterns": patterns})
}

func TestCoverageOfAnAgentThatIntercepts(t *testing.T) {
	site := coverageServe(t, nil)
	const text = `origin = "${base}"
accept = ["no-readback"]
request.untouched = { match = "POST /untouched", count = 1 }
request.mocked = { match = "POST /mocked", status = 200, count = 0 }
request.altered = { match = "POST /altered", response.body = "doctype" }
action.intercepts = { kind = "intercept", count = 7 }
`
	receipt := testkit.Run(t, testkit.Home(t), testkit.Terms(text, site.url), func(s daemon.Started) {
		tab := coverageConnect(t, s.CDPWebSocket).open(site.url + "/")
		coverageIntercept(tab, site)
		tab.run(`for (const path of ["mocked", "withheld", "altered", "status", "rewritten", "reworded", "aborted", "untouched"])
			await fetch(path, {method: "POST", body: "words"}).then(r => r.text(), () => {})`)
	})
	coverageVerdicts(t, receipt.Result)
	coverageEqual(t, "verdict", policy.Inconclusive, receipt.Result.Verdict)
	coverageEqual(t, "weaknesses", []string{"no-readback", "mocked"}, coverageWeaknesses(receipt.Result))
	coverageEqual(t, "gaps", nil, coverageGaps(receipt.Result))
	coverageAsServed(t, receipt.History, site)
	coverageRoutes(t, receipt.History, map[string]string{
		"POST /mocked": "mocked 200", "POST /altered": "altered 200", "POST /status": "altered 200", "POST /withheld": "altered 200",
		"POST /rewritten": "", "POST /elsewhere": "rewritten 200", "POST /reworded": "rewritten 200",
		"POST /aborted": "unsent 0", "POST /untouched": "network 200",
	})
}

func TestCoverageOfAContextAroundTheProxyAndACrashedTab(t *testing.T) {
	site, crashing := coverageServe(t, nil), coverageServe(t, nil)
	const text = `origin = "${base}"
request.seen = { match = "POST /around", body = "words", response.body = "doctype" }
request.never-unknown = { match = "DELETE /**", count = 0 }
message.echo = { direction = "received", body = "echo ping" }
message.tick = { event = "tick" }
`
	var crashed coverageTab
	receipt := testkit.Run(t, testkit.Home(t), testkit.Terms(text, site.url), func(s daemon.Started) {
		agent := coverageConnect(t, s.CDPWebSocket)
		agent.blankIn(coverageParams{"proxyServer": "direct://"}).visit(site.url + "/").
			run(`await (await fetch("/around", {method: "POST", body: "words"})).text();` + coverageTalk)
		crashed = agent.open(crashing.other + "/")
		dead := make(chan bool, 1)
		agent.on("Inspector.targetCrashed", func(coverageMessage) { dead <- true })
		agent.send(crashed.session, "Page.crash", nil)
		coverageAwait(t, "the crash", func() bool { return len(dead) > 0 })
	})
	coverageVerdicts(t, receipt.Result)
	coverageRoutes(t, receipt.History, map[string]string{"POST /around": "unproxied 200", "GET /socket": "unproxied 101"})
	gaps := receipt.Result.Gaps
	if len(gaps) != 2 || gaps[0].Origin != site.url || !strings.Contains(gaps[0].Reason, "--proxy-bypass-list") ||
		gaps[1].Tab != crashed.id || !strings.Contains(gaps[1].Reason, "crashed") {
		t.Errorf("want a gap for the context and one for the crash, got %+v", gaps)
	}
}

func TestCoverageOutlastsAKilledBrowser(t *testing.T) {
	site := coverageServe(t, map[string]string{"/record": "Ready"})
	const text = `origin = "${base}"
request.save = { match = "POST /save", body = "Ready", count = 1 }
readback.record = { get = "/record", text = "Ready" }
[writes]
`
	receipt := testkit.Run(t, testkit.Home(t), testkit.Terms(text, site.url), func(s daemon.Started) {
		tab := coverageConnect(t, s.CDPWebSocket).open(site.url + "/")
		tab.run(`await (await fetch("/save", {method: "POST", body: "Ready"})).text()`)
		type process struct {
			Type string
			ID   int
		}
		for _, p := range coverageDecode[struct{ ProcessInfo []process }](tab.call("", "SystemInfo.getProcessInfo", nil)).ProcessInfo {
			if p.Type == "browser" {
				browser, err := os.FindProcess(p.ID)
				testkit.Must(t, err)
				testkit.Must(t, browser.Kill())
				<-tab.gone
				return
			}
		}
		t.Fatal("the browser did not name its process")
	})
	coverageVerdicts(t, receipt.Result)
	coverageEqual(t, "verdict", policy.Verified, receipt.Result.Verdict)
}
