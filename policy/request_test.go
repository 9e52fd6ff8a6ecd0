package policy_test

import (
	"testing"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
	"onlooker/internal/testkit/scripted"
)

func TestMatch(t *testing.T) {
	var scenarios []scenario
	for _, c := range []struct {
		match, sent string
		want        judgement
	}{
		{`"GET /report/viewed"`, "GET /report/viewed?x=1", verified},
		{`"GET /report/viewed"`, "GET /report/viewedx", failed},
		{`"GET /report/viewed"`, "GET /x?next=/report/viewed", failed},
		{`"GET /a"`, "POST /a", failed},
		{`"/a"`, "DELETE /a/", verified},
		{`"post|PUT /a/"`, "POST /a", verified},
		{`["POST /a", "PUT /b"]`, "PUT /b", verified},
		{`["POST /a", "PUT /b"]`, "PUT /a", failed},
		{`"/a/*"`, "GET /a/b%2Fc", verified},
		{`"/a/*"`, "GET /a/b/c", failed},
		{`"/a/**/z"`, "GET /a/b/c/z", verified},
		{`"/café au lait"`, "GET /caf%C3%A9%20au%20lait", verified},
		{`"/a?x=1"`, "GET /a?y=2&x=1", verified},
		{`"/a?x=1"`, "GET /a?x=12", failed},
		{`"/a?x=1"`, "GET /a?x=1&x=2", ambiguous},
		{`"/a/${star}"`, "GET /a/b", failed},
		{`"/a/${star}"`, "GET /a/*", verified},
		{`"/a"`, "GET http://api.test/a", verified},
		{`"/a"`, "GET http://other.test/a", failed},
		{`"http://other.test/a"`, "GET http://other.test:80/a", verified},
		{`"/a/*"`, "GET /a/" + tag, verified},
		{`"/a/b"`, "GET /a/" + tag, gap},
	} {
		scenarios = append(scenarios, scenario{c.match + " on " + c.sent, "match = " + c.match, steps(home, ok(c.sent)), c.want})
	}
	judgeLastCheck(t, "origin = ['http://app.test/', 'http://api.test']\nvars.star = '*'\n[request.x]", scenarios)
}

func TestRequestKeysAndCounts(t *testing.T) {
	const multipart = "--b\r\nContent-Disposition: form-data; name=\"n\"\r\n\r\n1\r\n--b--\r\n"
	full := send("POST /o?q=1", call{Header: []string{"X-A: 1", "Cookie: c=2"}, Body: "n=1",
		Reply: reply{Status: 201, Header: []string{"Location: /o/7", "Set-Cookie: s=3; Path=/"}, Body: `{"id":7}`}})
	order, refused := ok("POST /o"), func(r *run) {
		r.Add(evidence.Record{Witness: evidence.ByProxy, Request: &evidence.Request{ID: "g", Method: "POST", URL: scripted.Origin + "/o"}})
		r.Add(evidence.Record{Witness: evidence.ByProxy, End: &evidence.End{ID: "g", Refused: true}})
	}
	from := func(source evidence.Source) step { return send("POST /o", call{Source: source}) }
	judgeLastCheck(t, "[request.x]\nmatch = 'POST /o'", []scenario{
		{"every key reads its own part", `url = "http://app.test/o?q=1"
			path = "/o"
			type = "fetch"
			query.q = 1
			header.x-a = 1
			cookie.c = 2
			form.n = 1
			status = 201
			response = { header.location = "/o/7", cookie.s = 3, json.id = 7, body = '"id"' }`, full, verified},
		{"one wrong key fails it", "query.q = 1\nresponse.json.id = 8", full, failed},
		{"a wrong key outweighs an unknown one", "query.q = 2\nform.n = 1", send("POST /o?q=1", call{Lost: cutOff}), failed},
		{"a multipart form is a form", "form.n = 1", send("POST /o", call{Body: multipart, Type: "multipart/form-data; boundary=b"}), verified},
		{"a form is read in its charset", "form.n = 'é'", send("POST /o", call{Body: "n=%E9", Type: webtext.URLEncoded + "; charset=windows-1252"}), verified},
		{"JSON sent as plain text is JSON", "json.n = 1", send("POST /o", call{Body: `{"n":1}`, Type: "text/plain"}), verified},
		{"a lost body is not an empty one", "form.n.exists = false", send("POST /o", call{Lost: cutOff}), gap},
		{"a lost response is unknown under not", "response.body.not = 'error'", send("POST /o", call{Reply: reply{Lost: cutOff}}), gap},
		{"the browser alone cannot show that a header is absent", "header.cookie.exists = false", steps(cdpAlone, order), gap},
		{"a redirect is accepted", "", answered("POST /o", 303), verified},
		{"a 400 is not", "", answered("POST /o", 400), failed},
		{"status may ask for a refusal", "status = 403", answered("POST /o", 403), verified},
		{"no answer is unknown", "", unanswered("POST /o"), unsettled},
		{"no answer is unknown under not", "status.not = 500", send("POST /o", call{Pending: true}), unsettled},
		{"a cache is not the server", "", from(evidence.FromCache), failed},
		{"a service worker is not the server", "", from(evidence.FromServiceWorker), failed},
		{"a mock is not the server", "", from(evidence.FromNowhere), failed},
		{"a range holds", "count = { min = 2, max = 3 }", steps(order, order), verified},
		{"too few fail", "count = { min = 2 }", order, failed},
		{"a refused try does not count", "count = 1", steps(answered("POST /o", 422), order), verified},
		{"a 5xx may have been stored too", "count = 1", steps(answered("POST /o", 502), order), unsettled},
		{"so may an unanswered try", "count = 1", steps(unanswered("POST /o"), order), unsettled},
		{"never holds", "count = 0", home, verified},
		{"never forbids a try that the server refused", "count = 0", answered("POST /o", 403), failed},
		{"never forbids a try that was stopped", "count = 0", refused, failed},
		{"never with a status allows a refused try", "count = 0\nstatus = 200", answered("POST /o", 403), verified},
		{"at least once survives a gap", "", steps(order, lostTraffic), verified},
		{"at least once cannot fail under a gap", "", steps(home, lostTraffic), gap},
		{"never can fail under a gap", "count = 0", steps(order, lostTraffic), failed},
		{"once cannot hold under a gap", "count = 1", steps(order, lostTraffic), gap},
		{"never cannot hold when the proxy was skipped", "count = 0", send("GET /", call{Source: evidence.FromNetwork}), gap},
		{"last tests the last", "last = true\nform.n = 2", steps(post("POST /o", "n=1"), post("POST /o", "n=2")), verified},
		{"last ignores an earlier fit", "last = true\nform.n = 1", steps(post("POST /o", "n=1"), post("POST /o", "n=2")), failed},
		{"last is unknown before a gap", "last = true", steps(order, lostTraffic), gap},
		{"a gap may hide the last", "last = true", steps(order, lostTraffic), gap},
		{"last is known after a gap", "last = true", steps(lostTraffic, order), verified},
	})
}

func TestWhatTheServerReallyAnswered(t *testing.T) {
	served := func(version, body string) step {
		return send("GET /o", call{Reply: reply{Header: []string{"ETag: " + version}, Body: body}})
	}
	confirmed := func(version string) step {
		return send("GET /o", call{Header: []string{"If-None-Match: " + version}, Reply: reply{Status: 304}})
	}
	altered := func(status int) step {
		return func(r *run) {
			cdpAlone(r)
			sent := r.Send("POST /o", call{Reply: reply{Status: status}})
			r.Add(evidence.Record{Action: &evidence.Action{Kind: evidence.ActionIntercept, Request: r.Records[sent-1].Request.ID,
				URL: scripted.Origin + "/o", Value: evidence.InterceptAltered}})
		}
	}
	const last = "[request.x]\nmatch = 'GET /o'\nlast = true\nresponse.json.status"
	judgeLastCheck(t, "", []scenario{
		{"a 304 has the body that it confirms", last + " = 'Ready'", steps(served("1", ready.Body), served("2", draft.Body), confirmed("1")), verified},
		{"and not an empty one", last + ".not = 'Draft'", steps(served("1", draft.Body), confirmed("1")), failed},
		{"which may never have been seen", last + ".not = 'Draft'", steps(served("1", ready.Body), confirmed("2")), gap},
		{"the agent's 200 is not the server's", "[request.x]\nmatch = 'POST /o'", altered(200), gap},
		{"nor does its 403 excuse a write", "[writes]", altered(403), gap},
	})
}

func TestAfter(t *testing.T) {
	login, order := ok("POST /login"), ok("POST /o")
	judgeLastCheck(t, "[request.login]\nmatch = 'POST /login'\n[request.x]\nmatch = 'POST /o'\nafter = 'request.login'", []scenario{
		{"in order", "", steps(login, order), verified},
		{"out of order", "", steps(order, login), failed},
		{"the first match sets the moment", "", steps(login, order, login), verified},
		{"a refused request is no match", "", steps(answered("POST /login", 401), order), failed},
		{"an unanswered one leaves the order unknown", "", steps(unanswered("POST /login"), order, login), gap},
		{"a gap may hide an earlier match", "count = 0", steps(lostTraffic, order, login), gap},
		{"a gap may hide a last request that came after", "last = true\ncount = 0", steps(order, login, lostTraffic), gap},
		{"an attempt with no answer leaves the order unknown", "[request.try]\nmatch = 'PUT /x'\ncount = 0\n[console.x]\ncount = 0\nafter = 'request.try'",
			steps(unanswered("PUT /x"), logs("info", "hello")), gap},
		{"what came before is not counted", "count = 1", steps(order, login, order), verified},
	})
}

func TestCaptures(t *testing.T) {
	const byID, byLocation = `capture.id = { from = "response.json.id" }`, `capture.id = { from = "response.header.location", matches = '/o/(\d+)' }`
	const user = "\n[request.x]\nmatch = 'PUT /o/${id}'\njson.id = '${id}'"
	made, put := func(body string) step { return returns("POST /o", body) }, post("PUT /o/7", `{"id":7}`)
	judgeLastCheck(t, "[request.make]\nmatch = 'POST /o'", []scenario{
		{"a captured number is used as text and as a number", byID + user, steps(made(`{"id":7}`), put), verified},
		{"another record fails", byID + user, steps(made(`{"id":8}`), put), failed},
		{"a group is captured", byLocation + user, steps(send("POST /o", call{Reply: reply{Status: 303, Header: []string{"Location: /o/7"}}}), put), verified},
		{"a missing capture", byID + user, steps(made(`{}`), put), unsettled},
		{"a missing capture does not verify never", byID + user + "\ncount = 0", home, unsettled},
		{"a redacted capture", byID + user, steps(made(`{"id":"`+tag+`"}`), put), gap},
		{"two captures that differ", byID + user, steps(made(`{"id":7}`), made(`{"id":8}`), put), ambiguous},
		{"last settles them", "last = true\n" + byID + user, steps(made(`{"id":8}`), made(`{"id":7}`), put), verified},
		{"a captured star is no wildcard", byID + user, steps(made(`{"id":"*"}`), post("PUT /o/7", `{"id":"*"}`)), failed},
		{"a capture is encoded in get", byID + "\n[readback.x]\nget = '/o/${id}'", steps(made(`{"id":"a/b c"}`), serve("/o/a%2Fb%20c", reply{}), readBack), verified},
		{"unless it is the whole address", byID + "\n[readback.x]\nget = '${id}'", steps(made(`{"id":"/o/7?v=1"}`), serve("/o/7?v=1", reply{}), readBack), verified},
		{"a captured address stays inside origin", byID + "\n[readback.x]\nget = '${id}'",
			steps(made(`{"id":"http://other.test/"}`), serve("http://other.test/", reply{}), readBack), unsettled},
	})
}

func TestFailuresCiteTheirEvidence(t *testing.T) {
	const text = "[request.x]\nmatch = 'POST /order'\ncount = 1\n[page.done]\ntext = 'Saved'"
	t.Run("a success banner over a 500", func(t *testing.T) {
		r := scripted.Start(t, text)
		sent := r.Send("POST /order", call{Reply: reply{Status: 500}})
		r.Show(tab, "/", "<p>Saved</p>")
		result := judged(t, r)
		wantFailureCiting(t, result.Checks[0], sent)
		wantText(t, dump(result), `"verdict":"failed","cause":"mismatch","reason":"request.x failed`, "POST /order → 500")
	})
	t.Run("a click that sent nothing", func(t *testing.T) {
		r := scripted.Start(t, text)
		for _, path := range []string{"/", "/app.js", "/app.css", "/logo.png"} {
			r.Send("GET "+path, call{})
		}
		nearest := r.Send("POST /orders", call{})
		check := judged(t, r).Checks[0]
		if wantFailureCiting(t, check, nearest); len(check.Related) != 3 || check.Related[0].Record != nearest {
			t.Errorf("the nearest request is not first of three: %s", dump(check.Related))
		}
	})
	t.Run("an order placed twice", func(t *testing.T) {
		r := scripted.Start(t, text)
		first, second := r.Send("POST /order", call{}), r.Send("POST /order", call{})
		wantFailureCiting(t, judged(t, r).Checks[0], first, second)
	})
}
