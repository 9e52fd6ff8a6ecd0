package policy_test

import (
	"testing"

	"onlooker/internal/testkit/scripted"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

const signInForm = `<h1>Sign in</h1><form><input name=user><input type=password name=password></form>`

// withCookie is a request that carries the session's cookie.
func withCookie(line string, answer reply) step {
	return send(line, call{Header: []string{"Cookie: s=" + tag}, Reply: answer})
}

func signInAs(user string) step {
	return send("POST /login", call{Body: "email=" + user + "&password=" + tag, Reply: withHeader(reply{}, "Set-Cookie: s="+tag)})
}

func TestHowASignInEnds(t *testing.T) {
	const isGone, lacksTaxes = "status = 404", "text.not = 'Taxes'"
	start, out, missing := signedIn("GET /"), signedIn("POST /logout"), reads(reply{Status: 404})
	refused, remove, form := withCookie("GET /me", reply{Status: 401}), signedIn("DELETE /o"), reply{Body: signInForm}
	lost := func(name string) step {
		return steps(send("GET /", call{Header: []string{"Cookie: " + name + "=" + tag}}), start, missing)
	}
	judgeLastCheck(t, "writes.allow = ['POST /login', 'POST /logout', 'POST /track']\n[readback.o]\nget = '/o'", []scenario{
		{"a timesheet is signed off", isGone, steps(start, signedIn("POST /sheets/7/sign-off"), missing), verified},
		{"a user logs off", isGone, steps(start, signedIn("POST /Account/LogOff"), missing), unsettled},
		{"a wrong password brings the form back", isGone, steps(start, out, withCookie("POST /login", form), missing), unsettled},
		{"or leads back to it", isGone, steps(start, out, withCookie("POST /login", redirect("/login")), missing), unsettled},
		{"analytics go on after a 401", isGone, steps(start, refused, signedIn("POST /track"), missing), unsettled},
		{"one address always answers 401", isGone, steps(start, refused, remove, refused, missing), verified},
		{"a second session expires too", isGone, steps(start, refused, signInAs("ann"), refused, missing), unsettled},
		{"a token is renewed", isGone, steps(start, refused, signedIn("GET /me"), remove, missing), verified},
		{"NextAuth's cookie has gone", isGone, lost("__Secure-next-auth.session-token"), unsettled},
		{"a session's name holds state", isGone, lost("realestate_session"), unsettled},
		{"the cookie of a step in signing in has gone", isGone, lost("next-auth.state"), verified},
		{"an analytics session has gone", isGone, lost("_hjSession"), verified},
		{"another user signs in after the work", isGone, steps(signInAs("ann"), remove, out, signInAs("bob"), missing), unsettled},
		{"who is shown the record", "json.status = 'Ready'", steps(signInAs("ann"), save, signInAs("bob"), reads(ready)), verified},
		{"the same user signs in again", isGone, steps(signInAs("ann"), remove, out, signInAs("ann"), missing), verified},
		{"an author is no account", isGone, steps(signInAs("ann"), remove, post("POST /authors", "email=bob"), missing), verified},
		{"the second user does the work", isGone, steps(signInAs("ann"), save, signInAs("bob"), remove, missing), verified},
		{"a sign-in form stands in for the page", lacksTaxes, steps(signInAs("ann"), start, save, reads(form)), unsettled},
		{"which excuses a miss", "text = 'Milk'", steps(signInAs("ann"), start, save, reads(form)), unsettled},
		{"a public page has such a form", lacksTaxes, steps(save, reads(form)), verified},
		{"valid_if vouches for it", "valid_if.text = 'Sign in'\n" + lacksTaxes, steps(signInAs("ann"), start, reads(form)), verified},
	})
}

func TestWorkThatGoesOnAfterItsAnswer(t *testing.T) {
	undone := reads(ready, ready, draft)
	broken := send("POST /rpc", call{Body: `{"method":"undo"}`, Reply: reply{Error: cutOff}})
	judgeLastCheck(t, "[readback.o]\nget = '/o'\njson.status = 'Ready'", []scenario{
		{"a 200 says that it is queued", "", steps(returns("POST /o", `{"status":"queued"}`), undone), failed},
		{"or names a job", "", steps(returns("POST /o", `{"task_id":"a1"}`), undone), failed},
		{"a record that belongs to a task is no job", "", steps(returns("POST /o", `{"id":1,"task_id":4}`), undone), verified},
		{"a CDN gives up waiting", "", steps(answered("POST /o", 524), undone), failed},
		{"a router does", "", steps(answered("POST /o", 503), undone), failed},
		{"another call is no retry", "", steps(broken, post("POST /rpc", `{"method":"ping"}`), reads(ready)), unsettled},
		{"the same call is", "", steps(broken, post("POST /rpc", `{"method":"undo"}`), reads(ready)), verified},
	})
}

func TestOtherSignsOfACopyOrAnError(t *testing.T) {
	copied := func(line string) step { return steps(save, reads(withHeader(reply{Body: "[]"}, line))) }
	judgeLastCheck(t, "[readback.o]\nget = '/o'\n"+`json."$[?@.id==2]".count = 0`, []scenario{
		{"a hit in Server-Timing", "", copied("Server-Timing: cdn-cache; desc=HIT, edge; dur=1"), unsettled},
		{"a database's cache in Server-Timing", "", copied("Server-Timing: db; desc=hit"), verified},
		{"Rack's cache", "", copied("X-Rack-Cache: fresh"), unsettled},
		{"Magento's", "", copied("X-Magento-Cache-Debug: HIT"), unsettled},
		{"a flag", "", copied("X-From-Cache: 1"), unsettled},
		{"a batch of one error", "", reads(reply{Body: `[{"error":{"message":"UNAUTHORIZED"}}]`}), unsettled},
		{"a list of failed jobs", "", reads(reply{Body: `[{"id":1,"error":"disk"}]`}), verified},
	})
}

func TestAPageThatWritesToAnotherOriginHasBegunTheWork(t *testing.T) {
	const head = "origin = ['" + scripted.Origin + "', 'http://api.test']\nwrites.allow = ['POST /login']\n"
	fromPage := send("DELETE http://api.test/o", call{Header: []string{"Origin: " + scripted.Origin}})
	late := steps(serve("/o", reply{Status: 401}), baselines, signIn, fromPage, serve("/o", draft), baselines, readBack)
	judgeLastCheck(t, head+"[readback.o]\nget = '/o'", []scenario{{"no baseline follows", "unchanged = true", late, unsettled}})
}

func TestAPageFromACacheIsNotTheRecord(t *testing.T) {
	cached := func(r *run) {
		for _, record := range r.Records {
			if record.Response != nil {
				record.Response.Header = append(record.Response.Header, webtext.NewField("Age", "40"))
			}
		}
	}
	const text = "writes.allow = ['POST /o']\n[page.home]\ntext = 'Home'"
	judgeWhole(t, []scenario{
		{"the server's page", text, steps(home, save, home), verified},
		{"an old copy", text, steps(home, save, home, cached), unsettled},
		{"an old shell with new data", text, steps(home, save, home, cached, ok("GET /data"), show("<p>Home</p>")), verified},
	})
}

func TestVersion1ReadWithAuthOutlivesASignOut(t *testing.T) {
	r := scripted.Start(t, "auth.header.Authorization = 'Bearer ${env:TOKEN}'\n[readback.o]\nget = '/o'\nstatus = 404")
	steps(signedIn("DELETE /o"), signedIn("GET /logout"), func(r *run) { r.Held = nil }, reads(reply{Status: 404}))(r)
	history, bodies := r.History()
	if result := policy.Rejudge(1, r.Policy, history, bodies); result.Checks[0].Verdict != policy.Verified {
		t.Errorf("that version did not record that a read used [auth], but its policy shows it:\n%s", dump(result))
	}
}
