package daemon_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"onlooker/daemon"
	"onlooker/internal/testkit"
	"onlooker/policy"
)

func lateBaseline(t *testing.T, d witnessed) {
	const text = header + `
[readback.order]
get = "/api/orders/1"
before.json.status = "Draft"
json.status = "Ready"
within = "100ms"
[writes]
allow = ["POST /login"]
[request.save]
match = "POST /api/orders/1"
`
	for _, test := range []struct {
		name, access, was, policy string
		want                      policy.Verdict
	}{
		{"with a cookie", byCookie, "Draft", text, verified},
		{"with a token first seen on the write itself", byBearer, "Draft", text, verified},
		{"work that was done already fails", byCookie, "Ready", text, failed},
		{"after a write that is not allowed it is too late", byBearer, "Draft", strings.Replace(text, `allow = ["POST /login"]`, "[request.login]\nmatch = \"POST /login\"", 1), inconclusive},
	} {
		t.Run(test.name, func(t *testing.T) {
			shop := newShop(t, test.access)
			shop.set(1, test.was)
			a := shop.open(t, d.start(t, testkit.Terms(test.policy, shop.url)).CDPWebSocket)
			a.signIn()
			a.save(1)
			d.finish(t, test.want, checks{"readback.order": test.want})
		})
	}
}

const asAuditor = "[auth]\nheader.Authorization = \"token ${env:READ_TOKEN}\"\n"

func readbackWithAuth(t *testing.T, d witnessed) {
	shop := newShop(t, byCookie)
	var sent atomic.Value
	shop.HandleFunc("GET /audit", func(_ http.ResponseWriter, r *http.Request) {
		sent.Store(r.Header.Get("Authorization") + r.Header.Get("Cookie"))
	})
	terms := testkit.Terms(markReady+asAuditor+"[readback.audit]\nget = \"/audit\"\n", shop.url)
	_, err := d.Start(t.Context(), terms)
	expectError(t, err, "READ_TOKEN")

	terms.Env = map[string]string{"READ_TOKEN": auditorToken}
	a := shop.open(t, d.start(t, terms).CDPWebSocket)
	a.signIn()
	a.save(1)
	receipt := d.finish(t, verified, nil)
	if sent.Load() != "token "+auditorToken {
		t.Errorf("the readback was sent with %q", sent.Load())
	}
	expectNoTrace(t, d.home, receipt, auditorToken)
}

func TestAuthComesFromTheCallerAgainAfterARestart(t *testing.T) {
	d, shop := startDaemon(t, proxyOnlyHome(t)), newShop(t, byCookie)
	terms := testkit.Terms(header+asAuditor+"[readback.order]\nget = \"/api/orders/1\"\nwithin = \"100ms\"\n", shop.url)
	terms.Env = map[string]string{"READ_TOKEN": auditorToken}
	d.start(t, terms)
	d.host.Close()

	d = startDaemon(t, d.home)
	outcome, err := d.Check(t.Context(), daemon.Judging{})
	testkit.Must(t, err)
	testkit.Expect(t, &outcome.Result, inconclusive, nil)
	outcome, err = d.Finish(t.Context(), daemon.Judging{Env: terms.Env})
	expect(t, outcome, err, verified, nil)
}

func TestCredentialsDoNotFollowARedirectOutOfTheOrigin(t *testing.T) {
	d, shop, other := startDaemon(t, proxyOnlyHome(t)), newShop(t, public), newShop(t, public)
	shop.Handle("GET /moved", http.RedirectHandler(other.url+"/page/elsewhere", http.StatusFound))
	terms := testkit.Terms(header+asAuditor+"[readback.moved]\nget = \"/moved\"\nwithin = \"100ms\"\n", shop.url)
	terms.Env = map[string]string{"READ_TOKEN": auditorToken}
	d.start(t, terms)
	if d.finish(t, inconclusive, nil); other.got("GET /page/elsewhere") {
		t.Error("the readback left the origin")
	}
}

func readbackRetries(t *testing.T, d witnessed) {
	shop := newShop(t, public)
	var reads atomic.Int64
	shop.HandleFunc("GET /lagging", func(w http.ResponseWriter, _ *http.Request) {
		switch reads.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			answer(w, map[string]string{"status": "Draft"})
		default:
			answer(w, map[string]string{"status": "Ready"})
		}
	})
	started := d.start(t, testkit.Terms(header+"[readback.order]\nget = \"/lagging\"\njson.status = \"Ready\"\nwithin = \"60s\"\n", shop.url))
	shop.open(t, started.CDPWebSocket).save(1)
	if d.finish(t, verified, nil); reads.Load() != 3 {
		t.Errorf("it was read %d times, not until it first held", reads.Load())
	}
}

func pagedList(t *testing.T, d witnessed) {
	const text = header + "[readback.orders]\nget = \"/api/orders\"\nkey = \"id\"\nchanged.\"2\" = { status = \"Ready\" }\nwithin = \"100ms\"\n"
	shop := newShop(t, public)
	shop.open(t, d.start(t, testkit.Terms(text, shop.url)).CDPWebSocket).save(2)
	outcome, err := d.Check(t.Context(), daemon.Judging{})
	testkit.Must(t, err)
	testkit.Expect(t, &outcome.Result, verified, nil)
	shop.set(3, "Lost") // on the last page
	d.finish(t, failed, nil)
}

func renderedReadback(t *testing.T, d witnessed) {
	shop := newShop(t, byCookie)
	// These pages look like an empty list, but only because their data did not come.
	shop.HandleFunc("GET /data/dropped", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	shop.HandleFunc("GET /data/throttled", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	shop.HandleFunc("GET /data/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	shop.page("/list/", `<h1>Orders</h1><script>fetch(location.pathname.replace("list", "data")).catch(() => {})</script>`)
	shop.page("/draft", `<p id=order></p><script>order.textContent = localStorage.draft ?? "Stored"</script>`)
	text := header + "[readback.draft]\nget = \"/draft\"\nrender = true\ntext = \"Stored\"\n"
	text += "[readback.shown]\nget = \"/app\"\nrender = true\ntext = \"Ready for north desk\"\nwithin = \"30s\"\n"
	for _, name := range []string{"dropped", "throttled", "slow"} {
		text += "[readback." + name + "]\nget = \"/list/" + name + "\"\nrender = true\ntext = { not = { contains = \"Draft\" } }\nwithin = \"0s\"\n"
	}
	a := shop.open(t, d.start(t, testkit.Terms(text, shop.url)).CDPWebSocket)
	a.signIn()
	// The page is given the entry that the browser sent in a header, and not the draft.
	a.script(`localStorage.desk = "north desk"; localStorage.draft = "Void"; fetch("/", {headers: {"X-Desk": localStorage.desk}})`)
	a.save(1)
	d.finish(t, inconclusive, checks{"readback.draft": verified, "readback.shown": verified, "readback.dropped": inconclusive, "readback.throttled": inconclusive, "readback.slow": inconclusive})
	if shop.got("POST /api/seen") {
		t.Error("the rendered page's write reached the server")
	}
}

func slowlyRenderedReadback(t *testing.T, d witnessed) {
	shop := newShop(t, public)
	const show = `const show = async () => order.textContent = (await (await fetch("/api/orders/2")).json()).status;`
	text, want := header, checks{}
	for name, script := range map[string]string{
		"busy":    `onload = () => setTimeout(() => { for (const end = Date.now() + 1500; Date.now() < end;); setTimeout(show, 20) }, 100)`,
		"staged":  `let step = 0; const next = () => ++step < 12 ? (order.textContent = "step " + step, setTimeout(next, 80)) : show(); next()`,
		"late":    `setTimeout(show, 20000)`,
		"ticking": `show(); setInterval(() => clock.textContent = performance.now(), 50)`,
		"polling": `show(); setInterval(show, 900)`,
	} {
		shop.page("/"+name, "<p id=order>loading<p id=clock><script>"+show+script+"</script>")
		text += "[readback." + name + "]\nget = \"/" + name + "\"\nrender = true\ntext = { not = { contains = \"Draft\" } }\nwithin = \"0s\"\n"
		want["readback."+name] = failed
	}
	shop.open(t, d.start(t, testkit.Terms(text, shop.url)).CDPWebSocket)
	d.finish(t, failed, want)
}
