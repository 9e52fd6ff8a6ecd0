package daemon_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/coder/websocket"
	"github.com/google/go-cmp/cmp"

	"onlooker/daemon"
	"onlooker/internal/testkit"
	"onlooker/policy"
)

func TestSurveys(t *testing.T) {
	t.Parallel()
	d := startDaemon(t, testkit.Home(t))
	for name, run := range map[string]func(*testing.T, witnessed){
		"records that changed, came and went":          surveyOfAList,
		"nothing is read without the flag":             noSurvey,
		"beside a policy, and after a sign-in":         surveyWithPolicy,
		"what may act is not repeated":                 surveyRepeatsNoAct,
		"a form keeps its token and its message":       surveyOfAForm,
		"a cookie that is new in each answer":          surveyWithRotatingCookie,
		"a page that gets its records over a socket":   surveyOverASocket,
		"a GraphQL query is repeated, and no mutation": surveyOfGraphQL,
		"when the stop hook ends the session":          surveyEndedByHook,
		"a limit is reported":                          surveyAtItsLimit,
	} {
		t.Run(name, func(t *testing.T) { run(t, d) })
	}
}

func (d witnessed) survey(t *testing.T, s *shop) agent {
	t.Helper()
	return s.open(t, d.start(t, daemon.Terms{Changes: true}).CDPWebSocket)
}

// changes finishes the session, and requires exactly these changes.
func (d witnessed) changes(t *testing.T, want ...string) *policy.Result {
	t.Helper()
	outcome, err := d.Finish(t.Context(), daemon.Judging{})
	testkit.Must(t, err)
	result := testkit.Receipt(t, outcome).Result
	var got []string
	for _, c := range result.Changes {
		got = append(got, fmt.Sprintf("%s %s %s", c.Path, c.Before, c.After))
	}
	if difference := cmp.Diff(want, got); difference != "" {
		t.Fatalf("the changes differ (-want +got):\n%s\n%s", difference, testkit.Describe(result))
	}
	return result
}

func (s *shop) count(request string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.requests), func(each string) bool { return each != request }))
}

func (a agent) click(selector, nextPage string) {
	a.t.Helper()
	testkit.Must(a.t, chromedp.Do(a.tab, chromedp.Click(selector), chromedp.WaitVisible(nextPage)))
}

func surveyOfAList(t *testing.T, d witnessed) {
	shop := newShop(t, public)
	var notes atomic.Value
	notes.Store(`{"id": 1, "text": "a"}, {"id": 2, "text": "b"}`)
	shop.HandleFunc("GET /notes", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, json.RawMessage(fmt.Sprintf(`{"trace": %q, "notes": [%s]}`, rand.Text()[:6], notes.Load())))
	})
	shop.HandleFunc("POST /notes", func(w http.ResponseWriter, _ *http.Request) {
		notes.Store(fmt.Sprintf(`{"id": 1, "text": "A", "at": %q}, {"id": 3, "text": "c"}`, time.Now().Format(time.RFC3339)))
		w.Header().Set("Location", "/made/3")
		w.WriteHeader(http.StatusCreated)
	})
	shop.HandleFunc("GET /made/3", func(w http.ResponseWriter, _ *http.Request) { answer(w, map[string]int{"id": 3}) })
	d.survey(t, shop).script(`await fetch("/notes", {method: "POST"})`)
	result := d.changes(t, `notes[1].text "a" "A"`, `notes[2].id 2 null`, `notes[2].text "b" null`,
		`notes[3].id null 3`, `notes[3].text null "c"`, `made 3.id null 3`)
	if s := result.Survey; s.Compared != 3 || s.Unchanged != 1 || len(s.Noise) != 2 || result.Exchanges != 2 {
		t.Fatalf("want the page unchanged, a trace and a time set aside, and 2 requests:\n%s", testkit.Describe(result))
	}
}

func surveyEndedByHook(t *testing.T, d witnessed) {
	d.survey(t, newShop(t, public)).save(1)
	ruling, err := d.MayStop(t.Context(), daemon.Judging{})
	testkit.Must(t, err)
	if result := testkit.Receipt(t, &ruling.Outcome).Result; len(result.Changes) == 0 {
		t.Fatalf("the saved order is not among the changes:\n%s", testkit.Describe(result))
	}
}

func noSurvey(t *testing.T, d witnessed) {
	shop := newShop(t, public)
	shop.open(t, d.start(t, daemon.Terms{}).CDPWebSocket).save(1)
	if result := d.changes(t); result.Survey != nil || len(shop.requests) != 2 {
		t.Fatalf("the server got %q", shop.requests)
	}
}

func surveyWithPolicy(t *testing.T, d witnessed) {
	shop := newShop(t, byCookie)
	shop.HandleFunc("GET /who", func(w http.ResponseWriter, r *http.Request) { answer(w, []bool{len(r.Cookies()) > 0}) })
	terms := testkit.Terms(markReady, shop.url)
	terms.Changes = true
	a := shop.open(t, d.start(t, terms).CDPWebSocket)
	a.script(`await (await fetch("/who")).text()`)
	a.signIn()
	a.save(1)
	result := d.changes(t, `orders 1.status "Draft" "Ready"`, `orders[1].status "Draft" "Ready"`)
	testkit.Expect(t, result, verified, checks{"readback.order": verified})
}

func surveyRepeatsNoAct(t *testing.T, d witnessed) {
	shop := newShop(t, public)
	once := []string{"/logout", "/notes/2/delete", "/r?token=abc", "/i/9fQ2c81Zx77aB0e4", "/wiki?do=edit", "/editor"}
	for _, target := range once {
		path, _, _ := strings.Cut(target, "?")
		shop.page(path, map[bool]string{true: "This page is locked by you", false: "Done"}[path == "/editor"])
	}
	shop.page("/links", `<a href="/orders/7/ok">OK</a>`)
	shop.Handle("GET /orders/7/ok", http.RedirectHandler("/", http.StatusFound))
	shop.HandleFunc("GET /sheet", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", "attachment")
		fmt.Fprint(w, "a,b")
	})
	a := d.survey(t, shop)
	for _, target := range once {
		a.visit(target)
	}
	a.visit("/links")
	a.click("a[href]", "body > h1")
	a.script(`await (await fetch("/sheet")).text(); await fetch("/notes/3/frob", {method: "POST"})`)
	result := d.changes(t)
	once = append(once, "/orders/7/ok", "/sheet")
	for _, target := range once {
		path, _, _ := strings.Cut(target, "?")
		if got := shop.count("GET " + path); got != 1 {
			t.Errorf("%s was read %d times", path, got)
		}
	}
	if shop.got("GET /notes/3/frob") || !shop.got("GET /notes/3") || len(result.Survey.Skipped) != len(once) {
		t.Fatalf("the server got %q, and the survey left out %v", shop.requests, result.Survey.Skipped)
	}
}

func surveyOfAForm(t *testing.T, d witnessed) {
	shop := newShop(t, public)
	var token, flash string
	name := "Bob"
	shop.HandleFunc("/me", func(w http.ResponseWriter, r *http.Request) {
		shop.mu.Lock()
		defer shop.mu.Unlock()
		if r.Method == http.MethodPost && r.FormValue("csrf") == token {
			name, flash = r.FormValue("name"), "<p class=flash>Saved</p>"
			http.Redirect(w, r, "/me", http.StatusSeeOther)
			return
		}
		token = rand.Text()
		fmt.Fprintf(w, `<html>%s<form method=post><input type=hidden name=csrf value=%s><input name=name value=%s><button>Save</button>`,
			flash, token, name)
		flash = ""
	})
	a := d.survey(t, shop)
	a.visit("/me")
	a.script(`document.forms[0].name.value = "Ada"`)
	a.click("button", ".flash")
	d.changes(t, `form.name "Bob" "Ada"`)
}

func surveyWithRotatingCookie(t *testing.T, d witnessed) {
	shop := newShop(t, public)
	var session string
	count := 0
	shop.HandleFunc("/counter", func(w http.ResponseWriter, r *http.Request) {
		shop.mu.Lock()
		defer shop.mu.Unlock()
		if r.Header.Get("Cookie") != session {
			http.Error(w, "that session has ended", http.StatusUnauthorized)
			return
		}
		session = "sid=" + rand.Text()
		w.Header().Set("Set-Cookie", session)
		if r.Method == http.MethodPost {
			count++
		}
		answer(w, map[string]int{"count": count})
	})
	d.survey(t, shop).script(`for (const method of ["GET", "GET", "POST"]) await (await fetch("/counter", {method})).json()`)
	d.changes(t, `counter.count 0 1`)
}

func surveyOverASocket(t *testing.T, d witnessed) {
	shop := newShop(t, public)
	shop.page("/live", `<script>const socket = new WebSocket("/socket");
		socket.onmessage = e => document.body.innerHTML = "<p class=" + e.data + ">" + e.data + "</p><button>Go</button>";
		onclick = () => socket.send("Ready")</script>`)
	var status atomic.Value
	status.Store([]byte("Draft"))
	shop.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		for err == nil {
			_ = conn.Write(r.Context(), websocket.MessageText, status.Load().([]byte))
			var message []byte
			if _, message, err = conn.Read(r.Context()); err == nil {
				status.Store(message)
			}
		}
	})
	a := d.survey(t, shop)
	a.visit("/live")
	a.click("p + button", "p.Ready")
	d.changes(t, `text "Draft" "Ready"`)
}

func surveyOfGraphQL(t *testing.T, d witnessed) {
	shop := newShop(t, public)
	var likes atomic.Int32
	shop.HandleFunc("POST /graphql", func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Query string }
		if json.NewDecoder(r.Body).Decode(&request) == nil && strings.HasPrefix(request.Query, "mutation") {
			likes.Add(1)
		}
		answer(w, json.RawMessage(fmt.Sprintf(`{"data": {"posts": [{"id": 7, "likes": %d}]}}`, likes.Load())))
	})
	d.survey(t, shop).script(`for (const query of ["{ posts { id likes } }", "mutation { like(id: 7) }"]) await (await fetch(
		"/graphql", {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify({query})})).json()`)
	d.changes(t, `posts[7].likes 0 1`)
}

func surveyAtItsLimit(t *testing.T, d witnessed) {
	shop := newShop(t, public)
	d.survey(t, shop).script(`for (let i = 1; i <= 60; i++) await (await fetch("/page/" + i)).text()`)
	want := []policy.Skipped{{URL: shop.url + "/page/60", Reason: "the limit of 60 addresses was reached"}}
	if got := d.changes(t).Survey.Skipped; !slices.Equal(got, want) || shop.count("GET /page/60") != 1 {
		t.Fatalf("want %v, got %v", want, got)
	}
}
