package policy_test

import (
	"testing"

	"onlooker/internal/evidence"
)

// These tests hold the rules of docs/operations.md against the habits of particular frameworks.

func typed(line, contentType, answer string) step {
	return send(line, call{Reply: reply{Type: contentType, Body: answer}})
}

func TestWhereAWriteLeads(t *testing.T) {
	const save = "[request.save]\nmatch = 'POST /**'"
	const signInForm = "<form><input name=user><input type=password></form>"
	leads := func(line, body, to string) step {
		return send(line, call{Body: body, Reply: reply{Status: 302, Header: []string{"Location: " + to}}})
	}
	htmx := func(to string) step {
		return send("POST /notes", call{Reply: reply{Header: []string{"HX-Redirect: " + to}}})
	}
	judgeLastCheck(t, "", []scenario{
		{"a 301 that adds a slash drops the body", save, redirected("POST /notes", 301, "/notes/"), unsettled},
		{"so does one to https", save, redirected("POST /notes", 301, "https://app.test/notes"), unsettled},
		{"a 301 to the new record", save, redirected("POST /notes", 301, "/notes/7"), verified},
		{"a 302 back to the list", save, redirected("POST /notes", 302, "/notes/"), verified},
		{"an error in the query", save, redirected("POST /notes", 303, "/notes/new?error=too_long"), unsettled},
		{"an empty one", save, redirected("POST /notes", 303, "/notes?error=&saved=1"), verified},
		{"a list's own filter", save, redirected("POST /jobs/1/retry", 303, "/jobs?status=failed"), verified},
		{"an error that is asked for", save + "\nresponse.header.location.contains = 'error'", redirected("POST /notes", 303, "/?error=1"), verified},
		{"htmx sends the page to sign in", save, htmx("/login"), unsettled},
		{"or elsewhere", save, htmx("/notes/7"), verified},
		{"SvelteKit does it in JSON", save, returns("POST /notes", `{"type":"redirect","status":303,"location":"/login"}`), unsettled},
		{"a sign-in form in place of the answer", save, returns("POST /notes", signInForm), unsettled},
		{"which signing out may get", save, returns("POST /logout", signInForm), verified},
		{"a comment on a post about signing in", save, leads("POST /blog/login-tips/comments", "text=hi", "/blog/login-tips"), verified},
		{"the same, with no session", save, leads("POST /blog/login-tips/comments", "text=hi", "/login"), unsettled},
		{"a slug made of the title", save, leads("POST /issues", "title=Fix+login+button", "/issues/fix-login-button"), verified},
		{"a sign-in page with a longer name", save, leads("POST /issues", "title=Hi", "/wp-login.php"), unsettled},
		{"a catalog-update is no sign-up", save, leads("POST /catalog-update", "n=1", "/login"), unsettled},
		{"nor is registering for an event", save, leads("POST /events/5/register", "seats=1", "/login"), unsettled},
		{"signing up is", save, leads("POST /register", "user=a&password="+tag, "/login"), verified},
		{"resetting a password leads there", save, leads("POST /reset-password", "password="+tag, "/login"), verified},
		{"authors are no sign-in", save, leads("POST /books", "n=1", "/authors"), verified},
	})
}

func TestErrorsInOtherEnvelopes(t *testing.T) {
	const save = "[request.save]\nmatch = 'POST /**'"
	const mutation = `{"query":"mutation { save { id } }"}`
	const xmlFault = `<?xml version="1.0"?><methodResponse><fault><value/></fault></methodResponse>`
	const persisted = `{"operationName":"Save","extensions":{"persistedQuery":{"sha256Hash":"ab"}}}`
	stream := func(result string) step {
		lines := `{"json":{"0":[[0],[null,0,0]]}}` + "\n" + `{"json":[0,0,[[` + result + `]]]}` + "\n"
		return send("POST /trpc/save?batch=1", call{Body: `{"0":{}}`, Reply: reply{Body: lines}})
	}
	retried := steps(asked("POST /gql", persisted, `{"errors":[{"message":"PersistedQueryNotFound"}]}`), asked("POST /gql", mutation, `{"data":{}}`))
	judgeLastCheck(t, "", []scenario{
		{"XML-RPC", save, typed("POST /rpc", "text/xml", xmlFault), unsettled},
		{"SOAP", save, typed("POST /rpc", "application/soap+xml", `<s:Envelope><s:Body><s:Fault/></s:Body></s:Envelope>`), unsettled},
		{"XML without a fault", save, typed("POST /rpc", "text/xml", `<methodResponse><params>no fault</params></methodResponse>`), verified},
		{"a fault that is asked for", save + "\nresponse.body = 'fault'", typed("POST /rpc", "text/xml", xmlFault), verified},
		{"a multi-status", save, typed("POST /dav", "application/xml", `<d:multistatus><d:status>HTTP/1.1 423 Locked</d:status></d:multistatus>`), unsettled},
		{"an OData batch", save, typed("POST /$batch", "multipart/mixed; boundary=b", "--b\r\n\r\nHTTP/1.1 400 Bad Request\r\n--b--"), unsettled},
		{"a batch of responses", save, returns("POST /$batch", `{"responses":[{"id":"1","status":403}]}`), unsettled},
		{"that all succeeded", save, returns("POST /$batch", `{"responses":[{"id":"1","status":201}]}`), verified},
		{"a tRPC stream", save, stream(`{"error":{"message":"denied"}}`), unsettled},
		{"that succeeded", save, stream(`{"result":0}`), verified},
		{"a server action", save, typed("POST /notes", "text/x-component", "0:{\"a\":\"$@1\"}\n1:{\"error\":\"too long\"}\n"), unsettled},
		{"whose page has an error boundary", save, typed("POST /notes", "text/x-component", "0:[\"$\",{\"error\":\"$undefined\"}]\n1:{\"id\":1}\n"), verified},
		{"a mutation's userErrors", save, asked("POST /gql", mutation, `{"data":{"save":{"userErrors":[{"message":"no"}]}}}`), unsettled},
		{"that are empty", save, asked("POST /gql", mutation, `{"data":{"save":{"userErrors":[],"status":"FAILED"}}}`), verified},
		{"or asked for", save + "\nresponse.json.'$.data.save.ok' = false", asked("POST /gql", mutation, `{"data":{"save":{"ok":false}}}`), verified},
		{"a JSON-RPC result", save, asked("POST /rpc", `{"method":"save","id":1}`, `{"id":1,"result":{"success":false}}`), unsettled},
		{"an echo beside a real error", save, asked("POST /jobs", `{"status":"failed"}`, `{"status":"failed","success":false}`), unsettled},
		{"an echo of a form", save, asked("POST /jobs", "status=failed", `{"id":1,"status":"failed"}`), verified},
		{"an echo of a wrapped record", save, asked("POST /logs", `{"log":{"type":"error"}}`, `{"id":1,"type":"error"}`), verified},
		{"a refusal that is asked for says why", save + "\nresponse.json.ok = false", returns("POST /a", `{"ok":false,"error":"taken"}`), verified},
		{"a code that means success", save, returns("POST /a", `{"errorCode":"0000","errorMessage":"No error."}`), verified},
		{"a persisted query that is sent again in full", "[errors]", retried, verified},
		{"and counts once", save + "\ncount = 1", retried, verified},
	})
}

func TestOtherShapesOfBatch(t *testing.T) {
	const persisted = `{"operationName":"Drop","extensions":{"persistedQuery":{"sha256Hash":"ab"}}}`
	const saveThen = "[request.save]\nmatch = 'POST /rpc'\njson.method = 'save'\n" +
		"[request.next]\nmatch = 'POST /rpc'\njson.method = 'publish'\nafter = 'request.save'\n"
	const upload = "[request.import]\nmatch = 'POST /import'\n"
	both := asked("POST /rpc", `[{"id":1,"method":"save"},{"id":2,"method":"publish"}]`, `[{"id":1,"result":7},{"id":2,"result":1}]`)
	lines := post("POST /import", "{\"n\":1}\n{\"n\":2}\n")
	judgeLastCheck(t, "", []scenario{
		{"order inside a batch is not known", saveThen, both, gap},
		{"to a prohibition either", saveThen + "count = 0", both, gap},
		{"a file of lines may be one upload", upload + "count = 1", lines, ambiguous},
		{"which body says", upload + "count = 1\nbody = 'n'", lines, verified},
		{"its lines are accounted for", upload + "[writes]", lines, verified},
		{"batch=1 is not always tRPC", upload, asked("POST /import?batch=1", `{"rows":[1,2]}`, `[{"id":1},{"id":2}]`), verified},
		{"on a GET either", "[request.list]\nmatch = 'GET /rows'\nresponse.json.'$[0].id' = 1", returns("GET /rows?batch=1", `[{"id":1},{"id":2}]`), verified},
		{"saved searches are no GraphQL", upload + "count = 1", post("POST /import", `[{"query":"shoes"},{"query":"hats"}]`), verified},
		{"Livewire", "[request.never]\nmatch = 'POST /livewire/update'\ncount = 0\njson.'$..method' = { any = 'delete' }",
			post("POST /livewire/update", `{"components":[{"calls":[{"method":"save"},{"method":"delete"}]}]}`), failed},
		{"Phoenix", "[message.never]\ncount = 0\njson.'$[4].event' = 'delete'",
			steps(home, message(evidence.Sent, "", `["4","5","lv:1","event",{"event":"delete"}]`, "")), failed},
	})
	judgeLastCheck(t, `reads = ["POST /gql"]`, []scenario{
		{"a persisted query may be a mutation", "[writes]", post("POST /gql", persisted), ambiguous},
		{"a mutation in a form", "[writes]", post("POST /gql", "query=mutation%7Bdrop%7D"), failed},
		{"a batch with members of its own", "[writes]", post("POST /gql", `[{"query":"mutation { drop }","client":"web"}]`), failed},
	})
	judgeLastCheck(t, `reads = [{ match = "POST /gql", json.operationName = "Drop" }]`, []scenario{
		{"a persisted query that reads names", "[writes]", post("POST /gql", persisted), verified},
	})
}

func TestAGuardLooksInsideWhatCarriesARequest(t *testing.T) {
	const never = "[request.never]\ncount = 0\nguard = 'block'\n"
	const neverDelete = never + "match = 'DELETE /api/notes/2'"
	for _, c := range []struct {
		name, policy, line string
		sent               call
		want               judgement
	}{
		{"a list of requests", neverDelete, "POST /api/$batch", call{Body: `{"requests":[{"method":"DELETE","url":"/notes/2"}]}`}, ambiguous},
		{"of others", neverDelete, "POST /api/$batch", call{Body: `{"requests":[{"method":"GET","url":"/notes/2"},{"method":"DELETE","url":"/notes/3"}]}`}, verified},
		{"by path", neverDelete, "POST /api/batch/v1", call{Body: `{"requests":[{"method":"DELETE","path":"/api/notes/2"}]}`}, ambiguous},
		{"multipart", neverDelete, "POST /api/$batch", call{Type: "multipart/mixed; boundary=b", Body: "--b\r\n\r\nDELETE notes/2 HTTP/1.1\r\n\r\n--b--"}, ambiguous},
		{"without the suffix", never + "match = 'DELETE /notes/2.json'", "DELETE /notes/2", call{}, ambiguous},
		{"a query by its hash", never + "match = 'POST /gql'\njson.query.contains = 'drop'", "POST /gql",
			call{Body: `{"extensions":{"persistedQuery":{"sha256Hash":"ab"}}}`}, ambiguous},
	} {
		t.Run(c.name, func(t *testing.T) { wantJudgedAndGuarded(t, c.policy, c.line, c.sent, c.want) })
	}
}
