package dashboard

import (
	"cmp"
	"sync"

	"onlooker/cmd/onlooker/internal/report"
	"onlooker/daemon"
	"onlooker/internal/evidence"
	"onlooker/policy"
	"onlooker/receipts"
)

// model is one session's history, shared by the pages that show it. It is judged as it stands: no readback is sent for it.
type model struct {
	id    string
	users int // guarded by the server's lock

	mu        sync.Mutex
	home      daemon.Home
	recording *daemon.Recording
	policy    *policy.Policy
	describer *describer
	latest    *snapshot
}

// snapshot is never changed once made.
type snapshot struct {
	version   int
	state     daemon.State
	summary   summary
	entries   []report.Entry
	approvals []policy.Approval
}

// model returns a session's model, which is kept until every page that uses it has released it.
func (s *server) model(id string) (m *model, release func(), err error) {
	info, err := s.host.Home().Session(id)
	if err != nil {
		return nil, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.models[info.ID] == nil {
		s.models[info.ID] = &model{id: info.ID, home: s.host.Home()}
	}
	m = s.models[info.ID]
	m.users++
	return m, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		m.users--
		if m.users == 0 {
			delete(s.models, m.id)
		}
	}, nil
}

// current returns the latest snapshot. It judges again only if the recording has grown.
func (m *model) current() (_ *snapshot, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	next := &snapshot{version: 1}
	if m.latest == nil {
		m.recording, err = m.home.Recording(m.id)
		if err != nil {
			return nil, err
		}
	} else {
		grew, err := m.recording.Update()
		if err != nil || !grew {
			return m.latest, err
		}
		next.version += m.latest.version
	}
	history, bodies := evidence.Join(m.recording.Stretch.Records), m.recording.Bodies
	if m.policy == nil {
		m.policy, err = policy.Pinned(history, bodies)
		if err != nil {
			return nil, err
		}
	}
	judge := cmp.Or(m.recording.Info.Judge, policy.JudgeVersion)
	result := policy.Rejudge(judge, m.policy, history, bodies)
	next.state, next.entries = m.recording.Info.State, report.Entries(history, bodies)
	next.summary = summary{Result: result, Facts: []report.Fact{{Name: "session", Value: m.id}}}
	if last := history.Records[len(history.Records)-1]; last.Close != nil {
		receipt := m.home.EarlierReceipt(m.recording.Info)
		if receipt == nil {
			facts := receipts.FactsOf(history, result, daemon.Version)
			receipt = &receipts.Receipt{Result: result, Facts: facts, Stretch: m.recording.Stretch}
		}
		next.summary.Result, next.summary.Superseded = receipt.Result, receipt.Superseded
		next.state, next.summary.Picture = daemon.StateFinished, lastPicture(history, bodies)
		next.summary.Facts = append(report.Facts(receipt), report.Fact{Name: "receipt", Value: m.recording.Info.Receipt})
	}
	next.summary.Surveyed = report.SurveyTally(next.summary.Result.Survey)
	if m.policy != nil {
		next.summary.Policy, next.approvals = m.policy.Text(), m.policy.Approvals(history, bodies)
	}
	m.latest, m.describer = next, newDescriber(history, bodies)
	return next, nil
}

func (m *model) describe(n uint64) []section {
	if _, err := m.current(); err != nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.describer.describe(n)
}
