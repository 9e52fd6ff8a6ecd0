package hook

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"onlooker/daemon"
	"onlooker/internal/testkit"
	"onlooker/policy"
)

func TestHowOftenAnAgentIsSentBack(t *testing.T) {
	const (
		save           = "accept = ['no-readback']\n[request.save]\nmatch = 'POST /save'\ncount = 1\n[writes]\n"
		work, last     = "Finish what is missing", "last reminder"
		report, letsGo = "Tell the user plainly that the task was not verified", ""
		wait           = "background tasks that still run"
	)
	// A turn is the requests that the agent sends before it tries to stop, and what it is then told.
	// An & after them means that it has a background task.
	type turn struct{ requests, told string }
	for name, test := range map[string]struct {
		policy  string
		turns   []turn
		verdict policy.Verdict
	}{
		"never, when it is done": {save, []turn{{"POST/save", letsGo}}, policy.Verified},
		"until it is done":       {save, []turn{{"GET/", work}, {"POST/save", letsGo}}, policy.Verified},
		"three times at most":    {save, []turn{{"GET/", work}, {"", work}, {"", last}, {"", letsGo}}, policy.Failed},
		"as often after it has waited for a task": {save, []turn{
			{"GET/ &", wait}, {"&", wait}, {"&", wait}, {"&", letsGo}, {"&", letsGo}, {"", work}, {"", work}, {"", last}, {"", letsGo},
		}, policy.Failed},
		"after a task spoils work that was done": {save, []turn{{"POST/save &", letsGo}, {"POST/save &", report}, {"", letsGo}}, policy.Failed},
		"once after a stray write":               {save, []turn{{"POST/delete", report}, {"", letsGo}}, policy.Failed},
		"once more after a repeated write":       {save, []turn{{"GET/", work}, {"POST/save POST/save", report}, {"", letsGo}}, policy.Failed},
		"once when the policy is too weak":       {"[request.save]\nmatch = 'POST /save'", []turn{{"POST/save", report}, {"", letsGo}}, policy.Inconclusive},
		"to our browser, when it was blind":      {save, []turn{{"", "connect to $ONLOOKER_CDP_URL"}, {"POST/save", letsGo}}, policy.Verified},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			defer app.Close()
			host, err := daemon.Start(testkit.HomeWith(t, testkit.Config("", "launch = false")), daemon.Options{})
			testkit.Must(t, err)
			defer host.Close()
			started, err := host.Client().Start(t.Context(), testkit.Terms("origin = '${base}'\n"+test.policy, app.URL))
			testkit.Must(t, err)
			proxy, err := url.Parse(started.ProxyURL)
			testkit.Must(t, err)
			client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true}}

			var ruling *daemon.Ruling
			for i, turn := range test.turns {
				requests, busy := strings.CutSuffix(turn.requests, "&")
				for line := range strings.FieldsSeq(requests) {
					method, path, _ := strings.Cut(line, "/")
					request, err := http.NewRequest(method, app.URL+"/"+path, nil)
					testkit.Must(t, err)
					response, err := client.Do(request)
					testkit.Must(t, err)
					testkit.Must(t, response.Body.Close())
				}
				ruling, err = host.Client().MayStop(t.Context(), daemon.Judging{Claim: "Done.", Busy: busy})
				testkit.Must(t, err)
				if reason := Answer(Claude, ruling)["reason"]; !strings.Contains(reason, turn.told) || (reason == "") != (turn.told == letsGo) {
					t.Fatalf("turn %d: want %q, got %q", i+1, turn.told, reason)
				}
			}
			receipt := testkit.Receipt(t, &ruling.Outcome)
			if receipt.Result.Verdict != test.verdict || len(receipt.Facts.Attempts) != len(test.turns) || receipt.Facts.Claim != "Done." {
				t.Errorf("the receipt says %s, with %+v", receipt.Result.Verdict, receipt.Facts)
			}
		})
	}
}
