package e2e

import (
	"context"
	"strings"
	"sync"
	"testing"

	"onlooker/internal/webtext"

	"onlooker/daemon"
	"onlooker/internal/evidence"
	"onlooker/internal/testkit"
	"onlooker/policy"
	"onlooker/receipts"
	"onlooker/witness"
)

// coverageWatch observes someone else's browser for as long as some work takes.
func coverageWatch(t *testing.T, browser *witness.Browser, terms daemon.Terms, work func()) *receipts.Receipt {
	t.Helper()
	host, err := daemon.Embed(testkit.Home(t))
	testkit.Must(t, err)
	defer host.Close()
	ctx, stop := context.WithCancel(t.Context())
	attached, begin := context.WithCancel(t.Context())
	var outcome *daemon.Outcome
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	watching.Go(func() {
		defer begin()
		outcome, err = host.VerifyCDP(ctx, browser.URL, daemon.Verification{Terms: terms, Watch: testkit.Patience}, func(p daemon.Progress) {
			if p.Result != nil {
				begin()
			}
		})
	})
	<-attached.Done()
	work()
	stop()
	watching.Wait()
	testkit.Must(t, err)
	return testkit.Receipt(t, outcome)
}

func TestCoverageOfSomeoneElsesBrowser(t *testing.T) {
	site := coverageServe(t, map[string]string{"/one": "First", "/two": "Second", "/a": "-> /b"})
	browser := coverageLaunch(t)
	agent := coverageConnect(t, browser.URL)
	one := agent.open(site.url + "/one")
	agent.open(site.url + "/two")
	const bothTabs = `origin = "${base}"
page.one = { text = "First" }
page.two = { text = "Second" }
`
	targets := func() map[coverageTarget]bool {
		all := map[coverageTarget]bool{}
		for _, page := range agent.pages() {
			all[page] = true
		}
		return all
	}

	before := targets()
	receipt := coverageWatch(t, browser, testkit.Terms(bothTabs+"[errors]", site.url), func() {})
	coverageEqual(t, "verdict on two tabs", policy.Verified, receipt.Result.Verdict)
	coverageEqual(t, "tabs after the observer has left", before, targets())

	receipt = coverageWatch(t, browser, testkit.Terms(bothTabs+`
request.blob = { match = "POST /blob", count = 1, response.body = "doctype" }
request.parts-unknown = { match = "POST /blob", form.file = "in a blob" }
request.empty-unknown = { match = "POST /blob", form.file.exists = false }
message.sent = { direction = "sent", body = "ping", count = 1 }
message.echo = { direction = "received", body = "echo ping", count = 1 }
message.tick = { event = "tick", count = 1 }
`, site.url), func() {
		one.run(coverageBlob + coverageTalk + `for (const path of ["/a", "/cached", "/cached", "/tagged", "/tagged"]) await (await fetch(path)).text()`)
	})
	coverageVerdicts(t, receipt.Result)
	coverageEqual(t, "gaps with CDP alone", nil, coverageGaps(receipt.Result))
	coverageEqual(t, "weaknesses with CDP alone", []string{"no-readback", "no-proxy"}, coverageWeaknesses(receipt.Result))
	coverageRoutes(t, receipt.History, map[string]string{"GET /a": "unproxied 302", "GET /b": "unproxied 200",
		"GET /cached": "unproxied 200, cache 200", "GET /tagged": "unproxied 200, unproxied 200"})

	stuck := agent.open(site.other + "/stuck")
	agent.send(stuck.session, "Runtime.evaluate", coverageScript(`const r = new XMLHttpRequest(); r.open("GET", "/spinning", false); r.send(); for (;;);`))
	site.await(t, "GET /spinning")
	host, err := daemon.Embed(testkit.Home(t))
	testkit.Must(t, err)
	defer host.Close()
	everyTab := testkit.Terms(bothTabs, site.url)
	everyTab.AllTabs = true
	outcome, err := host.VerifyCDP(t.Context(), browser.URL, daemon.Verification{Terms: everyTab}, func(daemon.Progress) {})
	testkit.Must(t, err)
	receipt = testkit.Receipt(t, outcome)
	shown, silent := map[string]bool{}, false
	for _, r := range receipt.History.Of(evidence.KindState) {
		shown[webtext.ParseURL(r.State.URL).Path] = true
	}
	for _, gap := range receipt.Result.Gaps {
		silent = silent || gap.Tab == stuck.id && strings.Contains(gap.Reason, "not answer")
	}
	coverageEqual(t, "tabs observed beside one that never answers", map[string]bool{"/one": true, "/two": true}, shown)
	coverageEqual(t, "whether that one is a gap", true, silent)
	coverageVerdicts(t, receipt.Result)
}

func TestCoverageOfABrowserThatSkipsTheProxyForLoopback(t *testing.T) {
	site := coverageServe(t, nil)
	host, err := daemon.Start(testkit.HomeWith(t, testkit.Config("", "launch = false")), daemon.Options{})
	testkit.Must(t, err)
	defer host.Close()
	started, err := host.Client().Start(t.Context(), testkit.Terms(`origin = "${base}"
request.never-unknown = { match = "DELETE /**", count = 0 }
`, site.url))
	testkit.Must(t, err)
	coverageConnect(t, coverageLaunch(t, "--proxy-server="+started.ProxyURL).URL).open(site.url + "/").run(`await fetch("/order", {method: "DELETE"})`)
	outcome, err := host.Client().Finish(t.Context(), daemon.Judging{})
	testkit.Must(t, err)
	result := testkit.Receipt(t, outcome).Result
	coverageVerdicts(t, result)
	if gaps := coverageGaps(result); len(gaps) == 0 || !strings.Contains(gaps[0], "--proxy-bypass-list=<-loopback>") {
		t.Errorf("want a gap that names the flag, got %q", gaps)
	}
}
