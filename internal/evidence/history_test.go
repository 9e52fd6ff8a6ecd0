package evidence

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"onlooker/internal/webtext"

	"github.com/google/go-cmp/cmp"
)

const appOrigin = "http://127.0.0.1:8080"

func secondOf(n uint64) time.Time { return time.Unix(int64(1e9+n), 0) }

// numbered makes a stretch of a journal, with a record each second.
func numbered(first uint64, parts ...[]Record) []Record {
	records := slices.Concat(parts...)
	for i := range records {
		r := &records[i]
		r.N, r.Kind = first+uint64(i), r.payloadKind()
		r.Time = secondOf(r.N)
	}
	return records
}

func sessionWith(s Session) []Record { return []Record{{Session: &s}} }

func sentBy(witness Witness, id, line string) []Record {
	method, path, _ := strings.Cut(line, " ")
	request := &Request{ID: id, Method: method, URL: appOrigin + path}
	if witness == ByBrowser {
		request.Tab = "tab"
	}
	return []Record{{Witness: witness, Request: request}}
}

func proxySaw(id, line string, status int) []Record {
	return append(sentBy(ByProxy, id, line), Record{Witness: ByProxy, Response: &Response{ID: id, Status: status}}, Record{Witness: ByProxy, End: &End{ID: id}})
}

func pageSaw(id, line string, status int, source Source, exchange string) []Record {
	return append(sentBy(ByBrowser, id, line),
		Record{Witness: ByBrowser, Response: &Response{ID: id, Status: status, Source: source, Exchange: exchange}}, Record{Witness: ByBrowser, End: &End{ID: id}})
}

func intercepted(id, line, fate string) []Record {
	method, path, _ := strings.Cut(line, " ")
	return []Record{{Action: &Action{Kind: ActionIntercept, Tab: "tab", Request: id, Target: method, URL: appOrigin + path, Value: fate}}}
}

func changed(records []Record, change func(*Request)) []Record {
	change(records[0].Request)
	return records
}

func TestJoinLinksEffectsToTheLastActionInTheirTab(t *testing.T) {
	h := Join(numbered(1, []Record{
		{Action: &Action{Kind: ActionClick, Tab: "tab"}},
		{Action: &Action{Kind: ActionClick, Tab: "other"}},
		{Console: &Console{Tab: "tab"}},
		{Console: &Console{Tab: "idle"}},
	}, proxySaw("p", "POST /a", 200), pageSaw("b", "POST /a", 200, FromNetwork, "p")))
	if diff := cmp.Diff([]uint64{1, 0, 1}, []uint64{h.ActionBefore(3), h.ActionBefore(4), h.Exchanges[0].Action}); diff != "" {
		t.Error(diff)
	}
}

func TestJoinEndsWhatAnEarlierProcessLeftOpen(t *testing.T) {
	h := Join(numbered(1, []Record{{Tab: &Tab{ID: "tab", Event: TabOpened}}}, sentBy(ByProxy, "p", "POST /a"), []Record{{Start: &Start{}}}))
	if x := h.Exchanges[0]; h.Tabs[0].Closed != 3 || x.Ended != 3 || x.Failure() != "" || !x.ToServer() {
		t.Errorf("got the tab %+v and the exchange %+v", h.Tabs[0], x)
	}
}

func TestJoinPlacesGaps(t *testing.T) {
	gap := func(g Gap) []Record { return []Record{{Gap: &g}} }
	proxied := func() []Record { return sessionWith(Session{Proxied: true}) }
	document := func(status int) []Record {
		return changed(proxySaw("p", "GET /a", status), func(r *Request) { r.Header = webtext.Header{webtext.NewField("Sec-Fetch-Dest", "document")} })
	}
	for _, c := range []struct {
		name    string
		records [][]Record
		want    []string
	}{
		{"a gap reaches back to when it began", [][]Record{proxySaw("p", "GET /a", 200), gap(Gap{Since: secondOf(2)})}, []string{"2-4 []"}},
		{"one with no start began before the session", [][]Record{proxied(), gap(Gap{})}, []string{"0-2 []"}},
		{"an open gap lasts until its key closes it", [][]Record{gap(Gap{Key: "k", Open: true}), gap(Gap{Key: "k", Open: true}), gap(Gap{Key: "k"})}, []string{"0-3 []"}},
		{"or else for ever", [][]Record{gap(Gap{Key: "k", Open: true})}, []string{"0-end []"}},
		{"a restart closes it", [][]Record{gap(Gap{Key: "k", Open: true}), {{Start: &Start{}}}}, []string{"0-2 []"}},
		{"requests around the proxy are one gap for their origin",
			[][]Record{proxied(), pageSaw("a", "GET /a", 200, FromNetwork, ""), pageSaw("b", "GET /b", 200, FromNetwork, "")}, []string{"0-end [requests messages]"}},
		{"but none for a tunnelled host",
			[][]Record{sessionWith(Session{Proxied: true, Tunnelled: []string{"127.0.0.1"}}), pageSaw("a", "GET /a", 200, FromNetwork, "")}, nil},
		{"a page that only the proxy saw hides what it showed", [][]Record{proxied(), document(200)}, []string{"0-end [console pages actions]"}},
		{"but not if a tab arrived there", [][]Record{proxied(), document(200), {{Navigation: &Navigation{Tab: "tab", URL: appOrigin + "/a"}}}}, nil},
		{"and a redirect shows nothing", [][]Record{proxied(), document(302)}, nil},
	} {
		var got []string
		for _, span := range Join(numbered(1, c.records...)).Gaps {
			got = append(got, strings.Replace(fmt.Sprintf("%d-%d %s", span.From, span.To, span.Reach), fmt.Sprint(uint64(Forever)), "end", 1))
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s:\n%s", c.name, diff)
		}
	}
}
