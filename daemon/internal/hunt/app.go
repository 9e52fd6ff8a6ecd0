package hunt

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"path"
	"regexp"
	"strings"
	"sync"
)

// app is the application of one plan: a list of orders, behind a router as forgiving as common ones are.
type app struct {
	plan  Plan
	store *store
	story *story

	mu      sync.Mutex
	session string // the one credential that is valid, or empty
	secrets int    // how many have been made
	mishap  trait  // what goes wrong with the next write
	copies  map[string]cachedCopy
}

func newApp(plan Plan, log *story) *app {
	return &app{plan: plan, store: newStore(plan.orders), story: log, copies: map[string]cachedCopy{}}
}

// request is an HTTP request as the router understands it.
type request struct {
	*http.Request
	method, path string
	body         []byte
}

type answer struct {
	status int
	header http.Header
	body   string
}

type object = map[string]any

func toJSON(value any) string {
	text, _ := json.Marshal(value) // the values are our own, and all of them can be written
	return string(text)
}

func jsonAnswer(status int, value any) answer {
	return answer{status, http.Header{"Content-Type": {"application/json"}}, toJSON(value)}
}

func htmlAnswer(status int, body string) answer {
	header := http.Header{"Content-Type": {"text/html; charset=utf-8"}}
	return answer{status, header, "<!doctype html><title>Shop</title>" + body}
}

func redirect(status int, to string) answer {
	return answer{status: status, header: http.Header{"Location": {to}}}
}

func (a answer) with(name, value string) answer {
	a.header = a.header.Clone()
	a.header.Add(name, value)
	return a
}

var pathParameters = regexp.MustCompile(`;[^/]*`)

func (a *app) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a body that broke off does not parse
	r.Body = io.NopCloser(bytes.NewReader(body))
	q := request{Request: r, method: r.Method, body: body}
	q.path = path.Clean(strings.ToLower(pathParameters.ReplaceAllString(r.URL.Path, "")))
	if r.Method == http.MethodPost {
		q.method = strings.ToUpper(cmp.Or(r.Header.Get("X-HTTP-Method-Override"), r.FormValue("_method"), r.Method))
	}
	reply := a.route(q)
	a.story.tell("    %s %s %s -> %d %s%s %.110s", r.Method, r.RequestURI, body,
		reply.status, reply.header.Get("Location"), reply.header.Get("X-Cache"), reply.body)
	maps.Copy(w.Header(), reply.header)
	w.WriteHeader(reply.status)
	_, _ = io.WriteString(w, reply.body) // the client may have gone
}

func (a *app) route(q request) answer {
	switch q.path {
	case "/":
		return a.home()
	case "/login":
		return a.signIn(q)
	case "/logout":
		return a.signOut()
	}
	lacksSlash := q.Method != http.MethodGet && !strings.HasSuffix(q.URL.Path, "/")
	if lacksSlash && a.plan.has(hop307, hop308) {
		status := http.StatusTemporaryRedirect
		if a.plan.has(hop308) {
			status = http.StatusPermanentRedirect
		}
		to := *q.URL
		to.Scheme, to.Host, to.Path = "http", q.Host, to.Path+"/"
		return redirect(status, to.String())
	}
	calls := q.calls()
	switch {
	case !a.admits(q):
		return a.turnAway(q, len(calls) > 0)
	case len(calls) > 0:
		return a.write(q, calls)
	}
	return a.readThroughCache(q)
}

func (a *app) home() answer {
	page := htmlAnswer(http.StatusOK, `<h1>Shop</h1><a href="/orders">Orders</a>`)
	if a.plan.has(themeCookie) {
		return page.with("Set-Cookie", "theme=dark; Path=/")
	}
	return page
}
