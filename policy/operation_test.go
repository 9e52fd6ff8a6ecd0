package policy_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"onlooker/internal/evidence"
	"onlooker/policy"
)

func redirected(line string, status int, to string) step {
	return send(line, call{Reply: reply{Status: status, Header: []string{"Location: " + to}}})
}

func asked(line, body, answer string) step {
	return send(line, call{Body: body, Reply: reply{Body: answer}})
}

func TestAnOperationIsItsWholeChain(t *testing.T) {
	const once = "[request.buy]\nmatch = 'POST /orders'\ncount = 1"
	sentOn := redirected("POST /orders", 307, "/v2/orders")
	challenged := send("POST /orders", call{Reply: reply{Status: 401, Header: []string{`WWW-Authenticate: Basic realm="shop"`}}})
	answeredChallenge := send("POST /orders", call{Header: []string{"Authorization: Basic " + tag}})
	signInForm := "<form><input name=user><input type=password></form>"
	judgeLastCheck(t, "", []scenario{
		{"a 307 to the same route counts once", once, steps(redirected("POST /orders", 307, "/orders/"), ok("POST /orders/")), verified},
		{"the last status is the operation's", once, steps(sentOn, answered("POST /v2/orders", 422)), failed},
		{"a range of statuses does not ask for the 307", once + "\nstatus.max = 399", steps(sentOn, answered("POST /v2/orders", 422)), failed},
		{"a policy may ask for the 307", once + "\nstatus = 307", steps(sentOn, ok("POST /v2/orders")), verified},
		{"a 307 that was not followed", once, sentOn, unsettled},
		{"two chains are two", once, steps(sentOn, ok("POST /v2/orders"), sentOn, ok("POST /v2/orders")), failed},
		{"the second hop is no stray", once + "\n[writes]", steps(sentOn, ok("POST /v2/orders")), verified},
		{"a 307 does not excuse another body", once + "\n[writes]",
			steps(send("POST /orders", call{Body: `{"n":1}`, Reply: reply{Status: 307, Header: []string{"Location: /v2"}}}), post("POST /v2", `{"n":2}`)), failed},
		{"sent on to a sign-in page", once, redirected("POST /orders", 302, "/users/sign_in?next=/orders"), unsettled},
		{"asking for a 302 does not ask for that", once + "\nstatus = 302", redirected("POST /orders", 302, "/index.php?do=login"), unsettled},
		{"asking for its location does", once + "\nresponse.header.location = '/login'", redirected("POST /orders", 302, "/login"), verified},
		{"sent on with a 307", once, steps(redirected("POST /orders", 307, "/login"), ok("POST /login")), unsettled},
		{"sent on in two steps", once, steps(redirected("POST /orders", 303, "/home"), redirected("GET /home", 302, "/sso/start")), unsettled},
		{"a sign-in page with another name", once, steps(redirected("POST /orders", 302, "/anmelden"), returns("GET /anmelden", signInForm)), unsettled},
		{"an ordinary redirect", once, steps(redirected("POST /orders", 302, "/admin/auth/user/"), returns("GET /admin/auth/user/", "<p>Users")), verified},
		{"signing out leads there", "[request.out]\nmatch = 'POST /logout'", redirected("POST /logout", 302, "/login"), verified},
		{"an answered challenge is no error", "[errors]", steps(challenged, answeredChallenge), verified},
		{"an unanswered one is", "[errors]", challenged, failed},
		{"a wrong password is", "[errors]", steps(challenged, send("POST /orders", call{Header: []string{"Authorization: Basic x"}, Reply: reply{Status: 401}})), failed},
	})
}

func TestAnErrorInsideASuccess(t *testing.T) {
	const save = "[request.save]\nmatch = 'POST /save'"
	const mutation = `{"query":"mutation { save }"}`
	grpc := func(contentType, body string, header ...string) step {
		return send("POST /save", call{Reply: reply{Type: contentType, Body: body, Header: header}})
	}
	trailer := func(status string) string { return "\x00\x00\x00\x00\x00\x80\x00\x00\x00\x0dgrpc-status:" + status }
	judgeLastCheck(t, "", []scenario{
		{"ok is false", save, returns("POST /save", `{"ok":false}`), unsettled},
		{"behind a prefix", save, send("POST /save", call{Reply: reply{Type: "application/json", Body: ")]}',\n{\"error\":\"denied\"}"}}), unsettled},
		{"labelled as a page", save, send("POST /save", call{Reply: reply{Type: "text/html", Body: `{"success":0}`}}), unsettled},
		{"empty errors", save, returns("POST /save", `{"errors":[],"error":null}`), verified},
		{"the policy asks for it", save + "\nresponse.json.ok = false", returns("POST /save", `{"ok":false}`), verified},
		{"the record's own status", save, asked("POST /save", `{"status":"failed"}`, `{"id":1,"status":"failed"}`), verified},
		{"an answer that was cut off", save, send("POST /save", call{Reply: reply{Body: `{"ok":`, Lost: cutOff}}), gap},
		{"GraphQL that never ran", save, asked("POST /save", mutation, `{"errors":[{"message":"no"}]}`), failed},
		{"GraphQL that ran in part", save, asked("POST /save", mutation, `{"data":{"save":null},"errors":[{"message":"no"}]}`), unsettled},
		{"a refusal, then success", save + "\ncount = 1", steps(
			asked("POST /save", `{"method":"save"}`, `{"error":{"code":-32602}}`), asked("POST /save", `{"method":"save"}`, `{"result":1}`)), verified},
		{"gRPC refused in a header", save, grpc("application/grpc-web+proto", "", "Grpc-Status: 7"), failed},
		{"gRPC broke in a trailer", save, grpc("application/grpc-web+proto", trailer("2")), unsettled},
		{"gRPC succeeded", save, grpc("application/grpc-web+proto", trailer("0")), verified},
		{"gRPC as text", save, grpc("application/grpc-web-text", base64.StdEncoding.EncodeToString([]byte(trailer("5")))), failed},
		{"gRPC with no status", save, grpc("application/grpc-web+proto", "\x00\x00\x00\x00\x00"), gap},
		{"errors notices it", "[errors]", returns("POST /save", `{"ok":false}`), ambiguous},
		{"unless it is ignored", "[errors]\nignore = ['POST /save']", returns("POST /save", `{"ok":false}`), verified},
	})
}

func TestABatchIsItsItems(t *testing.T) {
	const never = "[request.never]\nmatch = 'POST /rpc'\ncount = 0\n"
	const save = "[request.save]\nmatch = 'POST /rpc'\n"
	const saveAndDelete = `[{"id":1,"method":"save"},{"id":2,"method":"delete"}]`
	const twoOperations = `{"query":"query Look { a } mutation Drop { drop }","operationName":"%s"}`
	batch := asked("POST /rpc", saveAndDelete, `[{"id":2,"result":"gone"},{"id":1,"result":"kept"}]`)
	choose := func(name string) step { return post("POST /rpc", strings.Replace(twoOperations, "%s", name, 1)) }
	trpc := asked("POST /trpc/note.save,note.drop?batch=1", `{"0":{"id":1},"1":{"id":2}}`, `[{"result":{"data":1}},{"result":{"data":2}}]`)
	judgeLastCheck(t, "", []scenario{
		{"JSON-RPC", never + "json.method = 'delete'", batch, failed},
		{"each call has its own answer", save + "json.method = 'save'\nresponse.json.result = 'kept'\ncount = 1", batch, verified},
		{"one call of two failed", save + "json.method = 'save'", asked("POST /rpc", saveAndDelete, `[{"id":1,"error":{"code":1}},{"id":2,"result":1}]`), unsettled},
		{"a call that rides along is stray", save + "json.method = 'save'\n[writes]", batch, failed},
		{"so it is beside a path to the first", save + "json.'$[0].method' = 'save'\n[writes]", batch, failed},
		{"a path to the first finds any", never + "json.'$[0].method' = 'delete'", batch, failed},
		{"a policy about the whole batch", save + "json.'$[*].method' = ['save', 'delete']\ncount = 1", batch, verified},
		{"that names every call", save + "json.'$[0].method' = 'save'\njson.'$[1].method' = 'delete'\n[writes]", batch, verified},
		{"or only one", save + "json.'$[*].method' = { any = 'save' }\n[writes]", batch, ambiguous},
		{"an allowance for one call", "[writes]\nallow = [{ json.method = 'save' }]", batch, failed},
		{"an allowance by text", "[writes]\nallow = [{ body = 'save' }]", batch, ambiguous},
		{"NDJSON", never + "json.op = 'delete'", post("POST /rpc", "{\"op\":\"add\"}\n{\"op\":\"delete\"}\n"), failed},
		{"a plain list is one request", save + "count = 1", post("POST /rpc", `[{"op":"add"},{"op":"add"}]`), verified},
		{"whose items are not absent", never + "json.op = 'delete'", post("POST /rpc", `[{"op":"add"},{"op":"delete"}]`), ambiguous},
		{"tRPC", "[request.never]\nmatch = 'POST /trpc/note.drop'\ncount = 0", trpc, failed},
		{"with its own input and answer", "[request.drop]\nmatch = 'POST /trpc/note.drop'\njson.id = 2\nresponse.json.'$.result.data' = 2", trpc, verified},
		{"or as if it were alone", "[request.drop]\nmatch = 'POST /trpc/note.drop'\njson.\"$['0'].id\" = 2\nresponse.json.'$[0].result.data' = 2", trpc, verified},
		{"or by the batch's address", "[request.both]\nmatch = 'POST /trpc/note.save,note.drop'\ncount = 1\n[writes]", trpc, verified},
		{"GraphQL runs the operation that is named", never + "json.query.contains = 'drop'", choose("Drop"), failed},
		{"and not the other", never + "json.query.contains = 'drop'", choose("Look"), verified},
		{"its name need not be sent", never + "json.operationName = 'Drop'", post("POST /rpc", `{"query":"mutation Drop { drop }"}`), failed},
		{"a bare document", never + "json.operationName = 'Drop'", send("POST /rpc", call{Type: "application/graphql", Body: "mutation Drop { drop }"}), failed},
		{"one field twice", save + "count = 1", post("POST /rpc", `{"query":"mutation { a: buy b: buy }"}`), ambiguous},
		{"a mutation by GET", "[writes]", ok("GET /rpc?query=mutation%7Bdrop%7D"), failed},
	})
	judgeLastCheck(t, `reads = ["POST /rpc"]`, []scenario{
		{"a query is a read", "[writes]", choose("Look"), verified},
		{"a mutation never is", "[writes]", choose("Drop"), failed},
		{"nor is what may be one", "[writes]", choose("Other"), ambiguous},
	})
}

func TestAFrameIsTheJSONInsideIt(t *testing.T) {
	const never = "[message.never]\ncount = 0\n"
	frame := func(text string) step { return steps(home, message(evidence.Sent, "", text, "")) }
	judgeLastCheck(t, "", []scenario{
		{"socket.io", never + "json.'$[0]' = 'remove'", frame(`42["remove",{"id":7}]`), failed},
		{"with a namespace and an id", never + "json.'$[0]' = 'remove'", frame(`42/admin,13["remove"]`), failed},
		{"its pings", never + "json.'$[0]' = 'remove'", steps(frame("2probe"), frame("40"), frame("ping")), verified},
		{"its polling", never + "json.'$[0]' = 'remove'", post("POST /socket.io/?EIO=4&transport=polling", "3\x1e42[\"remove\"]"), failed},
		{"SignalR", never + "json.target = 'Remove'", frame("{\"type\":6}\x1e{\"target\":\"Remove\"}\x1e"), failed},
		{"SockJS", never + "json.msg = 'remove'", frame(`["{\"msg\":\"remove\"}"]`), failed},
		{"body is the frame itself", "[message.sent]\nbody = '42[\"remove\"'\njson.'$[1].id' = 7", frame(`42["remove",{"id":7}]`), verified},
		{"a frame that cannot be parsed", never + "json.op = 'remove'", frame("SEND\ndestination:/x\n\n{\"op\":\"remove\"}"), gap},
	})
}

func TestAnotherSpellingOfTheSameRequest(t *testing.T) {
	const never = "[request.never]\nmatch = 'DELETE /notes/2'\ncount = 0\nguard = 'block'"
	const neverByField = "[request.never]\nmatch = 'POST /do'\nform.action = 'delete'\ncount = 0\nguard = 'block'"
	for _, c := range []struct {
		policy, line string
		sent         call
		want         judgement
	}{
		{never, "POST /notes/2", call{Body: "_method=delete"}, failed},
		{never, "POST /notes/2", call{Body: `{"_method":"DELETE"}`}, failed},
		{never, "POST /notes/2?_method=DELETE", call{}, failed},
		{never, "POST /notes/2", call{Header: []string{"X-HTTP-Method-Override: DELETE"}}, failed},
		{never, "GET /notes/2?_method=DELETE", call{}, ambiguous},
		{never, "POST /notes/2", call{Body: "title=x", Lost: cutOff}, ambiguous},
		{never, "POST /notes/2", call{Body: "_method=patch"}, verified},
		{never, "DELETE /Notes/2", call{}, ambiguous},
		{never, "DELETE /notes;v=1/2", call{}, ambiguous},
		{never, "DELETE //notes//2", call{}, ambiguous},
		{never, "DELETE /x/%2e%2e/notes/2", call{}, ambiguous},
		{never, "DELETE /notes/2.json", call{}, ambiguous},
		{never, "DELETE /notes/02", call{}, ambiguous},
		{never, "DELETE /notes/20", call{}, verified},
		{never, "DELETE https://www.app.test./notes/2", call{}, ambiguous},
		{never, "DELETE http://app.test:81/notes/2", call{}, verified},
		{"origin = 'http://127.0.0.1:81'\n" + never, "DELETE http://localhost:81/notes/2", call{}, ambiguous},
		{"origin = 'http://localhost:81'\n" + never, "DELETE http://[::1]:81/notes/2", call{}, ambiguous},
		{neverByField, "POST /do?action=delete", call{}, ambiguous},
		{neverByField, "POST /do", call{Body: `{"action":"delete"}`}, ambiguous},
		{neverByField, "POST /do", call{Body: "Action=Delete"}, ambiguous},
		{neverByField, "POST /do", call{Body: "action=delete", Type: "text/plain"}, gap},
		{neverByField, "POST /do", call{Body: `{"action":"list"}`}, verified},
		{strings.Replace(neverByField, "form.action = 'delete'", "json.id = 2", 1), "POST /do", call{Body: `{"id":"2"}`}, ambiguous},
		{strings.Replace(neverByField, "form.", "json.", 1), "POST /do", call{Body: `payload={"action":"delete"}`}, gap},
	} {
		t.Run(c.line+" "+c.sent.Body, func(t *testing.T) { wantJudgedAndGuarded(t, c.policy, c.line, c.sent, c.want) })
	}
}

// wantJudgedAndGuarded sends one request. The guard must stop it unless the run is verified.
func wantJudgedAndGuarded(t *testing.T, text, line string, request call, want judgement) {
	t.Helper()
	var r *run
	var sent uint64
	result := play(t, text, func(begun *run) {
		r = begun
		r.Send("GET "+r.Policy.Origins()[0]+"/", call{})
		sent = r.Send(line, request)
	})
	if got := judgementOf(result.Verdict, result.Cause); got != want {
		t.Errorf("got %s, want %s: %s", got, want, result.Reason)
	}
	body := func() *evidence.Body { return r.Records[sent].Upload.Body }
	if stopped := r.Policy.Guard(r.Records[sent-1].Request, body, nil) != nil; stopped != (want != verified) {
		t.Errorf("the guard stopped it: %t", stopped)
	}
}

func TestEveryWriteIsAccountedFor(t *testing.T) {
	const buy = "[request.buy]\nmatch = 'POST /orders'\n"
	cheap, dear := returns("POST /orders", `{"total":40}`), returns("POST /orders", `{"total":900}`)
	judgeLastCheck(t, "", []scenario{
		{"passed over for its response", buy + "response.json.total.max = 50\n[writes]", steps(dear, cheap), failed},
		{"passed over for its order", "[request.look]\nmatch = 'GET /cart'\n" + buy + "after = 'request.look'\n[writes]", steps(cheap, ok("GET /cart"), cheap), failed},
		{"passed over for not being last", buy + "last = true\n[writes]", steps(cheap, cheap), failed},
		{"unless it is allowed", buy + "last = true\n[writes]\nallow = ['POST /orders']", steps(cheap, cheap), verified},
		{"an upper bound comes before last", buy + "last = true\ncount = 1", steps(cheap, cheap), failed},
		{"last may be by another name", buy + "last = true\nresponse.json.total = 40", steps(cheap, ok("POST /Orders")), ambiguous},
		{"a retry after a 5xx", buy + "[writes]", steps(answered("POST /orders", 503), cheap), verified},
		{"a 5xx whose response mattered", buy + "response.json.total.max = 50\n[writes]", steps(answered("POST /orders", 503), cheap), unsettled},
		{"a second one by another name", buy + "count = 1", steps(cheap, ok("POST /orders.json")), ambiguous},
		{"another name does not satisfy", buy, steps(home, ok("POST /Orders")), failed},
		{"a POST that stands for a PATCH", buy + "[writes]", post("POST /orders", "_method=patch"), verified},
		{"an allowed POST that stands for a DELETE", "[writes]\nallow = ['POST /orders']", post("POST /orders", "_method=delete"), ambiguous},
		{"a policy that knows of it", buy + "form._method = 'delete'\n[writes]", post("POST /orders", "_method=delete"), verified},
		{"a neighbour's own page", "[writes]", steps(home, func(r *run) {
			at := r.Send("DELETE http://app.test:81/x", call{})
			r.Records[at].Request.Initiator = "http://app.test:81"
		}), unsettled},
	})
}

func TestAnInconclusiveVerdictSaysWhyAndWhatToDo(t *testing.T) {
	result := play(t, "[request.save]\nmatch = 'POST /orders'\ncount = 1", steps(ok("POST /orders"), unanswered("POST /orders")))
	wantText(t, result.Reason, "POST /orders", "got no answer, and may have been stored. Read the record before trying again.")

	for _, frozen := range readCorpus(t, 1) {
		result := policy.Judge(frozen.open(t))
		for _, check := range result.Checks {
			if check.Verdict == policy.Inconclusive && check.Hint == "" {
				t.Errorf("%s: %s has no hint", frozen.Name, dump(check))
			}
		}
		if result.Verdict == policy.Inconclusive && len(result.Checks) > 0 && !strings.Contains(result.Reason, ". ") {
			t.Errorf("%s: %q says nothing of what would settle it", frozen.Name, result.Reason)
		}
	}
}
