// Package scripted builds histories for tests, record by record, with no browser, socket or clock.
//
//	run := scripted.Start(t, policyText)
//	run.Serve("/api/orders/1", scripted.JSON(`{"status":"Ready"}`))
//	run.Send("POST /api/orders/1", scripted.Call{Body: `{"status":"Ready"}`})
//	run.ReadBack()
//	result := run.Judge()
package scripted

import (
	"strings"
	"testing"
	"time"

	"onlooker/internal/evidence"
	"onlooker/policy"
)

// Origin is where every bare path leads.
const Origin = "http://app.test"

// Tab is the tab that acts unless another is named.
const Tab = "tab-1"

// T is the part of testing.TB that a Run needs, which property tests have too.
type T interface {
	Helper()
	Fatalf(format string, arguments ...any)
}

var _ T = testing.TB(nil)

// Run is a session being written. Records[i] has the number i+1, and a test may edit it before judging.
type Run struct {
	Policy  *policy.Policy // nil for a session that only records
	Records []evidence.Record
	// Credentials is the tag that reads are sent with; empty means none.
	Credentials string
	// Held names the cookies and headers behind that tag, as evidence.Read.Held does. It may be left out.
	Held []string

	t       T
	now     time.Time
	servers map[string]func(credentials string) Reply
}

// Start opens a pinned, proxied session. An empty text means no policy; one without an origin gets Origin.
func Start(t T, text string) *Run {
	t.Helper()
	r := &Run{t: t, now: time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC), servers: map[string]func(string) Reply{}}
	session := &evidence.Session{ID: "scripted", Pinned: true, Proxied: true}
	if text != "" {
		if !strings.Contains("\n"+text, "\norigin") {
			text = `origin = "` + Origin + "\"\n" + text
		}
		var err error
		r.Policy, err = policy.Parse("policy.toml", []byte(text), policy.Options{})
		if err != nil {
			t.Fatalf("the policy is refused: %v", err)
		}
		session.PolicyName, session.Policy = "policy.toml", evidence.NewBody([]byte(r.Policy.Text()), "application/toml")
	}
	r.Add(evidence.Record{Session: session})
	return r
}

// Session is the opening record's payload, for a test to change.
func (r *Run) Session() *evidence.Session { return r.Records[0].Session }

// Add appends a record and returns its number.
func (r *Run) Add(record evidence.Record) uint64 {
	r.now = r.now.Add(time.Millisecond)
	record.Time = r.now
	r.Records = append(r.Records, record)
	return r.last()
}

func (r *Run) last() uint64 { return uint64(len(r.Records)) }

// Gap records a gap that began just now and is already over.
func (r *Run) Gap(reach ...evidence.Reach) uint64 {
	gap := &evidence.Gap{Reason: "a witness looked away", Reach: reach, Since: r.now.Add(time.Millisecond)}
	return r.Add(evidence.Record{Gap: gap})
}

// Stretch chains the records, as a journal would have stored them.
func (r *Run) Stretch() (evidence.Stretch, evidence.BodyMap) {
	r.t.Helper()
	bodies := evidence.BodyMap{}
	stretch, err := evidence.Stretch{}.Extend(r.Records, bodies)
	if err != nil {
		r.t.Fatalf("the records cannot be chained: %v", err)
	}
	return stretch, bodies
}

// History joins the stored records.
func (r *Run) History() (*evidence.History, evidence.BodyMap) {
	r.t.Helper()
	stretch, bodies := r.Stretch()
	return evidence.Join(stretch.Records), bodies
}

// Judge judges the records as they stand. It reads nothing back.
func (r *Run) Judge() *policy.Result {
	r.t.Helper()
	history, bodies := r.History()
	return policy.Judge(r.Policy, history, bodies)
}

func absolute(target string) string {
	if strings.HasPrefix(target, "/") {
		return Origin + target
	}
	return target
}
