package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) (*Journal, Recovery) {
	t.Helper()
	j, recovery, err := Open(dir, func(string) {})
	must(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j, recovery
}

func upload(data string) evidence.Record {
	return evidence.Record{Upload: &evidence.Upload{ID: "x", Body: evidence.NewBody([]byte(data), "")}}
}

func read(t *testing.T, r *Reader, first, last uint64) evidence.Stretch {
	t.Helper()
	stretch, err := r.Read(first, last)
	must(t, err)
	return stretch
}

func bodyOf(r *Reader, record evidence.Record) string {
	data, missing := record.Body().Load(r)
	return string(data) + missing
}

// kill leaves the journal as a dead process would.
func kill(t *testing.T, j *Journal) {
	t.Helper()
	must(t, j.Close())
	must(t, os.WriteFile(openMark(j.dir), nil, 0o600))
}

func TestOddBytesSurviveARestart(t *testing.T) {
	dir := t.TempDir()
	j, _ := open(t, dir)
	j.Append(upload("\xff\xfe\x00\x80"))
	j.Append(evidence.Record{Response: &evidence.Response{Header: webtext.Header{webtext.NewField("X-Name", "caf\xe9")}}})
	must(t, j.Close())
	j, recovery := open(t, dir)
	if n := j.Append(upload("next")); n != 3 || recovery.Unclean {
		t.Fatalf("the next record is number %d, after %+v", n, recovery)
	}
	r := j.Reader()
	records := read(t, r, 1, 0).Records
	if body, value := bodyOf(r, records[0]), records[1].Response.Header[0].Raw(); body != "\xff\xfe\x00\x80" || value != "caf\xe9" {
		t.Errorf("body %q, header %q", body, value)
	}
}

func TestABodyIsStoredOnceAndCheckedWhenRead(t *testing.T) {
	j, _ := open(t, t.TempDir())
	for range 3 {
		j.Append(upload("the same body"))
	}
	must(t, j.Close())
	path := j.segment.path(bodiesSuffix)
	stored, err := os.ReadFile(path)
	must(t, err)
	if n := bytes.Count(stored, []byte("the same body")); n != 1 {
		t.Errorf("stored %d times", n)
	}
	must(t, os.WriteFile(path, bytes.Replace(stored, []byte("same"), []byte("SAME"), 1), 0o600))
	r := NewReader(j.dir)
	if got := bodyOf(r, read(t, r, 1, 1).Records[0]); got != "the body is no longer stored" {
		t.Errorf("a changed body reads as %q", got)
	}
}

func TestATornTailIsToldFromTampering(t *testing.T) {
	for name, c := range map[string]struct {
		spoil    func([]byte) []byte
		tampered bool
		kept     uint64
	}{
		"the last record is cut short": {func(b []byte) []byte { return b[:len(b)-20] }, false, 2},
		"only its newline is missing":  {func(b []byte) []byte { return b[:len(b)-1] }, false, 2},
		"a power cut left zeros":       {func(b []byte) []byte { return append(b, make([]byte, 512)...) }, false, 3},
		"the last record is changed":   {func(b []byte) []byte { return bytes.Replace(b, []byte("three"), []byte("THREE"), 1) }, true, 0},
		"an earlier record is changed": {func(b []byte) []byte { return bytes.Replace(b, []byte("one"), []byte("ONE"), 1) }, true, 0},
		"a record in the middle is gone": {func(b []byte) []byte {
			l := bytes.SplitAfter(b, []byte("\n"))
			return bytes.Join(append(l[:2], l[3:]...), nil)
		}, true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			j, _ := open(t, t.TempDir())
			for _, text := range []string{"one", "two", "three"} {
				j.Append(evidence.Record{Console: &evidence.Console{Text: text}})
			}
			kill(t, j)
			path := j.segment.path(recordsSuffix)
			data, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, c.spoil(data), 0o600))

			next, recovery, err := Open(j.dir, nil)
			if errors.Is(err, evidence.ErrBrokenChain) != c.tampered {
				t.Fatalf("got %v", err)
			} else if c.tampered {
				return
			}
			defer next.Close() //nolint:errcheck // the reads below are the test
			next.Append(upload("after"))
			if got := read(t, next.Reader(), 1, 0).End.N; got != c.kept+1 || !recovery.Unclean || recovery.Torn == 0 {
				t.Errorf("%d records after %+v", got, recovery)
			}
		})
	}
}

func TestAFullDiskIsAGapAndAWarning(t *testing.T) {
	var mu sync.Mutex
	var warnings []string
	j, _, err := Open(t.TempDir(), func(text string) {
		mu.Lock()
		defer mu.Unlock()
		warnings = append(warnings, text)
	})
	must(t, err)
	// A file that is open for reading refuses writes as a full disk does, on every platform.
	readOnly, err := os.Open(j.segment.path(bodiesSuffix))
	must(t, err)
	defer readOnly.Close()
	swap := func(file *os.File) (was *os.File) {
		j.mu.Lock()
		defer j.mu.Unlock()
		was, j.bodies.file = j.bodies.file, file
		return was
	}
	writable := swap(readOnly)

	j.Append(upload("accepted before anyone knew"))
	j.Sync()
	dropped := j.Append(upload("dropped"))
	j.Append(evidence.Record{Read: &evidence.Read{Body: evidence.NewBody([]byte("a readback"), "")}})
	r := j.Reader()
	during := read(t, r, 1, 0).Records
	if dropped != 0 || j.Trouble() == nil || len(during) != 3 || !during[1].Gap.Open || bodyOf(r, during[2]) != "a readback" {
		t.Fatalf("while the disk is full: dropped as %d, records %+v", dropped, during)
	}

	swap(writable)
	must(t, j.Close())
	r = NewReader(j.dir)
	after := read(t, r, 1, 0).Records
	gaps := evidence.Join(after).Gaps
	if len(gaps) != 1 || gaps[0].To != 4 || bodyOf(r, after[0]) != "accepted before anyone knew" || len(warnings) != 1 {
		t.Errorf("afterwards: gaps %+v, warnings %q", gaps, warnings)
	}
}

func TestWritesInFlightAreFollowedThroughAFullDisk(t *testing.T) {
	j, _ := open(t, t.TempDir())
	write := func(id string) {
		j.Append(evidence.Record{Witness: evidence.ByProxy, Request: &evidence.Request{ID: id, Method: "POST", URL: "http://app.test/"}})
	}
	j.flushDue = true // so that no retry finds the disk well
	write("ends meanwhile")
	j.trouble = os.ErrPermission
	j.Append(evidence.Record{Witness: evidence.ByProxy, End: &evidence.End{ID: "ends meanwhile", Body: evidence.NewBody([]byte("saved"), "")}})
	write("begins meanwhile")
	first := j.Begin(evidence.Record{Session: &evidence.Session{ID: "next"}})
	if inherited := read(t, j.Reader(), first, 0).Records[1:]; len(inherited) != 1 || inherited[0].Request.ID != "begins meanwhile" {
		t.Errorf("the next session inherits %+v", inherited)
	}
}

func TestATabsWritesAndMocksAreInheritedFromAFullDisk(t *testing.T) {
	j, _ := open(t, t.TempDir())
	j.flushDue, j.trouble = true, os.ErrPermission
	for _, method := range []string{"GET", "POST"} {
		j.Append(evidence.Record{Witness: evidence.ByBrowser, Request: &evidence.Request{ID: method, Tab: "t", Method: method, URL: "http://app.test/"}})
	}
	j.Append(evidence.Record{Action: &evidence.Action{Tab: "t", Kind: evidence.ActionIntercept, URL: "http://app.test/"}})
	first := j.Begin(evidence.Record{Session: &evidence.Session{ID: "next"}})
	if inherited := read(t, j.Reader(), first, 0).Records[1:]; len(inherited) != 2 || inherited[0].Request.ID != "POST" || inherited[1].Action == nil {
		t.Errorf("the next session inherits %+v", inherited)
	}
}

func TestWritesPastWhatMemoryHoldsLeaveAGapForLaterSessions(t *testing.T) {
	j, _ := open(t, t.TempDir())
	j.flushDue, j.trouble = true, os.ErrPermission
	for _, url := range []string{strings.Repeat("x", segmentSize), "dropped", "dropped too"} {
		j.Append(evidence.Record{Witness: evidence.ByProxy, Request: &evidence.Request{ID: "a", Method: "POST", URL: url}})
	}
	j.Append(evidence.Record{Witness: evidence.ByProxy, End: &evidence.End{ID: "a"}})
	must(t, j.flush())
	first := j.Begin(evidence.Record{Session: &evidence.Session{ID: "next"}})
	if gaps := evidence.Join(read(t, j.Reader(), first, 0).Records).Gaps; len(gaps) != 1 || gaps[0].To != evidence.Forever {
		t.Errorf("the next session has the gaps %+v", gaps)
	}
}

func TestTimeNeverGoesBack(t *testing.T) {
	var c clock
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	c.at(noon)
	if got := c.at(noon.Add(-time.Hour)); got.Before(noon) {
		t.Errorf("after the clock was set back it is %v", got)
	}
	if got := c.at(noon.Add(8 * time.Hour)); !got.Equal(noon.Add(8 * time.Hour)) {
		t.Errorf("after sleep it is %v", got)
	}
}

func TestWritersAtOnceMakeOneChainAcrossSegments(t *testing.T) {
	const writers, each = 4, 12
	j, _ := open(t, t.TempDir())
	j.Append(evidence.Record{Gap: &evidence.Gap{Key: "standing", Open: true}})
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for i := range each {
				j.Append(upload(fmt.Sprint(w, i, strings.Repeat("x", 1<<19))))
				j.Sync()
			}
		})
	}
	wg.Wait()
	r := j.Reader()
	starts, err := r.Starts()
	must(t, err)
	all := read(t, r, 1, 0).Records
	uploads := 0
	for _, record := range all {
		if record.Upload != nil && len(bodyOf(r, record)) > 1<<19 {
			uploads++
		}
	}
	if len(starts) < 2 || uploads != writers*each || len(evidence.Join(all).Gaps) != 1 {
		t.Fatalf("%d segments, %d uploads, gaps %+v", len(starts), uploads, evidence.Join(all).Gaps)
	}
	for _, from := range []uint64{starts[1], starts[1] + 2} {
		inherited, err := r.Inherited(from)
		must(t, err)
		stretch, err := read(t, r, from, 0).Extend(inherited, evidence.BodyMap{})
		must(t, err)
		if len(evidence.Join(stretch.Records).Gaps) != 1 {
			t.Errorf("the records from %d on do not inherit the open gap", from)
		}
	}
}

func TestSinceFindsTheFirstRecordOfAWhile(t *testing.T) {
	j, _ := open(t, t.TempDir())
	j.Append(upload("old"))
	j.clock.last = j.Now().Add(time.Hour)
	cutoff := j.Now()
	second := j.Begin(evidence.Record{Session: &evidence.Session{}})
	if first, pruned, err := j.Reader().Since(cutoff); first != second || pruned || err != nil {
		t.Errorf("got %d, %t, %v", first, pruned, err)
	}
	must(t, os.Remove(segment{j.dir, 1}.path(recordsSuffix)))
	if _, pruned, _ := j.Reader().Since(cutoff.Add(-2 * time.Hour)); !pruned {
		t.Error("a while that reaches into pruned history is not marked")
	}
}

func TestPrune(t *testing.T) {
	const day = 24 * time.Hour
	for name, c := range map[string]struct {
		keep Retention
		want string
	}{
		"nothing within bounds":             {Retention{MaxSize: 1 << 30, MaxAge: 30 * day}, "[1 2 3 4] [1]"},
		"by age":                            {Retention{MaxSize: 1 << 30, MaxAge: 60 * time.Hour}, "[3 4] []"},
		"by size, oldest first":             {Retention{MaxSize: 35_000, MaxAge: 30 * day}, "[2 3 4] []"},
		"never the segment being written":   {Retention{}, "[4] []"},
		"never what an open session needs ": {Retention{Keep: map[string]uint64{"daemon": 2, "run": 1}}, "[2 3 4] [1]"},
	} {
		t.Run(name, func(t *testing.T) {
			root, now := t.TempDir(), time.Now()
			fill := func(name string, ages ...time.Duration) *Journal {
				j, _ := open(t, filepath.Join(root, name))
				for _, age := range ages {
					j.Begin(upload(strings.Repeat("x", 10_000)))
					j.Sync()
					must(t, os.Chtimes(j.segment.path(recordsSuffix), now, now.Add(-age)))
				}
				return j
			}
			live, closed := fill("daemon", 4*day, 3*day, 2*day, day), fill("run", 9*day)
			must(t, closed.Close())
			must(t, Prune(root, c.keep, now))
			left, _ := live.Reader().Starts()
			leftOfRun, _ := closed.Reader().Starts()
			if got := fmt.Sprint(left, leftOfRun); got != c.want {
				t.Errorf("left %s, want %s", got, c.want)
			}
			if _, err := live.Reader().Read(1, 0); errors.Is(err, ErrPruned) != (left[0] > 1) {
				t.Errorf("reading from the start gives %v", err)
			}
		})
	}
}

func TestOneWriterAtATime(t *testing.T) {
	j, _ := open(t, t.TempDir())
	if _, _, err := Open(j.dir, nil); !errors.Is(err, ErrInUse) || !InUse(j.dir) {
		t.Errorf("a second writer got %v", err)
	}
}
