package policy_test

import (
	"strings"
	"testing"

	"onlooker/internal/evidence"
	"onlooker/internal/testkit/scripted"
	"onlooker/policy"
)

var (
	draft, ready = reply{Body: `{"status":"Draft"}`}, reply{Body: `{"status":"Ready"}`}
	loginPage    = reply{Body: "<h1>Sign in</h1>"}
	save         = ok("POST /o")
	heldCookie   = send("GET /", call{Header: []string{"Cookie: s=" + tag}})
)

func reads(replies ...reply) step { return steps(serve("/o", replies...), readBack) }

func redirect(to string) reply { return reply{Status: 302, Header: []string{"Location: " + to}} }

func linked(body, next string) reply {
	return reply{Body: body, Header: []string{"Link: <" + next + `>; rel="next"`}}
}

func signIn(r *run) {
	r.Send("POST /login", call{Body: "user=ann", Reply: reply{Header: []string{"Set-Cookie: s=" + tag}}})
	r.Credentials = tag
}

func TestReadbacks(t *testing.T) {
	const isReady, isGone = `json.status = "Ready"`, "status = 404"
	const markup = `<p>Order <b>7</b></p><td id="s">Ready</td><div id="s">Ready</div><div id="s" hidden>Draft</div><script>Draft</script><input name="n" value="typed">`
	judgeLastCheck(t, "[readback.o]\nget = '/o'", []scenario{
		{"the record is as asked", isReady, steps(save, reads(ready)), verified},
		{"the write was dropped", isReady, steps(save, reads(draft)), failed},
		{"a blind session can still be read back", isReady, reads(ready), verified},
		{"a gap does not reach it", isReady, steps(save, lapse(evidence.Everything()...), reads(ready)), verified},
		{"it was never read", isReady, save, unsettled},
		{"a slow store catches up", isReady, reads(draft, reply{Status: 503}, ready), verified},
		{"only the latest read counts", isReady, steps(reads(ready), reads(draft)), failed},
		{"a read before the last write does not count", isReady, steps(reads(ready), save), unsettled},
		{"nor one during a write", isReady, steps(send("POST /o", call{Pending: true}), reads(ready)), unsettled},
		{"a third party's write does not matter", isReady, steps(reads(ready), ok("POST http://other.test/")), verified},
		{"no answer", isReady, reads(reply{Error: cutOff}), unsettled},
		{"401", isReady, reads(reply{Status: 401}), unsettled},
		{"403", isReady, reads(reply{Status: 403}), unsettled},
		{"429", isReady, reads(reply{Status: 429}), unsettled},
		{"500", isReady, reads(reply{Status: 500, Body: ready.Body}), unsettled},
		{"403 that was asked for", "status = 403", reads(reply{Status: 403}), verified},
		{"not 404 does not ask for a 500", "status.not = 404", reads(reply{Status: 500}), unsettled},
		{"not 200 does not ask for a login page", "status.not = 200", reads(redirect("/login")), unsettled},
		{"not 200 follows a redirect that adds a slash", "status.not = 200", steps(serve("/o/", ready), reads(redirect("/o/"))), failed},
		{"not 200 holds for a 404", "status.not = 200", reads(reply{Status: 404}), verified},
		{"404 where a record should be", isReady, reads(reply{Status: 404}), failed},
		{"404 that was asked for", isGone, reads(reply{Status: 404}), verified},
		{"404 without the browser's credentials", isGone, steps(heldCookie, reads(reply{Status: 404})), unsettled},
		{"404 with them", isGone, steps(signIn, reads(reply{Status: 404})), verified},
		{"an empty list without them", `json."$[*]".count = 0`, steps(heldCookie, reads(reply{Body: `[]`})), unsettled},
		{"an empty list in envelopes without them", `json."$.data.items[*]".count = 0`, steps(heldCookie, reads(reply{Body: `{"data":{"items":[]}}`})), unsettled},
		{"an empty list beside a full one without them", `json."$.items[*]".count = 0`, steps(heldCookie, reads(reply{Body: `{"items":[],"links":["self"]}`})), unsettled},
		{"an empty list's total without them", "json.total = 0", steps(heldCookie, reads(reply{Body: `{"items":[],"total":0}`})), unsettled},
		{"null for a list without them", `json."$.items[*]".count = 0`, steps(heldCookie, reads(reply{Body: `{"items":null}`})), unsettled},
		{"a record with an empty member is no empty list", isReady, steps(heldCookie, reads(reply{Body: `{"status":"Ready","tags":[]}`})), verified},
		{"a page instead of JSON", "json.status.not = 'Draft'", reads(loginPage), unsettled},
		{"a body that was cut off", "json.status.not = 'Draft'", reads(reply{Body: ready.Body, Lost: cutOff}), gap},
		{"part of a body", "body.not = 'Draft'", reads(reply{Status: 206, Body: "Dr"}), unsettled},
		{"a redirect to another path", isReady, steps(serve("/login", ready), reads(redirect("/login"))), unsettled},
		{"a redirect that adds a slash", isReady, steps(serve("/o/", ready), reads(redirect("/o/"))), verified},
		{"a redirect out of origin", isReady, steps(serve("http://other.test/o", ready), reads(redirect("http://other.test/o"))), unsettled},
		{"a redirect in a circle", isReady, reads(redirect("/o")), unsettled},
		{"a redirect that was asked for", "status = 302\nheader.location = '/o/'", reads(redirect("/o/")), verified},
		{"valid_if holds", "valid_if.text = 'Order'\ntext.not = 'Draft'", reads(reply{Body: markup}), verified},
		{"valid_if spots a login page", "valid_if.text = 'Order'\ntext.not = 'Draft'", reads(loginPage), unsettled},
		{"valid_if spots someone else's 404", isGone + "\nvalid_if.body = 'no such order'", reads(reply{Status: 404, Body: "no such route"}), unsettled},
		{"valid_if meets a tag", "valid_if.json.kind = 'order'", reads(reply{Body: `{"kind":"` + tag + `"}`}), gap},
		{"text and select read HTML", "text = 'Order 7'\nselect.'#s' = 'Ready'\nselect.input = 'typed'", reads(reply{Body: markup}), verified},
		{"a closed dialog is not shown", "text = 'Saved'", reads(reply{Body: "<p>Order<dialog>Saved</dialog>"}), failed},
		{"a list of one choice has its first", "select.select = 'b'", reads(reply{Body: "<select><option disabled>a<option>b<option>c</select>"}), verified},
		{"a list of many may have none", "select.select = 'a'", reads(reply{Body: "<select multiple><option>a</select>"}), failed},
		{"text without markup is read whole", "text.not = 'Draft'", reads(reply{Body: "a<b,Draft", Type: "text/csv"}), failed},
		{"and has no elements to lack", "select.tr.count = 0", reads(ready), unsettled},
		{"XML's character data is text", "text.not = 'Draft'", reads(reply{Body: "<o><![CDATA[Draft]]></o>", Type: "application/xml"}), failed},
		{"a PDF's text is not known", "text.not = 'Draft'", reads(reply{Body: "%PDF-1.7", Type: "application/pdf"}), gap},
		{"a rendered page is read", "render = true\nselect.'#s' = 'Ready'", reads(reply{Body: markup}), verified},
		{"a rendered page that cannot be read is not empty", "render = true\nbody.not = 'Draft'", func(r *run) {
			reads(loginPage)(r)
			r.Records[len(r.Records)-1].Read.Body.Data = []byte("[{")
		}, gap},
		{"a path goes over every page", `json."$[*].s" = { all = "a", count = 2 }`, steps(serve("/o?p=2", reply{Body: `[{"s":"a"}]`}), reads(linked(`[{"s":"a"}]`, "?p=2"))), verified},
		{"a later page disagrees", `json."$[*].s" = "a"`, steps(serve("/o?p=2", reply{Body: `[{"s":"b"}]`}), reads(linked(`[{"s":"a"}]`, "?p=2"))), ambiguous},
		{"a later page is not JSON", `json."$[*].s".all = "a"`, steps(serve("/o?p=2", loginPage), reads(linked(`[{"s":"a"}]`, "?p=2"))), unsettled},
		{"an unread page could disagree", `json."$.items[*]" = "a"`, reads(reply{Body: `{"items":["a"],"has_more":true}`}), unsettled},
		{"an unread page could hold it", `json.items.not.contains = "b"`, reads(reply{Body: `{"items":["a"],"has_more":true}`}), unsettled},
		{"what a partial list shows is there", `json.items.any = "a"`, reads(reply{Body: `{"items":["a"],"has_more":true}`}), verified},
	})
}

func TestListsThatArePartial(t *testing.T) {
	const lacks = `json."$..[?@.id==9]".count = 0`
	says := func(notes string) step { return reads(reply{Body: `{"items":[{"id":1}],` + notes + `}`}) }
	twoPages := func(one, two string) step {
		return steps(serve("/o?p=2", reply{Body: two}), reads(linked(one, "?p=2")))
	}
	judgeLastCheck(t, "[readback.o]\nget = '/o'\nwithin = 0", []scenario{
		{"a total in a header", lacks, reads(reply{Body: `[{"id":1}]`, Header: []string{"X-Total-Count: 2"}}), unsettled},
		{"a total beside a page number", lacks, says(`"page":1,"total":2`), unsettled},
		{"a total in an envelope", lacks, says(`"meta":{"total":2}`), unsettled},
		{"a total that was reached", lacks, says(`"page":1,"total":1`), verified},
		{"an order's own total", lacks, says(`"id":7,"total":170`), verified},
		{"a number of pages", lacks, says(`"totalPages":2`), unsettled},
		{"a link that is an object", lacks, says(`"_links":{"next":{"href":"/o?p=2"}}`), unsettled},
		{"the next record is no link", lacks, says(`"next":{"id":2}`), verified},
		{"a cursor on the last page", lacks, says(`"has_more":false,"next_cursor":"c"`), verified},
		{"a note beside a list that lies deeper", lacks, reads(reply{Body: `{"data":{"orders":{"nodes":[],"pageInfo":{"hasNextPage":true}}}}`}), unsettled},
		{"a later page repeats a key", `json."$[*].s".all = "a"`, twoPages(`[{"s":"a"}]`, `[{"s":"b","s":"a"}]`), ambiguous},
		{"an index means the first page's record", `json."$[0].tags[*]".any = "b"`, twoPages(`[{"tags":["a"]}]`, `[{"tags":["b"]}]`), failed},
		{"whose members are whole", `json."$[0].tags" = ["a"]`, twoPages(`[{"tags":["a"]}]`, `[]`), verified},
		{"or absent", `json."$[0].error".exists = false`, twoPages(`[{}]`, `[]`), verified},
		{"an index past the first page", `json."$[1]".exists = false`, twoPages(`[{}]`, `[{}]`), unsettled},
		{"the first page's last is not the last", `json."$[-1].s" = "a"`, twoPages(`[{"s":"a"}]`, `[{"s":"b"}]`), unsettled},
		{"text that a later page has", "body.not = 'Draft'", twoPages(`["Ready"]`, `["Draft"]`), failed},
		{"text that it has", "body = 'Ready'", twoPages(`["Ready"]`, `["Draft"]`), verified},
	})
}

func TestARenderedReadbackKeepsItsFragment(t *testing.T) {
	shows := func(markup string) step {
		return steps(serve("/", reply{Body: "<p>Home"}), serve("/#/o/7", reply{Body: markup}), readBack)
	}
	lands := func(address string) step {
		return func(r *run) { r.Records[len(r.Records)-1].Read.Landed = scripted.Origin + address }
	}
	judgeLastCheck(t, "[readback.o]\nget = '/#/o/7'\nrender = true\ntext.not = 'Draft'", []scenario{
		{"the route is what is read", "", shows("<p>Draft"), failed},
		{"another route is another page", "", steps(shows("<p>Sign in"), lands("/#/login")), unsettled},
		{"a query leaves the route as it is", "", steps(shows("<p>Ready"), lands("/#/o/7?tab=1")), verified},
	})
}

func TestAReadbackIsRetriedUntilItsTimeIsUp(t *testing.T) {
	for within, want := range map[string]int{"": 6, "within = '2s'": 3, "within = 0": 1} {
		r := scripted.Start(t, "[readback.o]\nget = '/o'\njson.status = 'Ready'\n"+within)
		r.Serve("/o", draft)
		if got := r.ReadBack(); got != want {
			t.Errorf("%q: %d reads a second apart, want %d", within, got, want)
		}
		check := judged(t, r).Checks[0]
		wantFailureCiting(t, check, uint64(len(r.Records)))
		if check.Key != "json.status" || check.Expected != `"Ready"` || check.Observed != `"Draft"` || check.Line != 2 {
			t.Errorf("the failure is badly explained: %s", dump(check))
		}
	}
}

func change(was, is reply) step { return steps(serve("/o", was), baselines, home, save, reads(is)) }

func changeJSON(was, is string) step { return change(reply{Body: was}, reply{Body: is}) }

func TestBeforeAndUnchanged(t *testing.T) {
	const moved, same = "before.json.status = 'Draft'\njson.status = 'Ready'", "unchanged = true"
	long := strings.Repeat("word ", 2000)
	judgeLastCheck(t, "[readback.o]\nget = '/o'", []scenario{
		{"it moved", moved, change(draft, ready), verified},
		{"it was already done", moved, change(ready, ready), failed},
		{"it was created", "before.status = 404", change(reply{Status: 404}, ready), verified},
		{"there is no baseline", moved, steps(save, reads(ready)), unsettled},
		{"the baseline was cut off", "before.json.status.not = 'Ready'", change(reply{Lost: cutOff}, ready), gap},
		{"the same JSON in another order", same, changeJSON(`{"a":1,"b":2}`, `{"b":2, "a":1}`), verified},
		{"other JSON", same, change(draft, ready), failed},
		{"other text", same, changeJSON("one", "two"), failed},
		{"another status", same, change(reply{Status: 404}, reply{}), failed},
		{"still forbidden, as asked", same + "\nstatus = 403", change(reply{Status: 403}, reply{Status: 403}), verified},
		{"a record's next is no page", same, changeJSON(`{"next":"review"}`, `{"next":"review"}`), verified},
		{"the same part of a list", same, changeJSON(`{"items":[1],"next":"c"}`, `{"items":[1],"next":"c"}`), unsettled},
		{"ignored names and paths", same + "\nignore = ['at', '$.m.n']", changeJSON(`{"m":{"at":1,"n":1},"n":1}`, `{"m":{"at":2,"n":2},"n":1}`), verified},
		{"a path ignores only itself", same + "\nignore = ['$.m.n']", changeJSON(`{"m":{"n":1},"n":1}`, `{"m":{"n":2},"n":2}`), failed},
		{"equal tags are equal", same, changeJSON("key "+tag, "key "+tag), verified},
		{"other tags may be a change", same, changeJSON("key "+tag, "key "+otherTag), unsettled},
		{"a tag may hide what was there", same, changeJSON("key abc", "key "+tag), gap},
		{"a long page with a tag in it changed", same, changeJSON(tag+long+"Draft"+tag, tag+long+"Ready"+tag), failed},
		{"and changed after a tag that is new", same, changeJSON(otherTag+long+"Draft", tag+long+"Ready"), failed},
		{"a rendered field changed", same + "\nrender = true", changeJSON("<input value=a>", "<input value=b>"), failed},
		{"a hidden one did", same + "\nrender = true", changeJSON("<input hidden value=a>", "<input hidden value=b>"), verified},
		{"a repeated key leaves ignore in force", same + "\nignore = ['at']", changeJSON(`{"a":1,"a":1,"at":1}`, `{"a":1,"a":1,"at":2}`), verified},
		{"one value of a repeated key changed", same, changeJSON(`{"a":1,"a":1}`, `{"a":2,"a":1}`), ambiguous},
		{"two lost bodies are not the same", same, change(reply{Lost: cutOff}, reply{Lost: cutOff}), gap},
	})
}

func TestKeyedLists(t *testing.T) {
	const one, two, three = `{"id":1,"s":"Draft","at":1}`, `{"id":2,"s":"Draft"}`, `{"id":3,"s":"New"}`
	const start, oneReady = "[" + one + "," + two + "]", `{"id":1,"s":"Ready","at":2}`
	const changed, added, removed = "changed.1 = { s = 'Ready' }", "added = [{ s = 'New' }]", "removed = ['2']"
	to := func(records string) step { return changeJSON(start, "["+records+"]") }
	still := func(r reply) step { return change(r, r) }
	paged := func(first reply, second string) step {
		return steps(serve("/o?p=2", reply{Body: "[" + two + "]"}), serve("/o", first), baselines, save, serve("/o?p=2", reply{Body: second}), readBack)
	}
	judgeLastCheck(t, "[readback.o]\nget = '/o'\nwithin = 0\nkey = 'id'\nignore = ['at']", []scenario{
		{"all three at once", changed + "\n" + added + "\n" + removed, to(three + "," + oneReady), verified},
		{"order does not matter", "", to(two + "," + one), verified},
		{"it did not change", changed, to(one + "," + two), failed},
		{"it was so already", "changed.1 = { s = 'Draft' }", to(one + "," + two), failed},
		{"another of its fields changed", changed, to(`{"id":1,"s":"Ready","x":1},` + two), failed},
		{"another record changed", changed, to(oneReady + `,{"id":2,"s":"Ready"}`), failed},
		{"another record went", changed, to(oneReady), failed},
		{"it was added twice", added, to(one + "," + two + "," + three + `,{"id":4,"s":"New"}`), failed},
		{"something else was added", added, to(one + "," + two + `,{"id":3,"s":"Old"}`), failed},
		{"entries are paired one to one", "added = [{ s.exists = true }, { s = 'New' }]", to(one + "," + two + "," + three + `,{"id":4,"s":"Old"}`), verified},
		{"it is still there", removed, to(one + "," + two), failed},
		{"it never was there", "removed = [9]", to(one + "," + two), failed},
		{"a redacted key may be the one removed", removed, to(one + `,{"id":"` + tag + `","s":"Draft"}`), gap},
		{"or the one that was there", removed, changeJSON(`[{"id":"`+tag+`"}]`, "[]"), gap},
		{"one that stayed hides no new record", added, still(reply{Body: `[{"id":"` + tag + `"}]`}), failed},
		{"a nested field makes its objects", "changed.1 = { '$.a.b.c' = 1 }", changeJSON(`[{"id":1,"a":null}]`, `[{"id":1,"a":{"b":{"c":1}}}]`), verified},
		{"with nothing else in them", "changed.1 = { '$.a.c' = 1 }", changeJSON(`[{"id":1}]`, `[{"id":1,"a":{"c":1,"d":1}}]`), failed},
		{"a key is repeated", "", to(one + "," + one), ambiguous},
		{"a record has no key", "", still(reply{Body: `[{"s":1}]`}), unsettled},
		{"list leads nowhere", "list = '$.items[*]'", still(reply{Body: `{"error":"busy"}`}), unsettled},
		{"a filtered list leads nowhere", "list = '$.items[?@.s]'", still(reply{Body: `{"error":"busy"}`}), unsettled},
		{"a filtered list is empty", "list = '$.items[?@.x]'", still(reply{Body: `{"items":` + start + `}`}), verified},
		{"a Link is followed", removed, paged(linked("["+one+"]", "/o?p=2"), "[]"), verified},
		{"a change on a later page is seen", "", paged(linked("["+one+"]", "/o?p=2"), `[{"id":2,"s":"Ready"}]`), failed},
		{"a later page is missing", "", still(linked(start, "/o?p=2")), unsettled},
		{"a later page is outside origin", "", still(linked(start, "http://other.test/o")), unsettled},
		{"next is followed", "list = '$.items[*]'\nnext = '$.on'", steps(serve("/o?p=2", reply{Body: `{"items":[],"on":null}`}),
			still(reply{Body: `{"items":` + start + `,"on":"?p=2"}`})), verified},
		{"next is a number, not an address", "list = '$.items[*]'\nnext = '$.on'", still(reply{Body: `{"items":[],"on":2}`}), unsettled},
		{"the list says that there is more", "list = '$.items[*]'", still(reply{Body: `{"items":[],"meta":{"has_more":true}}`}), unsettled},
		{"the total is larger", "", still(reply{Body: start, Header: []string{"X-Total-Count: 3"}}), unsettled},
		{"so is one beside a list that lies deeper", "list = '$.data.items[*]'", still(reply{Body: `{"data":{"items":` + start + `,"total":3}}`}), unsettled},
		{"a total counts what a filter leaves out", "list = '$.items[?@.id==1]'", still(reply{Body: `{"items":` + start + `,"total":2}`}), verified},
	})
}

func TestLateBaselines(t *testing.T) {
	// views gives a visitor one answer and a signed-in user another.
	views := func(visitor, user reply) step {
		return func(r *run) {
			r.ServeFunc("/o", func(credentials string) reply { return map[bool]reply{true: visitor, false: user}[credentials == ""] })
		}
	}
	work := func(visitor, user reply, between ...step) step {
		return steps(views(visitor, user), baselines, signIn, steps(between...), baselines, save, reads(ready))
	}
	denied := reply{Status: 401}
	judgeLastCheck(t, "writes.allow = ['POST /login']\n[readback.o]\nget = '/o'\nbefore.json.status = 'Draft'\njson.status = 'Ready'", []scenario{
		{"it is read again after signing in", "", work(denied, draft), verified},
		{"after a login page too", "", work(loginPage, draft), verified},
		{"it shows that the work was already done", "", work(denied, ready), failed},
		{"another write settles it", "", work(denied, draft, ok("POST /other")), unsettled},
		{"a gap may hide such a write", "", work(denied, draft, lostTraffic), gap},
		{"the user's view replaces the visitor's", "", work(draft, ready), failed},
		{"a gap does not bring the visitor's view back", "", work(draft, ready, lostTraffic), gap},
		{"nor does a read that failed", "", work(draft, reply{Status: 503}), unsettled},
		{"nor a body that was lost", "", work(draft, reply{Lost: cutOff}), gap},
		{"a gap between two that agree does no harm", "", work(draft, draft, lostTraffic), verified},
		{"a change by a GET does not move the start", "", work(draft, draft, serve("/o", ready)), verified},
	})
}

func TestWhatTheCallerMustWaitFor(t *testing.T) {
	r := scripted.Start(t, "writes.allow = ['POST /login', 'POST /poll']\n[readback.o]\nget = '/o'\nunchanged = true")
	for _, stage := range []struct {
		name     string
		script   step
		state    policy.BaselineState
		inFlight bool
	}{
		{"refused", serve("/o", reply{Status: 401}), policy.BaselinesMissing, false},
		{"signed in", steps(signIn, serve("/o", draft)), policy.BaselinesTaken, false},
		{"polling", send("POST /poll", call{Pending: true}), policy.BaselinesTaken, false},
		{"writing", send("POST /o", call{Pending: true}), policy.BaselinesSettled, true},
	} {
		stage.script(r)
		if state, inFlight := r.Baselines(), r.Policy.WritesInFlight(r.History()); state != stage.state || inFlight != stage.inFlight {
			t.Errorf("%s: baselines %d, in flight %t; want %d, %t", stage.name, state, inFlight, stage.state, stage.inFlight)
		}
	}
}
