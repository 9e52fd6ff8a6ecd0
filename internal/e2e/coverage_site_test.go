package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"github.com/google/go-cmp/cmp"

	"onlooker/internal/evidence"
	"onlooker/internal/testkit"
	"onlooker/policy"
	"onlooker/witness"
)

// coverageSite serves pages and scripts from a table, and counts what it is asked for.
type coverageSite struct {
	// other is the same server under a name that the browser takes for another site.
	url, other string

	mu   sync.Mutex
	hits map[string]int
}

func coverageServe(t *testing.T, files map[string]string) *coverageSite {
	s := &coverageSite{hits: map[string]int{}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		s.mu.Lock()
		s.hits[r.Method+" "+r.URL.RequestURI()]++
		s.mu.Unlock()
		coverageAnswer(w, r, strings.NewReplacer("$BASE", s.url, "$OTHER", s.other).Replace(files[r.URL.Path]))
	}))
	s.url = "http://" + server.Listener.Addr().String()
	s.other = strings.Replace(s.url, "127.0.0.1", "localhost", 1)
	server.Start()
	t.Cleanup(server.Close)
	return s
}

func coverageAnswer(w http.ResponseWriter, r *http.Request, file string) {
	header, path := w.Header(), r.URL.Path
	header.Set("Access-Control-Allow-Origin", "*")
	header.Set("Access-Control-Allow-Methods", "PUT")
	header.Set("Cache-Control", "no-cache")
	if strings.HasPrefix(path, "/cached") {
		header.Set("Cache-Control", "max-age=600")
	}
	if strings.HasPrefix(path, "/tagged") {
		if header.Set("ETag", `"1"`); r.Header.Get("If-None-Match") != "" {
			w.WriteHeader(http.StatusNotModified)
			return
		}
	}
	switch to, redirects := strings.CutPrefix(file, "-> "); {
	case redirects && r.Method == http.MethodPost:
		http.Redirect(w, r, to, http.StatusSeeOther)
	case redirects:
		http.Redirect(w, r, to, http.StatusFound)
	case path == "/broken":
		http.Error(w, "broken", http.StatusInternalServerError)
	case path == "/socket":
		if socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover}); err == nil {
			kind, data, _ := socket.Read(r.Context())
			_ = socket.Write(r.Context(), kind, append([]byte("echo "), data...))
			_ = socket.Close(websocket.StatusNormalClosure, "")
		}
	case path == "/events":
		header.Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "event: tick\ndata: {\"n\":1}\n\n")
	case strings.HasSuffix(path, ".csv"):
		header.Set("Content-Type", "text/csv")
		_, _ = io.WriteString(w, "id\n4817\n")
	case strings.HasSuffix(path, ".js"):
		header.Set("Content-Type", "text/javascript")
		_, _ = io.WriteString(w, file)
	default:
		header.Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, `<!doctype html><link rel=icon href="data:,">`+file)
	}
}

func (s *coverageSite) count(request string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hits[request]
}

func (s *coverageSite) await(t *testing.T, request string) {
	t.Helper()
	coverageAwait(t, request, func() bool { return s.count(request) > 0 })
}

// coverageLaunch starts someone else's browser: one with no proxy, unless its arguments name one.
func coverageLaunch(t *testing.T, args ...string) *witness.Browser {
	t.Helper()
	path, err := witness.Find("")
	testkit.Must(t, err)
	browser, err := witness.Launch(t.Context(), witness.LaunchOptions{Path: path, Headless: true, AllowHosts: testkit.Loopback, Args: args})
	testkit.Must(t, err)
	t.Cleanup(browser.Close)
	return browser
}

func coverageFind(h *evidence.History, request string) (found []*evidence.Exchange) {
	for _, x := range h.Exchanges {
		if x.Request.Method+" "+x.URL.Target() == request {
			found = append(found, x)
		}
	}
	return found
}

func coverageOne(t *testing.T, h *evidence.History, request string) *evidence.Exchange {
	t.Helper()
	found := coverageFind(h, request)
	if len(found) != 1 {
		t.Fatalf("%s has %d exchanges, want 1", request, len(found))
	}
	return found[0]
}

// coverageRoutes compares the route and status of every exchange for some requests.
func coverageRoutes(t *testing.T, h *evidence.History, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for request := range want {
		var routes []string
		for _, x := range coverageFind(h, request) {
			routes = append(routes, fmt.Sprintf("%s %d", x.Route, x.Status()))
		}
		// A service worker's own request may reach the proxy before the page's is reported.
		slices.SortStableFunc(routes, func(a, b string) int { return strings.Count(a, "service-worker") - strings.Count(b, "service-worker") })
		got[request] = strings.Join(routes, ", ")
	}
	coverageEqual(t, "routes", want, got)
}

// coverageAsServed fails unless the requests said to have reached the server are exactly those that it got.
func coverageAsServed(t *testing.T, h *evidence.History, site *coverageSite) {
	t.Helper()
	got := map[string]int{}
	for _, x := range h.Exchanges {
		if x.ToServer() {
			got[x.Request.Method+" "+x.URL.Target()]++
		}
	}
	site.mu.Lock()
	defer site.mu.Unlock()
	coverageEqual(t, "requests that reached the server", site.hits, got)
}

// coverageVerdicts takes each check's name for what it should come to: verified, unless it ends in -fails or -unknown.
func coverageVerdicts(t *testing.T, result *policy.Result) {
	t.Helper()
	for _, check := range result.Checks {
		want := policy.Verified
		if strings.HasSuffix(check.Name, "-fails") {
			want = policy.Failed
		} else if strings.HasSuffix(check.Name, "-unknown") {
			want = policy.Inconclusive
		}
		if check.Verdict != want {
			t.Errorf("%s is %s, want %s:\n%s", check.Name, check.Verdict, want, testkit.Describe(result))
			return
		}
	}
}

func coverageWeaknesses(result *policy.Result) (names []string) {
	for _, weakness := range result.Weaknesses {
		names = append(names, weakness.Name)
	}
	return names
}

func coverageGaps(result *policy.Result) (reasons []string) {
	for _, gap := range result.Gaps {
		reasons = append(reasons, gap.Reason)
	}
	return reasons
}

func coverageEqual[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("%s (-want +got):\n%s", what, difference)
	}
}
