package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"onlooker/cmd/onlooker/internal/demo"
	"onlooker/daemon"
	"onlooker/internal/desk"
	"onlooker/internal/journal"
	"onlooker/internal/testkit"
	"onlooker/policy"
)

func (u *user) journal() string { return filepath.Join(u.home.State, "history", "daemon") }

func TestNoDeliveredWriteIsLostToSIGKILL(t *testing.T) {
	const kills, writers = 20, 4
	u := parallelUser(t)
	u.configure("launch = false")
	var received sync.Map
	var untilKill, serial atomic.Int64
	due := make(chan struct{}, 1)
	origin := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		received.Store("http://"+r.Host+r.URL.Path, true)
		if untilKill.Add(-1) == 0 {
			due <- struct{}{}
		}
	}))
	defer origin.Close()
	random := rand.New(rand.NewPCG(20, 9))
	for round := range kills {
		witness, status := u.daemon()
		if len(status.Warnings) > 0 {
			t.Fatalf("after %d kills the daemon warns: %v", round, status.Warnings)
		}
		untilKill.Store(1 + random.Int64N(30))
		client := through(t, status)
		var load sync.WaitGroup
		for range writers {
			load.Go(func() {
				for err := error(nil); err == nil; {
					err = send(client, http.MethodPost, fmt.Sprintf("%s/orders/%d", origin.URL, serial.Add(1)))
				}
			})
		}
		select {
		case <-due:
		case <-time.After(testkit.Patience):
			t.Fatal("the writes do not reach the origin")
		}
		time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond) // so that the kill is not in step with a write
		witness.kill()
		load.Wait()

		stretch, err := journal.NewReader(u.journal()).Read(1, 0) // which checks the chain
		testkit.Must(t, err)
		recorded := map[any]bool{}
		for _, r := range stretch.Records {
			if r.Request != nil {
				recorded[r.Request.URL] = true
			}
		}
		for address := range received.Range {
			if !recorded[address] {
				t.Fatalf("kill %d: the origin received %s, and the journal does not have it", round+1, address)
			}
		}
	}
}

// rewriteJournal changes the newest file of the daemon's records.
func (u *user) rewriteJournal(change func([]byte) []byte) {
	files, err := filepath.Glob(filepath.Join(u.journal(), "*.jsonl"))
	testkit.Must(u.t, err)
	data, err := os.ReadFile(slices.Max(files))
	testkit.Must(u.t, err)
	testkit.Must(u.t, os.WriteFile(slices.Max(files), change(data), 0o600))
}

func TestASessionOutlivesItsDaemon(t *testing.T) {
	u := parallelUser(t)
	app, err := desk.Serve(false)
	testkit.Must(t, err)
	defer app.Close()
	first, status := u.daemon()
	session := strings.TrimSpace(u.exits(0, "start", "--policy", "desk.toml", "--var", "base="+app.URL))
	testkit.Must(t, demo.Work(t.Context(), status.CDPWebSocket, app.URL))
	u.exits(exitVerified, "check")
	if len(u.processes()) == 0 {
		t.Fatal("the daemon's browser is not among the processes")
	}
	first.kill()
	const torn = `{"n":9999,"time":"20`
	u.rewriteJournal(func(data []byte) []byte { return append(data[:bytes.LastIndexByte(data, '\n')+1], torn...) })

	second, status := u.daemon()
	if log := second.printed(); !strings.Contains(log, fmt.Sprintf("torn tail: %d bytes", len(torn))) || len(status.Warnings) > 0 || status.Session != session {
		t.Fatalf("want a torn tail, no warning and session %s, got %+v and:\n%s", session, status, log)
	}
	testkit.Must(t, u.leftovers())
	outcome := decode[daemon.Outcome](t, u.exits(exitInconclusive, "finish", "--json"))
	testkit.Expect(t, testkit.Receipt(t, &outcome).Result, policy.Inconclusive,
		map[string]policy.Verdict{"request.assign": policy.Verified, "writes": policy.Inconclusive, "errors": policy.Inconclusive})
	if outcome.Cause != policy.CauseGap || len(outcome.Gaps) == 0 {
		t.Fatalf("want a gap, got %+v", outcome)
	}
}

func TestAChangedRecordIsTamperingAndNotATornTail(t *testing.T) {
	u := parallelUser(t)
	u.configure("launch = false")
	origin := httptest.NewServer(http.NotFoundHandler())
	defer origin.Close()
	first, status := u.daemon()
	testkit.Must(t, send(through(t, status), http.MethodPost, origin.URL+"/orders/4817"))
	first.kill()
	u.rewriteJournal(func(data []byte) []byte {
		return bytes.Replace(data, []byte("/orders/4817"), []byte("/orders/4818"), 1)
	})

	u.exits(exitUnsound, "log", "--since", "1h")
	u.daemon()
	if shown := u.exits(0, "status"); !strings.Contains(shown, "WARNING: the history has been tampered with") {
		t.Fatalf("status says:\n%s", shown)
	}
}
