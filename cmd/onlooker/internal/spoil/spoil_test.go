package spoil_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"onlooker/cmd/onlooker/internal/spoil"
	"onlooker/internal/testkit/scripted"
)

func pay(t *testing.T, text string) *scripted.Run {
	run := scripted.Start(t, text)
	run.Serve("/bills/7", scripted.JSON(`{"id":7,"amount":0,"note":""}`))
	run.Baselines()
	run.Send("GET /", scripted.Call{})
	run.Send("POST /bills/7", scripted.Call{Body: `{"amount":12,"note":"Rent","csrf":"a1"}`, Reply: scripted.JSON(`{}`)})
	run.Serve("/bills/7", scripted.JSON(`{"id":7,"amount":12,"note":"Rent"}`))
	run.ReadBack()
	return run
}

func TestWhatPoliciesMiss(t *testing.T) {
	const (
		request  = "[request.pay]\nmatch = 'POST /bills/7'\ncount = 1\n"
		readback = "[readback.bill]\nget = '/bills/7'\njson.note = 'Rent'\n"
		rest     = "[errors]\n[writes]\n"
		allow    = "allow = ['POST /bills/7']\n"
		accept   = "accept = ['no-readback']\n"
	)
	for text, want := range map[string]string{
		request + "json.amount = 12\n" + readback + rest:                    "",
		request + readback + rest:                                           "wrong-value",
		readback + "json.amount = 12\n" + rest + allow:                      "",
		readback + rest + allow:                                             "wrong-value",
		accept + "[request.pay]\nmatch = 'POST /bills/*'\njson.amount = 12": "exception repeated stale stray wrong-record wrong-value",
		"[readback.bill]\nget = '/bills/7'\njson.id = 7\n" + rest + allow:   "nothing stale wrong-value",
	} {
		run := pay(t, text)
		history, bodies := run.History()
		spoilings, err := spoil.Try(run.Policy, history, bodies)
		if err != nil {
			t.Fatal(err)
		}
		var missed []string
		for _, s := range spoilings {
			if !s.Caught() {
				missed = append(missed, s.Kind)
			}
		}
		slices.Sort(missed)
		if got := strings.Join(slices.Compact(missed), " "); got != want {
			t.Errorf("it misses %q, want %q:\n%s", got, want, text)
		}
	}
}

// follow edits a policy as a fix says to: it adds a table, or sets a key in one.
func follow(text, fix string) string {
	head, line, _ := strings.Cut(fix, "\n")
	table, isKey := strings.CutPrefix(head, "# in ")
	if !isKey {
		return text + fix
	}
	key, _, _ := strings.Cut(line, " = ")
	before, after, _ := strings.Cut(text, table+"\n")
	lines := slices.DeleteFunc(strings.SplitAfter(after, "\n"), func(old string) bool { return strings.HasPrefix(old, key+" = ") })
	return before + table + "\n" + line + strings.Join(lines, "")
}

func TestFollowingTheFixesCatchesWhatWasMissed(t *testing.T) {
	try := func(text string) []spoil.Spoiling {
		run := pay(t, text)
		history, bodies := run.History()
		spoilings, err := spoil.Try(run.Policy, history, bodies)
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		return spoilings
	}
	// Only the user knows where the record is.
	fillIn := strings.NewReplacer("/the/record", "/bills/7", "what it must show", "Rent")
	for _, weak := range []string{
		"accept = ['no-readback']\n[request.look]\npath = '/'\n",
		"accept = ['no-readback']\n[request.pay]\nmatch = 'POST /bills/*'\n",
	} {
		mended, followed := weak, map[string]bool{}
		for _, s := range try(weak) {
			for _, fix := range s.Fixes {
				if !followed[fix] {
					mended, followed[fix] = follow(mended, fillIn.Replace(fix)), true
				}
			}
		}
		if len(followed) == 0 {
			t.Errorf("there is no fix for:\n%s", weak)
		}
		for _, s := range try(mended) {
			if !s.Caught() {
				t.Errorf("with every fix it still misses that %s:\n%s", s.Description, mended)
			}
		}
	}
}

func TestARecordingWithoutTheReadsIsNotApproved(t *testing.T) {
	run := scripted.Start(t, "[readback.bill]\nget = '/bills/7'\njson.id = 7\n")
	history, bodies := run.History()
	if _, err := spoil.Try(run.Policy, history, bodies); err == nil || !strings.Contains(err.Error(), "never read") {
		t.Errorf("got %v", err)
	}
}

// The time for each request should be about the same at both sizes.
func BenchmarkTry(b *testing.B) {
	for _, requests := range []int{1000, 4000} {
		run := scripted.Start(b, "[request.save]\nmatch = 'POST /orders/*'\n[readback.r]\nget = '/orders/1'\njson.n = 1\n[writes]")
		for i := range requests / 2 {
			run.Send(fmt.Sprint("GET /orders/", i), scripted.Call{})
			run.Send(fmt.Sprint("POST /orders/", i), scripted.Call{Body: `{"n":1}`, Reply: scripted.JSON(`{}`)})
		}
		run.Serve("/orders/1", scripted.JSON(`{"n":1}`))
		run.ReadBack()
		history, bodies := run.History()
		b.Run(fmt.Sprint(requests), func(b *testing.B) {
			for b.Loop() {
				if _, err := spoil.Try(run.Policy, history, bodies); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*requests), "µs/request")
		})
	}
}
