package facts

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

var noon = time.Date(2027, 3, 14, 12, 0, 0, 0, time.UTC)

// compared surveys some answers. An empty one stands for a write between the two beside it.
func compared(answers ...string) (changes []string) {
	s := &Source{survey: &circumstances{period: period{noon, noon.Add(time.Minute)}, typed: []string{"12:01"}}}
	for i, text := range answers {
		n := uint64(10 * (i + 1))
		if text == "" {
			s.survey.acts = append(s.survey.acts, act{n, n + 1})
		} else {
			s.Readings = append(s.Readings, &Reading{Answer: Parse([]byte(text), "", false), Began: n, Ended: n + 1, Status: 200})
		}
	}
	s.compare()
	for _, part := range s.Parts {
		for _, c := range part.Changes {
			changes = append(changes, collapse(fmt.Sprint(part.At, " ", c.Record, " ", c.Field, ": ", c.Before, " > ", c.After, " ", c.Noise)))
		}
	}
	return changes
}

func TestWhatChanged(t *testing.T) {
	const write = ""
	for _, test := range []struct {
		name          string
		answers, want []string
	}{
		{"a list that was sorted anew",
			[]string{`{"a": [{"id": 1, "n": 1}, {"id": 2, "n": 2}]}`, write, `{"a": [{"id": 2, "n": 2}, {"id": 1, "n": 3}]}`},
			[]string{"$.a[*] 1 n: 1 > 3"}},
		{"a list that was empty", []string{`[]`, write, `[{"sku": "x"}]`}, []string{"$[*] x : <nil> > map[sku:x]"}},
		{"a GraphQL connection",
			[]string{`[{"node": {"id": "a", "n": 1}}]`, write, `[{"node": {"id": "a", "n": 2}}]`}, []string{"$[*] a $.node.n: 1 > 2"}},
		{"a list without a key", []string{`{"a-b": [{"n": 1}]}`, write, `{"a-b": [{"n": 2}]}`}, []string{"$ $['a-b'][0].n: 1 > 2"}},
		{"a container that became a value", []string{`{"a": []}`, write, `{"a": 1}`}, []string{"$ a: [] > 1"}},
		{"an empty container that went", []string{`{"a": [], "b": 1}`, write, `{"b": 1}`}, []string{"$ a: [] > <nil>"}},
		{"a counter of reads", []string{`{"n": 1}`, `{"n": 2}`, write, `{"n": 3}`}, []string{"$ n: 2 > 3 varies by itself"}},
		{"work that lands late", []string{`{"n": 1}`, write, `{"n": 1}`, `{"n": 2}`, `{"n": 2}`}, []string{"$ n: 1 > 2"}},
		{"a counter that is first read twice at the end",
			[]string{`{"n": 1}`, write, `{"n": 2}`, `{"n": 3}`, `{"n": 4}`}, []string{"$ n: 1 > 4 varies by itself"}},
		{"a time of saving", []string{`{"t": 1700000000000}`, write, fmt.Sprintf(`{"t": %d}`, noon.UnixMilli())}, []string{"$ t: 1700000000000 > 1805025600000 a time"}},
		{"in another zone", []string{"At 2026-01-01 09:41", write, "At 2027-03-14 17:30"},
			[]string{"body : At 2026-01-01 09:41 > At 2027-03-14 17:30 a time"}},
		{"an appointment on another day", []string{"At 2027-03-14 09:41", write, "At 2027-03-28 12:00"},
			[]string{"body : At 2027-03-14 09:41 > At 2027-03-28 12:00"}},
		{"a time that was typed", []string{"At 09:41", write, "At 12:01"}, []string{"body : At 09:41 > At 12:01"}},
		{"a line that varies, beside one that changed",
			[]string{"Took 3 ms\nDraft", "Took 4 ms\nDraft", write, "Took 9 ms\nReady"}, []string{"body : Draft > Ready"}},
		{"a line among its likes", []string{"A\nDraft\nB\nDraft", write, "A\nDraft\nB\nReady"}, []string{"body B : Draft > Ready"}},
		{"a table without headings", []string{"<table><tr><td>a<td>1</table>", write, "<table><tr><td>a<td>2</table>"},
			[]string{"table a column 2: 1 > 2"}},
		{"boxes and radios", []string{
			"<form><input type=hidden name=a value=0><input type=checkbox name=a><input type=radio name=r value=x checked><input type=radio name=r value=y>",
			write,
			"<form><input type=hidden name=a value=0><input type=checkbox name=a checked><input type=radio name=r value=x><input type=radio name=r value=y checked>",
		}, []string{"form a: false > true", "form r: x > y"}},
		{"messages and recent actions",
			[]string{"<p>A<div id=recent-actions>None</div>", write, "<p class=flash>Saved<p>A<div id=recent-actions>One</div>"}, nil},
	} {
		if difference := cmp.Diff(test.want, compared(test.answers...)); difference != "" {
			t.Errorf("%s (-want +got):\n%s", test.name, difference)
		}
	}
}

func TestEditsAccountForEveryLine(t *testing.T) {
	texts := []string{"", "a", "a b", "b a", "a a b", "a b a", "c a b a", "b b"}
	for _, before := range texts {
		for _, after := range texts {
			was, is := strings.Fields(before), strings.Fields(after)
			edits := DiffLines(was, is, nil)
			for _, edit := range edits {
				was, is = append(was, strings.Fields(edit.Added)...), append(is, strings.Fields(edit.Removed)...)
			}
			slices.Sort(was)
			slices.Sort(is)
			if !slices.Equal(was, is) || (len(edits) == 0) != (before == after) {
				t.Errorf("from %q to %q: %v", before, after, edits)
			}
		}
	}
}

func TestAddressesThatMayAct(t *testing.T) {
	for target, acts := range map[string]bool{
		"/notes/2/delete": true, "/userLogout": true, "/mark-read.php": true, "/x?action=approve": true, "/x?delete=2": true,
		"/a?code=1": true, "/a/" + evidence.NewTag(make([]byte, 8), false): true,
		"/orders/7": false, "/admin/auth/user/2/change/": false, "/orders?status=approved&start=20": false, "/updates": false,
	} {
		if why := AddressMayAct(webtext.ParseURL("http://app.test" + target)); (why != "") != acts {
			t.Errorf("%s: %q", target, why)
		}
	}
}
