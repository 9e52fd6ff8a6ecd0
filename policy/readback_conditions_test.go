package policy_test

import (
	"testing"
	"time"

	"onlooker/internal/evidence"
	"onlooker/internal/testkit/scripted"
)

func pending(line string) step { return send(line, call{Pending: true}) }

func withHeader(r reply, lines ...string) reply {
	r.Header = lines
	return r
}

// signedIn is a request with the session's cookie, which reads then have too.
func signedIn(line string) step {
	return func(r *run) {
		r.Send(line, call{Header: []string{"Cookie: s=" + tag}})
		r.Credentials, r.Held = tag, []string{evidence.HeldCookie("s")}
	}
}

func TestAReadingMustBeLateEnough(t *testing.T) {
	neverSent := func(r *run) {
		unanswered("POST /o")(r)
		r.Records[len(r.Records)-2].End.Unsent = true
	}
	judgeLastCheck(t, "reads = ['GET /wait']\nwrites.allow = ['PUT /auto']\n[readback.o]\nget = '/o'\njson.status = 'Ready'", []scenario{
		{"an allowed write is in flight", "", steps(pending("PUT /auto"), reads(ready)), unsettled},
		{"which excuses a mismatch too", "", steps(pending("PUT /auto"), reads(draft)), unsettled},
		{"a GET is in flight", "", steps(pending("GET /o/delete"), reads(ready)), unsettled},
		{"a neighbour's write is", "", steps(pending("POST http://app.test:81/o"), reads(ready)), unsettled},
		{"an image is", "", steps(send("GET /a.png", call{Pending: true, Resource: "image"}), reads(ready)), verified},
		{"a request in reads is", "", steps(pending("GET /wait"), reads(ready)), verified},
		{"socket.io is polling", "", steps(pending("GET /socket.io/?EIO=4&transport=polling"), reads(ready)), verified},
		{"a question is asked again at once", "", steps(ok("GET /news?since=1"), pending("GET /news?since=2"), reads(ready)), verified},
		{"another record is no such question", "", steps(ok("GET /drop?id=1"), pending("GET /drop?id=2"), reads(ready)), unsettled},
		{"a heartbeat follows the last read", "", steps(reads(ready), pending("PUT /auto")), verified},
		{"a write's connection broke", "", steps(unanswered("POST /o"), reads(ready)), unsettled},
		{"and its retry worked", "", steps(unanswered("POST /o"), save, reads(ready)), verified},
		{"it never reached the server", "", steps(neverSent, reads(draft)), failed},
		{"a search was given up", "", steps(unanswered("GET /search?q=a"), reads(ready)), verified},
		{"a 202 is undone later", "", steps(answered("POST /o", 202), reads(ready, ready, ready, draft)), failed},
		{"a 202 goes on holding", "", steps(answered("POST /o", 202), reads(ready)), verified},
		{"the reads after a 202 were cut short", "", func(r *run) {
			steps(answered("POST /o", 202), reads(ready))(r)
			r.Records = r.Records[:len(r.Records)-2]
		}, unsettled},
		{"a socket message takes a moment", "", steps(message(evidence.Sent, "", "undo", ""), reads(ready, draft)), failed},
	})
}

func TestAReadingMustBeFresh(t *testing.T) {
	copied := func(lines ...string) step { return steps(save, reads(withHeader(ready, lines...))) }
	date := func(seconds int) string {
		return "Date: " + time.Date(2020, 1, 1, 0, 0, seconds, 0, time.UTC).Format("Mon, 02 Jan 2006 15:04:05 GMT")
	}
	dated := func(write, read int) step {
		return steps(send("POST /o", call{Reply: withHeader(reply{}, date(write))}), reads(withHeader(ready, date(read))))
	}
	judgeLastCheck(t, "[readback.o]\nget = '/o'\njson.status = 'Ready'", []scenario{
		{"an old copy", "", copied("Age: 40"), unsettled},
		{"an old copy does not fail it", "", steps(save, reads(withHeader(draft, "Age: 40"))), unsettled},
		{"a copy made since the write", "", copied("Age: 1", "X-Cache: HIT"), verified},
		{"a hit of unknown age", "", copied("CF-Cache-Status: HIT"), unsettled},
		{"a hit behind a miss", "", copied("Cache-Status: shield; hit, edge; fwd=miss"), unsettled},
		{"a warning", "", copied(`Warning: 110 - "Response is Stale"`), unsettled},
		{"a miss", "within = 0", copied("Age: 0", "X-Cache: MISS"), verified},
		{"a copy that was revalidated", "", copied("X-Cache: RefreshHit from cloudfront"), verified},
		{"a fresh answer follows", "", steps(save, reads(withHeader(draft, "Age: 40"), ready)), verified},
		{"a date before the write's", "", dated(30, 10), unsettled},
		{"the same date", "", dated(30, 30), verified},
		{"an old baseline", "before.json.status = 'Draft'", change(withHeader(draft, "Age: 40"), ready), unsettled},
	})
}

func TestAReadingMustBeTheBrowsersView(t *testing.T) {
	const isReady, isGone, lacksTwo = `json.status = "Ready"`, "status = 404", `json."$.notes[?@.id==2]".count = 0`
	missing, signOut := reply{Status: 404}, steps(signedIn("GET /"), signedIn("POST /logout"))
	holds := func(names ...string) step { return func(r *run) { r.Held = names } }
	clearing := func(cookie string) step {
		return steps(signedIn("GET /"), reads(withHeader(missing, "Set-Cookie: "+cookie)))
	}
	tenant := steps(signedIn("GET /"), send("GET /list", call{Header: []string{"X-Tenant-Id: 5"}}))
	judgeLastCheck(t, "[readback.o]\nget = '/o'", []scenario{
		{"a 404 after signing out", isGone, steps(signOut, reads(missing)), unsettled},
		{"a mismatch after signing out", isReady, steps(signOut, reads(draft)), unsettled},
		{"the record after signing out", isReady, steps(signOut, reads(ready)), verified},
		{"a 404 after signing in again", isGone, steps(signOut, signIn, reads(missing)), verified},
		{"the session's cookie has gone", isGone, steps(signedIn("GET /"), holds("cookie theme"), reads(missing)), unsettled},
		{"the server no longer takes it", isGone, steps(signedIn("GET /"),
			send("GET /me", call{Header: []string{"Cookie: s=" + tag}, Reply: redirect("/login")}), reads(missing)), unsettled},
		{"a flash cookie has gone", isGone, steps(send("GET /", call{Header: []string{"Cookie: flash=1"}}), signedIn("GET /"), reads(missing)), verified},
		{"the read's answer clears the cookie", isGone, clearing("s=; Max-Age=0"), unsettled},
		{"which excuses a miss too", isReady, clearing("s=deleted; Expires=Thu, 01 Jan 1970 00:00:01 GMT"), unsettled},
		{"it renews the cookie", isGone, clearing("s=" + otherTag + "; Max-Age=60"), verified},
		{"it clears one that was not held", isGone, clearing("remember=; Max-Age=0"), verified},
		{"the read lacked the page's tenant", isReady, steps(tenant, reads(missing)), unsettled},
		{"it had it", isReady, steps(tenant, holds("cookie s", "header x-tenant-id"), reads(missing)), failed},
		{"the page was just given the record", isGone, steps(ok("GET /o"), reads(missing)), unsettled},
		{"a bad request", isReady, reads(reply{Status: 400}), unsettled},
		{"an error proves no absence", lacksTwo, reads(reply{Body: `{"ok":false,"error":"invalid_auth"}`}), unsettled},
		{"nor a mismatch", isReady, reads(reply{Body: `{"status":"error","error":"no token"}`}), unsettled},
		{"a record's own failure", isReady, reads(reply{Body: `{"id":1,"status":"failed","error":"disk"}`}), failed},
		{"a record with an error member", isReady, reads(reply{Body: `{"status":"Ready","error":"last time"}`}), verified},
	})
}

func TestABaselineMustComeBeforeTheWork(t *testing.T) {
	shutOut := func(status int) step {
		return steps(serve("/o", reply{Status: status}), baselines, ok("GET /login"), signIn, serve("/o", draft))
	}
	const origins = "origin = ['" + scripted.Origin + "', 'http://first.test']\n"
	judgeLastCheck(t, origins+"writes.allow = ['POST /login']\n[readback.o]\nget = '/o'\nunchanged = true", []scenario{
		{"it is read on signing in", "", steps(shutOut(401), baselines, signedIn("GET /"), readBack), verified},
		{"a signed-in GET came first", "", steps(shutOut(401), signedIn("GET /o/delete"), baselines, readBack), unsettled},
		{"a GET came while the server was down", "", steps(shutOut(503), baselines, readBack), unsettled},
		{"another application was written to", "", steps(shutOut(401), ok("POST http://first.test/o"), baselines, readBack), verified},
	})
}
