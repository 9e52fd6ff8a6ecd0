package witness

import (
	"context"

	"github.com/chromedp/cdproto/runtime"
	"github.com/go-json-experiment/json/jsontext"

	"onlooker/internal/webtext"
)

// world is a JavaScript execution context. Each frame has the page's own, and an isolated one for our script.
type world struct {
	id           int64
	uniqueID     string
	origin       string
	frame        string
	ours         bool
	hasPasswords bool
}

func (o *Observer) worldCreated(t *watched, e *struct {
	Context struct {
		ID       int64  `json:"id"`
		UniqueID string `json:"uniqueId"`
		Origin   string `json:"origin"`
		Name     string `json:"name"`
		AuxData  struct {
			FrameID string `json:"frameId"`
		} `json:"auxData"`
	} `json:"context"`
}) {
	c := e.Context
	t.worlds[c.ID] = &world{
		id:       c.ID,
		uniqueID: c.UniqueID,
		origin:   webtext.ParseURL(c.Origin).Origin,
		frame:    c.AuxData.FrameID,
		ours:     c.Name == o.world,
	}
}

func (*Observer) worldDestroyed(t *watched, e *struct {
	UniqueID string `json:"executionContextUniqueId"`
}) {
	for id, w := range t.worlds {
		if w.uniqueID == e.UniqueID {
			delete(t.worlds, id)
		}
	}
}

func (*Observer) worldsCleared(t *watched, _ *struct{}) { clear(t.worlds) }

// originOf returns a world's origin. A sandboxed or blank frame has none, and gets that of its target.
func (t *watched) originOf(id int64) string {
	if w := t.worlds[id]; w != nil && w.origin != "" {
		return w.origin
	}
	return t.origin()
}

// mainWorld returns our isolated world in a tab's main frame, or nil.
func (t *watched) mainWorld() *world {
	for _, w := range t.worlds {
		if w.ours && t.isMainFrame(w.frame) {
			return w
		}
	}
	return nil
}

func (o *Observer) evaluate(t *watched, w *world, expression string) pending[runtime.EvaluateResult] {
	return send(o.conn, t.session, runtime.Evaluate, runtime.EvaluateParams{
		Expression: expression, UniqueContextID: w.uniqueID, ReturnByValue: new(true),
	})
}

// inEachWorld evaluates an expression in some of our worlds at once, and returns the values that came in time.
func (o *Observer) inEachWorld(
	ctx context.Context, expression string, wanted func(*watched, *world) bool,
) (values []jsontext.Value) {
	var replies []pending[runtime.EvaluateResult]
	o.mu.Lock()
	for _, t := range o.targets() {
		for _, w := range t.worlds {
			if w.ours && t.dialog == nil && wanted(t, w) {
				replies = append(replies, o.evaluate(t, w, expression))
			}
		}
	}
	o.mu.Unlock()
	for _, reply := range replies {
		if result, err := reply(ctx); err == nil && result.Result != nil && result.ExceptionDetails == nil {
			values = append(values, result.Result.Value)
		}
	}
	return values
}
