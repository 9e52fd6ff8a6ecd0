package scripted

import (
	"cmp"
	"net/http"
	"time"

	"onlooker/internal/evidence"
	"onlooker/policy"
)

// Serve sets what reads of a target get from now on: each reply in turn, then the last for ever.
// A target that is not served answers 404.
func (r *Run) Serve(target string, replies ...Reply) {
	r.ServeFunc(target, func(string) Reply {
		reply := replies[0]
		if len(replies) > 1 {
			replies = replies[1:]
		}
		return reply
	})
}

// ServeFunc is Serve for an answer that depends on who asks.
func (r *Run) ServeFunc(target string, answer func(credentials string) Reply) {
	r.servers[absolute(target)] = answer
}

// Baselines makes the reads that are wanted at the start or before a write.
func (r *Run) Baselines() (state policy.BaselineState) {
	r.t.Helper()
	began := r.last()
	r.satisfy(func(history *evidence.History, bodies evidence.Bodies) (wants []policy.Want) {
		wants, state = r.Policy.WantedBaselines(history, bodies, began, func(string) string { return r.Credentials })
		return wants
	})
	return state
}

// ReadBack makes the reads that a verdict needs, and returns how many there were. Each retry takes a second.
func (r *Run) ReadBack() int {
	r.t.Helper()
	began := r.last()
	r.satisfy(func(history *evidence.History, bodies evidence.Bodies) []policy.Want {
		return r.Policy.WantedReads(history, bodies, began)
	})
	return len(r.Records[began:])
}

func (r *Run) satisfy(wanted func(*evidence.History, evidence.Bodies) []policy.Want) {
	r.t.Helper()
	const mostRounds = 300
	began := r.last()
	for range mostRounds {
		wants := wanted(r.History())
		if len(wants) == 0 {
			return
		}
		for _, want := range wants {
			r.read(want, began)
		}
	}
	r.t.Fatalf("the policy still wants reads after %d rounds", mostRounds)
}

func (r *Run) read(want policy.Want, began uint64) {
	read := &evidence.Read{Of: want.Of, Step: want.Step, Purpose: want.Purpose, After: r.last(), URL: want.URL}
	read.Credentials, read.Held, read.Began = r.Credentials, r.Held, began
	if want.Purpose == evidence.ForControl {
		read.Credentials = want.Credentials
	}
	if want.Retry {
		r.now = r.now.Add(time.Second)
	}
	read.Sent = r.now
	reply := Reply{Status: http.StatusNotFound}
	if answer := r.servers[want.URL]; answer != nil {
		reply = answer(read.Credentials)
	}
	read.Error = reply.Error
	if reply.Error == "" {
		read.Body = body(reply.Body, reply.Type, reply.Lost)
		if want.Render {
			read.Body.Data, read.Landed = r.serialise(reply.Body), want.URL
		}
		read.Status, read.Header = cmp.Or(reply.Status, http.StatusOK), header(reply.Header, read.Body.Type)
	}
	r.Add(evidence.Record{Read: read})
}
