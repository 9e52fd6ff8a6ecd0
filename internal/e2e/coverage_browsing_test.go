package e2e

import (
	"slices"
	"testing"
	"time"

	"onlooker/internal/webtext"

	"onlooker/daemon"
	"onlooker/internal/evidence"
	"onlooker/internal/testkit"
	"onlooker/policy"
)

var coverageBrowsingSite = map[string]string{
	"/a":           "-> /b",
	"/cached-move": "-> /moved",
	"/order":       "-> /ordered",
	"/cached-page": `<script src=/cached.js></script>`,
	"/form":        `<form method=post action=/order><input name=item value=tea></form>`,
	"/ordered":     `<script>location = "/next"</script>`,
	"/leaving":     `<script>onpagehide = () => navigator.sendBeacon("/bye" + location.search, "x")</script>`,
	"/frame":       `<script>console.warn("frame"); fetch("$BASE/from-frame", {method: "POST"}).then(() => parent.postMessage("", "*"))</script>`,
	"/worker.js":   `console.warn("worker"); fetch("/from-worker", {method: "POST"}).then(() => postMessage(""))`,
	"/shared.js":   `console.warn("shared"); onconnect = e => fetch("/from-shared", {method: "POST"}).then(() => e.ports[0].postMessage(""))`,
	"/sw/service.js": `console.warn("service");
		oninstall = e => e.waitUntil(fetch("/from-service", {method: "POST"}));
		onfetch = e => e.respondWith(e.request.url.endsWith("/invented") ? new Response("invented") : fetch(e.request))`,
}

const coverageBrowsingPolicy = `origin = "${base}"
accept = ["no-readback"]
request.order = { match = "POST /order", form.item = "tea", status = 303, response.header.location = "/ordered", count = 1 }
request.frame = { match = "POST /from-frame", count = 1 }
request.blob = { match = "POST /blob", form.note = "hello", form.file = "in a blob", count = 1 }
request.invented = { match = "POST /sw/invented", count = 0, status = 200 }
request.passed = { match = "POST /sw/passed", count = 1 }
console.worker = { level = "warning", text = "worker", count = 1 }
console.shared = { level = "warning", text = "shared", count = 2 }
console.service = { level = "warning", text = "service", count = 2 }
message.sent = { match = "/socket", direction = "sent", body = "ping", count = 1 }
message.received = { match = "/socket", direction = "received", body = "echo ping", count = 1 }
message.tick = { match = "/events", event = "tick", json.n = 1, count = 1 }
dialog.sure = { type = "confirm", text = "Sure?", accepted = true, count = 1 }
download.link = { name = "orders.csv", size = 8, body = "4817", count = 1 }
download.visit = { name = "visited.csv", size = 8, body = "4817", count = 1 }
[errors]
[hosts]
allow = ["localhost"]
`

const coverageTalk = `await new Promise(done => { const s = new WebSocket("/socket"); s.onopen = () => s.send("ping"); s.onclose = done });
	await new Promise(done => { const s = new EventSource("/events"); s.addEventListener("tick", () => done(s.close())) });`

const coverageBlob = `const form = new FormData(); form.set("note", "hello"); form.set("file", new Blob(["in a blob"]));
	await (await fetch("/blob", {method: "POST", body: form})).text();`

func TestCoverageOfOrdinaryBrowsing(t *testing.T) {
	site := coverageServe(t, coverageBrowsingSite)
	var tab coverageTab
	home := testkit.Home(t)
	receipt := testkit.Run(t, home, testkit.Terms(coverageBrowsingPolicy, site.url), func(s daemon.Started) {
		tab = coverageConnect(t, s.CDPWebSocket).open(site.url + "/")
		coverageDialogAndDownloads(tab, site)
		tab.run(coverageTalk + coverageBlob + `
			for (const path of ["/cached", "/tagged", "/cached-move"]) for (const _ of [1, 2]) await (await fetch(path)).text();
			await (await fetch("` + site.other + `/across", {method: "PUT"})).text();
			await Promise.all([1, 2, 3].map(async () => (await fetch("/same", {method: "POST"})).text()));
			await new Promise(done => { onmessage = done; document.body.innerHTML = '<iframe src="` + site.other + `/frame"></iframe>' });
			await new Promise(done => new Worker("/worker.js").onmessage = done);
			await new Promise(done => new SharedWorker("/shared.js").port.onmessage = done);
			const {installing} = await navigator.serviceWorker.register("/sw/service.js");
			await new Promise(done => installing.onstatechange = () => installing.state == "activated" && done());
			self.popup = open("/a")`)
		tab.until(`popup.location.pathname == "/b" && popup.document.readyState == "complete"`)
		tab.visit(site.url + "/sw/").run(`for (const path of ["invented", "passed"]) await (await fetch(path, {method: "POST"})).text()`)

		tab.visit(site.url + "/form").run(`document.forms[0].submit()`)
		tab.until(`location.pathname == "/next" && document.readyState == "complete"`)
		tab.visit(site.url + "/tagged-page").visit(site.url + "/cached-page").visit(site.url + "/tagged-page").visit(site.url + "/cached-page")
		tab.visit(site.url + "/one").visit(site.url + "/two").run(`history.back()`)
		tab.until(`location.pathname == "/one" && document.readyState == "complete"`)
		tab.run(`history.forward()`)
		tab.until(`location.pathname == "/two" && document.readyState == "complete"`)

		tab.call(tab.session, "ServiceWorker.enable", nil)
		tab.call(tab.session, "ServiceWorker.stopAllWorkers", nil)
		tab.visit(site.url + "/sw/again").run(`await new Promise(done => new SharedWorker("/shared.js").port.onmessage = done)`)

		alone := tab.blankIn(nil).visit(site.url + "/leaving?navigates").visit(site.url + "/leaving?closes")
		site.await(t, "POST /bye?navigates")
		alone.close()
		site.await(t, "POST /bye?closes")
		coverageAwait(t, "a call that the browser makes for itself", func() bool {
			recording, err := home.Recording(s.Session)
			testkit.Must(t, err)
			return slices.ContainsFunc(recording.Stretch.Records, func(r evidence.Record) bool { return r.Request != nil && r.Request.Housekeeping })
		})
	})
	h := receipt.History
	coverageVerdicts(t, receipt.Result)
	coverageEqual(t, "verdict", policy.Verified, receipt.Result.Verdict)
	coverageEqual(t, "gaps", nil, coverageGaps(receipt.Result))
	coverageAsServed(t, h, site)
	coverageRoutes(t, h, map[string]string{
		"GET /a": "network 302", "GET /b": "network 200", "POST /order": "network 303", "GET /ordered": "network 200",
		"GET /cached": "network 200, cache 200", "GET /cached-page": "network 200, cache 200", "GET /cached.js": "network 200, cache 200",
		"GET /cached-move": "network 302, cache 302", "GET /moved": "network 200, network 200",
		"GET /tagged": "network 200, network 304", "GET /tagged-page": "network 200, network 304",
		"OPTIONS /across": "network 200", "PUT /across": "network 200", "POST /same": "network 200, network 200, network 200",
		"GET /frame": "network 200", "POST /from-frame": "network 200", "GET /worker.js": "network 200", "POST /from-worker": "network 200",
		"GET /shared.js": "network 200, network 200", "POST /from-shared": "network 200, network 200", "POST /from-service": "network 200",
		"POST /sw/invented": "service-worker 200", "POST /sw/passed": "network 200, service-worker 200",
		"POST /bye?navigates": "network 200", "POST /bye?closes": "network 200", "GET /socket": "network 101", "GET /events": "network 200",
		"GET /orders.csv": "network 200", "GET /visited.csv": "network 200",
	})
	for _, x := range h.Exchanges {
		if x.Tampered() || !webtext.IsLoopback(x.URL.Host) && x.Route != evidence.RouteHousekeeping {
			t.Errorf("%s %s has the route %s", x.Request.Method, x.Request.URL, x.Route)
		}
	}
	if x := coverageOne(t, h, "POST /from-frame"); x.Tab() != tab.id || x.Page.Request.Frame == "" || x.Initiator() != site.other {
		t.Errorf("the frame's POST is not put down to the frame: %+v", x.Page)
	}
	if a, b := coverageOne(t, h, "GET /a"), coverageOne(t, h, "GET /b"); a.Sent > b.Sent || b.Tab() == tab.id {
		t.Errorf("the popup's hops are #%d and #%d, in the tab %q", a.Sent, b.Sent, b.Tab())
	}
}

func coverageDialogAndDownloads(tab coverageTab, site *coverageSite) {
	t := tab.t
	tab.on("Page.javascriptDialogOpening", func(m coverageMessage) {
		time.AfterFunc(500*time.Millisecond, func() { tab.send(m.Session, "Page.handleJavaScriptDialog", coverageParams{"accept": true}) })
	})
	coverageEqual[any](t, "the answer that the page got", true, tab.run(`return confirm("Sure?")`))

	saved := make(chan bool, 8)
	tab.on("Browser.downloadProgress", func(m coverageMessage) {
		if coverageDecode[struct{ State string }](m.Params).State == "completed" {
			saved <- true
		}
	})
	tab.call("", "Browser.setDownloadBehavior", coverageParams{"behavior": "allowAndName", "downloadPath": t.TempDir(), "eventsEnabled": true})
	tab.run(`Object.assign(document.createElement("a"), {href: "/orders.csv", download: ""}).click()`)
	coverageAwait(t, "the link's download", func() bool { return len(saved) == 1 })
	tab.call(tab.session, "Page.navigate", coverageParams{"url": site.url + "/visited.csv"})
	coverageAwait(t, "the navigation's download", func() bool { return len(saved) == 2 })
}
