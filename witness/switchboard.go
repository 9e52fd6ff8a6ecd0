package witness

import (
	"cmp"
	"context"
	"maps"
	"sync"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/target"
	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// switchboard shares one CDP connection among several clients. Each has a line, which is a CDP session that it takes
// for the connection's own. Replies go to the line that asked, and events to the line that owns their session.
type switchboard struct {
	socket *websocket.Conn
	ctx    context.Context // ends with the connection
	cancel context.CancelFunc
	// root is the connection's own session. operator gets no events, and may send commands in any session.
	root, operator *line

	// mu guards what follows, and each line's queue. No other lock is taken under it.
	mu     sync.Mutex
	lastID int64
	asked  map[int64]question
	owners map[target.SessionID]*line
}

// question is a command that awaits its reply, with the id that its line gave it.
type question struct {
	line *line
	id   *int64
}

// packet is a CDP message whose content is left as it came. Method is before Params, as agent.fromBrowser expects.
type packet struct {
	ID      *int64           `json:"id,omitzero"`
	Method  string           `json:"method,omitzero"`
	Params  jsontext.Value   `json:"params,omitzero"`
	Result  jsontext.Value   `json:"result,omitzero"`
	Error   jsontext.Value   `json:"error,omitzero"`
	Session target.SessionID `json:"sessionId,omitzero"`
}

func (p packet) bytes() []byte {
	data, _ := json.Marshal(p, lenient, jsontext.PreserveRawStrings(true)) // its parts have just been parsed
	return data
}

func newSwitchboard(socket *websocket.Conn) *switchboard {
	s := &switchboard{socket: socket, asked: map[int64]question{}, owners: map[target.SessionID]*line{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.operator = s.newLine("", s.close)
	s.root = s.addLine("", s.close)
	socket.SetReadLimit(-1)
	go func() {
		defer s.close()
		for {
			_, message, err := socket.Read(s.ctx)
			if err != nil {
				return
			}
			s.route(message)
		}
	}()
	return s
}

func (s *switchboard) close() {
	s.cancel()
	_ = s.socket.CloseNow()
}

func (s *switchboard) newLine(session target.SessionID, release func()) *line {
	l := &line{board: s, session: session, release: sync.OnceFunc(release), arrived: make(chan struct{}, 1)}
	l.ctx, l.hangUp = context.WithCancel(s.ctx)
	return l
}

// addLine makes a line of a session. release is called when its client closes it.
func (s *switchboard) addLine(session target.SessionID, release func()) *line {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owners[session] = s.newLine(session, release)
	return s.owners[session]
}

// route hands a message from the browser to its line. It never waits, so a slow agent cannot hold up the observer.
func (s *switchboard) route(message []byte) {
	var p packet
	err := json.Unmarshal(message, &p, lenient)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err != nil:
		s.root.enqueue(message) // the observer records a gap
	case p.ID != nil:
		if q, known := s.asked[*p.ID]; known {
			delete(s.asked, *p.ID)
			p.ID = q.id
			q.line.deliver(p)
		}
	default:
		s.routeEvent(p)
	}
}

func (s *switchboard) routeEvent(p packet) {
	owner := s.owners[p.Session]
	var about attachedEvent
	switch p.Method {
	case "Target.attachedToTarget":
		_ = json.Unmarshal(p.Params, &about, lenient)
		isNewLine := owner == s.root && about.Info.Type == "browser"
		if isNewLine {
			return
		} else if owner != nil && about.SessionID != "" {
			s.owners[about.SessionID] = owner
		}
	case "Target.detachedFromTarget":
		_ = json.Unmarshal(p.Params, &about, lenient)
		if lost := s.owners[about.SessionID]; lost != nil && about.SessionID != "" {
			delete(s.owners, about.SessionID)
			if lost.session == about.SessionID {
				lost.hangUp()
			}
		}
	}
	if owner != nil {
		owner.deliver(p)
	}
}

// line is one client's share of a switchboard. It has the methods of a WebSocket that the relay uses.
type line struct {
	board   *switchboard
	session target.SessionID
	release func()
	ctx     context.Context
	hangUp  context.CancelFunc
	queue   [][]byte
	arrived chan struct{}
}

// deliver queues a message as the client would have had it on a connection of its own. The caller holds the lock.
func (l *line) deliver(p packet) {
	if p.Session == l.session {
		p.Session = ""
	}
	l.enqueue(p.bytes())
}

func (l *line) enqueue(message []byte) {
	l.queue = append(l.queue, message)
	select {
	case l.arrived <- struct{}{}:
	default:
	}
}

// Read returns the next message. What came before the line was hung up is still read.
func (l *line) Read(ctx context.Context) (websocket.MessageType, []byte, error) {
	for {
		ended := cmp.Or(l.ctx.Err(), ctx.Err())
		if message, ok := l.dequeue(); ok {
			return websocket.MessageText, message, nil
		} else if ended != nil {
			return 0, nil, errDisconnected
		}
		select {
		case <-l.arrived:
		case <-l.ctx.Done():
		case <-ctx.Done():
		}
	}
}

func (l *line) dequeue() (message []byte, ok bool) {
	l.board.mu.Lock()
	defer l.board.mu.Unlock()
	if len(l.queue) == 0 {
		return nil, false
	}
	message, l.queue[0] = l.queue[0], nil
	l.queue = l.queue[1:]
	return message, true
}

// Write sends a command. It ignores the caller's context, whose end would close the socket for everyone.
func (l *line) Write(_ context.Context, _ websocket.MessageType, message []byte) error {
	if l.ctx.Err() != nil {
		return errDisconnected
	}
	if p, passes := l.readdress(message); passes {
		return l.board.socket.Write(l.board.ctx, websocket.MessageText, p.bytes())
	}
	return nil
}

// The errors that a browser would give.
var (
	malformed     = jsontext.Value(`{"code":-32600,"message":"Message must be an object with an integer id"}`)
	noSuchSession = jsontext.Value(`{"code":-32001,"message":"Session with given id not found."}`)
)

// readdress gives a command the shared connection's id and session, or else answers it here.
func (l *line) readdress(message []byte) (p packet, passes bool) {
	err := json.Unmarshal(message, &p, lenient)
	s := l.board
	s.mu.Lock()
	defer s.mu.Unlock()
	p.Session = cmp.Or(p.Session, l.session)
	switch {
	case err != nil || p.ID == nil:
		l.deliver(packet{ID: p.ID, Error: malformed})
	case s.owners[p.Session] != l && l != s.operator:
		l.deliver(packet{ID: p.ID, Error: noSuchSession})
	case p.Method == "Browser.close", p.Method == "Browser.crash":
		// The browser is not the agent's to end. To the agent it seems to have gone.
		l.deliver(packet{ID: p.ID, Session: p.Session, Result: jsontext.Value(`{}`)})
		l.hangUp()
	default:
		s.lastID++
		s.asked[s.lastID] = question{line: l, id: p.ID}
		p.ID = new(s.lastID)
		return p, true
	}
	return p, false
}

// CloseNow ends the line and its sessions.
func (l *line) CloseNow() error {
	l.hangUp()
	l.release()
	s := l.board
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.owners, func(_ target.SessionID, owner *line) bool { return owner == l })
	maps.DeleteFunc(s.asked, func(_ int64, q question) bool { return q.line == l })
	return nil
}

// lineTransport lets a conn use a line.
type lineTransport struct{ line *line }

func (t lineTransport) Read(ctx context.Context, message *cdproto.Message) error {
	_, data, err := t.line.Read(ctx)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, message, lenient)
}

func (t lineTransport) Write(ctx context.Context, message *cdproto.Message) error {
	command := packet{ID: &message.ID, Method: string(message.Method), Params: message.Params, Session: message.SessionID}
	return t.line.Write(ctx, websocket.MessageText, command.bytes())
}

func (t lineTransport) Close() error { return t.line.CloseNow() }
