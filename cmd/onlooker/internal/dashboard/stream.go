package dashboard

import (
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"time"

	"onlooker/cmd/onlooker/internal/report"
	"onlooker/daemon"
	"onlooker/policy"
)

const (
	shortestPause = 150 * time.Millisecond
	// A page takes silence for a lost connection, so something is sent at least this often.
	heartbeat = time.Second
	batchSize = 5000
)

// stream sends lines of JSON for as long as the page listens. tell is called again and again, with
// longer pauses if it is slow, so that watching a large session costs a bounded share of the time.
func stream(w http.ResponseWriter, r *http.Request, tell func(send func(any)) error) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	control, encoder := http.NewResponseController(w), json.NewEncoder(w)
	var last time.Time
	send := func(message any) {
		const patience = 30 * time.Second
		_ = control.SetWriteDeadline(time.Now().Add(patience))
		_ = encoder.Encode(message)
		_ = control.Flush()
		last = time.Now()
	}
	for ended := false; ; ended = r.Context().Err() != nil {
		began := time.Now()
		if err := tell(send); err != nil {
			send(map[string]string{"error": err.Error()})
			return
		}
		if ended { // tell has run once more since the end, so that a run's page still hears its verdict
			return
		}
		const share = 4
		pause := min(max(share*time.Since(began), shortestPause), heartbeat)
		if time.Since(last)+pause > heartbeat {
			send(struct{}{})
		}
		select {
		case <-time.After(pause):
		case <-r.Context().Done():
		}
	}
}

// control is what a person can do in an open session.
type control struct {
	// Here means that this host holds the session, and so can show and steer it.
	Here      bool              `json:"here"`
	Held      []daemon.Held     `json:"held"`
	Approvals []policy.Approval `json:"approvals"`
	// Wheel is "you", "other" or "agent".
	Wheel string `json:"wheel"`
}

// teller remembers what one page has been sent, and sends it only the changes.
type teller struct {
	version int
	entries map[uint64]report.Entry
	control *control
}

func (s *server) streamSession(w http.ResponseWriter, r *http.Request) {
	m, release, err := s.model(r.PathValue("id"))
	if err != nil {
		stream(w, r, func(func(any)) error { return err })
		return
	}
	defer release()
	person, t := r.URL.Query().Get("person"), new(teller)
	var leave func()
	defer func() {
		if leave != nil {
			leave()
		}
	}()
	stream(w, r, func(send func(any)) error {
		now, err := m.current()
		if err != nil {
			return err
		}
		c := &control{Held: []daemon.Held{}, Approvals: []policy.Approval{}, Wheel: "agent"}
		if live := s.host.Live(m.id); live != nil {
			if leave == nil {
				leave = live.Watch(person)
			}
			c.Here, c.Held, c.Approvals = true, live.Held(), append(c.Approvals, now.approvals...)
			if holder := live.Holder(); holder != "" {
				c.Wheel = "other"
				if holder == person {
					c.Wheel = "you"
				}
			}
		}
		t.tell(now, c, send)
		return nil
	})
}

func (t *teller) tell(now *snapshot, c *control, send func(any)) {
	if now.version != t.version {
		send(map[string]any{"summary": now.summary, "state": now.state})
		entries := make(map[uint64]report.Entry, len(now.entries))
		var changed []report.Entry
		for _, e := range now.entries {
			entries[e.N] = e
			if t.entries[e.N] != e {
				changed = append(changed, e)
			}
			delete(t.entries, e.N)
		}
		// An entry goes when the proxy's account of a request arrives and replaces the browser's.
		if len(t.entries) > 0 {
			send(map[string]any{"gone": slices.Collect(maps.Keys(t.entries))})
		}
		for batch := range slices.Chunk(changed, batchSize) {
			send(map[string]any{"entries": batch})
		}
		t.version, t.entries = now.version, entries
	}
	if !reflect.DeepEqual(c, t.control) {
		send(map[string]any{"control": c})
		t.control = c
	}
}

func (s *server) streamSessions(w http.ResponseWriter, r *http.Request) {
	var sent []daemon.SessionInfo
	sameState := func(a, b daemon.SessionInfo) bool { return a.ID == b.ID && a.State == b.State }
	home := s.host.Home()
	reviews := map[string]daemon.Reviewed{} // a review may judge a whole receipt, so it is made once
	review := func(info daemon.SessionInfo) daemon.Reviewed {
		if reviews[info.ID].State != daemon.StateFinished {
			reviews[info.ID] = home.Review(info)
		}
		return reviews[info.ID]
	}
	stream(w, r, func(send func(any)) error {
		sessions, err := home.Sessions()
		if sent == nil || !slices.EqualFunc(sessions, sent, sameState) {
			reviewed := make([]daemon.Reviewed, len(sessions))
			for i, info := range sessions {
				reviewed[i] = review(info)
			}
			send(map[string]any{"sessions": reviewed})
		}
		sent = sessions
		return err
	})
}
