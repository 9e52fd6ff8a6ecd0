package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"onlooker/daemon"
	"onlooker/internal/evidence"
	"onlooker/internal/testkit"
	"onlooker/policy"
)

var coverageDesk = map[string]string{
	"/desk": `<title>Desk</title>
<label>Name <input id=name></label> <input id=pin type=password aria-label=PIN> <textarea placeholder=Notes>draft</textarea>
<label id=urgent><input type=checkbox> Urgent</label> <input id=file type=file title=Invoice>
<label>Status <select><option>Draft<option value=r>Ready</select></label>
<button class=total hidden>0</button> <table><tr><td class=total>170</table>
<p style="visibility: hidden">Invisible <b style="visibility: visible">Peeking</b></p> <p style="opacity: 0">Transparent</p>
<details><summary>More</summary>Folded</details>
<div id=card><template shadowrootmode=open><h2>Shadow <slot></slot></h2></template>slotted<i slot=nowhere>Unslotted</i></div>
<iframe srcdoc="<p>Framed"></iframe> <iframe id=editor></iframe> <p style="position: absolute; left: -10000px">Parked</p>
<p style="position: fixed; bottom: 0; transform: translateY(400%)">Below</p> <p style="transform: scale(0)">Shrunk</p>
<div style="overflow: hidden"><p style="translate: 100%">Drawer</p></div> <p style="clip-path: inset(50%)">Clipped</p>
<div style="position: fixed; bottom: 0; height: 0"><p style="position: absolute; bottom: 0; right: 0">Docked</p></div>
<div style="overflow: auto; height: 1em; position: relative"><p style="position: absolute; top: 5000px">Scrolled</p></div>
<div id=composer contenteditable><p>Unsent</p></div>
<style>@keyframes slide { 20%, 80% { transform: none } }</style>
<p id=slider style="position: fixed; top: 0; right: 0; transform: translateY(-400%)">Sliding</p>
<button id=save><span>Save</span></button> <button id=break aria-label="Break it">×</button> <a href=/linked>Onward</a>
<script>
editor.contentDocument.open().write("<textarea title=Body></textarea>");
editor.contentDocument.close();
const toast = (text, into) => new Promise(gone => {
	const p = into.appendChild(Object.assign(document.createElement("p"), {textContent: text}));
	requestAnimationFrame(() => setTimeout(() => gone(p.remove()), 100));
});
save.onclick = async () => { await fetch("/save", {method: "POST"}); await toast("Saved", document.body); await toast("Shaded", card.shadowRoot);
	slider.style.animation = "slide 1s"; await slider.getAnimations()[0].finished; self.saved = true };
self.break.onclick = async () => { await fetch("/broken"); console.error("it broke"); self.broke = true };
</script>`,
	"/closing": `<h1>Before</h1>`,
	"/status":  `<h1>Ready</h1>`,
}

const coverageDeskPolicy = `origin = "${base}"
page.visible = { path = "/desk", title = "Desk", select.".total" = "170", text = "Peeking" }
page.hidden = { path = "/desk", text = { not = { matches = "Invisible|Transparent|Folded|Unslotted|Parked|Below|Shrunk|Drawer|Clipped|Unsent|Sliding|Ada|Saved" } } }
page.fields = { select."#name" = "Ada", select."[placeholder]" = "draft", select."[title=Body]" = "Dear Ada", select.select = "r", select."#urgent input" = "on" }
page.shadow = { text = "Shadow slotted", select.h2 = "Shadow slotted" }
page.reached = { text = { matches = "Docked.*Scrolled" }, select."#composer" = "Unsent" }
page.slid = { when = "ever", text = "Sliding" }
page.framed = { text = "Framed" }
page.toast = { text = "Saved", when = "ever" }
page.shaded = { text = "Shaded", when = "ever" }
page.toast-fails = { text = "Saved" }
page.hidden-fails = { text = "Transparent", when = "ever" }
page.closed = { path = "/closing", select.h1 = "After" }
page.outdated-fails = { path = "/status" }
`

func TestCoverageOfActionsAndPageStates(t *testing.T) {
	site := coverageServe(t, coverageDesk)
	invoice := filepath.Join(t.TempDir(), "invoice.txt")
	testkit.Must(t, os.WriteFile(invoice, []byte("170"), 0o600))
	receipt := testkit.Run(t, testkit.Home(t), testkit.Terms(coverageDeskPolicy, site.url), func(s daemon.Started) {
		agent := coverageConnect(t, s.CDPWebSocket)
		agent.open(site.url + "/status").close()
		coverageAwait(t, "the tab to go", func() bool { return len(agent.pages()) == 1 })
		tab := agent.open(site.url + "/desk")
		tab.loads(func() { tab.click("a") })
		tab.visit(site.url + "/desk")
		tab.fill("#name", "Ada")
		tab.call(tab.session, "Input.dispatchKeyEvent", coverageParams{"type": "keyDown", "key": "Enter"})
		tab.fill("#pin", "4817")
		tab.run(`editor.contentDocument.querySelector("textarea").focus()`)
		tab.call(tab.session, "Input.insertText", coverageParams{"text": "Dear Ada"})
		tab.click("#urgent")
		tab.run(`const s = document.querySelector("select"); s.value = "r"; s.dispatchEvent(new Event("input", {bubbles: true}))`)
		input := coverageDecode[struct{ Result struct{ ObjectID string } }](tab.call(tab.session, "Runtime.evaluate", coverageParams{"expression": "file"}))
		tab.call(tab.session, "DOM.setFileInputFiles", coverageParams{"objectId": input.Result.ObjectID, "files": []string{invoice}})
		tab.click("#save")
		tab.until("self.saved")
		tab.click("#break")
		tab.until("self.broke")
		closing := agent.open(site.url + "/closing")
		closing.run(`document.querySelector("h1").textContent = "After";
			(function restless() { document.body.dataset.frame = performance.now(); requestAnimationFrame(restless) })()`)
		closing.close()
	})
	h := receipt.History
	coverageVerdicts(t, receipt.Result)
	coverageEqual(t, "gaps", nil, coverageGaps(receipt.Result))
	var actions []string
	for _, r := range h.Of(evidence.KindAction) {
		described := strings.ReplaceAll(r.Action.Describe(), site.url, "")
		// On a slow machine, a pause splits the typing of one word.
		if n := len(actions); n > 0 && r.Action.Kind == evidence.ActionType && strings.HasPrefix(actions[n-1], "typed") && strings.HasSuffix(actions[n-1], `"`+r.Action.Target+`"`) {
			actions = actions[:n-1]
		}
		actions = append(actions, described)
	}
	coverageEqual(t, "actions", []string{
		"navigated to /status", "navigated to /desk", `clicked "Onward"`, "navigated to /desk",
		`typed "Ada" into "Name"`, `pressed Enter in "Name"`, `typed a secret into "PIN"`, `typed "Dear Ada" into "Body"`, `clicked "Urgent"`, `typed "Ready" into "Status"`,
		`chose the file "invoice.txt" for "Invoice"`, `clicked "Save"`, `clicked "Break it"`, "navigated to /closing",
	}, actions)

	causes := map[string]string{}
	note := func(effect string, action uint64) {
		if r := h.At(action); r != nil {
			causes[effect] = strings.ReplaceAll(r.Action.Describe(), site.url, "")
		}
	}
	for _, request := range []string{"GET /linked", "POST /save", "GET /broken", "GET /closing"} {
		note(request, coverageOne(t, h, request).Action)
	}
	for _, r := range h.Of(evidence.KindConsole) {
		if r.Console.Text == "it broke" {
			note(r.Console.Text, h.ActionBefore(r.N))
		}
	}
	coverageEqual(t, "causes", map[string]string{"GET /linked": `clicked "Onward"`, "POST /save": `clicked "Save"`,
		"GET /broken": `clicked "Break it"`, "it broke": `clicked "Break it"`, "GET /closing": "navigated to /closing"}, causes)
}

func TestCoverageTrustsAPageOnlyIfLoadedAfterTheWrite(t *testing.T) {
	site := coverageServe(t, map[string]string{"/status": "Ready", "/cached-status": "Ready", "/save": "-> /status"})
	const text = `origin = "${base}"
page.ready = { text = "Ready" }
`
	const write = `await (await fetch("/write", {method: "POST"})).text()`
	host, err := daemon.Embed(testkit.Home(t))
	testkit.Must(t, err)
	defer host.Close()
	run, err := host.Client().Run(t.Context(), testkit.Terms(text, site.url))
	testkit.Must(t, err)
	tab := coverageConnect(t, run.CDPWebSocket).open(site.url + "/cached-status")
	for _, step := range []struct {
		name string
		do   func()
		want policy.Verdict
	}{
		{"nothing was written", func() {}, policy.Verified},
		{"the page has stayed since a write", func() { tab.run(write) }, policy.Inconclusive},
		{"the page came from the cache", func() { tab.visit(site.url + "/away").visit(site.url + "/cached-status") }, policy.Inconclusive},
		{"the page was loaded afresh", func() { tab.visit(site.url + "/status") }, policy.Verified},
		{"going back brought the page of before the write", func() {
			tab.visit(site.url + "/away").run(write + "; history.back()")
			tab.until(`location.pathname == "/status" && document.readyState == "complete"`)
		}, policy.Inconclusive},
		{"a form was redirected to the page", func() {
			tab.loads(func() {
				tab.run(`document.body.innerHTML = "<form method=post action=/save>"; document.forms[0].submit()`)
			})
		}, policy.Verified},
	} {
		step.do()
		outcome, err := host.Client().Check(t.Context(), daemon.Judging{Session: run.Session})
		testkit.Must(t, err)
		coverageVerdicts(t, &outcome.Result)
		coverageEqual(t, "verdict when "+step.name, step.want, outcome.Verdict)
	}
	outcome, err := run.Finish(daemon.Judging{})
	testkit.Must(t, err)
	coverageEqual(t, "gaps", nil, coverageGaps(testkit.Receipt(t, outcome).Result))
}

func TestDragsAreActions(t *testing.T) {
	site := coverageServe(t, map[string]string{"/board": `<style>div { position: absolute; left: 0; width: 200px; height: 50px; user-select: none }</style>
		<div style="top: 0" draggable=true>Card 7</div> <div style="top: 100px">Card 8</div>
		<div style="top: 200px" ondragover="event.preventDefault()" ondrop="self.dropped = true">Done</div>`})
	receipt := testkit.Run(t, testkit.Home(t), testkit.Terms("origin = '${base}'\n[action.drag]\nkind = 'drag'\ncount = 2", site.url), func(s daemon.Started) {
		tab := coverageConnect(t, s.CDPWebSocket).open(site.url + "/board")
		// The browser's own drag and drop is sent by a script here, since that of a mouse needs a window.
		tab.run(`const [card, , done] = document.querySelectorAll("div");
			card.dispatchEvent(new DragEvent("dragstart", {bubbles: true})); done.dispatchEvent(new DragEvent("drop", {bubbles: true}))`)
		for _, step := range []coverageParams{{"type": "mousePressed", "y": 110}, {"type": "mouseReleased", "y": 210}} {
			step["x"], step["button"], step["clickCount"] = 10, "left", 1
			tab.call(tab.session, "Input.dispatchMouseEvent", step)
		}
	})
	var drags []string
	for _, r := range receipt.History.Of(evidence.KindAction) {
		if r.Action.Kind == evidence.ActionDrag {
			drags = append(drags, r.Action.Describe())
		}
	}
	coverageEqual(t, "drags", []string{`dragged "Card 7" to "Done"`, `dragged "Card 8" to "Done"`}, drags)
	coverageVerdicts(t, receipt.Result)
}
