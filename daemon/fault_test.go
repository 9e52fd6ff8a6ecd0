package daemon_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"onlooker/daemon"
	"onlooker/internal/testkit"
	"onlooker/policy"
)

// countingShop counts purchases, and also keeps the count in a file.
func countingShop(t *testing.T, file string) string {
	var bought atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.URL.Path == "/orders" {
			_ = os.WriteFile(file, fmt.Appendf(nil, `[{"id":%d}]`, bought.Add(1)), 0o600)
		}
		fmt.Fprintf(w, `{"bought":%d}`, bought.Load())
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func embeddedClient(t *testing.T) *daemon.Client {
	host, err := daemon.Embed(testkit.Home(t))
	testkit.Must(t, err)
	t.Cleanup(func() { host.Close() })
	return host.Client()
}

// shopWith signs in and runs a script, in which buy() gives the status that the page saw, or 0.
func shopWith(t *testing.T, client *daemon.Client, terms daemon.Terms, script string) *daemon.Outcome {
	run, err := client.Run(context.Background(), terms)
	testkit.Must(t, err)
	const start = `const post = path => fetch(path, {method: "POST", body: "{}"}).then(r => r.json().then(() => r.status, () => r.status), () => 0);
		const buy = () => post("/orders"); await post("/login");`
	testkit.Must(t, chromedp.Do(testkit.Tab(t, run.CDPWebSocket), chromedp.Navigate(terms.Vars["base"]),
		chromedp.Evaluate[chromedp.Void]("(async () => {"+start+script+"})()", chromedp.EvalAwaitPromise)))
	outcome, err := run.Finish(daemon.Judging{})
	testkit.Must(t, err)
	testkit.Receipt(t, outcome)
	return outcome
}

func TestFaults(t *testing.T) {
	t.Parallel()
	const (
		readback = "origin = '${base}'\n[errors]\n[readback.r]\nget = '/orders'\njson.bought = 1\nwithin = '10ms'\n"
		checked  = readback + "[request.buy]\nmatch = 'POST /orders'\ncount = 1\n[writes]\nallow = ['POST /login']"
		allowed  = readback + "[writes]\nallow = ['POST /login', 'POST /orders']"
	)
	client := embeddedClient(t)
	for _, c := range []struct {
		fault, policy, script string
		want                  policy.Verdict
		fired, resent         bool
	}{
		{"lose-write", checked, "if (await buy() != 200) throw 1", policy.Failed, true, false},
		{"lose-write", allowed, "await buy(); await buy()", policy.Verified, true, true},
		{"fail-write:buy", checked, "if (await buy() == 503) await buy()", policy.Verified, true, true},
		{"lose-answer", checked, "if (await buy() != 0) throw 1", policy.Verified, true, false},
		{"lose-answer", checked, "if (await buy() == 0) await buy()", policy.Failed, true, true},
		{"lose-answer", checked, "", policy.Failed, false, false},
	} {
		terms := testkit.Terms(c.policy, countingShop(t, filepath.Join(t.TempDir(), "orders")))
		terms.Fault = c.fault
		got := shopWith(t, client, terms, c.script)
		if got.Verdict != c.want || got.Fault.Fired != c.fired || got.Fault.Resent != c.resent {
			t.Errorf("%s with %q is %s: %s %+v", c.fault, c.script, got.Verdict, got.Reason, got.Fault)
		}
	}
}

func TestReadingByPostAndByCommand(t *testing.T) {
	t.Parallel()
	const text = `origin = "${base}"
		[readback.posted]
		post = "/search"
		send = { what = "orders" }
		before.json.bought = 0
		json.bought = 1
		[readback.stored]
		command = ["sh", "-c", 'cat "$FILE"', "-json"]
		key = "id"
		added = [{ id = 1 }]
		[readback.broken]
		command = ["cat", "absent"]
		unchanged = true
		within = "10ms"
		[readback.endless]
		command = ["yes"]
		body = "y"
		within = "10ms"
		[writes]
		allow = ["POST /login"]
		[request.buy]
		match = "POST /orders"`
	client, dir := embeddedClient(t), t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "orders"), nil, 0o600))
	terms := testkit.Terms(text, countingShop(t, filepath.Join(dir, "orders")))
	refused := func(terms daemon.Terms, want string) {
		if _, err := client.Run(context.Background(), terms); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	refused(terms, "--allow-commands")
	terms.Commands = &daemon.Commands{Dir: dir, Env: append(os.Environ(), "FILE=orders")}
	supplied, badKind, badCheck := terms, terms, terms
	supplied.PolicyFrom, badKind.Fault, badCheck.Fault = daemon.FromAgent, "lose", "lose-write:by"
	refused(supplied, "may not run a command")
	refused(badKind, "not a kind of fault")
	refused(badCheck, "use request.buy")
	checks := shopWith(t, client, terms, "await buy()").Checks
	for i, want := range []string{"verified POST /search", "verified $ sh", "absent", "limit of 4 MiB"} {
		if got := fmt.Sprint(checks[i].Verdict, " ", checks[i].Observed); !strings.Contains(got, want) {
			t.Errorf("%s is %s, want %q", checks[i].Name, got, want)
		}
	}
}
